"""A read gives all the data, or an error of the right kind; and the next one works."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from oddmeter.sources.errors import TooSlow, Unavailable
from oddmeter.sources.identities import Identities
from tests.sources.hosted import refusal
from tests.sources.reading import STEP, open_client, open_source, past, read
from tests.support import faults
from tests.support.processes import free_port
from tests.support.waiting import until


def matrix(*series):
    return faults.reply(200, {"status": "success", "data": {"resultType": "matrix", "result": series}})


@pytest.fixture
def proxy(prometheus, fault_server):
    return fault_server(prometheus.url)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (faults.reply(429, "slow down"), "HTTP 429: slow down"),
        (faults.reply(502, "<html>Bad Gateway</html>"), "HTTP 502: an HTML page"),
        (faults.reply(401), "check basic_auth"),
        (faults.reply(404), "check the url"),
        (faults.html, "not answering as Prometheus does"),
        (faults.reply(200, b"\xff\xfe"), "not answering as Prometheus does"),
        (faults.reply(200, {"status": "success", "data": {}}), "not answering as Prometheus does"),
        (faults.reply(200, '{"status":"success","da', {"Content-Length": 500}), "cannot reach"),
        (faults.reply(200, "plain", {"Content-Encoding": "gzip"}), "cannot reach"),
        (matrix({"metric": {}, "values": [[60, "high"]]}), "malformed series"),
        (matrix({"metric": [], "values": [[60, "1"]]}), "malformed series"),
        (faults.disconnect, "cannot reach"),
        (faults.hang, "timeout of 1s"),
        (faults.drip, "timeout of 1s"),
        (faults.drip_headers, "timeout of 1s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_and_reading_resumes(proxy, fault, words, monkeypatch):
    monkeypatch.setattr("oddmeter.sources.client._RETRY_PAUSES", (0, 0))
    healthy, proxy.behaviour = proxy.behaviour, fault
    source = open_source(proxy, {"timeout": "1s" if "timeout" in words else "1m"}, query="vector(1)")
    with pytest.raises(Unavailable, match=words):
        read(source, past(2))
    proxy.behaviour = healthy

    def resumed():
        with contextlib.suppress(TooSlow):  # a busy machine may miss so short a timeout
            return read(source, past(2)).labels == [{}]

    until(resumed)


def test_a_server_that_is_down_and_comes_back(start_prometheus):
    server = start_prometheus()
    source = open_source(server, query="vector(1)")
    read(source, past(2))
    server.kill()
    with pytest.raises(Unavailable, match=f"cannot reach {server.url}: Connection refused"):
        read(source, past(2))
    server.start()
    assert read(source, past(2)).labels == [{}]


def test_a_passing_fault_is_retried(proxy):
    proxy.script = [faults.reply(503), faults.disconnect]
    assert read(open_source(proxy, query="vector(1)"), past(2)).labels == [{}]


def test_a_query_that_times_out_on_the_server_is_split_not_repeated(proxy):
    proxy.script = [refusal(503, "timeout", "query timed out in expression evaluation")]
    times = past(16)
    assert (
        read(open_source(proxy, query="vector(time())"), times).block.values[0, 0].tolist() == times.tolist()
    )
    first, second = (request.params for request in proxy.requests[:2])
    assert int(second["start"]) > int(first["start"])
    assert float(first["timeout"]) < 60


def test_after_a_gateway_timeout_the_next_read_asks_for_less(proxy):
    proxy.script, source = [faults.reply(504)], open_source(proxy, query="vector(1)")
    with pytest.raises(Unavailable):
        read(source, past(16))
    read(source, past(16))
    assert len(proxy.requests) == 5


def test_a_dead_remote_store_is_an_error_not_a_gap(start_prometheus):
    dead = {"url": f"http://127.0.0.1:{free_port()}/read", "read_recent": True}
    server = start_prometheus(config={"remote_read": [dead]})
    with pytest.raises(Unavailable, match=r"partial result.*remote_read"):
        read(open_source(server, query="up"), past(2))


def test_a_partial_result_from_a_victoriametrics_cluster(prometheus, proxy):
    proxy.behaviour = faults.forward(prometheus.url, isPartial=True)
    with pytest.raises(Unavailable, match="partial result"):
        read(open_source(proxy, query="vector(1)"), past(2))
    assert (
        proxy.requests[0].params.items()
        >= {"deny_partial_response": "1", "partial_response": "false"}.items()
    )


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (faults.reply(200, {"status": "success", "data": ["a"], "warnings": ["store down"]}), "store down"),
        (faults.reply(200, {"status": "success", "data": {"a": 1}}), "not answering as Prometheus does"),
        (faults.reply(401, "who is hunter2-secret?"), r"HTTP 401: who is <secret>\?"),
        (faults.html, "an HTML page"),
    ],
)
def test_a_look_at_the_index_is_held_to_the_same_checks(fault_server, fault, words):
    server = fault_server()
    server.script, server.behaviour = [faults.reply(503)], fault
    client = open_client(server, {"authorization": {"credentials": "hunter2-secret"}})
    with pytest.raises(Unavailable, match=words):
        client.label_values("job", 0, 60)


def test_an_index_may_be_empty_or_served_as_plain_text(fault_server):
    server = fault_server()
    server.behaviour, client = faults.reply(200, {"status": "success", "data": None}), open_client(server)
    found = client.label_values("city", 0, 60), client.series("up", 0, 60, 1), client.metric_types()
    assert found == ((), [], {})
    server.behaviour = faults.reply(
        200, '{"status":"success","data":["Köln"]}', {"Content-Type": "text/plain"}
    )
    assert client.label_values("city", 0, 60) == ("Köln",)


def test_a_harmless_warning_is_logged_once(prometheus, proxy, caplog):
    note = 'PromQL info: metric might not be a counter, name does not end in _total: "x"'
    proxy.behaviour = faults.forward(prometheus.url, warnings=[note], infos=[note])
    assert read(open_source(proxy, query="vector(1)"), past(100)).labels == [{}]
    assert len(proxy.requests) > 1
    assert caplog.text.count("might not be a counter") == 1


def test_no_more_queries_run_at_once_than_allowed(fault_server):
    server, running, peaks, pair = fault_server(), set(), [], threading.Barrier(2)

    def slow(request):
        running.add(request)
        pair.wait(60)
        time.sleep(0.05)
        peaks.append(len(running))
        pair.wait(60)
        running.remove(request)
        matrix()(request)

    server.behaviour, client = slow, open_client(server, {"max_concurrent_queries": 2})
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda watch: client.query_range("up", 0, 0, STEP, watch), "abcdef"))
    assert max(peaks) == 2


def test_the_servers_clock(prometheus):
    before, told = time.time(), open_client(prometheus).server_time()
    assert before - 1 <= told <= time.time()


def test_labels_are_worked_out_once_and_forgotten_under_churn():
    identities, met = Identities(), []

    def meet(first):
        names = range(first, first + 100)
        identities.of(names, lambda row: met.append(names[row]) or {"pod": str(names[row])})

    for day in range(30):
        meet(10 * day)
    assert met == list(range(390))
    meet(0)
    assert len(met) == 490
