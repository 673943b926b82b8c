"""The keys and labels of series that come back at every step, worked out once."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

from oddmeter.frame import Labels, key_of
from oddmeter_models.base.block import Keys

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
