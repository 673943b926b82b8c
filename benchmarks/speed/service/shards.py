"""One watch read whole by one process, and in 16 partitions by four.

A short step and history keep the run short, so the series are young. The scores are scraped from here and not
stored, so Prometheus only answers queries. Shards poll each other about as often in a step as at the default.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from benchmarks.speed.measure import Row
from benchmarks.speed.service.rig import Measured, costs, seeded
from tests.support.backends import Prometheus
from tests.support.processes import free_port

STEP, TICKS, SHARDS, PARTITIONS = 5, 2, 4, 16
FEW = 200  # series, whose own cost is next to nothing
WATCH = {"name": "load", "step": f"{STEP}s", "history": f"{180 * STEP}s", "detectors": ["seasonal"]}


def rows(scale: float = 1) -> Iterator[Row]:
    yield from _compared(int(100_000 * scale), "service", "200 values")
    with seeded(FEW, past=30 * STEP, step=STEP, ahead=120) as server:
        _, *shards = _tick(server, FEW, _partitioned("service"), SHARDS)
        yield Row(
            f"The busiest shard with only {FEW} series, mostly polling the others", max(shards), "CPU-s"
        )


def by_unique_label(scale: float = 1) -> Iterator[Row]:
    return _compared(int(100_000 * scale), "pod", "a value for each series")


def _compared(series: int, label: str, values: str) -> Iterator[Row]:
    with seeded(series, past=30 * STEP, step=STEP, ahead=120) as server:
        one_query, alone = _tick(server, series, WATCH | {"query": "load"}, shards=1)
        queries, *shards = _tick(server, series, _partitioned(label), SHARDS)
    work = f"A tick of {series:,} series on {SHARDS} shards, partitioned by a label with {values}"
    yield Row(f"{work}: the busiest shard", max(shards), "CPU-s", "one process", alone, target="4x")
    yield Row("The same: Prometheus", queries, "CPU-s", "one query", one_query, target="0.77x")


def _partitioned(label: str) -> dict[str, Any]:
    return WATCH | {"query": "load{$partition}", "partition": {"by": label, "count": PARTITIONS}}


def _tick(server: Prometheus, series: int, watch: dict[str, Any], shards: int) -> list[float]:
    """What it costs Prometheus, and each shard."""
    ports = [free_port() for _ in range(shards)]
    urls = ",".join(f"http://127.0.0.1:{port}" for port in ports)
    flags = ["--shards", str(shards), "--shard-urls", urls]
    exporters = [
        Measured(server, [watch], [*flags, "--shard", str(index)], writes=False, port=port)
        for index, port in enumerate(ports)
    ]
    with ExitStack() as stack:
        with ThreadPoolExecutor(shards) as starters:
            list(starters.map(stack.enter_context, exporters))
        exporters[0].wait(lambda: sum(each.series("young", "scored") for each in exporters) == series)
        for each in exporters:
            _wait_for_first_fits(each, PARTITIONS // shards if "partition" in watch else 1)
        _scrape(exporters)  # the first encodes the labels
        spent = costs(lambda: _scrape_every_step(exporters), server, *exporters)
    return [each / TICKS for each in spent]


def _wait_for_first_fits(exporter: Measured, count: int) -> None:
    """They find too few points, but read them all."""
    exporter.wait(lambda: exporter.log.count(" fitted ") >= count)
    exporter.wait_for_rest()


def _scrape_every_step(exporters: list[Measured]) -> None:
    began = time.monotonic()
    for tick in range(1, TICKS + 1):
        _scrape(exporters)
        time.sleep(max(began + tick * STEP - time.monotonic(), 0))
    assert time.monotonic() - began < (TICKS + 0.5) * STEP, "this machine cannot keep up; lower --scale"


def _scrape(exporters: list[Measured]) -> None:
    for each in exporters:
        assert b"\noddmeter_score{" in each.get("/metrics").content
