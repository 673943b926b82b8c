"""The estimates, in words."""

import math
import time
from collections.abc import Iterator
from contextlib import closing

from oddmeter.config.durations import format_duration
from oddmeter.config.schema import Config, Watch
from oddmeter.errors import OddmeterError
from oddmeter.sizing import memory
from oddmeter.sizing.estimate import Estimate, estimate, series_limit
from oddmeter.sources.client import Client
from oddmeter.training.capacity import training_cores
from oddmeter.wording import format_number, printable


def report(config: Config) -> Iterator[str]:
    """A paragraph for each watch, and the total. It ends in an error if any watch has one."""
    estimates, faulty = [], []
    with closing(Client(config.prometheus)) as client:
        now = client.server_time() or time.time()
        for watch in config.watches:
            try:
                found = estimate(client, watch, config.prometheus.settled(now, watch.step))
            except OddmeterError as error:
                lines, fault = [], str(error)
            else:
                estimates.append(found)
                lines, fault = _figures([found]), _fault(watch, found)
                lines += [f"warning: {text}" for text in _warnings(watch, found) if not fault]
            if fault:
                faulty.append(watch.name)
                lines.append(f"error: {printable(fault)}")
            yield _paragraph(watch.name, lines)
    if estimates:
        training = _mebibytes(memory.for_all_training(config, [each.training_memory for each in estimates]))
        lines = _figures(estimates, memory.for_process(config.watches))
        lines.append(f"training     {training} more, while it runs, with the cores here: {training_cores()}")
        yield _paragraph("In all, for one shard", lines)
    if faulty:
        raise OddmeterError(f"these watches have errors: {', '.join(faulty)}")


def _paragraph(heading: str, lines: list[str]) -> str:
    return "\n  ".join([heading, *lines])


def _figures(estimates: list[Estimate], base_memory: int = 0) -> list[str]:
    def total(name: str) -> float:
        return float(sum(getattr(each, name) for each in estimates))

    return [
        f"scores       {format_number(total('series'))} series",
        f"publishes    {format_number(total('published'))} series",
        f"memory       {_mebibytes(base_memory + total('memory'))}",
        f"reads        {format_number(total('samples_per_minute'))} samples a minute",
        f"first start  {format_number(total('first_start_samples'))} samples",
        f"query time   {total('query_seconds'):.2f} s a step",
    ]


def _mebibytes(size: float) -> str:
    return f"{math.ceil(size / 2**20):,} MiB"


def _fault(watch: Watch, found: Estimate) -> str:
    if found.silent_features and watch.missing == "gap":
        which = f"the query for {', '.join(found.silent_features)}" if watch.queries else "the query"
        advice = "check the metric's name and labels, or wait a few steps if it is new"
        return f"{which} returned no series at any time tried; {advice}"
    if found.series > series_limit(watch):
        return f"over max_series, which is {watch.max_series:,}; raise it, or aggregate with sum by (...)"
    if watch.partition and found.series and watch.partition.by not in found.label_names:
        return f"the result must keep the label {watch.partition.by}, which it is partitioned by"
    if found.series and (lacking := set(watch.peers or ()) - found.label_names):
        return f"no series has the label {min(lacking)}, which is in peers; keep it in the result"
    return ""


def _warnings(watch: Watch, found: Estimate) -> Iterator[str]:
    if not found.series:
        yield "there are no series now"
    for name in found.silent_auxiliary if found.series else ():
        query = printable(watch.auxiliary[name].query)
        yield f"it is scored without its {name}, as this query failed or matched none of its series: {query}"
    if found.only_grows:
        yield "the values only ever grow, as a counter's do; rate() may be what you want"
    if found.incomplete and watch.missing == "gap":
        yield f"{found.incomplete:,} of {found.series:,} series lack a feature; check the join labels"
    if found.query_seconds > watch.step / 2:
        yield f"queries take most of the step of {format_duration(watch.step)}; use a recording rule"
