"""One watch's scores as a stream of samples for remote write: ascending in time, with stale markers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from oddmeter import names
from oddmeter.config.schema import Watch
from oddmeter.frame import Labels
from oddmeter.pipeline.scored import Scored
from oddmeter.sinks.batch import Batch, around_slots
from oddmeter.sinks.labels import EncodedLabels
from oddmeter.sinks.samples import samples_at
from oddmeter_models.base.block import Indices, Keys, Mask, locate

QUIET_SCORE = 0.7  # below it a series' details may wait: fewer samples against seeing an anomaly build up
_NEVER_WAIT = (names.SCORE, names.TIME_TO_LIMIT)


@dataclass(frozen=True)
class _Point:
    """All the samples of one point, whether or not they are written."""

    keys: Keys  # [entity]
    is_elevated: Mask  # [entity]; not quiet
    batch: Batch

    def has(self, other: "_Point") -> Mask:
        """[sample of `other`]: whether its series has a sample here too."""
        own, theirs = self.batch.samples, other.batch.samples
        # [kind, entity], each with a spare at -1 for those that are not here
        present = np.zeros((len(own.kinds) + 1, len(self.keys) + 1), bool)
        present[own.kind, own.entity] = True
        positions = {kind: position for position, kind in enumerate(own.kinds)}
        kinds = np.array([positions.get(kind, -1) for kind in theirs.kinds])
        return np.asarray(present[kinds[theirs.kind], self.rows_of(other)[theirs.entity]])

    def rows_of(self, other: "_Point") -> Indices:
        return np.arange(len(self.keys)) if other.keys is self.keys else locate(other.keys, self.keys)


class SeriesStream:
    def __init__(self, watch: str, external_labels: Labels) -> None:
        self._labels = EncodedLabels(watch, lambda labels: around_slots({**external_labels, **labels}))
        self._live: _Point | None = None  # the series that have not ended
        self._quiet_steps = 1
        self.newest = 0  # milliseconds

    def advance(
        self, watch: Watch, scored: Scored, quiet_interval: int, on_skip: Callable[[int], None]
    ) -> Iterator[Batch]:
        """No timestamp is given twice, even if the clock goes back. `on_skip` is told how many samples."""
        labels, quiet_steps = self._labels.of(scored), max(quiet_interval // scored.step, 1)
        for column, millis in enumerate((scored.times * 1000).tolist()):
            batch = Batch(millis, labels, samples_at(watch, scored, column))
            if millis <= self.newest:
                on_skip(len(batch))
                continue
            point = _Point(scored.keys, scored.scores.score[:, column] >= QUIET_SCORE, batch)
            if last := self._live:
                yield last.batch.take(~point.has(last)).stale_markers(millis)
                is_next = millis - self.newest == 1000 * scored.step
                if is_next and quiet_steps == self._quiet_steps > 1:
                    batch = batch.take(_due(last, point, millis // 1000 // scored.step, quiet_steps))
            yield batch
            self._live, self.newest, self._quiet_steps = point, millis, quiet_steps

    def end(self) -> Iterator[Batch]:
        """The markers come just after the last samples, so that the gap can still be filled later."""
        if self._live:
            self.newest += 1
            yield self._live.batch.stale_markers(self.newest)
        self._live = None
        self._labels.clear()


def _due(last: _Point, point: _Point, step_number: int, quiet_steps: int) -> Mask:
    """[sample]. Quiet entities take turns, and the lookback of a query repeats their details meanwhile.

    An entity's details go together, and also at its first quiet point. So whenever a query asks, it finds
    the value and the band of the same point.
    """
    samples = point.batch.samples
    was_elevated = np.append(last.is_elevated, False)[last.rows_of(point)]
    is_due = point.is_elevated | was_elevated | (point.keys % quiet_steps == step_number % quiet_steps)
    is_due[samples.entity[~last.has(point)]] = True
    never_waits = np.array([kind.metric in _NEVER_WAIT for kind in samples.kinds])
    return np.asarray(is_due[samples.entity] | never_waits[samples.kind])
