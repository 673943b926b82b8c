"""Remote write into real servers."""

import time
from dataclasses import replace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from oddmeter.config.load import build
from oddmeter.config.schema import RemoteWrite
from tests.outputs.making import HOSTILE, flushed, pods, scored_of, scoring, watch_named
from tests.support.backends import Prometheus
from tests.support.waiting import until


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """With its default flags, and a present-day sample that sets how old others may be."""
    with Prometheus(tmp_path_factory.mktemp("stock"), seedable=False) as server:
        server.seed([{"__name__": "now"}], [time.time()], 1)
        yield server


@pytest.fixture(params=["stock", "victoriametrics"])
def receiver(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def watch(unique):
    return watch_named(unique, outputs=[])


def minutes_ago(minutes):
    return (int(time.time()) // 60 - minutes) * 60


def scores(server, watch, at):
    return server.by("pod", f'oddmeter_score{{watch="{watch.name}"}}', at)


def test_both_routes_publish_the_same_series(receiver, start_writer, site, unique):
    labels = [
        {"Upper": "u", "app": "a", "e": "e", "pod.name": text, "zone": "z", "watch": "w"} for text in HOSTILE
    ]
    watch, scored = watch_named(unique), scored_of(labels, [1, 2, 3, 4, 5], minutes_ago(5), clusters=0)
    site.show(scoring(watch, scored))
    start_writer(receiver.write_url).publish(watch, None, scored)
    scraped = {
        (frozenset({"__name__": sample.name, **sample.labels}.items()), sample.value)
        for family in text_string_to_metric_families(site.get("/metrics?collect=scores").text)
        for sample in family.samples
    }
    assert len(scraped) == 40
    written = f'{{watch="{unique}"}}', scored.start + 1
    until(lambda: {(frozenset(each.items()), value) for each, value in receiver.query(*written)} == scraped)


def test_points_keep_their_times_and_a_series_ends_when_its_score_does(receiver, start_writer, watch):
    start, writer = minutes_ago(10), start_writer(receiver.write_url)
    writer.publish(watch, None, scored_of(pods(3), [[1, 2, 3], [4, np.nan, 6], [7, 8, 9]], start))
    writer.publish(watch, None, scored_of(pods(2), [10, 11], start + 180))
    wanted = [
        {"pod-0": 1, "pod-1": 4, "pod-2": 7},
        {"pod-0": 2, "pod-2": 8},
        {"pod-0": 3, "pod-1": 6, "pod-2": 9},
        {"pod-0": 10, "pod-1": 11},
    ]
    until(lambda: [scores(receiver, watch, start + 60 * point) for point in range(4)] == wanted)


def test_withdrawn_scores_vanish_and_the_gap_can_be_filled(stock, start_writer, watch):
    start, writer = minutes_ago(10), start_writer(stock.write_url)
    writer.publish(watch, None, scored_of(pods(1), [1], start))
    writer.withdraw(watch, None)
    flushed(writer)
    assert [scores(stock, watch, at) for at in (start, start + 1)] == [{"pod-0": 1}, {}]
    writer.publish(watch, None, scored_of(pods(1), [2], start + 60))
    assert flushed(writer) == (3, {})
    assert scores(stock, watch, start + 60) == {"pod-0": 2}


def test_an_output_that_is_switched_off_or_a_cluster_that_changes_ends_its_series(
    stock, start_writer, unique
):
    start, writer = minutes_ago(10), start_writer(stock.write_url)
    writer.publish(watch_named(unique), None, scored_of(pods(1), [1], start, clusters=3))
    writer.publish(
        watch_named(unique, outputs=["shape"]), None, scored_of(pods(1), [1], start + 60, clusters=0)
    )
    flushed(writer)
    left = stock.query(f'{{watch="{unique}"}}', start + 60)
    assert {(labels["__name__"], labels.get("shape")) for labels, _ in left} == {
        ("oddmeter_score", None),
        ("oddmeter_shape_info", "0"),
    }


def test_a_few_bad_samples_cost_only_themselves(stock, start_writer, watch):
    start, writer = minutes_ago(10), start_writer(stock.write_url)
    clashing = [{"__name__": "oddmeter_score", "watch": watch.name, "pod": f"pod-{n}"} for n in (0, 77, 499)]
    stock.seed(clashing, [start + 30], 9)
    writer.publish(watch, None, scored_of(pods(500), np.ones((500, 2)), start))
    assert flushed(writer) == (997, {"rejected": 3})
    assert [len(scores(stock, watch, at)) for at in (start, start + 60)] == [497, 500]


def test_a_catch_up_stores_what_is_young_enough_and_counts_the_rest(stock, start_writer, watch):
    start, writer = minutes_ago(200), start_writer(stock.write_url)
    writer.publish(watch, None, scored_of(pods(20), np.ones((20, 5)), start, step=50 * 60))
    assert flushed(writer) == (40, {"too_old": 60})
    assert len(scores(stock, watch, start + 200 * 60)) == 20


def test_a_timestamp_is_never_written_twice(stock, start_writer, watch):
    start, writer = minutes_ago(10), start_writer(stock.write_url)
    writer.publish(watch, None, scored_of(pods(1), [[1, 2]], start))
    writer.publish(watch, None, scored_of(pods(1), [[7, 3]], start + 60))
    assert flushed(writer) == (3, {"too_old": 1})
    [(_, stored)] = stock.samples(f'{{watch="{watch.name}"}}')
    assert stored == {start: 1, start + 60: 2, start + 120: 3}


def test_external_labels_keep_two_replicas_apart(stock, start_writer, watch):
    start = minutes_ago(10)
    for replica, score in {"a": 1, "b": 2}.items():
        writer = start_writer(stock.write_url, external_labels={"replica": replica, "pod": "oddmeter"})
        writer.publish(watch, None, scored_of(pods(1), [score], start))
        assert flushed(writer) == (1, {})
    assert stock.by("replica", f'{{watch="{watch.name}",pod="pod-0"}}', start) == {"a": 1, "b": 2}


def test_a_reload_changes_the_receiver_and_keeps_the_counts(stock, start_writer, watch):
    start, writer = minutes_ago(10), start_writer(stock.url + "/wrong")
    writer.publish(watch, None, scored_of(pods(1), [1], start))
    assert flushed(writer) == (0, {"client_error": 1})
    assert "--web.enable-remote-write-receiver" in writer.status().problem
    writer.configure(build(RemoteWrite, url=stock.write_url))
    writer.publish(watch, None, scored_of(pods(1), [2], start + 60))
    assert flushed(writer) == (1, {"client_error": 1})
    assert writer.status().problem is None

    writer.configure(None)
    assert writer.status() is None
    until(lambda: not scores(stock, watch, start + 61))


def test_over_mutual_tls_with_a_password(secured_prometheus, start_writer, watch):
    server, scored = secured_prometheus, scored_of(pods(1), [2], minutes_ago(1))
    wrong = {"basic_auth": {"username": server.username, "password": "guess-1234"}}
    refused = start_writer(server.write_url, **server.access | wrong)
    refused.publish(watch, None, scored)
    assert flushed(refused) == (0, {"client_error": 1})
    assert "401" in refused.status().problem

    writer = start_writer(server.write_url, **server.access)
    writer.publish(watch, None, scored)
    assert flushed(writer) == (1, {})
    assert scores(server, watch, scored.start) == {"pod-0": 2}


@pytest.mark.parametrize("step", [30, 60, 100])
def test_a_quiet_series_has_its_details_in_view_and_in_step_with_its_score(
    backend, start_writer, unique, step
):
    start, watch = minutes_ago(30) // step * step, watch_named(unique, step=f"{step}s")
    score = 0.1 + np.arange(12) / 100 + np.zeros((8, 1))
    score[0, 5:7], score[1, 3], score[2, :2], score[3, 6:] = 2, 0.8, np.nan, np.nan
    scored = replace(scored_of(pods(8), score, start, clusters=0), step=step)
    for part in (scored.between(start, start + 10 * step), scored.since(start + 10 * step)):  # a restart
        writer = start_writer(backend.write_url, quiet_interval="4m")
        writer.publish(watch, None, part)
        assert flushed(writer)[1] == {}

    def seen(metric):
        """Just before each next point, when the details are at their oldest."""
        query = f'oddmeter_{metric}{{watch="{unique}"}}'
        found = [backend.by("pod", query, time + step - 1) for time in scored.times]
        return np.array([[each.get(f"pod-{n}", np.nan) for each in found] for n in range(8)])

    backend.until(lambda: np.allclose(seen("score"), score, equal_nan=True), timeout=10)
    value, upper = seen("value"), seen("upper")
    for details in (value, upper, seen("shape_info")):
        np.testing.assert_array_equal(np.isnan(details), np.isnan(score))
    np.testing.assert_array_equal(value > upper, score > 1)
    assert (value[0, 7], value[1, 3]) == pytest.approx((100 * score[0, 7], 80))
    assert len(np.unique(value[7])) <= 5 + 3 * (step > 60)


@pytest.mark.parametrize(
    ("series", "settings", "delay", "details"),
    [
        (1001, {}, 30, 3),
        (1001, {}, 120, 6),
        (1001, {}, 600, 12),
        (1001, {"quiet_interval": "0s"}, 30, 12),
        (1000, {}, 30, 12),
    ],
)
def test_a_large_watch_writes_details_as_seldom_as_the_lookback_allows(
    stock, start_writer, unique, series, settings, delay, details
):
    writer, scored = start_writer(stock.write_url, **settings), np.full((series, 13), 0.1)
    watch = watch_named(unique, outputs=["value"])
    writer.publish(watch, None, scored_of(pods(series), scored, minutes_ago(20)), delay=delay)
    assert flushed(writer) == (series * (13 + 1 + details), {})
