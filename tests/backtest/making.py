"""Made-up series, and `oddmeter backtest` run on them in this process, which spares its start-up."""

import base64
import csv
import re
import zlib

import numpy as np
from click.testing import CliRunner

from oddmeter.cli import main

START, STEP = 1_772_409_600, 300  # Monday 2026-03-02
DAY = 86400 // STEP
QUICK = ("--detector", "seasonal")


def traffic(series, days=6, seed=0):
    """[series, time]: about 100, with a daily rhythm."""
    rhythm = 100 + 20 * np.sin(2 * np.pi * np.arange(days * DAY) / DAY)
    return rhythm + np.random.default_rng(seed).uniform(-2, 2, (series, days * DAY))


def write_csv(path, columns, start=START):
    rows = np.column_stack(list(columns.values())).tolist()
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(["timestamp", *columns])
        csv.writer(file).writerows([start + at * STEP, *row] for at, row in enumerate(rows))
    return path


def read_scores(path):
    """The times, and each column by its heading."""
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    times, *columns = np.array([[float(cell or "nan") for cell in row] for row in rows]).T
    return times, dict(zip(header[1:], columns, strict=True))


def backtest(*arguments, status=0):
    """All that it prints."""
    result = CliRunner().invoke(main, ["backtest", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def contents(report):
    """All that a report holds, as text."""
    page = report.read_text()
    parts = re.findall(r'"application/zlib" id="[^"]*">([^<]*)', page)
    return page + b"".join(zlib.decompress(base64.b64decode(part)) for part in parts).decode(errors="replace")


def pages_sent(output):
    return int(re.search(r"would have sent (\d+) page", output)[1])
