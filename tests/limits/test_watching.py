import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oddmeter import names
from oddmeter.backtest.dataset import no_progress
from oddmeter.backtest.from_prometheus import dataset_from_prometheus
from oddmeter.config.load import build
from oddmeter.config.schema import Prometheus
from oddmeter.errors import OddmeterError
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.service.tasks import Task
from oddmeter.sources.client import Client
from oddmeter.sources.recording import Recording
from tests.pipeline.fleet import Fleet, watch_with
from tests.service import live

HOUR, DAY = 60, 1440  # points
NOW, END = 5 * DAY, 7 * DAY
SERVER = build(Prometheus, url="http://127.0.0.1:9090")


@pytest.fixture(scope="module")
def disks():
    """Two steep daily sawtooths. From NOW on, the first also fills."""
    points = np.arange(END)
    values = 0.2 + 0.6 * ((points + 300) % DAY) / DAY + np.random.default_rng(0).normal(0, 0.001, (2, END))
    values[0] += 0.3 * np.maximum(points - NOW, 0) / DAY
    return Fleet(values)


def limited(**limit):
    return watch_with(history="5d", limit={"above": 1} | limit)


def danger(fleet, pipeline, *stops):
    return fleet.play(pipeline, *stops, field=lambda scored: scored.outlook.danger) == 1


def fitted(fleet, watch, at=NOW):
    pipeline = Pipeline(watch, fleet.at(at))
    pipeline.adopt(fleet.fit(watch, NOW))
    return pipeline


def test_a_watch_without_a_limit_has_no_outlook(disks):
    assert next(Pipeline(watch_with(), disks.at(NOW)).advance(disks, disks.at(END))).outlook is None


@pytest.mark.parametrize("peers", [None, []])
def test_the_first_model_brings_the_habits_of_history(disks, peers):
    watch = watch_with(history="5d", limit={"above": 1}, peers=peers)
    informed = danger(disks, fitted(disks, watch), END)
    assert np.count_nonzero(np.diff(informed, axis=1), axis=1).tolist() == [1, 0]
    unaided = danger(disks, Pipeline(watch, disks.at(NOW)), END)
    assert unaided[1].any()


def test_within_and_the_limit_each_move_the_alarm(disks):
    usual, soon, low = (
        danger(disks, fitted(disks, limited(**keys)), END)[0].argmax()
        for keys in ({}, {"within": "3h"}, {"above": 0.85})
    )
    assert NOW < low < usual < soon


def test_danger_stands_through_a_late_first_model_and_a_restart_with_no_second_read(disks):
    fleet, watch, late = Fleet(disks.values.copy()), limited(), NOW + 17 * HOUR
    pipeline = Pipeline(watch, fleet.at(NOW))
    assert danger(fleet, pipeline, late)[0, late - 1]
    model = fleet.fit(watch, late - 5)
    pipeline.published -= watch.step  # as the service does
    pipeline.adopt(model)
    assert danger(fleet, pipeline, late + 10)[0, late - 1 : late + 10].all()

    restarted = Pipeline(watch, pipeline.published)
    restarted.adopt(model)
    restarted.restore(pipeline.state())
    fleet.reads.clear()
    after = danger(fleet, restarted, late + 11, END)
    assert fleet.reads[0] == (fleet.at(late + 10), fleet.at(late + 11))
    assert after[0, late + 10 :].all()
    assert_array_equal(after, danger(fleet, pipeline, END))


