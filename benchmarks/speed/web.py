"""The web app in Chromium."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.backtest import made_up_csv
from benchmarks.speed.measure import Row, cpu_seconds
from oddmeter.backtest.from_file import dataset_from_file
from oddmeter.backtest.replay import Witness, replay
from oddmeter.backtest.report import BacktestRecord
from oddmeter.backtest.result import Result, WatchRun
from oddmeter.causes.calls import CallGraph
from oddmeter.config.schema import Alerting
from oddmeter.web.offline import write_report
from tests.support.browser import browser_page, settled


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from _report(Path(name), 1000, "")


def _report(directory: Path, series: int, target: str) -> Iterator[Row]:
    keys = {"name": "report", "detectors": ["seasonal"], "history": "2d", "retrain": "1w"}
    dataset = dataset_from_file(made_up_csv(directory, series, days=9), keys)
    witness, report = Witness(dataset.watch), directory / "report.html"
    scored = replay(dataset.watch, dataset.frame, dataset.start, witness=witness)
    run = WatchRun(dataset, scored, witness.episodes, witness.rehearsal)
    record = BacktestRecord(Result([run], Alerting(), CallGraph(), []))
    with report.open("wb") as file:
        seconds = cpu_seconds(lambda: write_report(record, file), 1)
    work = f"Report of {series:,} series x 7 days"
    yield Row(f"{work}, written", seconds, "CPU-s", target=target)
    yield Row(f"{work}, size", report.stat().st_size / 1e6, "MB")
    with browser_page() as page:
        started = time.perf_counter()
        page.goto(report.as_uri(), wait_until="commit")
        settled(page)
        seconds = time.perf_counter() - started
    yield Row(f"{work}, drawn in Chromium", seconds, "s")
