"""Scoring goes before pages. Python runs one thread at a time, so a request would slow any tick it met.

While a tick computes, requests rest for many times as long as they have worked, one after another. So a cheap
one is still answered soon, even while ticks catch up for minutes, and all together take little from them.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

REST = 9  # times the work
LONGEST_REST = 0.5  # seconds
STRIDE = 64  # small items between looks at the ticks

Item = TypeVar("Item")

_ticks = 0  # that are computing
_change, _turn, _request = threading.Condition(), threading.Lock(), threading.local()


class Workers:
    """A semaphore. Whoever holds it goes before requests."""

    def __init__(self, count: int) -> None:
        self._places = threading.Semaphore(count)

    def acquire(self) -> None:
        self._places.acquire()
        _count(1)

    def release(self, *_: object) -> None:
        _count(-1)
        self._places.release()

    __enter__, __exit__ = acquire, release


def give_way() -> None:
    """Call it between the parts of a request's work, and with no lock that a tick may want."""
    now = time.thread_time()
    worked, _request.mark = now - getattr(_request, "mark", now), now
    if _ticks:
        with _turn, _change:
            _change.wait_for(lambda: not _ticks, min(REST * worked, LONGEST_REST))


def giving_way(items: Iterable[Item]) -> Iterator[Item]:
    for at, item in enumerate(items):
        if _ticks and not at % STRIDE:
            give_way()
        yield item


def _count(change: int) -> None:
    global _ticks
    with _change:
        _ticks += change
        _change.notify_all()
