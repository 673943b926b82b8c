"""The labels that an entity is published under."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from oddmeter import names
from oddmeter.frame import Labels
from oddmeter.pipeline.scored import Scored
from oddmeter.promql import underscored
from oddmeter_models.base.block import Keys, locate

Pieces = NDArray[np.object_]  # of bytes

# Renamed whether or not a given output uses them, so that all outputs of an entity join on the same labels.
_OURS = {names.WATCH, names.DETECTOR, names.FEATURE, names.SHAPE, names.SOURCE_METRIC, names.SOURCE_KEY}


def published_labels(source: Labels, watch: str) -> dict[str, str]:
    labels = {names.WATCH: watch}
    renamed = []
    for name, value in source.items():
        if published_name(name) == name:
            labels[name] = value
        else:
            renamed.append(name)
    for name in sorted(renamed):
        free = published_name(name)
        while free in labels:
            free = names.EXPORTED_PREFIX + free
        labels[free] = source[name]
    return labels if all(labels.values()) else {name: value for name, value in labels.items() if value}


@lru_cache(maxsize=4096)
def published_name(name: str) -> str:
    """Prometheus 2 takes only letters, digits and underscores, and keeps names that start `__` for itself."""
    if name == "__name__":
        return names.SOURCE_METRIC
    plain = underscored(name)
    return names.EXPORTED_PREFIX + plain if plain in _OURS or plain.startswith("__") else plain


class EncodedLabels:
    """The published labels of a watch's entities, each encoded once and dropped when the entity leaves."""

    def __init__(self, watch: str, encode: Callable[[Labels], tuple[bytes, ...]]) -> None:
        self._watch = watch
        self._encode = encode
        self.clear()

    def clear(self) -> None:
        self._keys: Keys = np.empty(0, np.uint64)
        self._pieces: Pieces = np.empty((0, len(self._encode({}))), object)

    def of(self, scored: Scored) -> Pieces:
        """[entity, piece]. What is returned is never changed afterwards."""
        if np.array_equal(scored.keys, self._keys):
            return self._pieces
        known = locate(scored.keys, self._keys)
        pieces = np.empty((len(known), self._pieces.shape[1]), object)
        pieces[known >= 0] = self._pieces[known[known >= 0]]
        taken = set(zip(*pieces[known >= 0].T.tolist(), strict=True))
        for row in np.flatnonzero(known < 0).tolist():
            labels = published_labels(scored.labels[row], self._watch)
            encoded = self._encode(labels)
            if encoded in taken:  # renaming made two entities alike, as with `a.b` and `a_b`
                encoded = self._encode({**labels, names.SOURCE_KEY: f"{scored.keys[row]:016x}"})
            taken.add(encoded)
            pieces[row] = encoded
        self._keys, self._pieces = scored.keys, pieces
        return pieces
