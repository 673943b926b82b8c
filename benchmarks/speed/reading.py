"""Reading from a real Prometheus: this process's CPU time, from request to arrays."""

import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
from prometheus_api_client import MetricRangeDataFrame, PrometheusConnect

from benchmarks.speed.measure import Row, cpu_seconds
from oddmeter.config.schema import Prometheus, Watch
from oddmeter.sources.client import Client
from oddmeter.sources.prometheus import PrometheusSource
from tests.support import backends

STEP = 60
PEER = "prometheus-api-client's DataFrame"


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, backends.Prometheus(directory) as server:
        yield _range(server, series=1000, points=1440)
        yield _tick(server, series=10_000)


def _range(server: backends.Prometheus, series: int, points: int) -> Row:
    ours, theirs = _race(server, series, points)
    millions = series * points / 1e6
    work = f"Range reply to arrays, {series:,} series x {points:,} points"
    return Row(work, millions / ours, "M samples/s", PEER, millions / theirs, target="10x")


def _tick(server: backends.Prometheus, series: int) -> Row:
    ours, theirs = _race(server, series, 1)
    return Row(f"One new point for each of {series:,} series", ours, "CPU-s", PEER, theirs)


def _race(server: backends.Prometheus, series: int, points: int) -> tuple[float, float]:
    """Both sides ask for the same uncompressed reply. Values have all 17 digits, the worst case."""
    name, end = f"load_{series}", int(time.time()) // STEP * STEP
    times = np.arange(end - points * STEP, end, STEP)
    common = {"__name__": name, "job": "shop", "namespace": "production"}
    labels = [common | {"service": f"service-{n % 200}", "pod": f"pod-{n:08x}"} for n in range(series)]
    server.seed(labels, times, 100 * np.random.default_rng(0).random((series, points)))

    source = PrometheusSource(Client(Prometheus(url=server.url)), Watch(name="load", query=name, step=STEP))
    peer = PrometheusConnect(server.url, headers={"Accept-Encoding": "identity"})
    first, last = (datetime.fromtimestamp(moment, UTC) for moment in (times[0], times[-1]))

    def read() -> None:
        assert source.read(int(times[0]), end).block.values.size == series * points

    def read_with_peer() -> None:
        frame = MetricRangeDataFrame(peer.custom_query_range(name, first, last, str(STEP)))
        assert len(frame) == series * points

    return cpu_seconds(read), cpu_seconds(read_with_peer, repeats=2)
