"""One task's tick: read what is new, score it, publish it, and save."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from oddmeter.service import logs
from oddmeter.service.runner.health import Health, grace
from oddmeter.service.runner.publisher import Publisher
from oddmeter.service.runner.reader import QueryError, Reader
from oddmeter.service.runner.retrainer import Retrainer
from oddmeter.service.runner.state import TaskState
from oddmeter.service.runner.store import Store
from oddmeter.service.shared import Shared
from oddmeter.service.tasks import Task
from oddmeter.storage.files import Groups, StorageError

CATCH_UP = 2 * 3600  # seconds of a gap that are filled in; Prometheus takes samples up to about an hour old
SAVE_EVERY = 300  # seconds between saves of the streaming state: disk writes against work at a restart
SAVE_RETRY = 5  # seconds, at the least, after a save that failed
REFIT_WAIT = 120  # seconds that the first scores wait for a refit: short of any stall that alerts

log = logging.getLogger(__name__)


class _Snapshot(NamedTuple):
    state: Groups
    cursor: int
    is_recent: bool


class Runner:
    def __init__(self, task: Task, shared: Shared, wake: Callable[["Runner"], None]) -> None:
        self.health = Health(task)
        self._shared = shared
        self._reader = Reader(task, shared)
        self._store = Store(shared.directory.folder(task.name), task.model_fingerprint)
        self._retrainer = Retrainer(shared, self._store, self.health, lambda: wake(self))
        self._publisher = Publisher(shared, self._store, self.health)
        self._state: TaskState | None = None
        self._ticking = threading.Lock()
        self._withdrawn = False
        self._save_at = self._waits_until = 0.0  # on the monotonic clock
        self._snapshot: _Snapshot | None = None  # taken, and not yet saved

    @property
    def task(self) -> Task:
        return self._reader.task

    def update(self, task: Task) -> None:
        """Take new settings, with the same `model_fingerprint`, from the next tick on."""
        self._reader = Reader(task, self._shared)
        self.health.note(watch=task.watch)

    def tick(self) -> None:
        with self._ticking:
            try:
                if not self._publisher.is_closed:
                    reader = self._reader
                    began, until = time.monotonic(), reader.settled()
                    with self._shared.workers:
                        self._tick(reader, until, began)
            except QueryError as error:
                self.health.note(
                    query_fault=error.fault, failing_feature=error.feature, sent=self._reader.sent
                )
                self.health.failed("query", str(error))
            except Exception as error:
                self.health.failed("score", logs.explain(error))
                if self._state and not self._publisher.is_closed:
                    self._store.set_aside()
                self._state = None

    def withdraw_if_stale(self) -> None:
        if self.health.is_stale and not self._withdrawn:
            log.warning("%s: withdrawing its scores, which are stale", self.task.name)
            self._publisher.withdraw(self.task)
            self._withdrawn = True

    def stop(self) -> None:
        """Does not wait for a tick in progress, which then publishes and saves nothing more."""
        self._retrainer.stop()
        self._publisher.close()

    def retire(self) -> None:
        self.stop()
        self._shared.trainer.abandon(self.task)
        self._publisher.withdraw(self.task)

    def _tick(self, reader: Reader, until: int, began: float) -> None:
        state = self._resume(reader.task, until)
        pipeline, feedback = state.pipeline, self._shared.feedback
        pipeline.watch = watch = reader.task.watch
        if state.awaits_refit:
            self._retrainer.submit_if_due(reader.task, state)
        # Only a first model is adopted between steps: its replay then does not hold up the next.
        was_young = not len(pipeline.fitted)
        if pipeline.published < until or was_young:
            adopted = self._retrainer.adopt_new_model(state)
            if state.accept(feedback.new_normals(watch) if feedback else ()) or adopted:
                self._snapshot, self._save_at = None, 0.0
        self.health.note(is_refitting=state.awaits_refit)
        if state.awaits_refit and time.monotonic() < self._waits_until:
            self.health.succeeded("query")
            return
        state.complete_migration(reader)
        pipeline.skip_to(until - max(CATCH_UP // watch.step, 1) * watch.step)
        if pipeline.cursor < until:
            # Taken before scoring, so that a restart always has a point to score at once.
            # Until a migration is complete, a restart needs the old state.
            if began >= self._save_at and not self._snapshot and not state.migration:
                is_recent = pipeline.cursor >= until - watch.step
                self._snapshot = _Snapshot(state.snapshot(), pipeline.cursor, is_recent)
            if was_young and len(pipeline.fitted):  # so that the replay has the memory that these copies take
                self._save()
            self._advance(state, reader, until, began)
            self._save()
        self.health.succeeded("query")
        self._retrainer.submit_if_due(reader.task, state)

    def _advance(self, state: TaskState, reader: Reader, until: int, began: float) -> None:
        latest = None
        for scored in state.advance(reader, until):
            if self._publisher.is_closed:
                return
            self._publisher.publish(reader.task, scored, until)
            self._shared.outbox.observe(reader.task, scored)
            latest = scored.newest()
            del scored  # any number of tasks may be waiting for their next block
        self._shared.outbox.reached(reader.task, until)
        samples, querying = reader.usage()
        self.health.note(sent=reader.sent)
        self.health.count_samples(samples)
        self.health.succeeded("query", querying)
        self.health.succeeded("score", time.monotonic() - began - querying)
        if latest:
            self.health.scored(latest, state.pipeline, began)
            self._withdrawn = False

    def _resume(self, task: Task, until: int) -> TaskState:
        step = task.watch.step
        if self._state and self._state.pipeline.published > self._shared.clock.now() + grace(step):
            log.warning("%s: the clock has gone back; starting again from the present", task.name)
            self._publisher.withdraw(task)
            self._state = None
        if not self._state:
            self._shared.outbox.forget_after(task, self._shared.clock.now() + grace(step))
            self._state, position = self._store.resume(task, until)
            self._publisher.resume(task, position, until)
            self._snapshot, self._save_at = None, 0.0
            self._waits_until = time.monotonic() + REFIT_WAIT
            pipeline = self._state.pipeline
            if pipeline.span:
                log.info("%s: resuming with its stored model of %d series", task.name, len(pipeline.fitted))
        return self._state

    def _save(self) -> None:
        """The state waits for remote write to reach it: a restart cannot score the points before it."""
        if not (snapshot := self._snapshot) or self._publisher.is_closed:
            return
        began = time.monotonic()
        try:
            self._retrainer.save_model()
            if snapshot.cursor > self._publisher.acked:
                return
            self._store.save_state(snapshot.state)
        except StorageError as error:
            self.health.failed("save", str(error))
            self._save_at = began + SAVE_RETRY
        else:
            self.health.succeeded("save", time.monotonic() - began)
            self._save_at = began + SAVE_EVERY if snapshot.is_recent else 0.0
        self._snapshot = None
