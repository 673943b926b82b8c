"""A backtest of a watch's series, or of a sample of them, read from Prometheus."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from oddmeter import promql
from oddmeter.backtest.dataset import Dataset, Progress, start_within
from oddmeter.config.durations import format_duration
from oddmeter.config.schema import Watch
from oddmeter.errors import OddmeterError
from oddmeter.frame import Frame, Gap, Labels, Source, groups_of, key_of
from oddmeter.pipeline.index import first_and_last_times
from oddmeter.sources.client import Client
from oddmeter.sources.errors import BadQuery, despite_timeouts
from oddmeter.sources.gaps import ScrapeGaps
from oddmeter.sources.prometheus import PrometheusSource
from oddmeter.training.train import window_start
from oddmeter_models.base.block import Block, Keys, Mask, locate

PROBES = 8  # instants at which the series are counted: more finds more of the short-lived ones
READ_POINTS = 4_000_000  # in one read: fewer queries against less memory
LONGEST_READ = 2880  # steps, in case the probes missed most series

_Parts = dict[int, Frame]  # by their first column


def dataset_from_prometheus(
    client: Client,
    watch: Watch,
    start: int,
    end: int,
    sample: int | None,
    progress: Progress,
    scrape_gaps: ScrapeGaps | None = None,
) -> Dataset:
    """To be scored from `start` until before `end`, with at most `sample` series, or with all."""
    prometheus, times = client.settings, range(window_start(watch, start), end, watch.step)
    sampled, series, thinning = _sampled(client, watch, times, sample) if sample else (watch, 0, 1.0)
    source = PrometheusSource(client, sampled, gaps=scrape_gaps)
    parts, seen, gaps = _read(source, watch, times, series * watch.columns, sample, progress)
    if not parts:
        raise OddmeterError(
            f"there are no series on {prometheus.display_url} in the "
            f"{format_duration(len(times) * watch.step)} that were read; check the query, and --end"
        )
    frame, population, notes = replace(_joined(parts, times, watch), gaps=gaps), round(seen * thinning), []
    if population > len(frame.labels):
        notes.append(
            f"This is a sample of {len(frame.labels):,} of about {population:,} series, and pages a week are "
            "scaled up to all of them. --sample sets its size."
        )
    start = start_within(frame.block, watch, notes, end - start)
    if blind := sum(any(gap.start <= at < gap.end for gap in gaps) for at in range(start, end, watch.step)):
        notes.append(f"Gaps in Prometheus's own scrapes left {format_duration(blind * watch.step)} unscored.")
    return Dataset(watch, frame, start, prometheus, population, notes)


def _sampled(client: Client, watch: Watch, times: range, sample: int) -> tuple[Watch, int, float]:
    """The watch to read, about how many series it has, and how many times fewer than all that is."""
    everyone = _probe(PrometheusSource(client, watch), watch, times)
    if len(everyone.labels) > sample:
        label, values = _pick(everyone.labels, sample, watch.peers or ())
        wanted = _only(everyone, np.array([labels.get(label, "") in values for labels in everyone.labels]))
        fewer, names = narrowed(watch, label, values), list(watch.auxiliary)
        with suppress(BadQuery):
            found = _probe(PrometheusSource(client, fewer), watch, times)
            if found.labels == wanted.labels and np.allclose(
                found.block.stacked(names), wanted.block.stacked(names), rtol=1e-9, atol=0, equal_nan=True
            ):
                return fewer, len(found.labels), len(everyone.labels) / len(found.labels)
    return watch, len(everyone.labels), 1.0


def _pick(series: Sequence[Labels], count: int, peers: Sequence[str] = ()) -> tuple[str, set[str]]:
    """The label that tells the series apart best, and values of it that cover `count` of them, by hash.

    It is one of `peers`, if there are any, so that siblings stay together.
    """
    names = sorted({name for labels in series for name in peers or labels if name.isidentifier()})
    label = max(names, key=lambda name: len({labels.get(name) for labels in series}), default="__name__")
    sizes, values = Counter(labels.get(label, "") for labels in series), set()
    for value in sorted(sizes, key=lambda value: key_of({label: value})):
        if count > 0:
            values.add(value)
            count -= sizes[value]
    return label, values


def narrowed(watch: Watch, label: str, values: set[str]) -> Watch:
    """The watch for only these values of a label, which spares the server the other series.

    The result may differ in more than its series, so compare it with the whole.
    """
    matcher = promql.match_any(label, sorted(values))
    queries = {name: promql.add_matcher(query, matcher) for name, query in watch.features.items()}
    if watch.queries:
        return watch.model_copy(update={"queries": queries})
    volume = promql.add_matcher(watch.volume, matcher) if isinstance(watch.volume, str) else watch.volume
    return watch.model_copy(update={"query": queries[watch.name], "volume": volume})


def _probe(source: Source, watch: Watch, times: range) -> Frame:
    """A column for each instant."""
    instants = (times[column] for column in np.linspace(len(times) - 1, 0, PROBES, dtype=int).tolist())
    return _assembled(dict(enumerate(source.read(at, at + times.step) for at in instants)), PROBES, watch)


def _read(
    source: Source, watch: Watch, times: range, width: int, sample: int | None, progress: Progress
) -> tuple[_Parts, int, list[Gap]]:
    """The series with the lowest ranks, how many series there were, and the gaps."""
    parts: _Parts = {}
    gaps: list[Gap] = []
    seen, highest = np.empty(0, np.uint64), 0
    steps = min(READ_POINTS // max(width, 1) + 1, LONGEST_READ)
    for first in range(0, len(times), steps):
        progress("Reading", first / len(times))
        part = times[first : first + steps]
        frame = despite_timeouts(partial(source.read, part.start, part.stop))
        gaps += frame.gaps
        ranks = _ranks(watch, frame)
        seen = np.union1d(seen, ranks)
        highest = int(seen[:sample].max(initial=0))
        parts[first] = _only(frame, ranks <= highest)
    parts = {first: _only(frame, _ranks(watch, frame) <= highest) for first, frame in parts.items()}
    return {first: frame for first, frame in parts.items() if frame.labels}, len(seen), gaps


def _ranks(watch: Watch, frame: Frame) -> Keys:
    """Hashes, in whose order siblings lie together."""
    if watch.peers is None:
        return frame.block.keys
    half = np.uint64(32)
    ranks: Keys = groups_of(frame.labels, watch.peers) >> half << half | frame.block.keys >> half
    return ranks


def _only(frame: Frame, wanted: Mask) -> Frame:
    if wanted.all():
        return frame
    return frame.take(np.flatnonzero(wanted))


def _assembled(parts: _Parts, size: int, watch: Watch, start: int = 0) -> Frame:
    """In the order of the labels."""
    names, labels = list(watch.auxiliary), dict[int, Labels]()
    for frame in parts.values():
        labels.update(zip(frame.block.keys.tolist(), frame.labels, strict=True))
    keys = np.array(sorted(labels, key=lambda key: sorted(labels[key].items())), np.uint64)
    stack = np.full((len(keys), watch.columns, size), np.nan)
    for first, frame in parts.items():
        stack[locate(frame.block.keys, keys), :, first : first + frame.block.size] = frame.block.stacked(
            names
        )
    return Frame(
        Block.unstacked(keys, stack, start, watch.step, names), [labels[key] for key in keys.tolist()]
    )


def _joined(parts: _Parts, times: range, watch: Watch) -> Frame:
    """Without the times before the first point and, unless their silence means zero, after the last."""
    first, last = (parts[which(parts)].block for which in (min, max))
    start, end = int(first_and_last_times(first)[0].min()), int(first_and_last_times(last)[1].max()) + 1
    frame = _assembled(parts, len(times), watch, times.start)
    return replace(frame, block=frame.block.between(start, times.stop if watch.missing == "zero" else end))
