"""The training process: takes jobs on standard input, and reports and answers on standard output."""

import logging
import os
import pickle
import queue
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from oddmeter.service import logs
from oddmeter.service.resources import keep_freed_memory
from oddmeter.service.trainer.jobs import FitJob, run_job
from oddmeter.service.trainer.progress import Progress, Report

NICENESS = 5  # scoring gets three quarters of a contested core; at 19, a busy host would starve the fit
PULSE = 0.5  # seconds between looks at a fit's progress

log = logging.getLogger(__name__)


def main() -> None:
    os.nice(NICENESS)
    with suppress(OSError):  # so that Linux, short of memory, kills this process and not the one that scores
        Path("/proc/self/oom_score_adj").write_text("1000")
    logs.configure()
    keep_freed_memory()
    reporter = _Reporter(os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    jobs: queue.SimpleQueue[FitJob] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    threading.Thread(target=reporter.report_progress, daemon=True).start()
    while True:
        reporter.run(jobs.get())


class _Reporter:
    def __init__(self, answers: BinaryIO) -> None:
        self._answers = answers
        self._lock = threading.Lock()
        self._progress = Progress()

    def run(self, job: FitJob) -> None:
        self._progress = Progress()
        self._send(Report())
        result = run_job(job, lambda problem: self._send(Report(unsaved=problem)), self._progress)
        self._send(Report(is_last=True), result)

    def report_progress(self) -> None:
        while True:
            time.sleep(PULSE)
            if self._progress.has_advanced():
                with suppress(OSError):  # the parent has ended
                    self._send(Report())

    def _send(self, *messages: object) -> None:
        with self._lock:
            for message in messages:
                pickle.dump(message, self._answers, pickle.HIGHEST_PROTOCOL)
                self._answers.flush()


def _listen(jobs: "queue.SimpleQueue[FitJob]") -> None:
    """The pipe closes however the parent ends, and this process ends with it."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    except EOFError:
        os._exit(0)
    finally:
        log.exception("the training process cannot read its job")
        os._exit(1)


if __name__ == "__main__":
    main()
