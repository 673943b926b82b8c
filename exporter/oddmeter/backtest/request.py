"""What the user asked to backtest, turned into watches and their series."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from oddmeter.backtest.dataset import UNNAMED_WATCH, Dataset, Progress
from oddmeter.causes.calls import CallGraph
from oddmeter.config.load import build, load_config, load_prometheus, load_section
from oddmeter.config.schema import Alerting, Config, Settings, Watch
from oddmeter.config.values import Period, Time
from oddmeter.errors import OddmeterError
from oddmeter.incidents.changes import changes_in, mark_step
from oddmeter.incidents.records import Change
from oddmeter_models.options import Options

SAMPLE = 200  # series of a --query

WatchKeys = dict[str, Any]  # of a watch, as in YAML
Read = Callable[[WatchKeys, Progress], Dataset]


class Request(Options):
    """The flags of `oddmeter backtest`."""

    url: str | None = None
    query: str | None = None
    http_config: Path | None = None
    config: Path | None = None
    watch: str | None = None
    input: Path | None = None
    duration: Period = 7 * 86400
    end: Time | None = None
    sample: int | None = None
    pages_per_week: float | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None
    incidents: Path | None = None
    min_deviation: str | None = None
    wait: str | None = None
    settings: WatchKeys  # the flags that are keys of a watch

    def watches(self) -> list[WatchKeys]:
        if not self._config:
            return [self._overridden({"name": UNNAMED_WATCH, "query": self.query})]
        chosen = [watch for watch in self._config.watches if self.watch in (None, watch.name)]
        if not chosen:
            names = ", ".join(watch.name for watch in self._config.watches)
            raise OddmeterError(f"{self.config} has no watch {self.watch}; choose from {names}")
        return [self._overridden(watch.model_dump(by_alias=True, exclude_unset=True)) for watch in chosen]

    @contextmanager
    def reading(self) -> Iterator[Read]:
        """For several threads. They keep to one limit on queries, and look for gaps in scrapes once."""
        # Each kind of source is imported only if it is used, since its libraries take a while to load.
        if path := self.input:
            from oddmeter.backtest.from_file import dataset_from_file

            hints = {"date_order": self.date_order, "decimal": self.decimal}
            yield lambda keys, _: dataset_from_file(path, keys, **hints)
            return
        from oddmeter.backtest.from_prometheus import dataset_from_prometheus
        from oddmeter.sources.client import Client
        from oddmeter.sources.gaps import ScrapeGaps

        prometheus, began = load_prometheus(self.url, self.http_config, self._config), time.time()
        sample = self.sample or (None if self._config else SAMPLE)  # incidents need every series

        def read(keys: WatchKeys, progress: Progress) -> Dataset:
            watch = build(Watch, **keys)
            end = prometheus.settled(began, watch.step)
            end = end if self.end is None else min(-(-self.end // watch.step) * watch.step, end)
            start = end - max(self.duration // watch.step, 1) * watch.step
            return dataset_from_prometheus(client, watch, start, end, sample, progress, gaps)

        with closing(Client(prometheus)) as client:
            gaps = ScrapeGaps(client, pages_kept=None) if prometheus.find_gaps else None
            yield read

    def alerting(self) -> Alerting:
        if self.pages_per_week is not None:
            return build(Alerting, pages_per_week=self.pages_per_week)
        return self._config.alerting if self._config else Alerting()

    def context(
        self, start: int, end: int, on_error: Callable[[str], None]
    ) -> tuple[CallGraph, list[Change]]:
        """The config's call graph, as of `end`, and its changes. What cannot be read is left out."""
        calls, changes = CallGraph(), list[Change]()
        if self.input or not (config := self._config):
            return calls, changes
        from oddmeter.sources.client import Client
        from oddmeter.sources.topology import read_calls, read_marks

        step = mark_step(config.watches)
        with closing(Client(load_prometheus(self.url, self.http_config, self._config))) as client:
            try:
                calls = CallGraph(read_calls(client, config.topology, end - 1) if config.topology else ())
            except OddmeterError as error:
                on_error(f"topology: {error}")
            for kind in config.changes:
                try:
                    changes += changes_in(read_marks(client, kind, start // step * step, end, step), kind)
                except OddmeterError as error:
                    on_error(f"changes: {kind.name}: {error}")
        return calls, changes

    @cached_property
    def _config(self) -> Config | None:
        return load_config(self.config) if self.config else None

    def _overridden(self, keys: WatchKeys) -> WatchKeys:
        keys = keys | self.settings
        if self.min_deviation:
            keys["min_deviation"] = {
                "relative" if "%" in self.min_deviation else "absolute": self.min_deviation
            }
        if self.wait:
            keys["alert"] = keys.get("alert", {}) | {"for": self.wait}
        if self.incidents:
            keys["incidents"] = [
                *keys.get("incidents", ()),
                *load_section(Settings, self.incidents).incidents,
            ]
        return keys
