"""Volume and peers against a real Prometheus, live and in a backtest."""

import time

import numpy as np
import pytest

from oddmeter.backtest.dataset import no_progress
from oddmeter.backtest.from_prometheus import dataset_from_prometheus
from oddmeter.backtest.replay import replay
from oddmeter.config.load import build
from oddmeter.config.schema import Prometheus, Watch
from oddmeter.sources.client import Client
from tests.service import live

PAST, FUTURE, ROLLOUT = 900, 300, 40  # seconds
COMMON = {"step": "1s", "history": "10m", "detectors": ["seasonal"]}
ERRORS = {"name": "siblings_errors", "query": "rate(siblings_failed_total[5s]) / rate(siblings_total[5s])"}
LATENCY = {
    "name": "siblings_latency",
    "query": "rate(siblings_sum[5s]) / rate(siblings_count[5s])",
    "peers": ["job"],
}


@pytest.fixture(scope="module")
def now(prometheus):
    """Lately, the new pod `api-new-0` is slow, `busy` fails 20% of its requests, and `quiet` one in 60."""
    now, rng = int(time.time()), np.random.default_rng(0)
    times = np.arange(now - PAST, now + FUTURE)
    lately = times >= now - ROLLOUT

    def seed(name, labels, increments, alive=True):
        prometheus.seed([{"__name__": name} | labels], times, np.where(alive, np.cumsum(increments), np.nan))

    for pod, requests, failed in (
        ("busy", 400, rng.binomial(400, np.where(lately, 0.2, 0.002))),
        ("quiet", 12, lately & (times % 30 == 0)),
    ):
        seed("siblings_total", {"pod": pod}, np.full(len(times), requests))
        seed("siblings_failed_total", {"pod": pod}, failed)
    for job in ("api", "web"):
        for version, alive in (("old", ~lately), ("new", lately)):
            for index in range(4):
                labels = {"job": job, "pod": f"{job}-{version}-{index}"}
                slower = 3 if labels["pod"] == "api-new-0" else 1
                seed("siblings_count", labels, np.full(len(times), 100), alive)
                seed("siblings_sum", labels, slower * rng.normal(10, 0.6, len(times)), alive)
    return now


def dataset(prometheus, watch, now, sample=100):
    server, watch = build(Prometheus, url=prometheus.url), build(Watch, **COMMON | watch)
    return dataset_from_prometheus(Client(server), watch, now - 120, now, sample, no_progress)


@pytest.mark.parametrize(("watch", "pod"), [(ERRORS, "busy"), (LATENCY, "api-new-0")])
def test_in_a_backtest(prometheus, now, watch, pod):
    data = dataset(prometheus, watch, now)
    scored = replay(data.watch, data.frame, data.start)
    alarms = {each["pod"]: row > 1 for each, row in zip(scored.labels, scored.scores.score, strict=True)}
    assert [name for name, alarmed in alarms.items() if alarmed.any()] == [pod]
    assert alarms[pod][2 - ROLLOUT : 6 - ROLLOUT].all()


def test_a_sample_keeps_siblings_together(prometheus, now):
    labels = dataset(prometheus, LATENCY, now, sample=8).frame.labels
    assert (len(labels), len({each["job"] for each in labels})) == (8, 1)


def test_live(prometheus, now, start_exporter):
    settings = live.config(prometheus.url, COMMON | ERRORS, COMMON | LATENCY, write_url=prometheus.write_url)
    settings["prometheus"]["delay"] = live.delay_until(now - ROLLOUT - 60)
    exporter = start_exporter(settings)
    live.await_state(exporter, "scoring")
    settings["prometheus"]["delay"] = live.delay_until(now)
    exporter.configure(settings)

    def anomalous():
        scores = 'oddmeter_score{watch=~"siblings_.+"}'
        return set(prometheus.by("pod", f"max_over_time({scores}[{ROLLOUT}s]) > 1", now))

    exporter.until(lambda: live.scores(exporter).get("api-new-0", 0) > 1 and len(anomalous()) > 1, every=0.2)
    assert anomalous() == {"busy", "api-new-0"}
    assert live.scores(exporter).keys() >= {"quiet", "api-new-1", "web-new-0"}
