"""Runs fits one at a time in a child process, which lives only while there are fits to run.

A fit that stalls while others wait is ended, and not run beside them, as memory is sized for one. The
history that it had fetched is on disk, so its next turn goes on from there.
"""

import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from oddmeter.service.trainer import worker
from oddmeter.service.trainer.jobs import FitJob, FitResult
from oddmeter.service.trainer.progress import Report
from oddmeter.service.units import Unit

LINGER = 1  # seconds that an idle child waits for more work: its start-up time against its memory
EXIT_WAIT = 5  # seconds for a child that has stopped answering to exit, and so tell why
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
    unit: Unit
    prepare: Callable[[], FitJob | None]  # called when its turn comes; None cancels it
    deliver: Callable[[FitResult], None]
    on_unsaved: Callable[[str], None]
    is_first: bool = False
    setbacks: int = 0  # turns in a row that gave no model


@dataclass
class _Turn:
    """Times are on the monotonic clock."""

    request: Request
    child: "subprocess.Popen[bytes]"
    began: float
    heard: float
    verdict: FitResult | None = None  # why it was ended


class Trainer:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._waiting: list[Request] = []
        self._changed = threading.Condition()
        self._stalling: set[str] = set()  # watches whose latest fit stalled, as their other partitions may
        self._child: subprocess.Popen[bytes] | None = None
        self._turn: _Turn | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="trainer", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def submit(self, request: Request) -> None:
        with self._changed:
            self._waiting.append(request)
            self._changed.notify()

    def supervise(self) -> None:
        """Call every second or so."""
        if (turn := self._turn) and not turn.verdict and (verdict := self._judge(turn)):
            turn.verdict = verdict
            turn.child.kill()

    def abandon(self, unit: Unit) -> None:
        """Drop the unit's fit, so that others need not wait for it."""
        with self._changed:
            self._waiting = [each for each in self._waiting if each.unit.name != unit.name]
        if (turn := self._turn) and turn.request.unit.name == unit.name:
            turn.child.kill()

    def close(self) -> None:
        self._closed = True
        self._end_child()

    def _judge(self, turn: _Turn) -> FitResult | None:
        now, request = time.monotonic(), turn.request
        if now - turn.began > LONGEST_FIT:
            return FitResult(problem=f"the fit was ended after {LONGEST_FIT // 3600} hours")
        stalled = now - turn.heard
        problem = f"the fit was ended after {stalled:.0f} s without progress"
        if stalled > LONGEST_STALL + TIMEOUTS_IN_A_ROW * request.unit.prometheus.timeout:
            return FitResult(problem=problem)
        with self._changed:
            setbacks = [min(each.setbacks, request.setbacks) for each in self._waiting]
        if setbacks and stalled > PATIENCE * PATIENCE_GROWTH ** min(setbacks):
            return FitResult(problem=f"{problem}, to let others run", gave_way=True)
        return None

    def _work(self) -> None:
        while not self._closed:
            if not (request := self._next()):
                self._end_child()
            elif job := request.prepare():
                request.deliver(self._run(request, job))

    def _next(self) -> Request | None:
        def rank(request: Request) -> tuple[int, bool, bool]:
            return request.setbacks, request.unit.watch.name in self._stalling, not request.is_first

        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, LINGER):
                return None
            request = min(self._waiting, key=rank)
            self._waiting.remove(request)
            return request

    def _run(self, request: Request, job: FitJob) -> FitResult:
        began, start_up = time.monotonic(), 0 if self._child else UNHEARD
        try:
            child = self._child = self._child or _spawn(self._environment)
        except OSError as error:
            return FitResult(problem=f"cannot start the training process: {error.strerror}")
        turn = self._turn = _Turn(request, child, began, heard=began + start_up)
        result = None
        try:
            result = _converse(turn, job)
        except (EOFError, OSError, MemoryError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                child.wait(EXIT_WAIT)
        self._turn = None
        if turn.verdict or not result:
            self._end_child()
        (self._stalling.add if turn.verdict else self._stalling.discard)(request.unit.watch.name)
        return result or turn.verdict or FitResult(problem=_describe_exit(child.returncode))

    def _end_child(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            with suppress(OSError), child:
                pass


def _converse(turn: _Turn, job: FitJob) -> FitResult:
    assert turn.child.stdin
    assert turn.child.stdout
    pickle.dump(job, turn.child.stdin, pickle.HIGHEST_PROTOCOL)
    turn.child.stdin.flush()
    while True:
        message: Report | FitResult = pickle.load(turn.child.stdout)
        if isinstance(message, FitResult):
            return message
        turn.heard = time.monotonic() + (UNHEARD if message.is_last else 0)
        if message.unsaved:
            turn.request.on_unsaved(message.unsaved)


def _spawn(environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", worker.__name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        process_group=0,  # Ctrl-C is for the parent to handle
    )


def _describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "the training process was killed, which usually means that it ran out of memory"
    return f"the training process ended with status {status}"
