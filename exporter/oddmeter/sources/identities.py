"""The keys and labels of series, matched from one reply to another."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from oddmeter.frame import Labels, key_of
from oddmeter_models.base.block import Indices, Keys

Name = TypeVar("Name", bound=Hashable)


class Identities(Generic[Name]):
    """Remembers at most twice the series that it was last asked about."""

    def __init__(self) -> None:
        self._known: dict[Name, tuple[int, Labels]] = {}

    def of(self, names: Sequence[Name], labels_at: Callable[[int], Labels]) -> tuple[Keys, list[Labels]]:
        """`labels_at(row)` is called only for names that are new."""
        known = self._known

        def meet(row: int) -> tuple[int, Labels]:
            labels = labels_at(row)
            known[names[row]] = identity = key_of(labels), labels
            return identity

        found = [known.get(name) or meet(row) for row, name in enumerate(names)]
        if len(known) > 2 * len(found):
            self._known = dict(zip(names, found, strict=True))
        return np.array([key for key, _ in found], np.uint64), [labels for _, labels in found]


def union(
    keys: Sequence[Keys], labels: Sequence[Sequence[Labels]]
) -> tuple[Keys, list[Labels], list[Indices]]:
    """The entities of all the parts, each once, and the rows that each part's entities have among them."""
    united, first, rows = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    everyone = list(chain.from_iterable(labels))
    borders = np.cumsum([len(part) for part in keys])[:-1]
    return united, [everyone[index] for index in first.tolist()], np.split(rows, borders)
