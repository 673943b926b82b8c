"""What the user asked to have explained, and the reading that it takes."""

import csv
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from oddmeter.causes.calls import CallGraph
from oddmeter.config.load import load_config, load_prometheus
from oddmeter.config.values import Period, Time, Timezone
from oddmeter.errors import OddmeterError
from oddmeter.explain.explanation import Explanation, Readings, explain, window
from oddmeter.explain.metrics import RATE_STEPS, across_pods, plottable
from oddmeter.sources.files.headings import parse_heading
from oddmeter.wording import utc_time
from oddmeter_models.options import Options

DEFAULT_STEP = 60


class Request(Options):
    """The flags of `oddmeter explain`."""

    at: Time | None = None
    config: Path | None = None
    url: str | None = None
    http_config: Path | None = None
    match: str | None = None
    max_series: int = 100_000
    input: Path | None = None
    timezone: Timezone = "UTC"
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None
    step: Period | None = None
    by: str | None = None
    symptom: str | None = None
    calls: Path | None = None

    def explanation(self) -> Explanation:
        calls = read_calls_file(self.calls) if self.calls else CallGraph()
        # Each kind of source is imported only if it is used, since its libraries take a while to load.
        if self.input:
            readings, at = self._from_file(self.input)
        else:
            readings, at, calls = self._from_prometheus(calls)
        return explain(readings, at, calls, parse_heading(self.symptom) if self.symptom else None, self.by)

    def _from_file(self, path: Path) -> tuple[Readings, int]:
        """The moment is the file's last point, unless it is given."""
        from oddmeter.sources.files.reader import read_file
        from oddmeter.sources.files.table import Hints

        contents = read_file(path, Hints(self.timezone, self.date_order, self.decimal), self.step)
        block = contents.frame.block
        at = block.end - block.step if self.at is None else self.at
        if block.start <= at < block.end:
            wanted = window(at, block.step, block.start)
            block = block.between(wanted.start - RATE_STEPS * block.step, wanted.stop)
        times = range(block.start, block.end, block.step)
        readings = plottable(contents.frame.labels, block.values[:, 0], times, {})
        return replace(across_pods(readings), notes=contents.notes), at

    def _from_prometheus(self, calls: CallGraph) -> tuple[Readings, int, CallGraph]:
        from oddmeter.explain.from_prometheus import read_matching, read_watches
        from oddmeter.sources.client import Client
        from oddmeter.sources.topology import read_calls

        config = load_config(self.config) if self.config else None
        watches = config.watches if config and not self.match else ()
        prometheus, now = load_prometheus(self.url, self.http_config, config), int(time.time())
        step = self.step or min((watch.step for watch in watches), default=DEFAULT_STEP)
        if self.at and self.at > now + step:
            raise OddmeterError(f"--at is in the future: it is now {utc_time(now)}; check its time zone")
        end = prometheus.settled(now, step)
        at = min(now if self.at is None else self.at, end - step)
        wanted = window(at, step)
        times = range(wanted.start, min(wanted.stop, end), step)
        with closing(Client(prometheus)) as client:
            if self.match:
                readings = read_matching(client, self.match, times, self.max_series)
            else:
                readings = read_watches(client, watches, times)
            if config and config.topology and not self.calls:
                try:
                    calls = CallGraph(read_calls(client, config.topology, at))
                except OddmeterError as error:
                    readings.notes.append(f"The topology could not be read, so depth played no part: {error}")
        return readings, at, calls


def read_calls_file(path: Path) -> CallGraph:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = csv.DictReader(file, skipinitialspace=True)
            if not {"client", "server"} <= set(rows.fieldnames or ()):
                raise OddmeterError(f"{path}: its first line must name the columns client and server")
            pairs = [((row["client"] or "").strip(), (row["server"] or "").strip()) for row in rows]
            return CallGraph(filter(all, pairs))
    except OSError as error:
        raise OddmeterError(f"{path}: cannot read it: {error.strerror}") from None
    except (UnicodeError, csv.Error):
        raise OddmeterError(f"{path}: not a CSV file in UTF-8") from None
