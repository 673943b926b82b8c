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
BUSY = 0.001  # seconds of CPU; ticks that took less beside a slice are only waiting
STRIDE = 64  # small items between looks at the ticks

Item = TypeVar("Item")

_ticks: list[int] = []  # the CPU clocks of those that are under way
_worked = _seen = 0.0  # CPU seconds: of all requests in this slice, and of the ticks as it began
_change, _turn, _request = threading.Condition(), threading.Lock(), threading.local()


class Workers(threading.Semaphore):
    """A tick runs within `with`, and goes before requests even while it lends its place out to read."""

    def __enter__(self, *_: object) -> bool:
        with _change:
            _ticks.append(_own_clock())
        return self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()
        with _change:
            _ticks.remove(_own_clock())
            _change.notify_all()


def give_way() -> None:
    """Call it between the parts of a request's work, and with no lock that a tick may want."""
    global _worked, _seen
    now = time.thread_time()
    worked, _request.mark = now - getattr(_request, "mark", now), now
    if not _ticks:
        return
    with _turn:
        _worked += worked
        if _worked >= SLICE:
            if abs(_computed() - _seen) > BUSY:
                _rest(min(REST * _worked, LONGEST_REST))
            _worked, _seen = 0.0, _computed()


def giving_way(items: Iterable[Item]) -> Iterator[Item]:
    for at, item in enumerate(items):
        if _ticks and not at % STRIDE:
            give_way()
        yield item


def _rest(seconds: float) -> None:
    with _change:
        _change.wait_for(lambda: not _ticks, seconds)


def _computed() -> float:
    with _change:
        return sum(map(time.clock_gettime, _ticks))


def _own_clock() -> int:
    """macOS has none that another thread can read, so there a tick always seems to compute."""
    if hasattr(time, "pthread_getcpuclockid"):
        return time.pthread_getcpuclockid(threading.get_ident())
    return time.CLOCK_PROCESS_CPUTIME_ID
