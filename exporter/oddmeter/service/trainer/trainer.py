"""Runs fits in child processes, which live only while there are fits to run.

A large fit runs alone, on all the cores, as memory is sized for one. Small ones run side by side if many
wait. A fit that stalls while others wait is ended. The history that it had fetched is on disk, so its next
turn goes on from there.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from oddmeter.service.tasks import Task
from oddmeter.service.trainer.child import Child
from oddmeter.service.trainer.jobs import FitJob, FitResult
from oddmeter.service.trainer.progress import Report
from oddmeter.training.capacity import BACKLOG

LINGER = 1  # seconds that an idle child waits for more work: its start-up time against its memory
PATIENCE = 30  # seconds that others wait for a stalled fit, against ending one whose query is only slow
PATIENCE_GROWTH = (
    4  # for each setback of the one that waits, so that slow fits do not end each other for ever
)
UNHEARD = 60  # seconds in which a child cannot report: as it starts, and as it sends a model
LONGEST_STALL = 600  # seconds, beyond what its queries' timeouts explain, even if no other fit waits
TIMEOUTS_IN_A_ROW = 4  # that a fit may sit through
LONGEST_FIT = 6 * 3600  # seconds


@dataclass(frozen=True, eq=False)
class Request:
    task: Task
    prepare: Callable[[], FitJob | None]  # called when its turn comes; None cancels it
    deliver: Callable[[FitResult], None]
    on_unsaved: Callable[[str], None]
    is_small: bool
    is_first: bool = False
    setbacks: int = 0  # turns in a row that gave no model


@dataclass
class _Turn:
    """Times are on the monotonic clock, and infinite unless the child has the job."""

    request: Request
    child: Child
    began: float = math.inf
    heard: float = math.inf
    verdict: FitResult | None = None  # why it was ended

    def hear(self, report: Report) -> None:
        self.heard = time.monotonic() + (UNHEARD if report.is_last else 0)
        if report.unsaved:
            self.request.on_unsaved(report.unsaved)


class Trainer:
    def __init__(self, cores: int) -> None:
        self._waiting: list[Request] = []
        self._turns: list[_Turn] = []  # replaced whole, since other threads read it
        self._changed = threading.Condition()
        self._stalling: set[str] = set()  # watches whose latest fit stalled, as their other partitions may
        self._closed = False
        self._children = [Child() for _ in range(cores)]
        self._threads = [
            threading.Thread(target=self._work, args=[child], name="trainer", daemon=True)
            for child in self._children
        ]
        for thread in self._threads:
            thread.start()

    @property
    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def submit(self, request: Request) -> None:
        with self._changed:
            self._waiting.append(request)
            self._changed.notify_all()

    def supervise(self) -> None:
        """Call every second or so."""
        for turn in self._turns:
            if not turn.verdict and (verdict := self._judge(turn)):
                turn.verdict = verdict
                turn.child.kill()

    def abandon(self, task: Task) -> None:
        """Drop the task's fit, so that others need not wait for it."""
        with self._changed:
            self._waiting = [each for each in self._waiting if each.task.name != task.name]
            for turn in self._turns:
                if turn.request.task.name == task.name and turn.began < math.inf:
                    turn.child.kill()

    def close(self) -> None:
        self._closed = True
        for child in self._children:
            child.end()

    def _judge(self, turn: _Turn) -> FitResult | None:
        now, request = time.monotonic(), turn.request
        if now - turn.began > LONGEST_FIT:
            return FitResult(problem=f"the fit was ended after {LONGEST_FIT // 3600} hours")
        stalled = now - turn.heard
        problem = f"the fit was ended after {stalled:.0f} s without progress"
        if stalled > LONGEST_STALL + TIMEOUTS_IN_A_ROW * request.task.prometheus.timeout:
            return FitResult(problem=problem)
        with self._changed:
            setbacks = [min(each.setbacks, request.setbacks) for each in self._waiting]
        if setbacks and stalled > PATIENCE * PATIENCE_GROWTH ** min(setbacks):
            return FitResult(problem=f"{problem}, to let others run", gave_way=True)
        return None

    def _work(self, child: Child) -> None:
        while not self._closed:
            with self._changed:
                turn = self._changed.wait_for(lambda: self._claim(child), LINGER)
            if not turn:
                child.end()
                continue
            if job := turn.request.prepare():
                turn.request.deliver(self._run(turn, job))
            with self._changed:
                self._turns = [each for each in self._turns if each is not turn]
                self._changed.notify_all()

    def _claim(self, child: Child) -> _Turn | None:
        """The next fit, if this child may run it now. None is passed over, so a large one gets its turn."""

        def rank(request: Request) -> tuple[int, bool, bool]:
            return request.setbacks, request.task.watch.name in self._stalling, not request.is_first

        if not self._waiting or not self._may_run(child, request := min(self._waiting, key=rank)):
            return None
        self._waiting.remove(request)
        self._turns = [*self._turns, turn := _Turn(request, child)]
        self._changed.notify_all()
        return turn

    def _may_run(self, child: Child, request: Request) -> bool:
        running, place = [turn.request for turn in self._turns], self._children.index(child)
        if not request.is_small:
            return not place and not running
        return (
            all(each.is_small and each.task.name != request.task.name for each in running)
            and place < request.task.prometheus.max_concurrent_queries
            and (child.process is not None or len(self._waiting) >= place * BACKLOG)
        )

    def _run(self, turn: _Turn, job: FitJob) -> FitResult:
        now, cores = time.monotonic(), len(self._children) // len(self._turns)
        turn.began, turn.heard = now, now + (0 if turn.child.process else UNHEARD)
        result = turn.child.run(replace(job, cores=cores), turn.hear)
        turn.began = turn.heard = math.inf
        if turn.verdict:
            turn.child.end()
        (self._stalling.add if turn.verdict else self._stalling.discard)(job.task.watch.name)
        return turn.verdict if turn.verdict and result.problem else result
