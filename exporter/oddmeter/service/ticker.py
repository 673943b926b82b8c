"""Wakes each task once a step. Waking is all it does: a late or missed tick is made up by the next."""

import math
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from oddmeter.hashing import hash_text
from oddmeter.service.tasks import Task

LONGEST_SLEEP = 60  # seconds, so that a watch with a long step soon retries a failed tick
SPREAD = 0.25  # of a sleep, over which ticks are staggered: load on Prometheus against later alerts
MARGIN = 0.05  # seconds after a point has settled, so that a timer that is a little early still finds it
JUMP = 2  # seconds by which the wall clock must leave the monotonic one to count as a jump
PULSE = 5  # seconds
STUCK_AFTER = 60  # seconds without a pulse


class Ticker:
    def __init__(self) -> None:
        # A thread is added only when all are busy, and a task has one tick at a time, so this is no flood.
        self._scheduler = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(sys.maxsize), "pulse": ThreadPoolExecutor(1)},
            job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 1},
            timezone=UTC,
        )
        self._last_pulse, self._boot = time.monotonic(), time.time() - time.monotonic()
        self._scheduler.add_job(self._pulse, _every(PULSE, offset=0), executor="pulse")
        self._scheduler.start()

    @property
    def is_alive(self) -> bool:
        return time.monotonic() - self._last_pulse < STUCK_AFTER

    def every_step(self, task: Task, tick: Callable[[], None]) -> None:
        step = task.watch.step
        sleep = step if step <= LONGEST_SLEEP else math.gcd(step, LONGEST_SLEEP)
        stagger = hash_text(task.name) / 2**64 * sleep * SPREAD
        trigger = _every(sleep, offset=task.prometheus.delay + MARGIN + stagger)
        self._scheduler.add_job(tick, trigger, id=task.name, replace_existing=True)

    def now(self, tick: Callable[[], None]) -> None:
        self._scheduler.add_job(tick)

    def cancel(self, task: Task) -> None:
        self._scheduler.remove_job(task.name)

    def follow_clock(self) -> None:
        """After the wall clock has jumped back, jobs would wait for it to return."""
        boot, self._boot = self._boot, time.time() - time.monotonic()
        if boot - self._boot > JUMP:
            for job in self._scheduler.get_jobs():
                if isinstance(job.trigger, IntervalTrigger):
                    job.reschedule(job.trigger)

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)

    def _pulse(self) -> None:
        self._last_pulse = time.monotonic()


def _every(seconds: int, offset: float) -> IntervalTrigger:
    return IntervalTrigger(seconds=seconds, start_date=datetime.fromtimestamp(offset, UTC), timezone=UTC)
