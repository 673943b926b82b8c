"""The pages of an exporter whose pager or Prometheus hangs."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Config
from oddmeter.server.app import create_app
from oddmeter.server.pages import PLOTS_AT_ONCE
from oddmeter.service.viewing import snapshots
from oddmeter.service.viewing.record import LiveRecord
from oddmeter.status import Status
from oddmeter.storage.directory import Directory
from oddmeter.web import priority
from oddmeter.web.record import SeriesId
from tests.incidents.making import Fleet, run


@pytest.fixture
def live(tmp_path):
    fleet, lock = Fleet("w", ["cart"], steps=60).fault(0, 40, 20, 5), threading.Lock()
    pager = run(fleet)

    @contextmanager
    def reading():
        with lock:
            yield pager

    config = build(
        Config, prometheus={"url": "http://prometheus.test"}, watches=[{"name": "w", "query": "x"}]
    )
    status = Status([], incidents=SimpleNamespace(reading=reading))
    record = LiveRecord(lambda: status, lambda: config, Directory(tmp_path))
    app = create_app(lambda: status, record)
    return SimpleNamespace(
        lock=lock,
        record=record,
        series=SeriesId.of(fleet.episodes()[0]),
        get=lambda path, **params: app.test_client().get(path, query_string=params),
    )


@pytest.mark.parametrize(("was_seen", "headline"), [(True, "1 incident is paging"), (False, "1 problem")])
def test_a_pager_that_keeps_the_ledger_is_a_problem_and_stops_no_page(live, monkeypatch, was_seen, headline):
    if was_seen:
        assert live.get("/api/v1/overview").json["problems"] == 0
    with live.lock, monkeypatch.context() as patch:
        patch.setattr(snapshots, "PATIENCE", 0.05)
        heading = live.get("/api/v1/overview").json["heading"]
        assert heading["headline"].startswith(headline)
        assert heading["notes"] == ["The incidents shown are out of date."]
        assert live.get("/api/v1/incidents").json["open"] == was_seen
    overview = live.get("/api/v1/overview").json
    assert (overview["paging"], overview["problems"]) == (1, 0)


def test_plots_that_wait_for_prometheus_leave_room_for_health(live):
    waiting, answered = threading.Barrier(PLOTS_AT_ONCE + 1), threading.Event()
    live.record.points = lambda *_: [waiting.wait(10), answered.wait(10)]
    path = f"/api/v1/series/{live.series}/points"
    with ThreadPoolExecutor(PLOTS_AT_ONCE) as pool:
        pool.map(live.get, [path] * PLOTS_AT_ONCE)
        waiting.wait(10)
        statuses = [live.get(each).status_code for each in (path, "/api/v1/health")]
        answered.set()
    assert statuses == [503, 200]


@pytest.mark.parametrize(("computed", "rests"), [(0.005, [0.18] * 2), (0, [])])
def test_a_request_rests_while_a_tick_computes_and_not_while_it_waits(live, monkeypatch, computed, rests):
    """The request works for 20 ms before it gives way, which it does as it begins and ends."""
    taken, tick = [], itertools.count(computed, computed)
    clocks = {"thread_time": itertools.count(0, 0.02).__next__, "clock_gettime": lambda _: next(tick)}
    monkeypatch.setattr(priority, "time", SimpleNamespace(**vars(time) | clocks))
    monkeypatch.setattr(priority, "_rest", taken.append)
    monkeypatch.setattr(priority, "_worked", 0.0)
    monkeypatch.setattr(priority, "_seen", 0.0)
    live.get("/api/v1/overview")
    assert not taken
    with (workers := priority.Workers(1)):
        workers.release()  # as it does to read
        assert live.get("/api/v1/overview").status_code == 200
    assert taken == pytest.approx(rests)


@pytest.mark.parametrize(("change", "status"), [({"features": ["gone"]}, 404), ({"end": 2**62}, 400)])
def test_a_wrong_question_from_a_shard_is_refused(live, change, status):
    question = {"type": "Replay", "series": live.series, "labels": {}, "features": ["w"], "is_bare": True}
    text = json.dumps(question | {"start": 0, "end": 600} | change)
    assert live.get("/-/shard/points", question=text).status_code == status
