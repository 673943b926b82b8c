"""Asks for one task's fits and hindcast when due, and holds each new model until the next tick."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from oddmeter.pipeline.model import Model
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.service.runner.health import Health
from oddmeter.service.runner.state import TaskState
from oddmeter.service.runner.store import Store
from oddmeter.service.shared import Shared
from oddmeter.service.tasks import Task
from oddmeter.service.trainer.jobs import FitJob, FitResult
from oddmeter.service.trainer.trainer import Request
from oddmeter.storage.files import StorageError
from oddmeter.training.schedule import next_fit

FIRST_RETRY = 5  # seconds after a failed fit; each further failure doubles it
LONGEST_RETRY = 3600
MIGRATION_TRIES = 3  # failed refits, after which alarms are no longer withheld for one
FEEDBACK_WAIT = 15  # seconds that a fit waits for Grafana's first answer, to learn of known incidents

log = logging.getLogger(__name__)


class Retrainer:
    def __init__(self, shared: Shared, store: Store, health: Health, wake: Callable[[], None]) -> None:
        self._shared, self._store, self._health, self._wake = shared, store, health, wake
        self._busy = self._stopped = False
        self._failures = 0  # in a row
        self._setbacks = 0  # the same, and a first turn that only gave way
        self._not_before = 0.0  # on the monotonic clock
        self._hindcast_at = 0.0  # on the monotonic clock
        self._fresh: tuple[Model, str] | None = None  # with its `training_fingerprint`
        self._unsaved: tuple[Model, str] | None = None

    def submit_if_due(self, task: Task, state: TaskState) -> None:
        pipeline = state.pipeline
        if state.awaits_refit and self._failures >= MIGRATION_TRIES:
            log.warning("%s: giving up the refit; going on as at a first start", task.name)
            state.migration = None
        if self._busy or self._fresh or time.monotonic() < self._not_before:
            return
        from_the_future = pipeline.span and pipeline.span.until > pipeline.published
        outdated = from_the_future or state.trained_with != task.training_fingerprint
        if outdated or next_fit(pipeline) <= pipeline.published:
            self._busy = True
            job = FitJob(
                task,
                pipeline.published,
                pipeline.index.keys,
                pipeline.refused,
                self._store.folder.file("model"),
            )
            trained_with = task.training_fingerprint
            if migration := state.migration:
                job = replace(job, until=migration.fitted_until, is_refit=True)
                trained_with = migration.trained_with
            request = Request(
                task,
                prepare=partial(self._complete, job),
                deliver=partial(self._receive, task, trained_with),
                on_unsaved=partial(self._health.failed, "save"),
                is_small=job.is_small,
                is_first=not len(pipeline.fitted),
                setbacks=self._setbacks,
            )
            self._shared.trainer.submit(request)
        elif len(pipeline.fitted) and not self._unsaved and time.monotonic() >= self._hindcast_at:
            self._hindcast_if_lacking(task, pipeline)

    def adopt_new_model(self, state: TaskState) -> bool:
        """Whether there was a new model."""
        if not self._fresh:
            return False
        model, trained_with = self._fresh
        pipeline = state.pipeline
        if len(model.arrays["keys"]):
            self._unsaved = self._fresh
            if not len(pipeline.fitted):  # /metrics need not wait a step for the model's first scores
                pipeline.published -= pipeline.watch.step
        advised = pipeline.advice
        state.adopt(model, trained_with)
        if pipeline.advice and not advised:
            log.warning("%s: %s", pipeline.watch.name, pipeline.advice)
        self._fresh = None
        return True

    def save_model(self) -> None:
        """A model that the disk refused is kept until it is taken, as the stored state depends on it."""
        if unsaved := self._unsaved:
            self._store.save_model(*unsaved)
            self._unsaved = None

    def stop(self) -> None:
        self._stopped = True

    def _hindcast_if_lacking(self, task: Task, pipeline: Pipeline) -> None:
        if not self._shared.hindcasts.lacks(task.name, task.hindcast_fingerprint):
            return
        self._busy, model = True, self._store.folder.file("model")
        job = FitJob(task, pipeline.published, pipeline.index.keys, 0, model, is_hindcast=True)
        prepare, deliver = partial(self._complete, job), partial(self._receive_hindcast, task)
        on_unsaved = partial(self._health.failed, "save")
        self._shared.trainer.submit(Request(task, prepare, deliver, on_unsaved, job.is_small))

    def _receive_hindcast(self, task: Task, result: FitResult) -> None:
        if self._stopped:
            return
        if hindcast := result.hindcast:
            self._health.succeeded("train", part="hindcast")
            self._shared.hindcasts.add(task.name, task.hindcast_fingerprint, hindcast)
            count = len(hindcast.episodes)
            log.info("%s: replayed its history in %.1f s: %d episodes", task.name, result.seconds, count)
        else:
            self._hindcast_at = time.monotonic() + LONGEST_RETRY
            self._health.failed("train", f"cannot replay its history: {result.problem}", part="hindcast")
        self._busy = False

    def _complete(self, job: FitJob) -> FitJob | None:
        if (feedback := self._shared.feedback) and not self._stopped:
            feedback.polled.wait(FEEDBACK_WAIT)
            job = replace(job, incidents=feedback.incidents(job.task.watch))
        if self._stopped:
            return None
        try:
            self._shared.directory.claim()
        except StorageError as error:
            self._health.failed("save", str(error))
            return job
        return replace(job, archive=self._store.folder.path / "history")

    def _receive(self, task: Task, trained_with: str, result: FitResult) -> None:
        if self._stopped:
            return
        self._health.count_samples(result.samples_read)
        if model := result.model:
            self._failures = self._setbacks = 0
            self._hindcast_at = 0.0
            self._health.succeeded("train", result.seconds)
            fitted = len(model.arrays["keys"])
            log.info("%s: fitted %d series in %.1f s", task.name, fitted, result.seconds)
            self._fresh = model, trained_with
            self._wake()
        elif result.gave_way and not self._setbacks:  # one slow query is no fault
            self._setbacks = 1
            log.warning("%s: %s; it will go on later", task.name, result.problem)
        else:
            self._setbacks += 1
            self._not_before = time.monotonic() + min(FIRST_RETRY * 2**self._failures, LONGEST_RETRY)
            self._failures += 1
            self._health.failed("train", str(result.problem))
        self._health.note(training_failures=self._failures)
        self._busy = False
