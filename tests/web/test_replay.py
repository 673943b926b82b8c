"""The points of a live series that has no stored history or model yet, from a real Prometheus."""

import json
import time

import numpy as np
import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Prometheus, Watch
from oddmeter.service.tasks import Task
from oddmeter.service.viewing.replay import replay
from oddmeter.sources.client import Client
from oddmeter.storage.directory import Directory

SHARE = "sum by (job) (rate(X_errors_total{$partition}[2m])) / sum by (job) (rate(X_total{$partition}[2m]))"


@pytest.mark.parametrize(
    ("settings", "values"),
    [
        ({"query": SHARE, "partition": {"by": "job", "count": 2}}, {"w": 0.02}),
        (
            {"queries": {"all": "rate(X_total[2m])", "bad": "rate(X_errors_total[2m])"}},
            {"bad": 2, "all": 100},
        ),
        ({"query": "rate(X_total[2m])", "limit": {"above": "2 * rate(X_total[2m])"}}, {"w": 100}),
    ],
    ids=["share", "joined", "limit"],
)
def test_only_that_series_is_read(settings, values, prometheus, fault_server, unique, tmp_path):
    times = int(time.time()) // 60 * 60 + 60 * np.arange(-400, 0)
    labels = [{"__name__": unique + name, "job": job} for name in ("_total", "_errors_total") for job in "ab"]
    prometheus.seed(labels, times, np.outer([50, 100, 5, 2], times - times[0]))
    watch = build(Watch, name="w", **json.loads(json.dumps(settings).replace("X_", f"{unique}_")))
    proxy = fault_server(prometheus.url)
    task, span = Task(build(Prometheus, url=proxy.url), watch, None), range(times[-60], times[-1])
    folder, client = Directory(tmp_path).folder("w"), Client(task.prometheus)
    points = replay(task, folder, client, [{"job": "b"}], list(values), span, is_bare=False)
    assert (points.start, len(points.score), points.score.max() < 1) == (span.start, 59, True)
    assert {each.name: each.value[-1] for each in points.features} == pytest.approx(values)
    assert "no stored model" in points.note
    assert {'job="b"' in request.params["query"] for request in proxy.requests} == {True}
