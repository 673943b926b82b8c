"""Remakes docs/report.png from a made-up shop: `python -m docs.screenshot`, at the root of the checkout."""

import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.backends import Prometheus
from tests.support.browser import browser_page, settled
from tests.support.command import oddmeter, write_config

DAY = 1440  # minutes
MINUTES = np.arange(14 * DAY)
CALLS = {
    "frontend": ["checkout", "search", "login"],
    "checkout": ["payments", "cart"],
    "payments": ["ledger"],
    "search": ["catalog"],
}
SERVICES = sorted({*CALLS, *(server for servers in CALLS.values() for server in servers)})
METRICS = {  # the range of the usual level, the share that follows the day, and the noise
    "request_duration_seconds": ((0.04, 0.3), 0.15, 0.03),
    "request_errors_ratio": ((0.002, 0.004), 0.1, 0.08),
    "requests_total": ((200, 900), 0.5, 0.018),
}
DEPLOYS = [("ledger", 13 * DAY + 840), ("search", 9 * DAY + 610), ("cart", 11 * DAY + 950)]

# Metric, service, first minute, minutes, and the factor on it. A deploy of the ledger begins a cascade.
FAULTS = [
    ("request_duration_seconds", "ledger", 13 * DAY + 842, 38, 9),
    ("request_duration_seconds", "payments", 13 * DAY + 845, 36, 4.5),
    ("request_errors_ratio", "checkout", 13 * DAY + 849, 33, 14),
    ("requests_total", "frontend", 13 * DAY + 854, 29, 0.62),
    ("requests_total", "search", 8 * DAY + 1230, 24, 1.9),
    ("request_errors_ratio", "login", 7 * DAY + 546, 16, 6),
    ("request_duration_seconds", "catalog", 10 * DAY + 408, 45, 2.4),
    ("request_duration_seconds", "search", 10 * DAY + 410, 43, 1.7),
    ("requests_total", "cart", 12 * DAY + 300, 14, 0.3),
    ("request_errors_ratio", "payments", 11 * DAY + 700, 2, 5),
]


def seed(prometheus, start):
    random, times = np.random.default_rng(0), start + 60 * MINUTES
    rhythm = np.cos(2 * np.pi * (MINUTES / DAY - 15 / 24))
    for metric, (levels, daily, noise) in METRICS.items():
        values = random.uniform(*levels, (len(SERVICES), 1)) * (1 + daily * rhythm)
        values *= random.normal(1, noise, values.shape)
        for _, service, first, length, factor in (each for each in FAULTS if each[0] == metric):
            ramp = np.minimum(np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1)) / 3, 1)
            values[SERVICES.index(service), first : first + length] *= 1 + (factor - 1) * ramp
        values = np.cumsum(60 * values, axis=1) if metric.endswith("_total") else values
        prometheus.seed([{"__name__": metric, "service": each} for each in SERVICES], times, values)
    edges = [{"__name__": "calls", "client": one, "server": other} for one in CALLS for other in CALLS[one]]
    prometheus.seed(edges, times, 1)
    for service, minute in DEPLOYS:
        prometheus.seed([{"__name__": "deploying", "service": service}], times, minute == MINUTES)


def config(url):
    return {
        "prometheus": {"url": url},
        "topology": {"query": "calls"},
        "changes": [{"name": "deploy", "query": "deploying"}],
        "defaults": {"history": "7d", "retrain": "1w"},
        "watches": [
            {"name": "latency", "query": "max by (service) (request_duration_seconds)", "direction": "up"},
            {"name": "errors", "query": "max by (service) (request_errors_ratio)", "direction": "up"},
            {"name": "traffic", "query": "sum by (service) (rate(requests_total[2m]))"},
        ],
    }


def main():
    end = int(time.time()) // 86400 * 86400
    with tempfile.TemporaryDirectory() as name, Prometheus(Path(name, "prometheus")) as prometheus:
        seed(prometheus, end - 60 * len(MINUTES))
        settings, report = (
            write_config(Path(name, "shop.yml"), config(prometheus.url)),
            Path(name, "shop.html"),
        )
        oddmeter("backtest", "--config", settings, "--end", end, "--report", report)
        with browser_page(viewport={"width": 1360, "height": 1036}, device_scale_factor=1.5) as page:
            page.goto(report.as_uri())
            # In place of the port that the server happened to get.
            settled(page).locator("#origin b").last.evaluate("name => name.textContent = 'made-up data'")
            page.screenshot(path=Path(__file__).with_name("report.png"))


if __name__ == "__main__":
    main()
