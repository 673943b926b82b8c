"""Watches that hang, in a tick or in a fit, must leave the others their turn."""

import signal
import threading
import time

import numpy as np
import psutil
import pytest

from oddmeter.config.schema import Config, Prometheus
from oddmeter.service.exporter import Exporter
from oddmeter.service.shared import WORKERS
from oddmeter.service.tasks import Shard, Task
from oddmeter.service.trainer import progress, trainer
from oddmeter.service.trainer.jobs import FitJob, FitResult
from oddmeter.storage.directory import Directory
from oddmeter_models.base.block import Block
from tests.pipeline.fleet import watch_with
from tests.service import live
from tests.support import faults
from tests.support.waiting import until


class Rig:
    """An exporter in this process. Queries for which `hangs(request)` is true wait until `release` is set."""

    def __init__(self, prometheus, proxy, directory, metric):
        self.hangs, self.hung, self.release = lambda _: False, threading.Event(), threading.Event()
        self._proxy, self._metric, self.slots = proxy, metric, 4
        self._forward, proxy.behaviour = faults.forward(prometheus.url), self._answer
        live.seed(prometheus, metric)
        self.exporter = Exporter(self._config([self.watch("any")]), Shard(), Directory(directory), 2)

    def watch(self, name, count=None):
        matcher = f'{{other!="{name}"{", $partition" if count else ""}}}'
        partition = count and {"by": "pod", "count": count}
        return {"name": name, "query": self._metric + matcher, "history": "2h", "partition": partition}

    def run(self, *watches):
        self.exporter.apply(self._config(watches))

    def until(self, name, condition, timeout=60):
        def check():
            self.exporter.supervise()
            return all(condition(each) for each in self.exporter.status().watches if each.watch.name == name)

        until(check, timeout=timeout)

    def _config(self, watches):
        settings = live.config(self._proxy.url, *watches, timeout="10m", max_concurrent_queries=self.slots)
        return Config.model_validate(settings)

    def _answer(self, request):
        if self.hangs(request):
            self.hung.set()
            self.release.wait()
        self._forward(request)


@pytest.fixture
def rig(prometheus, fault_server, tmp_path, unique):
    rig = Rig(prometheus, fault_server(), tmp_path, unique)
    yield rig
    rig.exporter.close()
    rig.release.set()


def fit_of(name):
    """Only a fit reads as far back as this."""
    return lambda request: (
        name in request.params.get("query", "") and float(request.params["start"]) < time.time() - 3600
    )


@pytest.mark.parametrize(("watches", "partitions", "slots"), [(1, 2 * WORKERS, 4), (2 * WORKERS, None, 64)])
def test_ticks_that_hang_leave_a_thread_for_a_healthy_watch(rig, watches, partitions, slots):
    rig.hangs, rig.slots = lambda request: b"stuck" in request.body, slots
    stuck = [rig.watch(f"stuck{number}", partitions) for number in range(watches)]
    rig.run(*stuck)
    until(rig.hung.is_set)
    rig.run(*stuck, rig.watch("healthy"))
    since = time.time()
    rig.until("healthy", lambda status: status.latest and status.latest.start > since)


def test_fits_that_hang_give_way_and_are_finished_later(rig, monkeypatch, caplog):
    monkeypatch.setattr(trainer, "PATIENCE", 2)
    rig.hangs = fit_of("stuck")
    rig.run(rig.watch("stuck", count=4))
    until(rig.hung.is_set)
    rig.run(rig.watch("stuck", count=4), rig.watch("healthy"))
    until(lambda: len(rig.exporter._shared.trainer._waiting) == 4)
    rig.until("healthy", lambda status: status.trained_at)
    assert caplog.text.count("to let others run") == 1, "the other partitions went before the healthy watch"
    rig.release.set()
    rig.until("stuck", lambda status: status.state in ("scoring", "no_data") and not status.errors["train"])


def test_a_frozen_fit_is_ended_and_reported_though_none_waits(rig, monkeypatch):
    rig.hangs = fit_of("frozen")
    rig.run(rig.watch("frozen"))
    until(rig.hung.is_set)
    child = psutil.Process(rig.exporter._shared.trainer._children[0].process.pid)
    child.send_signal(signal.SIGSTOP)
    rig.release.set()
    monkeypatch.setattr(trainer, "LONGEST_STALL", 1)
    monkeypatch.setattr(trainer, "TIMEOUTS_IN_A_ROW", 0)
    rig.until("frozen", lambda status: status.training_failures and "without progress" in status.problem)
    assert not child.is_running()


def test_a_fit_that_is_slow_but_getting_on_keeps_its_turn(rig, prometheus, unique, monkeypatch, caplog):
    monkeypatch.setattr(trainer, "PATIENCE", 2.5)
    live.seed(prometheus, f"{unique}_slow", past=7200)
    rig.hangs = lambda request: fit_of("slow")(request) and time.sleep(0.7)
    slow = {"name": "slow", "query": f"{unique}_slow", "history": "2h"}
    rig.run(slow)
    until(lambda: rig.exporter._shared.trainer._turns)
    rig.run(slow, rig.watch("next"))
    rig.until("slow", lambda status: status.trained_at)
    assert "without progress" not in caplog.text


def test_many_small_fits_run_side_by_side_and_a_large_one_alone(monkeypatch):
    running, seen, done = set(), {}, []

    def run(child, job, _):
        running.add(name := job.task.name)
        time.sleep(0.03)
        seen[name] = job.cores, len(running)
        running.remove(name)
        return FitResult()

    def submit(name, series):
        job = FitJob(
            Task(Prometheus(url="http://127.0.0.1"), watch_with(name=name), None), 0, [], series, None
        )
        pool.submit(trainer.Request(job.task, lambda: job, done.append, pytest.fail, job.is_small))

    monkeypatch.setattr(trainer.Child, "run", run)
    pool = trainer.Trainer(cores=3)
    for number in range(30):
        submit(f"w{number}", 10_000 if number == 8 else 5)
    until(lambda: len(done) == 30)
    pool.close()
    assert seen["w8"] == seen["w29"] == (3, 1), "the last few are not worth another process"
    assert (1, 3) in seen.values()


def test_computing_is_progress_until_it_has_long_asked_for_no_history(monkeypatch):
    def has_advanced_by_computing():
        used = time.process_time()
        until(lambda: time.process_time() > used + 0.05, every=0)
        return fit.has_advanced()

    fit = progress.Progress()
    history = progress.TimedHistory(Block(np.arange(1), np.ones((1, 1, 1)), 0, 60), fit)
    history.take(np.arange(1))
    assert has_advanced_by_computing()
    monkeypatch.setattr(progress, "LONGEST_BATCH", 0.01)
    assert not has_advanced_by_computing()
