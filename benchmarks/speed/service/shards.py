"""One watch read whole by one process, and in 16 partitions by four.

A short step and history keep the run short, so the series are young. Nothing is written, so Prometheus only
answers queries.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from benchmarks.speed.measure import Row
from benchmarks.speed.service.rig import Measured, costs, seeded
from tests.support.backends import Prometheus

STEP, TICKS, SHARDS, PARTITIONS = 3, 3, 4, 16
WATCH = {"name": "load", "step": f"{STEP}s", "history": f"{180 * STEP}s", "detectors": ["seasonal"]}


def rows(scale: float = 1) -> Iterator[Row]:
    series = int(100_000 * scale)
    with seeded(series, past=60 * STEP, step=STEP, ahead=240) as server:
        one_query, alone = _tick(server, series, WATCH | {"query": "load"}, shards=1)
        for label, values in (("service", 200), ("pod", series)):
            watch = WATCH | {"query": "load{$partition}", "partition": {"by": label, "count": PARTITIONS}}
            queries, *shards = _tick(server, series, watch, SHARDS)
            work = (
                f"A tick of {series:,} series on {SHARDS} shards, partitioned by a label of {values:,} values"
            )
            yield Row(f"{work}: the busiest shard", max(shards), "CPU-s", "one process", alone, target="4x")
            yield Row("The same: Prometheus", queries, "CPU-s", "one query", one_query, target="0.77x")


def _tick(server: Prometheus, series: int, watch: dict[str, Any], shards: int) -> list[float]:
    """What it costs Prometheus, and each shard."""
    arguments = (["--shards", str(shards), "--shard", str(index)] for index in range(shards))
    exporters = [Measured(server, [watch], each, writes=False) for each in arguments]
    with ExitStack() as stack:
        with ThreadPoolExecutor(shards) as starters:
            list(starters.map(stack.enter_context, exporters))
        exporters[0].wait(lambda: sum(each.series("young") for each in exporters) == series)
        for each in exporters:
            each.wait_for_rest()
        spent = costs(lambda: time.sleep(TICKS * STEP), server, *exporters)
    return [each / TICKS for each in spent]
