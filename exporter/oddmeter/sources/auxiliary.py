"""An auxiliary query, read beside a watch's own and aligned with its entities."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from oddmeter.config.schema import Watch
from oddmeter.config.watch import Auxiliary
from oddmeter.errors import OddmeterError
from oddmeter.frame import Frame, Labels
from oddmeter.promql import fill_intervals, fill_partition
from oddmeter.sources.client import Client
from oddmeter.sources.ranges import RangeReader
from oddmeter_models.base.block import Floats, Indices

log = logging.getLogger(__name__)


class AuxiliaryReader:
    """A series goes with every entity that agrees with it on the labels that both have."""

    def __init__(self, client: Client, watch: Watch, name: str, auxiliary: Auxiliary) -> None:
        self.ranges = RangeReader(client, watch.name, watch.step)
        self._title, self._auxiliary = f"{watch.name}: the query for its {name}", auxiliary
        self._query = fill_intervals(auxiliary.query, watch.step)
        self._is_failing = self._has_warned = False
        self._matched: tuple[bytes, bytes] | None = None  # the keys seldom change from step to step
        self._pairs: Indices = np.empty((2, 0), np.intp)

    def read(self, frame: Frame, matcher: str) -> Floats:
        """[entity, time] of the frame; NaN where nothing matches. `matcher` stands for `$partition`."""
        block = frame.block
        aligned = np.full((len(block.keys), block.size), np.nan)
        if not aligned.size or not (found := self._fetch(matcher, block.start, block.end)):
            return aligned
        if (keys := (block.keys.tobytes(), found.block.keys.tobytes())) != self._matched:
            self._matched, self._pairs = keys, _pairs(frame.labels, found.labels)
            if not self._pairs.size and not self._auxiliary.optional:
                self._warn_of_no_match()
        entities, series = self._pairs
        if len(entities):
            firsts, values = np.flatnonzero(np.diff(entities, prepend=-1)), found.block.values[series, 0]
            merged = (np.fmin if self._auxiliary.merge == "min" else np.fmax).reduceat(values, firsts)
            if self._auxiliary.merge == "sum":
                merged = np.where(np.isnan(merged), np.nan, np.add.reduceat(np.nan_to_num(values), firsts))
            aligned[entities[firsts]] = merged
        return aligned

    def _warn_of_no_match(self) -> None:
        if not self._has_warned:
            log.warning("%s matches none of its series; the labels that both have must agree", self._title)
        self._has_warned = True

    def _fetch(self, matcher: str, start: int, end: int) -> Frame | None:
        try:
            found = self.ranges.read(fill_partition(self._query, matcher), start, end)
        except OddmeterError as error:
            if not self._auxiliary.optional:
                raise
            if not self._is_failing:
                log.warning("%s failed, so it goes on without: %s", self._title, error)
            self._is_failing = True
            return None
        self._is_failing = False
        return found


def _pairs(entities: Sequence[Labels], series: Sequence[Labels]) -> Indices:
    """[2, pair]: the row of an entity, ascending, and that of a series which matches it."""
    pairs, kinds = [], _by_names(series)
    for names, rows in _by_names(entities).items():
        for other_names, others in kinds.items():
            shared, index = sorted(names & other_names), defaultdict(list)
            for other in others:
                index[tuple(map(series[other].get, shared))].append(other)
            pairs += [(row, other) for row in rows for other in index[tuple(map(entities[row].get, shared))]]
    return np.array(sorted(pairs), np.intp).reshape(-1, 2).T


def _by_names(series: Sequence[Labels]) -> dict[frozenset[str], list[int]]:
    rows = defaultdict(list)
    for row, labels in enumerate(series):
        rows[frozenset(labels) - {"__name__"}].append(row)
    return rows
