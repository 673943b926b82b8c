"""Keeps one task's record of successes and failures, and logs each change."""

import logging
import threading
import time
from dataclasses import replace
from itertools import compress

import numpy as np

from oddmeter import names
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.pipeline.scored import Scored
from oddmeter.service.tasks import Task
from oddmeter.status import WatchStatus

GRACE_STEPS = 3  # that scores outlive their tick: a blip in Prometheus against a stale score
LEAST_GRACE = 15  # seconds, so that a short step survives a busy moment

log = logging.getLogger(__name__)


def grace(step: int) -> int:
    return max(GRACE_STEPS * step, LEAST_GRACE)


class Health:
    def __init__(self, task: Task) -> None:
        self._name = task.name
        self._lock = threading.RLock()
        self._status = WatchStatus(task.watch, time.time(), task.partition)
        self._problems: dict[tuple[str, str], str] = {}  # by stage and part
        self._state = self._status.state, self._status.started  # and since when
        self._ever_absent: set[str] = set()  # features, so that one that comes and goes is logged once
        self._fresh_until: float | None = None  # on the monotonic clock

    def note(self, **changes: object) -> None:
        with self._lock:
            self._status = replace(self._status, **changes)  # type: ignore[arg-type]

    def count_samples(self, samples: int) -> None:
        with self._lock:
            self.note(samples_read=self._status.samples_read + samples)

    def succeeded(self, stage: str, seconds: float | None = None, part: str = "") -> None:
        with self._lock:
            if self._problems.pop((stage, part), None) and stage not in self._by_stage():
                log.info("%s: the %s stage works again", self._name, stage)
            if seconds is not None:
                self.note(durations={**self._status.durations, stage: seconds})

    def failed(self, stage: str, problem: str, part: str = "") -> None:
        """The problem stands until the same `part` of the stage succeeds."""
        with self._lock:
            if self._problems.get((stage, part)) != problem:
                log.error("%s: the %s stage failed: %s", self._name, stage, problem)
            self._problems[stage, part] = problem
            self.note(errors={**self._status.errors, stage: self._status.errors[stage] + 1})

    def scored(self, latest: Scored, pipeline: Pipeline, began: float) -> None:
        """A tick has scored all that there was when it `began`, on the monotonic clock."""
        refused, trained_at = pipeline.refused, pipeline.fitted_until or None
        series = _count_series(latest, refused)
        points = np.isfinite(latest.scores.value).sum(axis=(0, 2))  # [feature]
        absent = [] if series["blind"] else list(compress(pipeline.watch.queries, points == 0))
        with self._lock:
            before = self._status
            if refused and not before.series["refused"]:
                limit = before.watch.max_series
                log.warning("%s: refusing %d series over max_series: %d", self._name, refused, limit)
            if series["blind"] and not before.series["blind"]:
                log.warning("%s: a gap in Prometheus's scrapes leaves series unscored", self._name)
            if before.last_success is None and len(latest.keys):
                log.info("%s: scoring %d series", self._name, len(latest.keys))
            elif before.last_success is None:
                log.warning("%s: there are no series to score, or only NaN", self._name)
            if len(latest.keys) and (new := sorted(set(absent) - self._ever_absent)):
                log.warning("%s: no data from the query for %s", self._name, ", ".join(new))
                self._ever_absent.update(new)
            self._fresh_until = began + grace(latest.step)
            self.note(latest=latest, last_seen=latest, series=series, absent_features=absent)
            self.note(trained_at=trained_at, last_success=time.time())
            self.status()  # notes when a state begins

    @property
    def is_stale(self) -> bool:
        return self._fresh_until is not None and time.monotonic() > self._fresh_until

    def status(self) -> WatchStatus:
        with self._lock:
            status, problems = self._status, self._by_stage()
        if self.is_stale:
            problems.setdefault("score", "the last tick has not finished")
            status = replace(status, latest=None, series=dict.fromkeys(names.SERIES_STATES, 0))
        if (state := _state(status, problems)) != self._state[0]:
            self._state = state, time.time()
        return replace(status, state=state, state_since=self._state[1], problems=problems)

    def _by_stage(self) -> dict[str, str]:
        return {stage: problem for (stage, _), problem in self._problems.items()}


def _state(status: WatchStatus, problems: dict[str, str]) -> str:
    if "query" in problems or "score" in problems:
        return "failing"
    if status.last_success is None:
        return "starting"
    if status.series["blind"]:
        return "blind"
    if not any(status.series[state] for state in ("scored", "young", "warming")):
        return "no_data"
    return "training" if status.trained_at is None else "scoring"


def _count_series(latest: Scored, refused: int) -> dict[str, int]:
    scores = latest.scores
    present = ~np.isnan(scores.value[:, :, -1]).all(axis=1)
    scored = ~np.isnan(scores.score[:, -1])
    blind = np.zeros_like(scored) if latest.blind is None else latest.blind[:, -1]
    groups = {
        "scored": scored & ~scores.young,
        "young": scored & scores.young,
        "warming": present & ~scored,
        "absent": ~present & ~scored & ~blind,
        "blind": blind,
    }
    return {state: int(members.sum()) for state, members in groups.items()} | {"refused": refused}
