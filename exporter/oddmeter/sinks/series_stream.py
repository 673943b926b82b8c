"""One watch's scores as a stream of samples for remote write: ascending in time, with stale markers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from oddmeter import names
from oddmeter.config.schema import Watch
from oddmeter.frame import Labels
from oddmeter.pipeline.scored import Scored
from oddmeter.sinks import wire
from oddmeter.sinks.labels import EncodedLabels, Pieces
from oddmeter.sinks.samples import Kind, Samples, samples_at
from oddmeter_models.base.block import Keys, Mask, locate

# The labels that a kind can add. Labels go out sorted, so an entity's own are cut where these belong.
_SLOTS = sorted(["__name__", names.DETECTOR, names.FEATURE, names.SHAPE])


@dataclass(frozen=True)
class Batch:
    """Samples that share a timestamp. Their labels are put together only when they are sent."""

    millis: int
    labels: Pieces  # [entity, piece]
    samples: Samples

    def __len__(self) -> int:
        return len(self.samples.value)

    def take(self, chosen: slice | Mask) -> "Batch":
        return Batch(self.millis, self.labels, self.samples.take(chosen))

    def stale_markers(self, millis: int) -> "Batch":
        return Batch(millis, self.labels, replace(self.samples, value=np.full(len(self), wire.STALE)))

    def heads(self) -> list[bytes]:
        """Each sample's `wire.encode_labels`."""
        pieces = np.empty((len(self), 2 * len(_SLOTS) + 1), object)
        pieces[:, 0::2] = self.labels[self.samples.entity]
        pieces[:, 1::2] = np.array([_slots(kind) for kind in self.samples.kinds], object)[self.samples.kind]
        return list(map(b"".join, zip(*pieces.T.tolist(), strict=True)))


class SeriesStream:
    def __init__(self, watch: str, external_labels: Labels) -> None:
        self._labels = EncodedLabels(watch, lambda labels: _around_slots({**external_labels, **labels}))
        self._live: tuple[Keys, Batch] | None = None  # the series that have not ended
        self.newest = 0  # milliseconds

    def advance(self, watch: Watch, scored: Scored, on_skip: Callable[[int], None]) -> Iterator[Batch]:
        """No timestamp is given twice, even if the clock goes back. `on_skip` is told how many samples."""
        labels = self._labels.of(scored)
        for point, millis in enumerate((scored.times * 1000).tolist()):
            batch = Batch(millis, labels, samples_at(watch, scored, point))
            if millis <= self.newest:
                on_skip(len(batch))
                continue
            if self._live:
                yield _ended(*self._live, scored.keys, batch.samples).stale_markers(millis)
            yield batch
            self._live, self.newest = (scored.keys, batch), millis

    def end(self) -> Iterator[Batch]:
        """The markers come just after the last samples, so that the gap can still be filled later."""
        if self._live:
            self.newest += 1
            yield self._live[1].stale_markers(self.newest)
        self._live = None
        self._labels.clear()


def _ended(old_keys: Keys, old: Batch, keys: Keys, samples: Samples) -> Batch:
    """The part of `old` whose series have no sample in `samples`."""
    # [kind, entity], each with a spare at -1 for those that are gone
    continues = np.zeros((len(samples.kinds) + 1, len(keys) + 1), bool)
    continues[samples.kind, samples.entity] = True
    positions = {kind: position for position, kind in enumerate(samples.kinds)}
    kind_now = np.array([positions.get(kind, -1) for kind in old.samples.kinds])
    return old.take(~continues[kind_now[old.samples.kind], locate(old_keys, keys)[old.samples.entity]])


def _around_slots(labels: Labels) -> tuple[bytes, ...]:
    return tuple(
        wire.encode_labels({name: value for name, value in labels.items() if low < name < high})
        for low, high in pairwise(["", *_SLOTS, "~"])
    )


@lru_cache(maxsize=4096)
def _slots(kind: Kind) -> tuple[bytes, ...]:
    added = {"__name__": kind.metric, kind.label: kind.value}
    return tuple(wire.encode_labels({slot: added.get(slot, "")}) for slot in _SLOTS)
