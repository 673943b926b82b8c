"""Reading from real servers."""

import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddmeter import promql
from oddmeter.frame import key_of
from oddmeter.sources.errors import BadQuery, TooExpensive
from tests.sources.reading import STEP, by_label, open_source, past, read
from tests.support import faults


def test_values_gaps_and_series_that_come_and_go(backend, unique):
    times = past(40)
    values = np.random.default_rng(0).normal(0, 1e6, (4, 40)) * [[1], [1e-30], [1e30], [1]]
    values[0, 10:13] = values[1, :30] = values[2, 5:] = np.nan
    labels = [{"__name__": unique, "pod": pod} for pod in "abc"] + [
        {"__name__": unique, "pod": "d", "zone": "é"}
    ]
    backend.seed(labels, times, values)

    source = open_source(backend, query=f"last_over_time({unique}[59s])")
    frame = read(source, times)

    assert frame.block.times.tolist() == times.tolist()
    assert frame.block.keys.tolist() == [key_of(each) for each in frame.labels]
    assert sorted(frame.labels, key=lambda each: each["pod"]) == labels
    np.testing.assert_allclose([by_label(frame, "pod")[pod][0] for pod in "abcd"], values, rtol=1e-11)
    assert source.samples_read == np.isfinite(values).sum()


def test_nan_and_infinities_are_missing_points(backend):
    times = past(3)
    mixed = f'label_replace(vector(1 / (time() - {times[1]})), "a", "mixed", "", "")'
    useless = [f'label_replace(vector({value}), "a", "{value}", "", "")' for value in ("NaN", "-Inf", "+Inf")]
    frame = read(open_source(backend, query=" or ".join([mixed, *useless])), times)
    assert frame.labels == [{"a": "mixed"}]
    np.testing.assert_allclose(frame.block.values[0, 0], [-1 / STEP, np.nan, 1 / STEP])


def test_no_series_gives_an_empty_frame_of_the_whole_range(backend, unique):
    assert read(open_source(backend, query=unique), past(50)).block.values.shape == (0, 1, 50)


def test_a_range_past_the_point_limit_has_no_seams(backend):
    times = int(time.time()) - 40_007 + np.arange(35_000)
    frame = read(open_source(backend, query="vector(time())", step=1), times, step=1)
    assert frame.block.values[0, 0].tolist() == times.tolist()


def test_a_backfill_is_seen_by_the_next_read(backend, unique):
    times, source = past(200), open_source(backend, query=f"last_over_time({unique}[59s])")
    backend.seed([{"__name__": unique}], times[:100], 1.0)
    read(source, times)
    backend.seed([{"__name__": unique}], times[100:], 1.0)
    backend.until(lambda: backend.value(f"count_over_time({unique}[1d])") == 200)
    assert not np.isnan(read(source, times).block.values).any()


def test_two_metric_names_with_the_same_labels_stay_distinct(backend, unique):
    times = past(2)
    backend.seed([{"__name__": unique + end, "job": "a"} for end in ("_in", "_out")], times, [[1], [2]])
    frame = read(open_source(backend, query=f'{{__name__=~"{unique}_.*"}}'), times)
    assert len(set(frame.block.keys)) == 2
    assert by_label(frame, "__name__") == {f"{unique}_in": [[1, 1]], f"{unique}_out": [[2, 2]]}


@pytest.mark.parametrize(("step", "rate_interval"), [(15, 240), (600, 660)])
def test_grafanas_intervals_follow_the_step(prometheus, step, rate_interval):
    seconds = "count_over_time(vector(1)[$__rate_interval:1s]) - 1"
    queries = {"rate": seconds, "plain": "vector(${__interval_ms})"}
    frame = read(open_source(prometheus, queries=queries, step=step), past(1), step)
    assert frame.block.values.ravel().tolist() == [rate_interval, 1000 * step]


