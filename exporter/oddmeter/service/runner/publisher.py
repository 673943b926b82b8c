"""Sends one task's scores out by remote write, and keeps the position for a restart.

The write queue is in memory alone. The stored position moves only as the receiver answers, so whatever
was queued when the process ended is scored and sent again by the next.
"""

import threading
import time
from functools import partial

from oddmeter.pipeline.scored import Scored
from oddmeter.service.runner.health import Health
from oddmeter.service.runner.store import Store
from oddmeter.service.shared import Shared
from oddmeter.service.tasks import Task
from oddmeter.storage.files import StorageError

PAUSE = 0.05  # seconds between looks at a crowded write queue


class Publisher:
    def __init__(self, shared: Shared, store: Store, health: Health) -> None:
        self.is_closed = False
        self.acked = 0  # points before this are stored by the receiver, or counted as dropped
        self._queued = 0  # points before this were given to the writer
        self._shared, self._store, self._health = shared, store, health
        self._lock, self._acking = threading.Lock(), threading.Lock()

    def resume(self, task: Task, position: int | None, until: int) -> None:
        """Go on from the stored `position`, or from `until` if there is none."""
        step = task.watch.step
        if position is None:
            position = until
            self._ack(until)
        queued = max(position, self._queued, self._shared.writer.queued_until(task.watch, task.partition))
        self._queued, self.acked = min(queued + -queued % step, until), position

    def publish(self, task: Task, scored: Scored, until: int) -> None:
        """A backlog goes at the receiver's pace, so that it does not overflow the queue."""
        unsent, writer = scored.since(self._queued), self._shared.writer
        if unsent.start == unsent.end:
            return
        skipped, self._queued = (unsent.start - self._queued) // unsent.step, unsent.end
        if not writer.is_on:
            self._ack(unsent.end)
            return
        if skipped:
            writer.count_unscored(task.watch, skipped, unsent)
        for at in range(unsent.start, unsent.end, unsent.step):
            end = at + unsent.step
            while end < until and writer.is_crowded:
                time.sleep(PAUSE)
            with self._lock:
                if not self.is_closed:
                    point, on_ack = unsent.between(at, end), partial(self._ack, end)
                    writer.publish(task.watch, task.partition, point, on_ack, task.prometheus.delay)

    def withdraw(self, task: Task) -> None:
        self._shared.writer.withdraw(task.watch, task.partition)

    def close(self) -> None:
        """What is already queued still moves the position."""
        with self._lock:
            self.is_closed = True

    def _ack(self, until: int) -> None:
        with self._acking:
            self.acked = until
            try:
                self._store.save_published(until)
            except StorageError as error:
                self._health.failed("save", str(error), part="position")
            else:
                self._health.succeeded("save", part="position")
