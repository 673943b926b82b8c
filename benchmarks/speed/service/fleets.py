"""One watch of many series at the shipped defaults: first start, ticks, catching up, restart and retrain."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.speed.measure import Row
from benchmarks.speed.service.rig import Measured, prometheus, seed

STEP, HOUR, DAY = 60, 3600, 86400
WATCH = {"name": "load", "query": "load"}
READ = "oddmeter_watch_samples_read_total"
LAST_SUCCESS = "oddmeter_watch_last_success_timestamp_seconds"
LEAST_TICKS = 5


def large(scale: float = 1) -> Iterator[Row]:
    series, now = int(10_000 * scale), int(time.time()) // STEP * STEP
    with prometheus() as server:
        seed(server, "load", series, np.arange(now - 15 * DAY - HOUR, now + HOUR, STEP))
        with Measured(server, [WATCH], delay=DAY + HOUR) as exporter:
            first = exporter.wait(lambda: exporter.series("young") == series)
            yield Row(f"First start, {series:,} series x 14 days: first scores", first, "s", target="60")
            trained = exporter.wait(lambda: exporter.total("oddmeter_watch_duration_seconds", stage="train"))
            exporter.wait(lambda: exporter.series("scored") == series)
            yield Row("The same: fully trained", trained, "s", target="300")
            yield Row("The same: CPU time until then", exporter.cpu_seconds(), "CPU-s")
            yield Row("The same: peak memory", exporter.peak, "GB", target="2")
            first_read = exporter.total(READ)

            exporter.wait_for_rest()
            yield Row(f"Steady tick, {series:,} series", exporter.tick_cost(STEP, 2), "CPU-s", target="0.5")
            yield Row("The same: memory", exporter.memory(), "GB", target="1")
            yield _saving(exporter)

            exporter.kill()
            exporter.start()
            restarted = exporter.wait(lambda: exporter.series("scored") == series, every=0.1)
            yield Row("Restart after kill -9: scoring", restarted, "s", target="15")

            exporter.wait_for_rest()
            before, paused = exporter.cpu_seconds(), time.time()
            exporter.change(delay=DAY)
            exporter.wait(
                lambda: exporter.total(READ) >= 60 * series and exporter.total(LAST_SUCCESS) > paused
            )
            exporter.wait_for_rest()
            yield Row("Catching up after an hour", exporter.cpu_seconds() - before, "CPU-s")
            yield Row(
                "The same: samples dropped",
                exporter.total("oddmeter_remote_write_samples_dropped_total"),
                "samples",
            )

            before = exporter.total(READ)
            exporter.change(delay=30)
            exporter.wait_for_fits(2)
            share = 100 * (exporter.total(READ) - before) / first_read
            yield Row("Daily retrain: samples read, of those at first start", share, "%", target="20")
            yield Row("The same: time", exporter.total("oddmeter_watch_duration_seconds", stage="train"), "s")


def huge(scale: float = 1) -> Iterator[Row]:
    series, now = int(100_000 * scale), int(time.time()) // STEP * STEP
    with prometheus() as server:
        seed(server, "load", series, np.arange(now - DAY, now + HOUR, STEP))
        with Measured(server, [WATCH | {"history": "1d"}]) as exporter:
            first = exporter.wait(lambda: exporter.series("young") == series)
            yield Row(f"First start, {series:,} series x 1 day: first scores", first, "s")
            yield Row("The same: fully trained", exporter.wait_for_fits(1), "s")
            exporter.wait(lambda: exporter.series("scored") == series)
            yield Row("The same: peak memory", exporter.peak, "GB", target="5")

            exporter.change(delay=30, retrain="1m")
            exporter.peak = 0
            ticks, costs = [exporter.total(LAST_SUCCESS)], []
            while exporter.log.count(": fitted") < 2 or len(costs) < LEAST_TICKS:
                costs.append(exporter.tick_cost(STEP))
                ticks.append(exporter.total(LAST_SUCCESS))
            yield Row(
                f"Steady tick while retraining, {series:,} series",
                float(np.median(costs)),
                "CPU-s",
                target="6",
            )
            yield Row("The same: the dearest tick", max(costs), "CPU-s")
            yield Row("The same: peak memory", exporter.peak, "GB", target="5")
            missed = int((np.diff(ticks) == 0).sum())
            yield Row(f"The same: missed, of {len(costs)}", missed, "ticks", target="0")
            yield _saving(exporter)


def _saving(exporter: Measured) -> Row:
    (state,) = exporter.directory.glob("data/watches/*/state.safetensors")
    work = f"The same: saving {state.stat().st_size / 1e6:.0f} MB of state"
    return Row(work, exporter.total("oddmeter_watch_duration_seconds", stage="save"), "s")
