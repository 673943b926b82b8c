"""What the app is a view of. A live exporter, a backtest and `explain` each keep a `Record`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np
from msgspec.structs import replace

from oddmeter.causes.calls import CallGraph
from oddmeter.config.schema import Alerting, Watch
from oddmeter.errors import OddmeterError
from oddmeter.frame import Labels
from oddmeter.incidents.ledger import Ledger
from oddmeter.incidents.notice import Writer
from oddmeter.incidents.records import Episode, Incident, Notice
from oddmeter.pipeline.scored import Scored
from oddmeter.quantities import unit_of
from oddmeter.web.links import Links
from oddmeter.web.shapes import Entry, Feature, Found, Heading, Health, Points

MOST_ROWS = 2000  # that may be asked for
LATEST_TIME = 10**11


class NotFound(OddmeterError):
    pass


class BadRequest(OddmeterError):
    pass


class SeriesId(NamedTuple):
    watch: str
    key: int

    def __str__(self) -> str:
        return f"{self.watch}:{self.key:016x}"

    @classmethod
    def of(cls, episode: Episode) -> Self:
        return cls(episode.watch, episode.key)

    @classmethod
    def parse(cls, text: str) -> Self:
        watch, _, key = text.rpartition(":")
        if len(key) != 16 or set(key) - set("0123456789abcdef"):
            raise NotFound(f"{text} is not the id of a series; search for it under Series")
        return cls(watch, int(key, 16))


@dataclass(frozen=True)
class Past:
    """What has happened, and the settings that it is judged by. Nothing in it changes."""

    ledger: Ledger
    start: int
    end: int
    watches: Mapping[str, Watch] = field(default_factory=dict)
    alerting: Alerting = field(default_factory=Alerting)
    calls: CallGraph = field(default_factory=CallGraph)
    links: Links = field(default_factory=Links)
    preamble: str = ""  # the YAML that a config needs besides `alerting` and a watch
    is_sample: bool = False
    scored: Mapping[str, Scored] = field(default_factory=dict)  # by watch, where every point is at hand


class Record(Protocol):
    def past(self) -> Past:
        """The same object, until something in it changes."""

    def heading(self, open_count: int, paging: int, health: Health | None) -> Heading:
        """`paging` counts the open incidents that have paged."""

    def notice(self, incident: Incident) -> Notice: ...

    def reading(self, episode: Episode) -> str:
        """How far off it was, in words."""

    def search(self, text: str, limit: int) -> Found: ...

    def entry(self, series: SeriesId) -> Entry | None: ...

    def points(
        self, series: SeriesId, labels: Labels, features: Sequence[str], span: range, is_bare: bool
    ) -> Points:
        """At least those in `span`. If `is_bare`, only the values are wanted."""

    def health(self) -> Health | None:
        """None unless it is live."""


def unit_in(watch: Watch | None, labels: Labels, feature: str) -> str:
    return unit_of(labels.get("__name__") or (watch.features.get(feature, "") if watch else ""))


def reading_of(episode: Episode, writer: Writer) -> str:
    """As a page words it, but without the labels, which are shown beside it."""
    name = {name: value for name, value in episode.labels.items() if name == "__name__"}
    return writer.finding(replace(episode, labels=name))


def leading_feature(episode: Episode) -> str:
    return next(iter(episode.blame), episode.watch)


def points_of(watch: Watch, scored: Scored, key: int, features: Sequence[str]) -> Points:
    row, scores = int(np.flatnonzero(scored.keys == key)[0]), scored.scores
    arrays = [each[row] for each in (scores.value, scores.expected, scores.lower, scores.upper)]
    shown = [
        Feature(name, unit_in(watch, scored.labels[row], name), *(each[at] for each in arrays))
        for name, at in zip(features, map(list(watch.features).index, features), strict=True)
    ]
    alone = {name: score[row] for name, score in scores.by_detector.items()}
    return Points(scored.start, scored.step, shown, scores.score[row], alone if len(alone) > 1 else {})
