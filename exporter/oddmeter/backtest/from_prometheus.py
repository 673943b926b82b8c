"""A backtest of a watch's series, or of a sample of them, read from Prometheus."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from oddmeter.backtest.dataset import Dataset, Progress, start_within
from oddmeter.backtest.narrowing import narrowed, pick
from oddmeter.config.durations import format_duration
from oddmeter.config.schema import Watch
from oddmeter.errors import OddmeterError
from oddmeter.frame import Frame, Gap, Labels, Source, groups_of
from oddmeter.sources.client import Client
from oddmeter.sources.errors import BadQuery, despite_timeouts
from oddmeter.sources.gaps import ScrapeGaps
from oddmeter.sources.prometheus import PrometheusSource
from oddmeter.training.train import window_start
from oddmeter_models.base.block import Block, Floats, Keys

PROBES = 8  # instants at which the series are counted: more finds more of the short-lived ones
READ_POINTS = 4_000_000  # in one read: fewer queries against less memory
LONGEST_READ = 2880  # steps, in case the probes missed most series

_Series = dict[int, tuple[Labels, Floats]]  # by key; the values are as `Block.stacked` gives them


def dataset_from_prometheus(
    client: Client,
    watch: Watch,
    start: int,
    end: int,
    sample: int,
    progress: Progress,
    scrape_gaps: ScrapeGaps | None = None,
) -> Dataset:
    """To be scored from `start` until before `end`, with at most `sample` series."""
    prometheus, times = client.settings, range(window_start(watch, start), end, watch.step)
    sampled, series, thinning = _sampled(client, watch, times, sample)
    source = PrometheusSource(client, sampled, gaps=scrape_gaps)
    kept, seen, gaps = _read(source, watch, times, series * watch.columns, sample, progress)
    if not kept:
        raise OddmeterError(
            f"there are no series on {prometheus.display_url} in the "
            f"{format_duration(len(times) * watch.step)} that were read; check the query, and --end"
        )
    frame, population, notes = replace(_trimmed(kept, times, watch), gaps=gaps), round(seen * thinning), []
    if population > len(kept):
        notes.append(
            f"This is a sample of {len(kept):,} of about {population:,} series, and pages a week are "
            "scaled up to all of them. --sample sets its size."
        )
    start = start_within(frame.block, watch, notes, end - start)
    if blind := sum(any(gap.start <= at < gap.end for gap in gaps) for at in range(start, end, watch.step)):
        notes.append(f"Gaps in Prometheus's own scrapes left {format_duration(blind * watch.step)} unscored.")
    return Dataset(watch, frame, start, prometheus, population, notes)


def _sampled(client: Client, watch: Watch, times: range, sample: int) -> tuple[Watch, int, float]:
    """The watch to read, about how many series it has, and how many times fewer than all that is."""
    everyone = _probe(PrometheusSource(client, watch), times)
    if len(everyone) > sample:
        label, values = pick([labels for labels, _ in everyone.values()], sample, watch.peers or ())
        wanted = {key: row for key, (labels, row) in everyone.items() if labels.get(label, "") in values}
        fewer = narrowed(watch, label, values)
        with suppress(BadQuery):
            found = _probe(PrometheusSource(client, fewer), times)
            if found.keys() == wanted.keys() and all(
                np.allclose(found[key][1], row, rtol=1e-9, atol=0, equal_nan=True)
                for key, row in wanted.items()
            ):
                return fewer, len(found), len(everyone) / len(found)
    return watch, len(everyone), 1.0


def _probe(source: Source, times: range) -> _Series:
    found: _Series = {}
    for probe, column in enumerate(np.linspace(len(times) - 1, 0, PROBES, dtype=int).tolist()):
        frame = source.read(times[column], times[column] + times.step)
        _collect(found, frame, range(len(frame.labels)), probe, PROBES)
    return found


def _read(
    source: Source, watch: Watch, times: range, width: int, sample: int, progress: Progress
) -> tuple[_Series, int, list[Gap]]:
    """The series with the lowest ranks, how many series there were, and the gaps."""
    kept: _Series = {}
    gaps: list[Gap] = []
    rank_of: dict[int, int] = {}
    seen = np.empty(0, np.uint64)
    steps = min(READ_POINTS // max(width, 1) + 1, LONGEST_READ)
    for first in range(0, len(times), steps):
        progress("Reading", first / len(times))
        part = times[first : first + steps]
        frame = despite_timeouts(partial(source.read, part.start, part.stop))
        gaps += frame.gaps
        ranks = _ranks(watch, frame)
        seen = np.union1d(seen, ranks)
        highest = int(seen[:sample].max(initial=0))
        rank_of |= dict(zip(frame.block.keys.tolist(), ranks.tolist(), strict=True))
        rank_of = {key: rank for key, rank in rank_of.items() if rank <= highest}
        kept = {key: series for key, series in kept.items() if key in rank_of}
        _collect(kept, frame, np.flatnonzero(ranks <= highest).tolist(), first, len(times))
    return kept, len(seen), gaps


def _ranks(watch: Watch, frame: Frame) -> Keys:
    """Hashes, in whose order siblings lie together."""
    if watch.peers is None:
        return frame.block.keys
    half = np.uint64(32)
    ranks: Keys = groups_of(frame.labels, watch.peers) >> half << half | frame.block.keys >> half
    return ranks


def _collect(into: _Series, frame: Frame, rows: range | list[int], column: int, size: int) -> None:
    block = frame.block
    stack = block.stacked(list(block.auxiliary))
    for row in rows:
        if (key := int(block.keys[row])) not in into:
            into[key] = frame.labels[row], np.full((stack.shape[1], size), np.nan)
        into[key][1][:, column : column + block.size] = stack[row]


def _trimmed(series: _Series, times: range, watch: Watch) -> Frame:
    """Without the times before the first point and, unless their silence means zero, after the last."""
    keys = sorted(series, key=lambda key: sorted(series[key][0].items()))
    stack = np.stack([series[key][1] for key in keys])
    block = Block.unstacked(np.array(keys, np.uint64), stack, times.start, times.step, list(watch.auxiliary))
    held = block.times[~np.isnan(block.values).all(axis=(0, 1))]
    end = block.end if watch.missing == "zero" else int(held[-1]) + 1
    return Frame(block.between(int(held[0]), end), [series[key][0] for key in keys])
