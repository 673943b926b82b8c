"""The entities that a pipeline tracks: who they are, and when they were seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from oddmeter.frame import Frame, Labels
from oddmeter.packing import pack, unpack
from oddmeter_models.base.block import Arrays, Block, Keys, Mask, locate

Times = NDArray[np.int64]
NEVER = np.iinfo(np.int64).max


def first_times(marked: Mask, block: Block) -> Times:
    """When each row of `marked` [entity, time] is first set, or NEVER."""
    return np.where(marked.any(axis=1), block.start + marked.argmax(axis=1) * block.step, NEVER)


def first_and_last_times(block: Block) -> tuple[Times, Times]:
    """The times of each entity's first and last points; NEVER and 0 where it has none."""
    seen = np.asarray(~np.isnan(block.values).all(axis=1))
    last = block.end - (seen[:, ::-1].argmax(axis=1) + 1) * block.step
    return first_times(seen, block), np.where(seen.any(axis=1), last, 0)


def earliest(times: Times, groups: Keys) -> Times:
    """[entity]: the earliest of the times in its group."""
    names, group_of = np.unique(groups, return_inverse=True)
    first = np.full(len(names), NEVER)
    np.minimum.at(first, group_of, times)
    return first[group_of]


def _no_times() -> Times:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class SeriesIndex:
    keys: Keys = field(default_factory=lambda: np.empty(0, np.uint64))  # [entity], ascending
    labels: Sequence[Labels] = ()
    first_seen: Times = field(default_factory=_no_times)  # [entity]
    last_seen: Times = field(default_factory=_no_times)  # [entity]
    first_scored: Times = field(default_factory=_no_times)  # [entity], or NEVER

    def __len__(self) -> int:
        return len(self.keys)

    def including(self, frame: Frame, limit: int = NEVER) -> Self:
        """With the frame's entities noted. Newcomers fill the space that `limit` leaves, earliest first."""
        keys = frame.block.keys
        first, last = first_and_last_times(frame.block)
        new = np.flatnonzero((locate(keys, self.keys) < 0) & (first < NEVER))
        new = new[np.lexsort((keys[new], first[new]))][: max(limit - len(self), 0)]
        labels = [frame.labels[row] for row in new.tolist()]
        index = self._adding(keys[new], labels, first[new]) if labels else self
        rows = locate(keys, index.keys)
        first_seen, last_seen = index.first_seen.copy(), index.last_seen.copy()
        np.minimum.at(first_seen, rows[rows >= 0], first[rows >= 0])
        np.maximum.at(last_seen, rows[rows >= 0], last[rows >= 0])
        return replace(index, first_seen=first_seen, last_seen=last_seen)

    def _adding(self, keys: Keys, labels: Sequence[Labels], first_seen: Times) -> Self:
        order = np.argsort(np.concatenate([self.keys, keys]))
        all_labels = [*self.labels, *labels]
        return type(self)(
            np.concatenate([self.keys, keys])[order],
            [all_labels[row] for row in order.tolist()],
            np.concatenate([self.first_seen, first_seen])[order],
            np.concatenate([self.last_seen, first_seen])[order],
            np.concatenate([self.first_scored, np.full(len(keys), NEVER)])[order],
        )

    def discounting_gaps(self, block: Block) -> Self:
        """The blind points of an aligned block do not count towards forgetting an entity."""
        if block.blind is None:
            return self
        unseen = block.blind & (block.times > self.last_seen[:, None])
        return replace(self, last_seen=self.last_seen + unseen.sum(axis=1) * block.step)

    def only(self, kept: Mask) -> Self:
        labels = list(compress(self.labels, kept.tolist()))
        times = (self.first_seen, self.last_seen, self.first_scored)
        return type(self)(self.keys[kept], labels, *(column[kept] for column in times))

    def align(self, block: Block) -> Block:
        """The block with exactly these entities, in this order; NaN for those that it lacks."""
        rows = locate(block.keys, self.keys)
        names = list(block.auxiliary)
        given = block.stacked(names)
        stack = np.full((len(self), *given.shape[1:]), np.nan)
        stack[rows[rows >= 0]] = given[rows >= 0]
        return Block.unstacked(self.keys, stack, block.start, block.step, names)

    def to_arrays(self) -> Arrays:
        return {**vars(self), "labels": pack(self.labels)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        labels = unpack(arrays["labels"], list[dict[str, str]])
        return cls(arrays["keys"], labels, arrays["first_seen"], arrays["last_seen"], arrays["first_scored"])
