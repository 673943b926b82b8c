"""A training process as the exporter sees it. It starts with its first job.

A model is unpickled straight from the pipe. The standard executors would hold a further copy at each end.
"""

import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from oddmeter.service.trainer import worker
from oddmeter.service.trainer.jobs import FitJob, FitResult
from oddmeter.service.trainer.progress import Report

EXIT_WAIT = 5  # seconds for a child that has stopped answering to exit, and so tell why


class Child:
    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    def run(self, job: FitJob, hear: Callable[[Report], None]) -> FitResult:
        try:
            process = self.process = self.process or _spawn()
        except OSError as error:
            return FitResult(problem=f"cannot start the training process: {error.strerror}")
        try:
            return _converse(process, job, hear)
        except (EOFError, OSError, MemoryError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(EXIT_WAIT)
        self.end()
        if process.returncode == -signal.SIGKILL:
            return FitResult(
                problem="the training process was killed, which usually means that it ran out of memory"
            )
        return FitResult(problem=f"the training process ended with status {process.returncode}")

    def kill(self) -> None:
        """From any thread. `run` then returns."""
        if process := self.process:
            process.kill()

    def end(self) -> None:
        process, self.process = self.process, None
        if process:
            process.kill()
            with suppress(OSError), process:
                pass


def _converse(process: "subprocess.Popen[bytes]", job: FitJob, hear: Callable[[Report], None]) -> FitResult:
    assert process.stdin
    assert process.stdout
    pickle.dump(job, process.stdin, pickle.HIGHEST_PROTOCOL)
    process.stdin.flush()
    while not isinstance(message := pickle.load(process.stdout), FitResult):
        hear(message)
    return message


def _spawn() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", worker.__name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        process_group=0,  # Ctrl-C is for the parent to handle
    )
