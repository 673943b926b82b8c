"""Whole commands: the start-up of small ones, and backtests of large files, a fleet and a shop."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.accuracy.corpus import SHARED
from benchmarks.speed.measure import Row
from benchmarks.speed.service.rig import prometheus
from oddmeter.sources.files.scores import write_scores
from tests.support.command import write_config
from tests.support.locations import tool

DAY = 1440
LINEAR = "at most 12x the row of a tenth the size"
READ = "from oddmeter.sources.files import reader, table; reader.read_file(sys.argv[1], table.Hints())"
READ_WITH_PEER = "import pandas; pandas.read_csv(sys.argv[1], index_col=0).to_numpy()"


class Cost(NamedTuple):
    seconds: float  # by the clock
    cpu: float
    megabytes: float  # at the peak


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        yield from _start_up(directory)
        yield from _reading(made_up_csv(directory, 2100, days=21))
        if SHARED.is_dir():
            yield from _fleet(directory)
            yield from _shop(directory)
        else:
            print(f"\nThe backtests of wsd and of the shop were skipped, as {SHARED} is absent.")


def files() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        flags = ["--scores", Path(name, "scores.csv"), "--detector", "seasonal", "--retrain", "1w"]
        for series, target in ((210, ""), (2100, LINEAR)):
            data = made_up_csv(Path(name), series, days=21)
            cost = _oddmeter("backtest", "--input", data, *flags)
            yield Row(f"Backtest of {_size(data)}, seasonal, one fit", cost.cpu, "CPU-s", target=target)
            yield Row(f"Backtest of {_size(data)}, peak memory", cost.megabytes, "MB", target=target)


def _start_up(directory: Path) -> Iterator[Row]:
    watches = [{"name": "load", "query": "node_load1"}]
    config = write_config(directory / "c.yaml", {"prometheus": {"url": "http://a:9090"}, "watches": watches})
    backtest = ["backtest", "--input", made_up_csv(directory, 3, days=3)]
    commands = {
        "`--help`": ["--help"],
        "`check`": ["check", "--config", config],
        "Backtest of 3 series x 3 days, seasonal": [*backtest, "--detector", "seasonal"],
        "Backtest of 3 series x 3 days, default detectors": backtest,
    }
    for work, arguments in commands.items():
        seconds = min(_oddmeter(*arguments).seconds for _ in range(2))  # the first fills numba's cache
        yield Row(work, seconds, "s", target="a few seconds" * ("backtest" in arguments))


def _reading(data: Path) -> Iterator[Row]:
    size = _size(data)
    ours, theirs = (
        _process([sys.executable, "-c", f"import sys; {code}", data]) for code in (READ, READ_WITH_PEER)
    )
    yield Row(f"Read {size}", ours.seconds, "s", "pandas", theirs.seconds, "1x")
    yield Row(f"Read {size}, CPU", ours.cpu, "CPU-s", "pandas", theirs.cpu, "1x")
    yield Row(f"Read {size}, peak memory", ours.megabytes, "MB", "pandas", theirs.megabytes)


def _size(data: Path) -> str:
    return f"{data.stat().st_size / 1e6:.0f} MB of CSV"


def _fleet(directory: Path) -> Iterator[Row]:
    data = directory / "wsd.csv"
    _python(SHARED / "pager.py", "export", SHARED / "corpus" / "wsd.npz", 1, data)
    cost = _oddmeter("backtest", "--input", data, "--history", "12d")
    yield Row("The default backtest of wsd", cost.seconds, "s", target="15 s")
    yield Row("The same, in CPU time", cost.cpu, "CPU-s")


def _shop(directory: Path) -> Iterator[Row]:
    truth, config, pages = directory / "truth.json", directory / "shop.yaml", directory / "pages.json"
    with prometheus() as server:
        end = _python(SHARED / "shop.py", "load", server.url, 1, truth)
        config.write_text(_python("-m", "oddmeter", "init", "--url", server.url, "--at", end))
        backtest = "backtest", "--config", config, "--end", end
        _oddmeter(*backtest, "--history", "1d", "--duration", "1h")  # fills numba's cache
        process = psutil.Process(server.pid)
        before = sum(process.cpu_times()[:2])
        cost = _oddmeter(*backtest, "--duration", "14d", "--json", pages)
        caused = sum(process.cpu_times()[:2]) - before
    verdict = _python(SHARED / "shop.py", "judge", truth, pages, check=False).splitlines()[-1]
    yield Row(
        f"14 days of the shop, with all that `init` writes: {verdict}", cost.seconds, "s", target="30 s"
    )
    yield Row("The same, oddmeter's CPU time", cost.cpu, "CPU-s")
    yield Row("The same, Prometheus's, on the same cores", caused, "CPU-s")
    yield Row("The same, peak memory", cost.megabytes, "MB")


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


def _python(*arguments: object, check: bool = True) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=check).stdout.strip()


def _oddmeter(*arguments: str | Path) -> Cost:
    return _process([tool("oddmeter"), *arguments])


def _process(command: list[str | Path]) -> Cost:
    """Memory is polled, as the kernel's figure for a child includes our own peak."""
    before, peak = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0
    started = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    assert process.returncode == 0
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return Cost(time.perf_counter() - started, cpu, peak / 1e6)
