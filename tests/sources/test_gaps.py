"""Gaps in Prometheus's own scrapes are told from faults of what it scrapes."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.frame import blind_points
from oddmeter.sources.gaps import PAGE, scrape_gaps
from oddmeter.sources.lookback import windows
from oddmeter.sources.prometheus import PrometheusSource
from tests.sources.hosted import google, refusal
from tests.sources.reading import open_client
from tests.sources.scrapes import HOUR, MINUTE, START, Scrapes
from tests.support import faults

RATE = "sum by (service, cluster) (rate(X[5m]))"


@pytest.fixture
def store(unique):
    """Under names of the test's own, since a gap in a shared server's `up` would blind other tests."""
    return lambda server, scrapes, **times: scrapes.store(server, unique, f"{unique}_up", **times)


@pytest.fixture
def source(unique):
    def open_source(server, query=RATE, step=MINUTE, client=None, **settings):
        client = client or open_client(server, {"heartbeat": f"{unique}_up"} | settings)
        watch = build(Watch, name="w", query=query.replace("X", unique), step=f"{step}s", check_query=False)
        return PrometheusSource(client, watch, gaps=scrape_gaps(client))

    return open_source


def blind(source, start=0, end=2 * HOUR, labels=None):
    """The times at which a series with these labels is unscored."""
    frame = source.read(START + start, START + end)
    mask = blind_points(frame.gaps, [labels or {}], frame.block)
    return [] if mask is None else (frame.block.times[mask[0]] - START).tolist()


def minutes(*spans):
    return [MINUTE * minute for first, last in spans for minute in range(first, last + 1)]


@pytest.mark.parametrize(
    ("services", "interval", "length"),
    [(6, 15, 60), (1, 15, 20), (12, 60, 60), (12, 60, 20), (2, 120, 150), (3, 5, 15), (6, 15, HOUR // 2)],
)
def test_every_point_that_a_gap_changes_is_tainted(
    backend, store, source, unique, services, interval, length
):
    store(backend, Scrapes(services, interval).stop(HOUR, HOUR + length))
    Scrapes(services, interval).store(backend, f"{unique}_whole", f"{unique}_unused")
    broken, whole = (source(backend, f"sum(rate({name}[5m]))", step=5) for name in ("X", "X_whole"))
    got, right = (each.read(START + 600, START + 2 * HOUR).block for each in (broken, whole))
    wrong = got.times[~np.isclose(got.values, right.values, rtol=0.01)[0, 0]] - START
    tainted = blind(broken)
    assert set(wrong) <= set(tainted)
    assert HOUR - 10 <= tainted[0] <= HOUR + interval + 10
    assert 0 <= tainted[-1] - (HOUR + length + 5 * MINUTE) <= 2 * interval + 5
    assert len(wrong) or "victoria" in backend.command[0]  # whose rate() does not extrapolate


@pytest.mark.parametrize(
    ("query", "spans"),
    [
        ("rate(X[1m])", [(31, 32)]),
        ("X", [(31, 36)]),
        ("X or job:requests:rate10m", [(31, 42)]),
        ("increase(X[1h])", [(31, 36), (86, 91)]),
        ("sum_over_time(X[1h])", [(31, 91)]),
        ("sum_over_time(X[1d])", [(31, 36)]),
        ("min_over_time(rate(X[5m])[30m:1m])", [(31, 66)]),
        ("rate(X[2m]) / rate(X[2m] offset 1h)", [(31, 33), (91, 93)]),
        ("vector(1)", []),
    ],
)
def test_the_taint_lasts_as_long_as_the_query_reads_from_the_gap(prometheus, store, source, query, spans):
    store(prometheus, Scrapes().stop(30 * MINUTE + 10, 31 * MINUTE + 10))
    assert blind(source(prometheus, query)) == minutes(*spans)


@pytest.mark.parametrize("query", ["rate(x[5m*2])", "rate(x[59s999ms])", "rate(x)", 'x{a="[1h] offset 1d"}'])
def test_a_range_that_cannot_be_told_counts_as_the_lookback(query):
    assert {(window.near, window.far) for window in windows(query)} == {(0, 300)}


@pytest.mark.parametrize("interval", [15, 60])
@pytest.mark.parametrize("fault", [Scrapes.fail, Scrapes.remove])
@pytest.mark.parametrize("hit", [1, 5, 6], ids=["one", "all but one", "the only job"])
def test_targets_that_are_down_or_removed_are_no_gap(backend, store, source, interval, fault, hit):
    store(backend, fault(Scrapes(6, interval), range(hit), HOUR))
    assert blind(source(backend)) == []


def test_the_loss_of_the_only_fast_job_is_no_gap(prometheus, store, source):
    store(prometheus, Scrapes(interval=5, job="fast").remove(range(6), HOUR))
    store(prometheus, Scrapes(1, interval=120, job="slow"))
    assert blind(source(prometheus)) == []


def test_a_crash_loop_does_not_become_usual(prometheus, store, source):
    scrapes = Scrapes()
    for start in range(30 * MINUTE, 90 * MINUTE, 3 * MINUTE):
        scrapes.stop(start, start + MINUTE)
    store(prometheus, scrapes)
    assert set(blind(source(prometheus))) >= set(minutes((31, 92)))


def test_a_silence_is_a_gap_for_a_day(prometheus, store, source):
    store(prometheus, Scrapes().stop(HOUR + 10))
    assert blind(source(prometheus), 0, 30 * HOUR) == minutes((61, 25 * 60 + 5))
    assert blind(source(prometheus), 20 * HOUR, 20 * HOUR + 1) == [20 * HOUR]


def test_one_of_several_servers_blinds_its_own_series_and_for_an_hour_those_of_no_server(
    backend, store, source
):
    store(backend, Scrapes(length=4 * HOUR, cluster="a").stop(HOUR + 10, 3 * HOUR + 10))
    store(backend, Scrapes(length=4 * HOUR, cluster="b"))
    several = source(backend)
    assert blind(several, 0, 4 * HOUR, {"cluster": "a"}) == minutes((61, 185))
    assert blind(several, 0, 4 * HOUR, {"cluster": "b"}) == []
    assert blind(several, 0, 4 * HOUR, {"service": "0"}) == minutes((61, 125))
    assert blind(source(backend, server_labels=[]), 0, 4 * HOUR, {"cluster": "a"}) == []


def test_live_ticks_and_any_split_of_history_agree(prometheus, store, source):
    """The samples arrive as time passes, and one gap lies across two pages."""
    scrapes, first, last = Scrapes(3, 30, PAGE + HOUR), PAGE - 20 * MINUTE, PAGE + 20 * MINUTE
    scrapes.stop(first + 123, first + 170).stop(PAGE - 8, PAGE + 7 * MINUTE).remove([0], PAGE + 15 * MINUTE)
    store(prometheus, scrapes, until=first + 30)
    query, ticks = "rate(X[1m])", []
    live = source(prometheus, query, step=10)
    for at in range(first, last, 10):
        ticks += blind(live, at, at + 10)
        store(prometheus, scrapes, since=at + 30, until=at + 40)
    assert 60 < len(ticks) < 90
    assert blind(source(prometheus, query, step=10), first, last) == ticks
    backwards = source(prometheus, query, step=10)
    parts = [blind(backwards, at, min(at + 170, last)) for at in reversed(range(first, last, 170))]
    assert sorted(at for part in parts for at in part) == ticks


def test_a_stale_marker_or_samples_that_come_late_end_the_blindness(prometheus, store, source):
    removed, delayed = Scrapes(1, 60, cluster="a").remove([0], HOUR), Scrapes(cluster="b")
    live = source(prometheus)
    for scrapes in (removed, delayed):
        store(prometheus, scrapes, until=HOUR)
    at = HOUR + MINUTE
    assert [blind(live, at, at + 1, {"cluster": name}) for name in "ab"] == [[at], [at]]
    for scrapes in (removed, delayed):
        store(prometheus, scrapes, since=HOUR)
    assert blind(live, at + MINUTE, at + 10 * MINUTE) == []


@pytest.mark.parametrize("settings", [{"heartbeat": "no_such_metric"}, {"find_gaps": False}])
def test_without_a_heartbeat_nothing_is_tainted(prometheus, store, source, settings):
    store(prometheus, Scrapes().stop(HOUR, HOUR + MINUTE))
    assert blind(source(prometheus, **settings)) == []


def test_a_server_that_takes_only_the_standard_parameters(prometheus, fault_server, store, source):
    store(prometheus, Scrapes().stop(HOUR + 10, HOUR + 70))
    proxy = fault_server()
    proxy.behaviour = google(prometheus.url)
    assert blind(source(proxy)) == minutes((61, 66))


def asked(proxy):
    return [each for each in proxy.requests if "_up" in each.params["query"]]


@pytest.mark.parametrize(
    "fault",
    [
        faults.reply(403),
        refusal(400, "bad_data", "no"),
        refusal(422, "execution", "too many samples"),
        faults.reply(504),
        faults.html,
    ],
    ids=["forbidden", "refused", "too expensive", "too slow", "nonsense"],
)
def test_a_refusal_breaks_nothing(prometheus, fault_server, store, source, caplog, monkeypatch, fault):
    store(prometheus, Scrapes().stop(HOUR + 10, HOUR + 70))
    proxy, healthy = fault_server(), faults.forward(prometheus.url)
    proxy.behaviour = lambda request: (fault if "_up" in request.params["query"] else healthy)(request)
    refused = source(proxy)
    for at in minutes((55, 70)):
        frame = refused.read(START + at, START + at + 1)
        assert (len(frame.labels), frame.gaps) == (6, [])
    assert len(asked(proxy)) <= 6
    assert caplog.text.count("cannot look for gaps") == 1

    proxy.behaviour, later = healthy, time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: later() + 100)
    assert blind(refused) == minutes((61, 66))


def test_a_query_that_hangs_costs_one_timeout(prometheus, fault_server, store, source):
    store(prometheus, Scrapes())
    proxy, healthy = fault_server(), faults.forward(prometheus.url)
    proxy.behaviour = lambda request: (faults.hang if "_up" in request.params["query"] else healthy)(request)
    hanging = source(proxy, timeout="2s")
    assert [blind(hanging, at, at + 1) for at in minutes((60, 62))] == [[]] * 3
    assert len(asked(proxy)) == 1


def test_watches_share_one_small_query_a_tick(prometheus, fault_server, store, source, unique):
    store(prometheus, Scrapes())
    proxy = fault_server(prometheus.url)
    client = open_client(proxy, {"heartbeat": f"{unique}_up"})
    watches = [source(proxy, f"rate(X[{n + 1}m])", client=client) for n in range(8)]
    with ThreadPoolExecutor(8) as threads:
        for at in (HOUR, HOUR + MINUTE):
            proxy.requests.clear()
            list(threads.map(lambda watch, at=at: blind(watch, at, at + 1), watches))
    (request,) = asked(proxy)
    assert int(request.params["end"]) - int(request.params["start"]) <= 11 * MINUTE
