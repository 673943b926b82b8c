"""The event-time watermark, as in stream processing: up to which point episodes may go to the pager."""

from collections import deque
from collections.abc import Sequence

from msgspec import Struct


class Frontier(Struct, frozen=True):
    """How far a shard has got."""

    newest: int = 0  # the latest point that any of its tasks has scored
    cursors: tuple[int, ...] = (0,)  # for each, the first point that it has not


class Watermark:
    """Watches tick at different moments, and a cause's evidence may be the last to come.

    So a point waits for all of them, but only for so long after the first has scored it. One that is stuck
    is thus waited for once.
    """

    def __init__(self) -> None:
        self._arrivals: deque[tuple[float, int]] = deque()  # when each newest point was first heard of
        self._overdue = -1  # the newest that has waited long enough

    def ready(self, frontiers: Sequence[Frontier], max_wait: float, now: float) -> int:
        """0 while there is none. `now` is on the monotonic clock."""
        newest = max(each.newest for each in frontiers)
        if newest and newest != (self._arrivals[-1][1] if self._arrivals else self._overdue):
            self._arrivals.append((now, newest))
        while self._arrivals and self._arrivals[0][0] + max_wait <= now:
            self._overdue = self._arrivals.popleft()[1]
        awaited = [until - 1 for each in frontiers for until in each.cursors if until > self._overdue]
        return max(min([newest, *awaited]), 0)
