"""Scores or alerts of one timestamp, as they wait for remote write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from oddmeter import names
from oddmeter.frame import Labels
from oddmeter.sinks import wire
from oddmeter.sinks.labels import Pieces
from oddmeter.sinks.samples import Kind, Samples
from oddmeter.status import AlertSample
from oddmeter_models.base.block import Mask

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

    def labelsets(self) -> list[bytes]:
        """Each sample's `wire.encode_labels`."""
        pieces = np.empty((len(self), 2 * len(_SLOTS) + 1), object)
        pieces[:, 0::2] = self.labels[self.samples.entity]
        pieces[:, 1::2] = np.array([_slots(kind) for kind in self.samples.kinds], object)[self.samples.kind]
        return list(map(b"".join, zip(*pieces.T.tolist(), strict=True)))


class _Encoded(Batch):
    """Each entity's one piece holds all of its labels."""

    def take(self, chosen: slice | Mask) -> Batch:
        return _Encoded(self.millis, self.labels, self.samples.take(chosen))

    def labelsets(self) -> list[bytes]:
        return list(self.labels[self.samples.entity, 0])


def alert_batch(alerts: Sequence[AlertSample], millis: int, shard: int, external: Labels) -> Batch:
    """External labels that name a replica go into the one label that the rules merge copies by."""
    replica = {name: value for name, value in sorted(external.items()) if "replica" in name}
    added = {name: value for name, value in external.items() if name not in replica}
    added[names.COPY] = "/".join([str(shard), "written", *replica.values()])
    labelsets = [[wire.encode_labels({**added, **each.labels, "__name__": each.metric})] for each in alerts]
    rows, values = np.arange(len(alerts), dtype=np.int32), np.array([each.value for each in alerts], float)
    return _Encoded(millis, np.array(labelsets, object), Samples([], np.zeros_like(rows), rows, values))


def around_slots(labels: Labels) -> tuple[bytes, ...]:
    return tuple(
        wire.encode_labels({name: value for name, value in labels.items() if low < name < high})
        for low, high in pairwise(["", *_SLOTS, "~"])
    )


@lru_cache(maxsize=4096)
def _slots(kind: Kind) -> tuple[bytes, ...]:
    added = {"__name__": kind.metric, kind.label: kind.value}
    return tuple(wire.encode_labels({slot: added.get(slot, "")}) for slot in _SLOTS)
