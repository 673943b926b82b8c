"""The history of a watch with peers, a group at a time. Most siblings live for a small part of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Block, Floats, History, Indices, Keys, Mask
from oddmeter_models.constants import SIBLINGS
from oddmeter_models.fitting import BATCH_POINTS
from oddmeter_models.options import VOLUME
from oddmeter_models.peers.group import Consensus


class Life(NamedTuple):
    """A sibling from its first point to its last."""

    row: int  # of the history
    first: int  # its first column there
    points: Floats  # [2, time]: values and volumes

    @property
    def end(self) -> int:
        return self.first + int(self.points.shape[1])

    def without(self, times: Mask) -> "Life | None":
        """`times` are those of the whole history."""
        values = np.where(times[self.first : self.end], np.nan, self.points[0])
        return _life(self.row, self.first, values, self.points[1])


@dataclass(frozen=True)
class Families:
    """The History of the groups' medians."""

    history: History
    groups: Keys  # follows `history.keys`
    keys: Keys

    def take(self, rows: Indices) -> Block:
        start, step = self._grid.start, self._grid.step
        medians = [consensus_of(self.lanes(key)).block(key[None], start, step) for key in self.keys[rows]]
        stack = np.concatenate([each.stacked([VOLUME]) for each in medians])
        return Block.unstacked(self.keys[rows], stack, start, step, [VOLUME])

    def lanes(self, key: np.uint64) -> Block:
        """A group's points in as few rows as will hold them."""
        grid, lanes = self._grid, Lanes((2, self._grid.size))
        for life in self.lives(key):
            lanes.add(life.points, ~np.isnan(life.points[0]), life.first)
        stack = lanes.filled()
        return Block.unstacked(np.arange(len(stack), dtype=np.uint64), stack, grid.start, grid.step, [VOLUME])

    def lives(self, key: np.uint64) -> Iterator[Life]:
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
        self._lanes = np.empty((SIBLINGS, *shape))  # time is the last axis
        self._count = np.zeros(shape[-1], np.intp)

    def add(self, values: Floats, present: Mask, first: int = 0) -> None:
        """`values` and `present` begin at the time `first`."""
        count = self._count[first : first + len(present)]
        times = np.flatnonzero(present & (count < SIBLINGS))
        self._lanes[count[times], ..., first + times] = np.moveaxis(values[..., times], -1, 0)
        count[times] += 1

    def filled(self) -> Floats:
        lanes = self._lanes[: max(self._count.max(), 1)]
        for at, lane in enumerate(lanes):
            np.copyto(lane, np.nan, where=self._count <= at)
        return lanes


def consensus_of(lanes: Block) -> Consensus:
    return Consensus.of(lanes.values[:, 0], lanes.beside(VOLUME), np.zeros(len(lanes.keys), np.intp), 1)


def _life(row: int, first: int, values: Floats, volumes: Floats) -> Life | None:
    times = np.flatnonzero(~np.isnan(values))
    if not len(times):
        return None
    lived = slice(times[0], times[-1] + 1)
    return Life(row, first + int(times[0]), np.stack([values[lived], volumes[lived]]))