def test_a_20_kb_query(prometheus, unique):
    times = past(2)
    prometheus.seed([{"__name__": unique, "pod": "pod-number-0799"}], times, 1.0)
    query = " or ".join(f'{unique}{{pod="pod-number-{number:04}"}}' for number in range(250, 800))
    assert len(query) > 20_000
    assert len(read(open_source(prometheus, query=query), times).labels) == 1


@settings(max_examples=30)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufffd"), min_size=1))
def test_quoted_text_reaches_prometheus_unchanged(prometheus, text):
    labelled = f'label_join(vector(1), "a", {promql.quote(text)}, "none", "none")'
    pattern = promql.match_any("a", [text]).removeprefix("a=~")
    query = f'label_replace({labelled}, "matches", "yes", "a", {pattern})'
    assert prometheus.query(query) == [({"a": text, "matches": "yes"}, 1)]


@pytest.mark.parametrize("query", ["sum(up", "timeout_exceeded{limit"])
def test_a_query_that_the_server_rejects(backend, query):
    with pytest.raises(BadQuery, match=r"HTTP 4\d\d"):
        read(open_source(backend, query=query, check_query=False), past(2))


def test_a_range_with_too_many_samples_is_split_until_one_step_is_too_much(start_prometheus):
    server, times = start_prometheus(flags=["--query.max-samples=300"]), past(400)
    values = np.random.default_rng(1).random((400, 400))
    server.seed([{"__name__": "x", "n": str(n), "few": str(n < 10)} for n in range(400)], times, values)

    found = by_label(read(open_source(server, query='x{few="True"}'), times), "n")
    assert [found[str(n)][0] for n in range(10)] == values[:10].tolist()
    with pytest.raises(TooExpensive, match=r"too many samples.*recording rule"):
        read(open_source(server, query="x"), times)


def test_a_reply_over_the_size_limit_is_read_in_parts_with_few_refusals(prometheus, fault_server):
    proxy, times = fault_server(prometheus.url), past(2000)
    source = open_source(proxy, {"max_response_size": "8KiB"}, query="vector(time())")
    assert read(source, times).block.values[0, 0].tolist() == times.tolist()
    assert 8 < len(proxy.requests) < 25
    with pytest.raises(TooExpensive, match="raise max_response_size"):
        read(open_source(proxy, {"max_response_size": 50}, query="vector(1)"), times)


def test_old_empty_history_does_not_lead_to_an_oversized_request(
    prometheus, unique, fault_server, monkeypatch
):
    monkeypatch.setattr("oddmeter.sources.ranges.SLICE_SAMPLES", 1000)
    proxy, times = fault_server(prometheus.url), past(1000)
    prometheus.seed([{"__name__": unique, "n": str(n)} for n in range(20)], times[-200:], 1.0)
    assert read(open_source(proxy, query=unique), times).block.values.shape == (20, 1, 1000)
    spans = [(int(each.params["start"]), int(each.params["end"])) for each in proxy.requests]
    assert max(end - start for start, end in spans if end >= times[-200]) < 50 * STEP
    assert sum((end - start) // STEP + 1 for start, end in spans) == 1000


@pytest.mark.parametrize(("compression", "asked"), [(False, "identity"), (True, "gzip")])
def test_compression(prometheus, fault_server, compression, asked):
    for server in (prometheus, proxy := fault_server(prometheus.url)):
        assert read(open_source(server, {"compression": compression}, query="vector(1)"), past(2)).labels == [
            {}
        ]
    assert proxy.requests[0].headers["Accept-Encoding"] == asked


def test_a_native_histogram_is_explained(fault_server):
    server = fault_server()
    series = {"metric": {"__name__": "latency"}, "histograms": [[60, {"count": "1", "sum": "2"}]]}
    server.behaviour = faults.reply(
        200, {"status": "success", "data": {"resultType": "matrix", "result": [series]}}
    )
    with pytest.raises(BadQuery, match=r"latency\{\} is a native histogram.*histogram_quantile"):
        read(open_source(server, query="latency"), past(2))
