"""Scoring goes before pages. Python runs one thread at a time, so a request would slow any tick it met.

While a tick computes, requests rest for many times as long as they have worked, one after another. So a cheap
one is still answered soon, even while ticks catch up for minutes, and all together take little from them.
A tick that only waits, as for a Prometheus that hangs, holds no request back.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

SLICE = 0.01  # seconds of work between rests
REST = 9  # times the work
LONGEST_REST = 0.5  # seconds
PROBE = 0.002  # seconds of rest that tell whether a tick has any use for more
BUSY = 0.25  # the share of them in which it then computes, at the least
STRIDE = 64  # small items between looks at the ticks

Item = TypeVar("Item")

_ticks = 0  # that are under way
_change, _turn, _request = threading.Condition(), threading.Lock(), threading.local()


class Workers(threading.Semaphore):
    """A tick runs within `with`, and goes before requests even while it lends its place out to read."""

    def __enter__(self, *_: object) -> bool:
        _count(1)
        return self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()
        _count(-1)


def give_way() -> None:
    """Call it between the parts of a request's work, and with no lock that a tick may want."""
    now = time.thread_time()
    worked = now - vars(_request).setdefault("mark", now)
    if _ticks and worked < SLICE:
        return
    _request.mark = now
    if _ticks:
        with _turn:
            before = time.process_time()
            _rest(PROBE)
            if time.process_time() - before > BUSY * PROBE:
                _rest(min(REST * worked, LONGEST_REST))


def giving_way(items: Iterable[Item]) -> Iterator[Item]:
    for at, item in enumerate(items):
        if _ticks and not at % STRIDE:
            give_way()
        yield item


def _rest(seconds: float) -> None:
    with _change:
        _change.wait_for(lambda: not _ticks, seconds)


def _count(change: int) -> None:
    global _ticks
    with _change:
        _ticks += change
        _change.notify_all()
