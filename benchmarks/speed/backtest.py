"""Backtests: a large CSV file, and the start-up of a small one. Each at 1x and 10x."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed.measure import Row
from oddmeter.sources.files.scores import write_scores
from tests.support.locations import tool

DAY = 1440
LINEAR = "at most 12x the row of a tenth the size"
READ = "from oddmeter.sources.files import reader, table; reader.read_file(sys.argv[1], table.Hints())"
READ_WITH_PEER = "import pandas; pandas.read_csv(sys.argv[1], index_col=0).to_numpy()"


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        yield from _start_up(directory)
        for series, target in ((210, ""), (2100, LINEAR)):
            yield from _large_file(directory, series, target)


def _start_up(directory: Path) -> Iterator[Row]:
    command = [tool("oddmeter"), "backtest", "--input", made_up_csv(directory, 3, days=3)]
    for detectors, flags in (("seasonal", ["--detector", "seasonal"]), ("default detectors", [])):
        _process([*command, *flags])  # fills numba's cache
        seconds, _ = _process([*command, *flags])
        yield Row(f"Backtest of 3 series x 3 days, {detectors}", seconds, "CPU-s", target="a few seconds")


def _large_file(directory: Path, series: int, target: str) -> Iterator[Row]:
    data = made_up_csv(directory, series, days=21)
    size = f"{data.stat().st_size / 1e6:.0f} MB of CSV"
    ours, theirs = (
        _process([sys.executable, "-c", f"import sys; {code}", data]) for code in (READ, READ_WITH_PEER)
    )
    yield Row(f"Read {size}", ours[0], "CPU-s", "pandas", theirs[0], target)
    yield Row(f"Read {size}, peak memory", ours[1], "MB", "pandas", theirs[1], target)
    flags = [
        "--input",
        data,
        "--scores",
        directory / "scores.csv",
        "--detector",
        "seasonal",
        "--retrain",
        "1w",
    ]
    seconds, memory = _process([tool("oddmeter"), "backtest", *flags])
    yield Row(f"Backtest of {size}, seasonal, one fit", seconds, "CPU-s", target=target)
    yield Row(f"Backtest of {size}, peak memory", memory, "MB", target=target)


def made_up_csv(directory: Path, series: int, days: int) -> Path:
    """Daily rhythms with noise, and a spike in each series. That of every tenth lasts."""
    random, minutes, path = np.random.default_rng(0), np.arange(days * DAY), directory / "series.csv"
    values = random.normal(500 + 200 * np.sin(2 * np.pi * minutes / DAY), 10, (series, len(minutes)))
    for row, first in enumerate(random.integers(2 * DAY, len(minutes), series)):
        values[row, first : first + (1 if row % 10 else 20)] += 300
    labels = [{"__name__": "load", "pod": f"pod-{number:08x}"} for number in range(series)]
    with path.open("wb") as file:
        write_scores(file, labels, 1_772_409_600 + 60 * minutes, values.round(3, out=values))
    return path


def _process(command: list[str | Path]) -> tuple[float, float]:
    """CPU-seconds and peak MB. Memory is polled, as the kernel's figure for a child includes our own peak."""
    before, peak = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    assert process.returncode == 0
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak / 1e6
