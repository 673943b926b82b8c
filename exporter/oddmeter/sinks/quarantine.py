"""Telling good samples from bad, for a receiver that refuses a whole request and does not say why.

This is adaptive group testing. It costs a request or more for each bad series, so its findings are kept:
from the next step on, those series travel apart from the rest.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from oddmeter_models.base.block import Indices

PROBES = 30  # samples refused alone, and none taken, after which the rest of a request is not tried
RECHECKS = 8  # of series known to be bad: requests at each step, against how soon one is seen to recover
FREE_REQUESTS = 64  # of a search, which is enough for two bad samples; the rest draw on the budget
BUDGET = 60.0  # seconds for which searches may hold up the queue
BUDGET_SHARE = 0.25  # of the time that passes, which refills the budget
_LONGEST_CHARGE = 1.0  # seconds for one request, so that an outage does not use the budget up

Post = Callable[[Indices], bool]  # sends these rows; False if they were refused
_UNTRIED = (0, 0)


class Quarantine:
    """A `labelset` is a series' encoded labels, and a row is a position in the labelsets of one request."""

    def __init__(self) -> None:
        # By the hash of a labelset: how often it was refused alone, and a number lowest for the latest.
        self._refused: dict[int, tuple[int, int]] = {}
        self._serial = itertools.count(0, -1)
        self._random = np.random.default_rng(0)
        self._budget, self._refilled = BUDGET, time.monotonic()

    def separate(self, labelsets: Sequence[bytes]) -> list[Indices]:
        """The rows to send together: series in good standing, those given up on untried, and bad ones."""
        if not self._refused:
            return [np.arange(len(labelsets))]
        records = [self._refused.get(hash(labelset)) for labelset in labelsets]
        standing = np.array([0 if each is None else 1 if each == _UNTRIED else 2 for each in records])
        return [np.flatnonzero(standing == each) for each in np.unique(standing)]

    def isolate(self, labelsets: Sequence[bytes], rows: Indices, boundaries: Indices, post: Post) -> Indices:
        """Get the good ones stored, of a group that was refused together, and return the others.

        `boundaries` are rows that may well differ from those before them, such as the first of each watch.
        """
        records = [self._refused.get(hash(labelsets[row]), _UNTRIED) for row in rows.tolist()]
        if len(rows) == 1:
            bad, untried = rows.tolist(), rows[:0]
        elif records[0] == _UNTRIED:
            bad, untried = self._search(rows, boundaries, post)
        else:
            likeliest_first = rows[sorted(range(len(rows)), key=records.__getitem__)]
            bad, untried = self._gallop(likeliest_first, post, max_misses=RECHECKS)
        for row in bad:
            refusals, _ = self._refused.get(hash(labelsets[row]), _UNTRIED)
            self._refused[hash(labelsets[row])] = refusals + 1, next(self._serial)
        for row in untried.tolist():
            self._refused.setdefault(hash(labelsets[row]), _UNTRIED)
        return np.concatenate([np.array(bad, np.intp), untried])

    def release(self, labelsets: Iterable[bytes]) -> None:
        """These series were stored, or have ended."""
        if self._refused:
            for labelset in labelsets:
                self._refused.pop(hash(labelset), None)

    def _search(self, rows: Indices, boundaries: Indices, post: Post) -> tuple[list[int], Indices]:
        """Every row gets its chance, once any one has shown that the receiver takes something."""
        probes = [*np.intersect1d(boundaries, rows), rows[-1], *self._random.permutation(rows)[:PROBES]]
        bad: list[int] = []
        for row in dict.fromkeys(map(int, probes)):
            if post(np.array([row])):
                more, untried = self._gallop(np.setdiff1d(rows, [row, *bad]), post, max_misses=len(rows))
                return bad + more, untried
            bad.append(row)
        return bad, np.setdiff1d(rows, bad)

    def _gallop(self, rows: Indices, post: Post, max_misses: int) -> tuple[list[int], Indices]:
        """Those refused alone, and those not reached before `max_misses` of them were refused in a row.

        A window moves along the rows. It doubles while it is taken, and is bisected when it is not.
        """
        bad: list[int] = []
        width, refused, misses = 1, 0, 0  # `refused` counts the leading rows that hold a bad one
        for request in itertools.count():
            if not len(rows) or misses >= max_misses or (request >= FREE_REQUESTS and self._is_spent()):
                break
            part, began = rows[: max(refused // 2, 1) if refused else width], time.monotonic()
            if post(part):
                width *= 1 if refused else 2
                rows, refused, misses = rows[len(part) :], max(refused - len(part), 0), 0
            elif len(part) > 1:
                refused = len(part)
            else:
                bad.append(int(part[0]))
                rows, width, refused, misses = rows[1:], max(width // 2, 1), 0, misses + 1
            if request >= FREE_REQUESTS:
                self._budget -= min(time.monotonic() - began, _LONGEST_CHARGE)
        return bad, rows

    def _is_spent(self) -> bool:
        before, self._refilled = self._refilled, time.monotonic()
        self._budget = min(self._budget + (self._refilled - before) * BUDGET_SHARE, BUDGET)
        return self._budget <= 0
