"""The history of a watch with peers, a group at a time. Most siblings live for a small part of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from propcache import cached_property

from oddmeter_models.base.block import Block, Floats, History, Indices, Keys, Mask
from oddmeter_models.base.compiled import kernel
from oddmeter_models.constants import SIBLINGS
from oddmeter_models.fitting import BATCH_POINTS
from oddmeter_models.options import VOLUME
from oddmeter_models.peers.group import GroupMedians


class Lifetime(NamedTuple):
    """A sibling from its first point to its last."""

    row: int  # of the history
    first: int  # its first column there
    points: Floats  # [2, time]: values and volumes

    @property
    def end(self) -> int:
        return self.first + int(self.points.shape[1])

    def without(self, times: Mask) -> "Lifetime | None":
        """`times` are those of the whole history."""
        if not (dropped := times[self.first : self.end]).any():
            return self
        values = np.where(dropped, np.nan, self.points[0])
        return _life(self.row, self.first, values, self.points[1])


@dataclass(frozen=True)
class GroupHistory:
    """The History of the groups' medians."""

    history: History
    groups: Keys  # follows `history.keys`
    keys: Keys

    def take(self, rows: Indices) -> Block:
        start, step = self._grid.start, self._grid.step
        medians = [medians_of(self.lanes(key)).block(key[None], start, step) for key in self.keys[rows]]
        stack = np.concatenate([each.stacked([VOLUME]) for each in medians])
        return Block.unstacked(self.keys[rows], stack, start, step, [VOLUME])

    def lanes(self, key: np.uint64) -> Block:
        """A group's points in as few rows as will hold them."""
        grid, lanes = self._grid, Lanes((2, self._grid.size))
        for life in self.lives(key):
            lanes.add(life.points, ~np.isnan(life.points[0]), life.first)
        stack = lanes.filled()
        return Block.unstacked(np.arange(len(stack), dtype=np.uint64), stack, grid.start, grid.step, [VOLUME])

    def lives(self, key: np.uint64) -> Iterator[Lifetime]:
        """Without their known incidents."""
        members, batch = np.flatnonzero(self.groups == key), max(BATCH_POINTS // self._grid.size, 1)
        for rows in np.split(members, range(batch, len(members), batch)):
            block = self.history.take(rows)
            values, volumes = block.blinded(block.incidents).values[:, 0], block.beside(VOLUME)
            yield from filter(None, (_life(row, 0, values[at], volumes[at]) for at, row in enumerate(rows)))

    @cached_property
    def _grid(self) -> Block:
        return self.history.take(np.arange(1))


class Lanes:
    """At each time, the first few of the siblings that were there: a random sample, as keys are hashes."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape  # time is the last axis
        self._lanes = np.empty((SIBLINGS, math.prod(shape[:-1]), shape[-1]))
        self._count = np.zeros(shape[-1], np.intp)

    def add(self, values: Floats, present: Mask, first: int = 0) -> None:
        """`values` and `present` begin at the time `first`."""
        _add(self._lanes, self._count, values.reshape(-1, len(present)), present, first)

    def filled(self) -> Floats:
        lanes = self._lanes[: max(self._count.max(), 1)]
        _blank_unused(lanes, self._count)
        return lanes.reshape(-1, *self._shape)


@kernel
def _add(lanes: Floats, count: Indices, values: Floats, present: Mask, first: int) -> None:
    for time in range(len(present)):
        lane = count[first + time]
        if present[time] and lane < len(lanes):
            count[first + time] += 1
            for row in range(len(values)):
                lanes[lane, row, first + time] = values[row, time]


@kernel
def _blank_unused(lanes: Floats, count: Indices) -> None:
    for time in range(len(count)):
        for lane in range(count[time], len(lanes)):
            for row in range(lanes.shape[1]):
                lanes[lane, row, time] = np.nan


def medians_of(lanes: Block) -> GroupMedians:
    return GroupMedians.of(lanes.values[:, 0], lanes.beside(VOLUME), np.zeros(len(lanes.keys), np.intp), 1)


def _life(row: int, first: int, values: Floats, volumes: Floats) -> Lifetime | None:
    missing = np.isnan(values)
    if missing[start := int(missing.argmin())]:
        return None
    lived = slice(start, len(values) - missing[::-1].argmin())
    return Lifetime(row, first + start, np.array([values[lived], volumes[lived]]))