def test_editing_a_limit_keeps_the_model_and_adding_one_asks_for_its_history(disks):
    none, one, other = (Task(SERVER, each, None) for each in (watch_with(), limited(), limited(above="size")))
    assert none.model_fingerprint == one.model_fingerprint == other.model_fingerprint
    assert one.training_fingerprint == other.training_fingerprint
    assert one.training_fingerprint != Task(SERVER, watch_with(history="5d"), None).training_fingerprint
    pipeline, raised = fitted(disks, limited()), NOW + 17 * HOUR
    assert danger(disks, pipeline, raised)[0, raised - 1]
    pipeline.watch = limited(above=5)
    assert not danger(disks, pipeline, END)[:, raised + 20 :].any()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"limit": {"within": "1h"}}, "limit: needs above or below"),
        ({"limit": {"above": 1, "below": 0}}, "has both above and below"),
        ({"limit": "0.9"}, "must be a mapping"),
        ({"limit": {"above": "90%"}}, "90% has a unit"),
        ({"limit": {"below": "10GiB"}}, "10GiB has a unit"),
        ({"limit": {"above": "inf"}}, "must be a finite number"),
        ({"limit": {"above": "size{$partition}"}}, "the watch needs `partition"),
        ({"limit": {"above": 'size{job="$job"}'}}, "replace the Grafana variable"),
        (
            {"limit": {"above": 1}, "query": None, "queries": {"a": "a", "b": "b"}},
            "limit goes with one query",
        ),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(OddmeterError, match=message):
        watch_with(**keys)


def test_a_backtest_reads_each_series_own_limit(prometheus, unique, caplog):
    end = int(time.time()) // 3600 * 3600 - 3600
    times = np.arange(end - 86400, end, 60)
    used = 100 + 10 * np.maximum(times - end + 8 * 3600, 0) / 3600
    prometheus.seed([{"__name__": unique, "pod": pod} for pod in "abc"], times, used)
    sizes = [{"__name__": f"{unique}_total", "pod": pod, "unit": "byte"} for pod in "abc"]
    prometheus.seed(sizes, times, [[200], [2000], [0]])

    def newest(above):
        watch, start = watch_with(query=unique, history="12h", limit={"above": above}), end - 12 * 3600
        server = build(Prometheus, url=prometheus.url)
        frame = dataset_from_prometheus(Client(server), watch, start, end, 100, no_progress).frame
        *_, scored = Pipeline(watch, start).advance(Recording(frame), end)
        order = np.argsort([labels["pod"] for labels in scored.labels])
        return scored.outlook.seconds[order, -1] / 3600, scored.outlook.danger[order, -1].tolist()

    hours, in_danger = newest(f"{unique}_total > 0")
    assert hours == pytest.approx([2, 182, np.nan], rel=0.02, nan_ok=True)
    assert in_danger == [True, False, False]
    assert "matches none" not in caplog.text
    assert np.isnan(newest(f'label_replace({unique}_total, "pod", "x$1", "pod", "(.*)")')[0]).all()
    assert "the query for its limit matches none of its series" in caplog.text


def test_the_time_is_published_by_both_routes_and_after_a_restart(prometheus, start_exporter, unique):
    now = int(time.time())
    times, full = np.arange(now - 3700, now + 300), now + 2400
    pods = [{"__name__": unique, "pod": pod} for pod in ("filling", "flat", "full")]
    prometheus.seed(pods, times, [times - full + 9000, 0 * times + 10, 0 * times + 9500])
    prometheus.seed([{"__name__": f"{unique}_size"}], times, 9000)
    watch = {"name": unique, "query": unique, "history": "1h", "limit": {"above": f"{unique}_size"}}
    exporter = start_exporter(live.config(prometheus.url, watch, write_url=prometheus.write_url))

    def scraped():
        return {labels["pod"]: value for labels, value in exporter.metrics(names.TIME_TO_LIMIT)}

    def written():
        return prometheus.by("pod", f'{names.TIME_TO_LIMIT}{{watch="{unique}"}}')

    def is_right(seconds):
        return seconds == {"filling": pytest.approx(full - time.time(), abs=30), "flat": np.inf, "full": 0}

    exporter.until(lambda: is_right(scraped()) and is_right(written()), every=0.3)
    live.await_file(exporter, unique, "model")
    live.await_tick(exporter, unique)
    exporter.stop()
    exporter.start()
    assert is_right(exporter.until(scraped, every=0.1))
    assert live.fits(exporter, unique) <= 1
