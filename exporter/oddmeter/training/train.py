"""What a fit learns from: the entities seen lately, over the history window, less incidents and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddmeter.config.schema import Incident, Watch
from oddmeter.frame import Frame, Gap, blind_points, groups_of
from oddmeter.pipeline.index import SeriesIndex, Times, earliest
from oddmeter.pipeline.limit import past_of
from oddmeter.pipeline.model import Model, Span
from oddmeter.training.schedule import most_seen_by
from oddmeter_models.base.block import Arrays, Block, History, Indices, Keys, locate
from oddmeter_models.base.table import prefixed
from oddmeter_models.fitting import BATCH_POINTS, LEAST_POINTS, Map, fit
from oddmeter_models.limits.forecaster import summarise
from oddmeter_models.peers import fitting as peers


def window_start(watch: Watch, until: int) -> int:
    return until - watch.history // watch.step * watch.step


@dataclass(frozen=True)
class TrainingData:
    """The points from `window_start` on, with a row of `history` for each entity of `index`."""

    index: SeriesIndex
    history: History
    until: int
    gaps: Sequence[Gap] = ()

    @classmethod
    def of(cls, frame: Frame) -> Self:
        index = SeriesIndex().including(frame)
        block = frame.block.take(locate(index.keys, frame.block.keys))
        return cls(index, block, block.end, frame.gaps)


def candidates(
    watch: Watch, until: int, keys: Keys, first_seen: Times, last_seen: Times, tracked: Keys | None
) -> Indices:
    """The rows of those seen lately. Over `max_series`, the `tracked` come first, and then the oldest.

    Siblings that have departed teach their group, so they fill what room is left.
    """
    is_recent = last_seen + watch.forget_after >= until
    recent, departed = np.flatnonzero(is_recent), np.flatnonzero(~is_recent & (watch.peers is not None))
    untracked = locate(keys[recent], keys if tracked is None else tracked) < 0
    ranked = recent[np.lexsort((first_seen[recent], untracked))], departed[np.argsort(-last_seen[departed])]
    return np.sort(np.concatenate(ranked)[: watch.max_series])


def train(
    watch: Watch,
    data: TrainingData,
    incidents: Sequence[Incident] = (),
    previous: Arrays | None = None,
    tracked: Keys | None = None,
    map: Map = map,
) -> Model:
    """`incidents` add to the watch's own and to those marked in the blocks of `data`."""
    index = data.index
    rows = candidates(watch, data.until, index.keys, index.first_seen, index.last_seen, tracked)
    calendar, since = watch.calendar, window_start(watch, data.until)
    recipe = replace(
        watch.recipe, listed=calendar.spans(watch.timezone, since, data.until) if calendar else ()
    )
    known = [
        *watch.incidents,
        *incidents,
        *(Incident(start=start, end=end - 1) for start, end in recipe.listed),
    ]
    if watch.peers is not None and len(rows):
        groups = groups_of([index.labels[row] for row in rows], watch.peers)
        present, first_seen = (
            index.last_seen[rows] + watch.forget_after >= data.until,
            index.first_seen[rows],
        )
        span = Span(most_seen_by(earliest(first_seen, groups)[present], data.until), data.until)
        selection = _Selection(data, rows, int(first_seen.min()), known)
        return _model(
            watch, peers.fit(recipe, selection, groups, present, previous, map), selection, span, map
        )
    span = Span(most_seen_by(index.first_seen[rows], data.until), data.until)
    # One that was too brief for a model would still cost a whole window, and a place in any sample.
    ends = data.until if watch.recipe.missing == "zero" else index.last_seen[rows] + watch.step
    rows = rows[ends - index.first_seen[rows] >= LEAST_POINTS * watch.step]
    if not len(rows):
        return Model({"keys": index.keys[rows]}, span)
    selection = _Selection(data, rows, int(index.first_seen[rows].min()), known)
    return _model(watch, fit(recipe, selection, previous, map), selection, span, map)


def _model(watch: Watch, arrays: Arrays, history: History, span: Span, map: Map) -> Model:
    """With a limit, it also carries the past of its entities."""
    if watch.limit and len(rows := np.sort(locate(arrays["keys"], history.keys))):
        side, size = watch.limit.side, max(BATCH_POINTS * watch.step // watch.history, 1)
        batches = (rows[at : at + size] for at in range(0, len(rows), size))
        parts = list(map(lambda batch: summarise(history.take(batch), side), batches))
        past = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        arrays = arrays | prefixed(past_of(watch.limit), past)
    return Model(arrays, span)


@dataclass(frozen=True)
class _Selection:
    data: TrainingData
    rows: Indices  # of `data`
    start: int  # of the first point, so that a short history costs no more than its length
    incidents: Sequence[Incident]

    @property
    def keys(self) -> Keys:
        return self.data.index.keys[self.rows]

    def take(self, rows: Indices) -> Block:
        block = self.data.history.take(self.rows[rows]).between(self.start, self.data.until)
        inside = [each for each in self.incidents if each.end >= block.start and each.start < block.end]
        labels = [self.data.index.labels[row] for row in self.rows[rows]]
        block = block.blinded(blind_points(self.data.gaps, labels, block))
        if not inside:
            return block
        marked = (
            np.zeros((len(rows), block.size), bool) if block.incidents is None else block.incidents.copy()
        )
        for incident in inside:
            during = (block.times >= incident.start) & (block.times <= incident.end)
            marked[incident.matches(labels)] |= during
        return replace(block, incidents=marked)
