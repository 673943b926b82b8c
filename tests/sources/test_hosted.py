"""Where Google, Azure, Amazon, Cortex, Thanos, Mimir and Prometheus 3 differ from Prometheus 2."""

import numpy as np
import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.sources.errors import BadQuery, TooExpensive, Unavailable
from oddmeter.sources.prometheus import PrometheusSource
from tests.sources import hosted
from tests.sources.hosted import refusal
from tests.sources.reading import by_label, open_client, open_source, past, read
from tests.support import faults


@pytest.fixture
def proxy(prometheus, fault_server):
    return fault_server(prometheus.url)


def test_parameters_that_google_refuses_are_left_out_from_then_on(prometheus, proxy):
    proxy.behaviour, times = hosted.google(prometheus.url), past(3)
    source = open_source(proxy, query="vector(time())")
    assert read(source, times).block.values[0, 0].tolist() == times.tolist()
    proxy.requests.clear()
    read(source, times)
    [request] = proxy.requests
    assert request.params.keys() == {"query", "start", "end", "step", "timeout"}


def test_a_refused_parameter_of_the_users_is_an_error(prometheus, proxy):
    proxy.behaviour = hosted.google(prometheus.url)
    with pytest.raises(BadQuery, match=r'HTTP 400: Invalid JSON.* Unknown name "dedup"'):
        read(open_source(proxy, {"params": {"dedup": "true"}}, query="vector(1)"), past(2))


LIMITS = {
    "amazon": faults.reply(413, "response larger than the max (60000000 vs 52428800)"),
    "amazon json": faults.reply(400, {"message": "Query time range exceeds the limit"}),
    "cortex series": refusal(
        422, "execution", "the query hit the max number of series limit (limit: 9 series)"
    ),
    "cortex bytes": refusal(500, "internal", "the query hit the aggregated data size limit (limit: 9 bytes)"),
    "grpc": faults.reply(500, "grpc: received message larger than max (5000000 vs. 4194304)"),
    "thanos range": faults.reply(400, "the query time range exceeds the limit (query length: 2h, limit: 1h)"),
    "thanos store": refusal(422, "execution", "proxy Series(): limit 100 violated (got 101)"),
    "thanos warning": faults.reply(
        200,
        {
            "status": "success",
            "data": {"resultType": "matrix", "result": []},
            "warnings": ["limit 9 violated"],
        },
    ),
    "mimir": refusal(422, "execution", "expanding series: err-mimir-max-chunks-per-query"),
    "gateway": faults.reply(413, "<html>Payload Too Large</html>"),
}
UNHEARD_OF = {"json": faults.reply(400, {"error": {"message": "ask for less"}}), "mute": faults.reply(422)}


@pytest.mark.parametrize("answer", (LIMITS | UNHEARD_OF).values(), ids=LIMITS | UNHEARD_OF)
def test_a_range_is_split_on_any_refusal_of_its_size(prometheus, proxy, answer):
    proxy.behaviour, times = hosted.limited(prometheus.url, 3600, answer), past(200)
    frame = read(open_source(proxy, query="vector(time())"), times)
    assert frame.block.values[0, 0].tolist() == times.tolist()
    assert len(proxy.requests) < 10


@pytest.mark.parametrize("answer", LIMITS.values(), ids=LIMITS)
def test_a_limit_that_one_step_passes_says_what_to_do(proxy, answer):
    proxy.behaviour = answer
    with pytest.raises(TooExpensive, match="recording rule"):
        read(open_source(proxy, query="vector(1)"), past(200))
    assert len(proxy.requests) == 3


def test_a_refusal_that_was_not_about_size_leaves_the_slices_as_large(proxy):
    proxy.script = [refusal(422, "execution", "found duplicate series for the match group")] * 3
    source = open_source(proxy, query="vector(1)")
    with pytest.raises(BadQuery, match="duplicate series"):
        read(source, past(16))
    read(source, past(16))
    assert len(proxy.requests) == 4


@pytest.mark.parametrize("answer", [faults.reply(429, "limit exceeded"), faults.reply(503, "rate limit hit")])
def test_a_limit_on_the_rate_of_requests_is_not_met_with_more_of_them(proxy, answer):
    proxy.script = [answer]
    read(open_source(proxy, query="vector(1)"), past(16))
    assert len(proxy.requests) == 2


