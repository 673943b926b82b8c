"""Many series at the shipped defaults: from a first start until it may page, and what a minute then costs."""

import re
import statistics
import time
from collections.abc import Iterator

import psutil

from benchmarks.speed.measure import Row
from benchmarks.speed.service.rig import Measured, costs, pod, seeded
from oddmeter import names
from tests.support.backends import Prometheus, scraping
from tests.support.command import oddmeter

MINUTE, HOUR, DAY = 60, 3600, 86400
WATCH = {"name": "load", "query": "load"}
BANDS = ("avg_over_time(load[1h])", "stddev_over_time(load[1h])", "avg_over_time(load[26h])")
PEER = "the three queries of PromQL bands"


def large(scale: float = 1) -> Iterator[Row]:
    series = int(10_000 * scale)
    with seeded(series, 14 * DAY) as server, Measured(server, [WATCH]) as exporter:
        seeding = _cpu_seconds(server)
        first = exporter.wait(lambda: exporter.series("young", "scored") >= series)
        yield Row(f"{series:,} series x 14 days: first scores", first, "s", target="60")
        yield from _training(server, exporter, series, seeding, target="80")

        health = scraping(exporter.address, params={"collect": ["health"]}, scrape_interval="30s")
        health["global"] = {"evaluation_interval": "1m"}
        server.configure(health)
        exporter.wait_for_rest()
        bands = statistics.median(costs(lambda: _ask_for_bands(server), server)[0] for _ in range(3))
        server.until(lambda: server.value("up"))
        theirs, ours = _minute(server, exporter, series)
        work = f"A minute of {series:,} series: oddmeter, and what it causes in Prometheus"
        yield Row(work, ours + theirs, "CPU-s", PEER, bands, target="2.5x")
        yield Row("Of that, in Prometheus", theirs, "CPU-s")
        server.configure(health, oddmeter("rules").stdout)
        yield Row(
            "The same, with the rules loaded", sum(_minute(server, exporter, series)), "CPU-s", PEER, bands
        )
        yield Row("The same: memory", exporter.memory(), "GB", target="1")

        exporter.kill()
        exporter.start()
        restarted = exporter.wait(lambda: exporter.series("scored") == series, every=0.1)
        yield Row("Scoring again after kill -9", restarted, "s", target="15")


def many(scale: float = 1) -> Iterator[Row]:
    count = int(500 * scale)
    pods = ("|".join(map(pod, range(5 * number, 5 * number + 5))) for number in range(count))
    watches = [{"name": f"w{number}", "query": f'load{{pod=~"{own}"}}'} for number, own in enumerate(pods)]
    with seeded(5 * count, 14 * DAY, ahead=1800) as server, Measured(server, watches) as exporter:
        seeding = _cpu_seconds(server)
        first = exporter.wait(lambda: exporter.get("/-/ready").ok)
        yield Row(f"{count} watches of 5 series x 14 days: first scores", first, "s")
        yield from _training(server, exporter, 5 * count, seeding, target="120")


def huge(scale: float = 1) -> Iterator[Row]:
    """A longer history takes no more memory, as it is read in chunks of the size that this one has."""
    series = int(100_000 * scale)
    with seeded(series, 12 * HOUR) as server, Measured(server, [WATCH | {"history": "12h"}]) as exporter:
        first = exporter.wait(lambda: exporter.series("young", "scored") >= series)
        yield Row(f"{series:,} series x 12 hours: first scores", first, "s")
        exporter.wait(lambda: exporter.series("scored") == series and not exporter.total(names.WRITE_PENDING))
        exporter.get("/metrics")  # the first scrape encodes the labels
        _, tick = _minute(server, exporter, series, scrapes=True)
        yield Row("The same: a minute of scoring, with a scrape and remote write", tick, "CPU-s", target="3")
        exporter.wait_until_trained(series)
        yield Row("The same: peak memory, fit and replay included", exporter.peak, "GB", target="3.5")
        exporter.wait_for_rest()
        yield Row("The same: memory afterwards", exporter.memory(), "GB")
        yield _estimate(exporter)


def _training(
    server: Prometheus, exporter: Measured, series: int, seeding: float, target: str
) -> Iterator[Row]:
    yield Row("The same: fully trained", exporter.wait_until_trained(series), "s", target=target)
    yield Row("The same: CPU time until then", exporter.cpu_seconds(), "CPU-s")
    yield Row("The same: Prometheus's CPU time until then", _cpu_seconds(server) - seeding, "CPU-s")
    yield Row("The same: peak memory", exporter.peak, "GB")
    yield _estimate(exporter)


def _estimate(exporter: Measured) -> Row:
    total = oddmeter("check", "--live", "--config", exporter.config_file).stdout.partition("In all")[2]
    mebibytes = sum(int(each.replace(",", "")) for each in re.findall(r"([\d,]+) MiB", total))
    return Row(
        "The peak that `check --live` foresees",
        mebibytes * 2**20 / 1e9,
        "GB",
        target="within 30% of it",
    )


def _cpu_seconds(server: Prometheus) -> float:
    return sum(psutil.Process(server.pid).cpu_times()[:2])


def _minute(server: Prometheus, exporter: Measured, series: int, scrapes: bool = False) -> list[float]:
    """A real one, so that all that idles between two ticks is counted too."""

    def minute() -> None:
        end = time.monotonic() + MINUTE
        if scrapes:
            assert b"\noddmeter_score{" in exporter.get("/metrics").content
        time.sleep(end - time.monotonic())

    written = exporter.total(names.WRITE_SENT)
    spent = costs(minute, server, exporter)
    assert exporter.total(names.WRITE_SENT) >= written + series, "no tick was written"
    return spent


def _ask_for_bands(server: Prometheus) -> None:
    """Uncompressed, as ours are. Recording the results, as rules would, is not counted."""
    for query in BANDS:
        reply = server.http.post(
            f"{server.url}/api/v1/query", {"query": query}, headers={"Accept-Encoding": "identity"}
        )
        assert b'"value"' in reply.content
