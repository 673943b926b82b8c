"""The one data type: values on a regular time grid, NaN where missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Keys = NDArray[np.uint64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Block:
    keys: Keys  # [entity], unique and stable
    values: Floats  # [entity, feature, time], finite or NaN
    start: int  # Unix seconds of the first point
    step: int  # seconds
    incidents: Mask | None = None  # [entity, time], points that fitting must not learn from
    blind: Mask | None = None  # [entity, time], NaN because nobody was looking, and so never a zero
    auxiliary: Mapping[str, Floats] = field(default_factory=dict)  # [entity, time] each; known, not scored
    groups: Keys | None = None  # [entity]; siblings have the same

    @classmethod
    def unstacked(cls, keys: Keys, stack: Floats, start: int, step: int, names: Sequence[str]) -> Self:
        """The inverse of `stacked`."""
        features = stack.shape[1] - len(names)
        auxiliary = {name: stack[:, features + at] for at, name in enumerate(names)}
        return cls(keys, stack[:, :features], start, step, auxiliary=auxiliary)

    def stacked(self, names: Sequence[str]) -> Floats:
        """[entity, feature + name, time]: the values, and then these auxiliaries."""
        if not names:
            return self.values
        return np.concatenate([self.values, *(self.beside(name)[:, None] for name in names)], axis=1)

    def beside(self, name: str) -> Floats:
        """[entity, time]: an auxiliary, which is NaN if the block lacks it."""
        known = self.auxiliary.get(name)
        return np.full((len(self.keys), self.size), np.nan) if known is None else known

    @property
    def size(self) -> int:
        return int(self.values.shape[2])

    @property
    def end(self) -> int:
        """The time of the first point after this block."""
        return self.start + self.size * self.step

    @property
    def times(self) -> NDArray[np.int64]:
        return np.arange(self.start, self.end, self.step, dtype=np.int64)

    def take(self, rows: Indices) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self._rest_at(rows), keys=self.keys[rows], values=self.values[rows], groups=groups)

    def between(self, start: int, end: int) -> Self:
        """The points at `start` and later, but before `end`."""
        first, last = (min(max(-((self.start - time) // self.step), 0), self.size) for time in (start, end))
        kept = self._rest_at(np.s_[:, first:last])
        return replace(kept, values=self.values[:, :, first:last], start=self.start + first * self.step)

    def blinded(self, blind: Mask | None) -> Self:
        """Without the points of `blind` [entity, time]."""
        if blind is None:
            return self
        return replace(self, values=np.where(blind[:, None], np.nan, self.values), blind=blind)

    def _rest_at(self, index: Any) -> Self:
        incidents, blind = (None if mask is None else mask[index] for mask in (self.incidents, self.blind))
        auxiliary = {name: array[index] for name, array in self.auxiliary.items()}
        return replace(self, incidents=incidents, blind=blind, auxiliary=auxiliary)


class History(Protocol):
    """The past of many entities, read a few at a time since the whole may not fit in memory.

    A Block is a History.
    """

    @property
    def keys(self) -> Keys: ...

    def take(self, rows: Indices) -> Block:
        """The whole time range of `keys[rows]`, for ascending `rows`."""


def zero_filled(block: Block, begun: Mask | bool = False) -> Floats:
    """`missing: zero`: NaN becomes 0 from each entity's first point on, or throughout if it has `begun`.

    `begun` is [entity, 1, 1].
    """
    missing = np.isnan(block.values)
    is_zero = (np.logical_or.accumulate(~missing.all(axis=1, keepdims=True), axis=2) | begun) & missing
    if block.blind is not None:
        is_zero &= ~block.blind[:, None]
    return np.where(is_zero, 0, block.values)


def locate(keys: Keys, among: Keys) -> Indices:
    """The position of each key in `among`, or -1."""
    if not len(among):
        return np.full(len(keys), -1)
    order = np.argsort(among)
    found = order[np.minimum(np.searchsorted(among, keys, sorter=order), len(among) - 1)]
    return np.where(among[found] == keys, found, -1)
