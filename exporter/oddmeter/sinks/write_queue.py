"""The samples that wait to be written, oldest first."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from oddmeter.sinks.batch import Batch

# Five times what Prometheus itself sends: fewer round trips, yet about 2 MB, far below receivers' limits.
REQUEST_SAMPLES = 10_000


@dataclass(frozen=True)
class Ack:
    """Waits behind a watch's samples. `callback` is called once all are stored, or counted as dropped."""

    millis: int
    callback: Callable[[], None]

    def __len__(self) -> int:
        return 0


class WriteQueue:
    """A request holds one timestamp, so that a receiver's refusal of old samples never costs new ones."""

    def __init__(self) -> None:
        self.pending = 0  # samples, with those that were taken and are not done
        self.overflow = 0  # samples dropped for lack of space
        self.news = threading.Event()  # set by each addition
        self._by_time: dict[int, deque[Batch | Ack]] = {}
        self._is_sending = False
        self._lock = threading.Lock()

    @property
    def is_empty(self) -> bool:
        with self._lock:
            return not (self._by_time or self._is_sending)

    def put(self, batches: Iterable[Batch], limit: int) -> None:
        """Past `limit` samples the oldest go, since an alert needs the newest. Their acks go with them."""
        size = min(REQUEST_SAMPLES, limit)
        for batch in batches:
            with self._lock:
                for first in range(0, len(batch), size):
                    part = batch.take(slice(first, first + size))
                    self._by_time.setdefault(batch.millis, deque()).append(part)
                self.pending += len(batch)
                while self.pending > limit and self._by_time:
                    lost = len(self._pop(min(self._by_time)))
                    self.pending -= lost
                    self.overflow += lost
            self.news.set()

    def put_ack(self, ack: Ack) -> None:
        with self._lock:
            self._by_time.setdefault(ack.millis, deque()).append(ack)
        self.news.set()

    def take(self) -> list[Batch | Ack]:
        """A request's worth, all with the oldest timestamp. Call `done` with it afterwards."""
        taken: list[Batch | Ack] = []
        space = REQUEST_SAMPLES
        with self._lock:
            oldest = min(self._by_time, default=0)
            while oldest in self._by_time and len(self._by_time[oldest][0]) <= space:
                taken.append(self._pop(oldest))
                space -= len(taken[-1])
            self._is_sending = bool(taken)
        return taken

    def done(self, taken: list[Batch | Ack]) -> None:
        with self._lock:
            self.pending -= sum(map(len, taken))
            self._is_sending = False

    def _pop(self, millis: int) -> Batch | Ack:
        item = self._by_time[millis].popleft()
        if not self._by_time[millis]:
            del self._by_time[millis]
        return item
