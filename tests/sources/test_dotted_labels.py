"""OpenTelemetry's label names, which of the servers here only VictoriaMetrics stores."""

import time

import numpy as np
import pytest

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.sources.errors import BadQuery
from oddmeter.sources.prometheus import PrometheusSource
from tests.sources.reading import by_label, open_client, open_source, past, read
from tests.support import faults

SERVICES = ["cart", "pay", "search", "users"]


def test_partitions_quote_the_name_as_prometheus_3_needs(fault_server):
    server = fault_server()
    server.script = [faults.reply(200, {"status": "success", "data": ["cart"]})]
    server.behaviour = faults.reply(
        200, {"status": "success", "data": {"resultType": "matrix", "result": []}}
    )
    query = 'sum by ("service.name") (x{$partition})'
    watch = build(Watch, name="w", query=query, partition={"by": "service.name", "count": 1})
    read(PrometheusSource(open_client(server), watch, 0), past(1))
    lookup, asked = server.requests
    assert lookup.path.startswith("/api/v1/label/service.name/values?")
    assert asked.params["query"] == 'sum by ("service.name") (x{"service.name"=~"|cart"})'


def test_an_ambiguous_join_suggests_a_query_that_parses(victoriametrics, unique):
    times = past(1)
    victoriametrics.seed([{"__name__": unique, "service.name": "a", "pod": pod} for pod in "pq"], times, 1.0)
    with pytest.raises(BadQuery, match=r'sum by \("service.name"\)'):
        read(open_source(victoriametrics, queries={"a": unique}, join_on="service.name"), times)


def test_a_partitioned_join_is_published_with_underscores(victoriametrics, start_exporter, unique):
    times = int(time.time()) + np.arange(-400, 120)
    labels = [{"__name__": unique, "service.name": name, "k8s.pod.name": name + "-0"} for name in SERVICES]
    victoriametrics.seed(labels, times, np.random.default_rng(0).normal(100, 1, (len(labels), len(times))))
    queries = {"all": f"sum by (service.name) ({unique}{{$partition}})", "one": f"-{unique}{{$partition}}"}
    watch = {"queries": queries, "join_on": "service.name", "partition": {"by": "service.name", "count": 3}}
    whole = read(open_source(victoriametrics, **watch), times[100:101])
    assert sorted(by_label(whole, "service.name")) == SERVICES

    settings = {"name": "otel", "step": "1s", "history": "5m", "detectors": ["seasonal"], **watch}
    exporter = start_exporter({"prometheus": {"url": victoriametrics.url}, "watches": [settings]})
    exporter.until(lambda: len(exporter.metrics("oddmeter_score")) == len(SERVICES), timeout=120)
    published = sorted(
        (each for each, _ in exporter.metrics("oddmeter_score")), key=lambda each: each["service_name"]
    )
    assert published == [{"service_name": name, "watch": "otel"} for name in SERVICES]
