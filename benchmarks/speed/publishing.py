"""All of one tick's outputs: this process's CPU time for a gzipped scrape and a remote write."""

import gzip
import itertools
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace

import cramjam
import numpy as np
import requests
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from benchmarks.speed.measure import Row, cpu_seconds
from oddmeter.config.load import build
from oddmeter.config.schema import RemoteWrite
from oddmeter.pipeline.scored import Scored
from oddmeter.server.server import Server
from oddmeter.sinks.remote_write import RemoteWriter
from oddmeter.status import Status
from tests.outputs.making import WriteRequest, flushed, scored_of, scoring, watch_named
from tests.support import backends

OUTPUTS = 8  # published series for each source series


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, backends.Prometheus(directory) as receiver:
        url = receiver.write_url
        yield Row(
            "Scrape and remote write, 10,000 series",
            _tick(url, watches=1, series=10_000),
            "CPU-s",
            "prometheus_client and the protobuf runtime",
            _peer(10_000),
            target="0.25",
        )
        yield Row("The same, 5% replaced each tick", _tick(url, 1, 10_000, churn=500), "CPU-s")
        yield Row("The same, 500 watches of 5 series", _tick(url, watches=500, series=5), "CPU-s")


def _labels(first: int, count: int) -> list[dict[str, str]]:
    return [
        {"job": "shop", "namespace": "production", "service": f"service-{n % 200}", "pod": f"pod-{n:08x}"}
        for n in range(first, first + count)
    ]


def _scored(first: int, count: int, start: int) -> Scored:
    """Every number has all 17 digits, the worst case."""
    scored = scored_of(_labels(first, count), np.random.default_rng(start).random(count), start, clusters=0)
    value = scored.scores.value
    return replace(
        scored, scores=replace(scored.scores, expected=value / 3, lower=value / 7, upper=value * 3)
    )


def _tick(url: str, watches: int, series: int, churn: int = 0) -> float:
    named = [watch_named(f"w{series}_{churn}_{number}") for number in range(watches)]
    start = int(time.time()) - 600
    ticks = iter([_scored(tick * churn, series, start + 60 * tick) for tick in range(4)])
    statuses = []
    server = Server(lambda: Status(statuses), "127.0.0.1", 0)
    writer = RemoteWriter(build(RemoteWrite, url=url, quiet_interval="0s"))  # every sample, as the peer has
    server.start()

    def tick() -> None:
        scored = next(ticks)
        statuses[:] = [scoring(watch, scored) for watch in named]
        for watch in named:
            writer.publish(watch, None, scored)
        requests.get(f"http://127.0.0.1:{server.port}/metrics", stream=True, timeout=60).raw.read()
        assert not flushed(writer)[1]

    tick()
    cost = cpu_seconds(tick)
    server.stop()
    writer.close()
    return cost


def _peer(series: int) -> float:
    """It is spared the sending."""
    labels, values = _labels(0, series), np.random.default_rng(0).random(series * OUTPUTS).tolist()
    registry = CollectorRegistry()
    gauges = {f"m{n}": Gauge(f"m{n}", "", list(labels[0]), registry=registry) for n in range(OUTPUTS)}
    children = [(name, each, gauges[name].labels(**each)) for name, each in itertools.product(gauges, labels)]

    def tick() -> None:
        request = WriteRequest()
        for (name, each, child), value in zip(children, values, strict=True):
            child.set(value)
            written = request.timeseries.add()
            for label, text in sorted({"__name__": name, **each}.items()):
                written.labels.add(name=label, value=text)
            written.samples.add(value=value, time=1_800_000_000_000)
        cramjam.snappy.compress_raw(request.SerializeToString())
        gzip.compress(generate_latest(registry), compresslevel=1)

    return cpu_seconds(tick)
