"""The made-up shop: what its metrics do on a normal day, and when its database goes wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Floats

STEP = 5  # seconds
HISTORY = 14 * 86400
INCIDENT = "db-2's disk stalls, checkout suffers and orders pile up"

_DAY = 86400
_CALLS = [("catalog", "db-1"), ("checkout", "orders"), ("orders", "db-2"), ("search", "db-3")]


@dataclass(frozen=True)
class Series:
    metric: str
    labels: dict[str, str]
    idle: float
    busy: float  # at the height of a weekday
    noise: float  # as a share of the value
    in_incident: float = 1.0  # a factor


def _of_service(name: str, requests: float, latency: float, hit: bool = False) -> list[Series]:
    label = {"service": name}
    return [
        Series("shop_requests_per_second", label, requests / 4, requests, 0.02, 0.2 if hit else 1),
        Series("shop_latency_milliseconds", label, latency, 1.5 * latency, 0.03, 3 if hit else 1),
    ]


def _of_host(name: str, hit: bool = False) -> list[Series]:
    label = {"instance": name}
    return [
        Series("host_cpu_percent", label, 20, 70, 0.03, 0.8 if hit else 1),
        Series("host_memory_percent", label, 48, 62, 0.01),
        Series("host_load", label, 1.5, 6, 0.04, 25 if hit else 1),
    ]


_SERIES = [
    *_of_service("catalog", 1400, 35),
    *_of_service("checkout", 240, 180, hit=True),
    *_of_service("search", 650, 90),
    Series("shop_queued_messages", {"queue": "emails"}, 60, 90, 0.08),
    Series("shop_queued_messages", {"queue": "orders"}, 30, 50, 0.08, 4),
    *_of_host("db-1"),
    *_of_host("db-2", hit=True),
    *_of_host("db-3"),
    *(Series("shop_calls_per_second", {"client": a, "server": b}, 50, 200, 0.02) for a, b in _CALLS),
]
LABELS = [{"__name__": series.metric, **series.labels} for series in _SERIES]


def measure(times: NDArray[np.int64], broken: bool = False) -> Floats:
    """[series, time]"""
    settings = np.array([[each.idle, each.busy, each.noise, each.in_incident] for each in _SERIES])
    idle, busy, noise, factor = settings.T[..., None]
    days = times / _DAY
    daylight = (1 - np.cos(2 * np.pi * (days - 3 / 24))) / 2
    weekend = ((1 + np.cos(2 * np.pi * (days - 3) / 7)) / 2) ** 4  # 1 January 1970 was a Thursday
    usual = idle + (busy - idle) * daylight * (1 - 0.3 * weekend)
    jitter = np.random.default_rng(int(times[0])).standard_normal(usual.shape)
    values: Floats = usual * (1 + noise * jitter) * (factor if broken else 1)
    return values.round(2)
