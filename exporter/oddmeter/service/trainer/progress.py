"""Whether a fit is getting on, as the training process sees it and tells the exporter."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from oddmeter_models.base.block import Block, History, Indices, Keys

LEAST_BUSY = 0.01  # of a core; a fit that uses less is waiting for something
LONGEST_BATCH = 600  # seconds of computing with no call for more history, after which it may be a loop


@dataclass(frozen=True)
class Report:
    """A fit that has stalled sends none."""

    unsaved: str | None = None  # why the disk would not take its history
    is_last: bool = False  # the result follows


class Progress:
    """Kept up by one fit, and looked at by another thread."""

    def __init__(self) -> None:
        self.samples_read: Callable[[], int] = lambda: 0
        self.batch_began = math.inf  # on the monotonic clock
        self._last_look = time.monotonic(), time.process_time(), 0

    def has_advanced(self) -> bool:
        """Whether it has read or computed something since the last call."""
        then, used_before, read_before = self._last_look
        now, used, read = self._last_look = time.monotonic(), time.process_time(), self.samples_read()
        is_busy = used - used_before > LEAST_BUSY * (now - then)
        return read > read_before or (is_busy and now - self.batch_began < LONGEST_BATCH)


@dataclass(frozen=True)
class TimedHistory:
    history: History
    progress: Progress

    @property
    def keys(self) -> Keys:
        return self.history.keys

    def take(self, rows: Indices) -> Block:
        self.progress.batch_began = time.monotonic()
        return self.history.take(rows)
