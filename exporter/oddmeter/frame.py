"""A block together with the labels that name its entities, and the times at which it is not to be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from oddmeter.hashing import hash_data
from oddmeter_models.base.block import Block, Indices, Keys, Mask

Labels = Mapping[str, str]


def key_of(labels: Labels) -> int:
    """Stored models are found by this key."""
    return hash_data(labels)


def groups_of(labels: Sequence[Labels], peers: Sequence[str]) -> Keys:
    """[entity]: a key that siblings share."""
    return np.array([key_of({name: each.get(name, "") for name in peers}) for each in labels], np.uint64)


@dataclass(frozen=True, order=True)
class Gap:
    """A time in which Prometheus's own gap in scraping makes points wrong, or missing."""

    start: int
    end: int  # the first time after it
    server: tuple[tuple[str, str], ...] = ()  # the labels of the Prometheus, where there are several
    only_named: bool = False  # whether series that lack those labels are spared

    def touches(self, labels: Labels) -> bool:
        """Never a series that names another server."""
        return all(
            labels.get(name, None if self.only_named else value) == value for name, value in self.server
        )


def blind_points(gaps: Sequence[Gap], labels: Sequence[Labels], block: Block) -> Mask | None:
    """[entity, time]: the points that lie in the gaps, or None if there are none."""
    gaps = [gap for gap in gaps if gap.end > block.start and gap.start < block.end]
    if not gaps:
        return None
    names = sorted({name for gap in gaps for name, _ in gap.server})
    origins: dict[tuple[str | None, ...], int] = {}  # entities are many, and their servers few
    rows = [origins.setdefault(tuple(map(each.get, names)), len(origins)) for each in labels]
    examples = dict(zip(rows, labels, strict=True))
    blind, times = np.zeros((len(origins), block.size), bool), block.times
    for gap in gaps:
        first, last = np.searchsorted(times, [gap.start, gap.end])
        blind[[row for row, each in examples.items() if gap.touches(each)], first:last] = True
    return blind[rows]


@dataclass(frozen=True)
class Frame:
    block: Block
    labels: Sequence[Labels]  # [entity]; `__name__` stays where a single query returns it
    gaps: Sequence[Gap] = ()  # they hold for the entities that were left out, too

    def take(self, rows: Indices) -> "Frame":
        return Frame(self.block.take(rows), [self.labels[row] for row in rows.tolist()], self.gaps)


class Source(Protocol):
    def read(self, start: int, end: int) -> Frame:
        """The points at `start` and every step after it, but before `end`.

        An entity with no point in the range is left out.
        """