@pytest.mark.parametrize(
    "answer",
    [
        None,
        faults.reply(404),
        faults.reply(400, {"error": {"code": "BadRequest", "message": "not supported"}}),
        faults.reply(200, {"status": "success", "data": []}),
        LIMITS["amazon"],
    ],
    ids=["google", "absent", "refused", "empty", "too large"],
)
def test_partitions_need_no_list_of_label_values(prometheus, proxy, unique, answer):
    url, times, pods = prometheus.url, past(2), list("abcdefgh")
    proxy.behaviour = hosted.without_label_values(url, answer) if answer else hosted.google(url)
    prometheus.seed([{"__name__": unique, "pod": pod} for pod in pods], times, 1.0)
    query = f"{unique}{{$partition}} # all pods"
    watch, client = (
        build(Watch, name="w", query=query, partition={"by": "pod", "count": 3}),
        open_client(proxy),
    )
    sources = [PrometheusSource(client, watch, index) for index in range(3)]
    assert sorted(pod for source in sources for pod in by_label(read(source, times), "pod")) == pods
    proxy.requests.clear()
    for source in sources:
        read(source, times[1:])
    assert len(proxy.requests) == 2 + len(sources)


def test_a_long_history_of_a_partition_has_the_values_that_have_gone(prometheus, proxy, unique):
    proxy.behaviour, times = hosted.google(prometheus.url), past(2000)
    for pod, at in {"first": 0, "middle": 900, "last": 1999}.items():
        prometheus.seed([{"__name__": unique, "pod": pod}], times[at : at + 1], 1.0)
    watch = build(Watch, name="w", query=unique + "{$partition}", partition={"by": "pod", "count": 1})
    frame = read(PrometheusSource(open_client(proxy), watch, 0), times)
    assert by_label(frame, "pod").keys() == {"first", "middle", "last"}


def test_the_note_that_more_warnings_were_left_out_is_no_partial_result(prometheus, proxy):
    notes = [f"PromQL warning: bucket label is missing for metric name x{number}" for number in range(10)]
    omitted = "3 more warning annotations omitted"
    proxy.script = [
        faults.forward(prometheus.url, warnings=[*notes, omitted]),
        faults.forward(prometheus.url, warnings=[*notes[1:], "remote_read: connection refused", omitted]),
    ]
    source = open_source(proxy, query="vector(1)")
    assert read(source, past(2)).labels == [{}]
    with pytest.raises(Unavailable, match=r"partial result: remote_read: connection refused$"):
        read(source, past(2))


def test_type_and_unit_labels_do_not_keep_features_apart(prometheus, unique):
    times, metadata = past(2), {"a": {"__type__": "gauge", "__unit__": "bytes"}, "b": {"__type__": "counter"}}
    prometheus.seed(
        [{"__name__": unique + name, "pod": "p", **metadata[name]} for name in "ab"], times, [[1], [2]]
    )
    frame = read(open_source(prometheus, queries={name: unique + name for name in "ab"}), times)
    assert (frame.labels, frame.block.values.tolist()) == ([{"pod": "p"}], [[[1, 1], [2, 2]]])


def test_a_series_stays_the_same_when_type_labels_are_switched_on(prometheus, unique):
    times, labels = past(4), {"__name__": unique, "pod": "p"}
    prometheus.seed(
        [labels, labels | {"__type__": "gauge"}], times, [[1, 2, np.nan, np.nan], [np.nan, np.nan, 3, 0]]
    )
    frame = read(open_source(prometheus, query=unique), times)
    assert (frame.labels, frame.block.values.tolist()) == ([labels], [[[1, 2, 3, 0]]])


def test_the_very_same_labels_twice_are_an_error(prometheus, proxy):
    times = past(1)
    series = {"metric": {"pod": "p"}, "values": [[int(times[0]), "1"]]}
    proxy.behaviour = faults.forward(prometheus.url, data={"resultType": "matrix", "result": [series] * 2})
    with pytest.raises(BadQuery, match="same labels"):
        read(open_source(proxy, query="up"), times)
