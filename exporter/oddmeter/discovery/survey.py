"""The questions that are put to the server. Each reads its index, or one moment of some series."""

import re
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oddmeter.config.values import Time
from oddmeter.frame import Labels
from oddmeter.promql import add_matcher, match_any, quote
from oddmeter.sources.client import Client
from oddmeter.sources.reply import decode_labels, on_grid
from oddmeter_models.base.clock import DAY
from oddmeter_models.options import Options

AGES = tuple(60 * minutes for minutes in (0, 10, 30, 60, 180, 360, 720, 1080, 1430))  # tried in turn


class Moment(Options):
    """The flag `--at`."""

    at: Time | None = None


class Row(NamedTuple):
    labels: Labels
    value: float


class Answer(NamedTuple):
    rows: Sequence[Row]  # with a finite value
    seconds: float


def selector(metric: str, matchers: str | None = None) -> str:
    plain = re.fullmatch(r"[a-zA-Z_:][\w:]*", metric, re.ASCII)
    whole = metric if plain else f"{{__name__={quote(metric)}}}"
    return add_matcher(whole, matchers) if matchers else whole


class Survey:
    """Of the day before `at`."""

    def __init__(self, client: Client, at: int) -> None:
        self.client, self.at = client, at
        self.names = frozenset(client.label_values("__name__", at - DAY, at))
        self._counted: dict[str, Sequence[Row]] = {}
        self._sizes: dict[str, int] = {}

    def ask(self, query: str) -> Answer:
        """At the newest moment that has an answer."""
        for moment in (self.at - age for age in AGES):
            began = time.monotonic()
            found = self.client.query_range(query, moment, moment, step=60)
            seconds = time.monotonic() - began
            values = on_grid(found, moment, 1, 60)[:, 0]
            if len(finite := np.flatnonzero(~np.isnan(values))):
                return Answer([Row(decode_labels(found[at].metric), values[at]) for at in finite], seconds)
        return Answer((), 0.0)

    def count(self, series: str, by: Iterable[str]) -> Sequence[Row]:
        """How many of a selector's series have each combination of these labels."""
        query = f"count by ({', '.join(sorted(set(by)))}) ({series})"
        if query not in self._counted:
            self._counted[query] = self.ask(query).rows
            self._sizes[series] = int(sum(row.value for row in self._counted[query]))
        return self._counted[query]

    def size(self, series: str) -> int:
        if series not in self._sizes:
            self.count(series, ())
        return self._sizes[series]

    def having(self, labels: Iterable[str], metrics: Collection[str]) -> set[str]:
        """Those of the metrics that have one of these labels."""
        among = match_any("__name__", sorted(metrics))
        queries = (f'count by (__name__) ({{{among}, {label}!=""}})' for label in labels if metrics)
        return {row.labels["__name__"] for query in queries for row in self.ask(query).rows}
