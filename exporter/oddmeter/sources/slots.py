"""The queries that may run at once, shared out so that watches which hang cannot starve the rest."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager


class Slots:
    """Watches take turns, however many queries each has waiting.

    The last free slot is kept for a watch that has no query running, and whose last one was not slow.
    """

    def __init__(self, count: int, slow_after: float) -> None:
        self._count, self._slow_after = count, slow_after
        self._lock = threading.Lock()
        self._waiting: list[tuple[str, threading.Event]] = []
        self._running = Counter[str]()
        self._last_turn: dict[str, float] = {}
        self._slow: dict[str, bool] = {}

    @contextmanager
    def held_by(self, watch: str) -> Iterator[None]:
        turn = threading.Event()
        with self._lock:
            self._waiting.append((watch, turn))
            self._hand_out()
        turn.wait()
        began = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._running[watch] -= 1
                self._slow[watch] = time.monotonic() - began >= self._slow_after
                self._hand_out()

    def _hand_out(self) -> None:
        while free := self._count - self._running.total():
            is_kept = free == 1 and self._count > 1
            eligible = [each for each in self._waiting if not (is_kept and self._is_suspect(each[0]))]
            if not eligible:
                return
            watch, turn = min(eligible, key=lambda each: self._last_turn.get(each[0], 0.0))
            self._waiting.remove((watch, turn))
            self._running[watch] += 1
            self._last_turn[watch] = time.monotonic()
            turn.set()

    def _is_suspect(self, watch: str) -> bool:
        return bool(self._running[watch] or self._slow.get(watch))
