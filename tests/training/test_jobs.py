import time
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from oddmeter.config.schema import Prometheus
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.service.runner.retrainer import Retrainer
from oddmeter.service.runner.state import TaskState
from oddmeter.service.runner.store import Store
from oddmeter.service.tasks import Task
from oddmeter.service.trainer.jobs import FitJob, run_job
from oddmeter.service.trainer.progress import Progress
from oddmeter.storage.directory import Directory
from tests.pipeline.fleet import START, steady, watch_with

TASK, NO_KEYS = Task(Prometheus(url="http://127.0.0.1"), watch_with(), None), np.empty(0, np.uint64)


def test_a_fit_does_not_go_on_from_the_model_of_another_tenant(prometheus, unique, tmp_path):
    until = int(time.time()) // 60 * 60
    prometheus.seed([{"__name__": unique}], np.arange(until - 300 * 60, until, 60), steady(1, 300))
    watch = watch_with(query=unique, history="200m", detectors=[{"type": "rrcf", "trees": 2}])
    tasks = [
        Task(Prometheus(url=prometheus.url, headers={"X-Scope-OrgID": each}), watch, None) for each in "ab"
    ]
    store = Store(Directory(tmp_path).folder("w"), tasks[0].model_fingerprint)

    def fitted(task, until):
        return run_job(
            FitJob(task, until, NO_KEYS, 0, store.folder.file("model")), pytest.fail, Progress()
        ).model

    store.save_model(fitted(tasks[0], until - 3600), "")
    began = [until - fitted(task, until).arrays["own/channel/rrcf/0/since"].item() for task in tasks]
    assert began == [260 * 60, 200 * 60]


def test_a_watch_over_max_series_has_one_reader(tmp_path):
    job = FitJob(TASK, START, np.arange(5000, dtype=np.uint64), 0, tmp_path, cores=4)
    assert (job.readers, replace(job, refused=1).readers) == (2, 1)


def test_a_watch_that_is_removed_while_its_fit_waits_for_grafana_is_not_fitted(tmp_path):
    shared = Mock()
    retrainer = Retrainer(shared, Store(Directory(tmp_path).folder("w"), ""), Mock(), Mock())
    retrainer.submit_if_due(TASK, TaskState(Pipeline(TASK.watch, START)))
    (request,) = shared.trainer.submit.call_args.args
    assert request.prepare()
    shared.feedback.polled.wait = lambda _: retrainer.stop()
    assert request.prepare() is None
