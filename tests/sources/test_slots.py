"""Watches whose queries hang, beside one whose queries do not."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.errors import OddmeterError
from oddmeter.sources.prometheus import PrometheusSource
from tests.service import live
from tests.sources.reading import open_client, past, read
from tests.support import faults
from tests.support.waiting import until


@pytest.fixture
def proxy(prometheus, fault_server):
    """Whatever names `stuck` hangs."""

    def behave(request):
        is_stuck = "stuck" in request.path + request.params.get("query", "")
        (faults.hang if is_stuck else faults.forward(prometheus.url))(request)

    server = fault_server()
    server.behaviour = behave
    return server


@pytest.fixture
def keep_reading(proxy, monkeypatch):
    """Reads each source over and over, in a thread of its own."""
    monkeypatch.setattr("oddmeter.sources.client._RETRY_PAUSES", ())

    def loop(source):
        while not proxy.closing.is_set():
            with suppress(OddmeterError):
                read(source, past(1))

    with ThreadPoolExecutor(16) as threads:
        yield lambda sources: threads.map(loop, sources)
        proxy.closing.set()


def partitions(client, name, query, by="pod", count=16):
    watch = build(Watch, name=name, query=query, partition={"by": by, "count": count})
    return [PrometheusSource(client, watch, index) for index in range(count)]


def hanging(proxy):
    return [each for each in proxy.requests if "stuck" in each.path + each.params.get("query", "")]


@pytest.mark.parametrize(("by", "taken"), [("pod", 3), ("stuck", 1)], ids=["queries", "lookups"])
def test_hanging_partitions_hold_up_no_other_watch(prometheus, proxy, keep_reading, unique, by, taken):
    prometheus.seed([{"__name__": unique, "pod": "p"}], past(2), 1.0)
    client = open_client(proxy)
    keep_reading(partitions(client, "bad", "stuck{$partition}", by))
    until(lambda: len(hanging(proxy)) >= taken)
    assert client.server_time()
    healthy = partitions(client, "good", unique + "{$partition}", count=4)
    assert sum(len(read(source, past(1)).labels) for source in healthy) == 1
    assert len(hanging(proxy)) == taken  # so none has timed out yet


def test_more_hanging_watches_than_slots_leave_one_free_once_they_are_known(proxy, keep_reading):
    client, watches = open_client(proxy, {"timeout": "1s"}), 6
    keep_reading(
        [PrometheusSource(client, build(Watch, name=f"w{n}", query="stuck")) for n in range(watches)]
    )
    until(lambda: len(hanging(proxy)) > 2 * watches)
    healthy, began = PrometheusSource(client, build(Watch, name="good", query="vector(1)")), time.monotonic()
    for _ in range(10):
        read(healthy, past(1))
    assert time.monotonic() - began < 2  # waiting for a timeout each time would take 5 s or more


def test_watches_take_turns_at_a_single_slot(prometheus, proxy, keep_reading, unique):
    prometheus.seed([{"__name__": unique, "pod": "p"}], past(2), 1.0)
    client = open_client(proxy, {"timeout": "1s", "max_concurrent_queries": 1})
    keep_reading(partitions(client, "bad", "stuck{$partition}"))
    until(lambda: hanging(proxy))
    client.query_range("vector(1)", 0, 0, 60, "good")
    assert len(hanging(proxy)) <= 3


def test_a_running_exporter_trains_and_scores_beside_16_hanging_partitions(
    prometheus, proxy, start_exporter, unique
):
    live.seed(prometheus, unique)
    bad = {"name": "bad", "query": "stuck{$partition}", "partition": {"by": "pod", "count": 16}}
    exporter = start_exporter(live.config(proxy.url, bad, unique))
    live.await_state(exporter, "scoring", watch=unique)
    began = time.monotonic()
    for _ in range(3):
        live.await_tick(exporter, unique)
    assert time.monotonic() - began < 20  # a query hangs for 60 s
    assert hanging(proxy)
    assert "scoring" not in live.states(exporter, watch="bad")
