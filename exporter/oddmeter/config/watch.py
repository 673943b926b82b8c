"""A watch: what to read, how to score it, and when to alert."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from oddmeter import promql
from oddmeter.config.calendar import Calendar
from oddmeter.config.durations import format_duration
from oddmeter.config.limit import LIMIT, Limit
from oddmeter.config.values import Period, Several, Text, Timezone
from oddmeter.config.watch_parts import Alert, Incident, MinDeviation, Partition, SourceLabel
from oddmeter_models.options import (
    VOLUME,
    DetectorOptions,
    Options,
    Policy,
    Recipe,
    Statistic,
    default_detectors,
)

MAX_FEATURES = 500  # the random cut forest numbers its dimensions in 16 bits
FEWEST_STEPS = 180  # of history; no model is fitted to fewer
MOST_STEPS = 2_000_000  # of history; a fit holds whole series, at about 150 bytes a step
LONGEST_HISTORY = 3650 * 86400

_NO_PARTITION = "uses $partition, so the watch needs `partition: {by: LABEL, count: N}`"

Output = Literal["value", "expected", "band", "detector_score", "contribution", "shape", "absent"]


def _typed(detector: Any) -> Any:
    return {"type": detector} if isinstance(detector, str) else detector


def _as_if_sent(query: str) -> str:
    return promql.fill_intervals(promql.fill_partition(query, 'partition="0"'), step=60)


def _checked_query(query: str, info: ValidationInfo) -> str:
    if "partition" not in info.data:  # it is invalid, and reported as such
        return query
    has_partition = promql.fill_partition(query, "") != query
    if has_partition and not info.data["partition"]:
        raise ValueError(_NO_PARTITION)
    if not has_partition and info.data["partition"]:
        raise ValueError("the watch has partitions, so put $partition in a selector: metric{$partition}")
    if info.data.get("check_query"):
        promql.check_query(_as_if_sent(query), info.data.get("missing") == "zero")
    return query.strip()


def _patience(settings: dict[str, Any]) -> int:
    """With `missing: zero`, silence is a value, and a quiet series must keep its model."""
    return int(settings["history"]) if settings["missing"] == "zero" else 86400


_DETECTOR_NAMES = tuple(options().type for options in get_args(get_args(DetectorOptions)[0]))
_DetectorName = Literal[_DETECTOR_NAMES]  # type: ignore[valid-type]
Detector = Annotated[DetectorOptions, BeforeValidator(_typed, _DetectorName | DetectorOptions)]
Query = Annotated[Text, AfterValidator(_checked_query)]


@dataclass(frozen=True)
class Auxiliary:
    """A query that is read beside a watch's own, and is not scored."""

    query: str
    merge: Literal["sum", "min", "max"]  # of several series that match one entity
    optional: bool = False  # nobody wrote it, so its failure must not stop the watch


class Settings(Options):
    """Settings for every watch. A watch overrides them; mappings such as `alert` merge key by key."""

    detectors: Several[Detector] = ()
    """Each is a name, or a mapping with `type` and options. Left out, oddmeter picks."""
    join_on: Several[SourceLabel] = ()
    """The labels that `queries` are joined on. Left out, all labels but the metric name must agree."""
    step: Period = 60
    """The time between points."""
    history: Period = 14 * 86400
    """How much of the past to learn from. From 180 to 2,000,000 steps, and up to 10y."""
    retrain: Period = 86400
    """How often to learn again."""
    direction: Literal["up", "down", "both"] = "both"
    """Which deviations count."""
    sensitivity: float = Field(1.0, gt=0, allow_inf_nan=False)
    """Divides every threshold: 2 about doubles each score."""
    min_deviation: MinDeviation = MinDeviation()
    """Deviations too small to matter."""
    missing: Literal["gap", "zero"] = "gap"
    """What a missing point means: nothing is known, or the value was 0."""
    timezone: Timezone = "UTC"
    """The clock that daily and weekly seasons follow, such as `Europe/Berlin`."""
    calendar: Calendar | None = None
    """Holidays and other days on which the routine may not hold."""
    new_normal_after: Period = Policy.new_normal_after
    """How long a change stays anomalous once its level has settled."""
    forget_after: Period = Field(default_factory=_patience)
    """How long a series may be absent before it is forgotten: 1d, or `history` with `missing: zero`."""
    max_series: int = Field(200_000, ge=1)
    """The most series to score, in each partition. Past it new ones are refused; known ones stay scored."""
    incidents: tuple[Incident, ...] = ()
    """Time ranges to leave out of training."""
    outputs: Several[Output] = get_args(Output)
    """What to publish besides `oddmeter_score`."""
    alert: Alert = Alert()
    """The alert rule."""
    partition: Partition | None = None
    """Splits the watch among shards. Each query must then hold `$partition`."""
    check_query: bool = True
    """Refuse queries that cannot be scored rightly, such as a bare counter or `topk`."""
    volume: bool = True
    """Judge a ratio of rates, a mean or a `histogram_quantile` by the events behind each point."""

    @field_validator("detectors")
    @classmethod
    def _each_once(cls, detectors: tuple[DetectorOptions, ...]) -> tuple[DetectorOptions, ...]:
        types = [detector.type for detector in detectors]
        if repeated := [name for name in types if types.count(name) > 1]:
            raise ValueError(f"lists {repeated[0]} twice; use a second watch to compare its options")
        return detectors


class Watch(Settings):
    """One query, or several joined, whose series are scored. It also takes every key of `defaults`."""

    name: str
    """The `watch` label of everything that it publishes."""
    query: Query | None = None
    """A PromQL query. Each series of its result is scored."""
    queries: dict[Text, Query] = Field({}, max_length=MAX_FEATURES)
    """In place of `query`: a query for each named feature, joined for one score."""
    volume: Text | bool = True  # type: ignore[assignment]
    """A query for the number of events behind each point, or `false`. Left out, it is derived if possible."""
    peers: Several[SourceLabel] | None = None
    """Series that agree on these labels are siblings, judged against each other. `[]` is all series."""

    limit: Limit | None = None
    """A level that its series must not reach, such as a full disk."""

    @field_validator("limit")
    @classmethod
    def _can_be_read(cls, limit: Limit | None, info: ValidationInfo) -> Limit | None:
        if limit and limit.query and "partition" in info.data:
            if promql.fill_partition(limit.query, "") != limit.query and not info.data["partition"]:
                raise ValueError(_NO_PARTITION)
            if info.data.get("check_query"):
                promql.check_wording(_as_if_sent(limit.query))
        return limit

    @field_validator("volume")
    @classmethod
    def _is_query(cls, volume: str | bool, info: ValidationInfo) -> str | bool:
        return _checked_query(volume, info) if isinstance(volume, str) else volume

    @field_validator("name")
    @classmethod
    def _is_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]*", name) or len(name.encode()) > 100:
            raise ValueError("use up to 100 letters, digits, _, - and ., with no spaces: checkout_latency")
        return name

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if bool(self.query) == bool(self.queries):
            raise ValueError("has both query and queries; keep one" if self.query else "needs a query")
        if self.query and self.join_on:
            raise ValueError("join_on joins several `queries`; with one query, use sum by (...) instead")
        if self.queries and isinstance(self.volume, str):
            raise ValueError("volume goes with one query; give the ratio or the quantile a watch of its own")
        if self.queries and self.limit:
            raise ValueError("limit goes with one query; give what runs out a watch of its own")
        if self.history <= self.step:
            raise ValueError("history must be longer than step")
        if (steps := self.history // self.step) > MOST_STEPS:
            raise ValueError(
                f"history holds {steps:,} steps, and the limit is {MOST_STEPS:,}; make it "
                f"{MOST_STEPS * self.step // 86400}d or shorter, or make step longer"
            )
        if self.partition and self.join_on and self.partition.by not in self.join_on:
            raise ValueError(f"is partitioned by {self.partition.by}, so add that label to join_on")
        return self

    @model_validator(mode="after")
    def _can_have_peers(self) -> Self:
        if self.peers is None:
            return self
        if self.queries:
            raise ValueError("peers goes with one query; give each of the queries a watch of its own")
        if self.missing == "zero":
            raise ValueError("with peers, a sibling that has left would count as 0; set `missing: gap`")
        if self.partition and self.partition.by not in self.peers:
            raise ValueError(
                f"is partitioned by {self.partition.by}, which would part siblings; "
                "partition it by a label in peers"
            )
        return self

    @property
    def features(self) -> dict[str, str]:
        """Each feature's query. A watch with one `query` has one feature, named after the watch."""
        return {self.name: self.query} if self.query else self.queries

    @property
    def auxiliary(self) -> dict[str, Auxiliary]:
        """What is read beside the features, by the name that it has in a block."""
        query = self._volume()[1]
        found = {VOLUME: Auxiliary(query, "sum", optional=self.volume is True)} if query else {}
        if self.limit and self.limit.query:  # of several, the nearest counts
            found[LIMIT] = Auxiliary(self.limit.query, "min" if self.limit.side == "above" else "max")
        return found

    @property
    def columns(self) -> int:
        """The numbers that are read for an entity at each step."""
        return len(self.features) + len(self.auxiliary)

    def _volume(self) -> tuple[Statistic | None, str | None]:
        if not self.query or not self.volume:
            return None, None
        statistic, derived = promql.volume_of(promql.fill_intervals(self.query, self.step))
        query = derived if self.volume is True else self.volume
        return statistic if query else None, query

    @property
    def parse_errors(self) -> dict[str, str]:
        """Why our parser does not know a feature's query. Only the server can tell whether it is wrong."""
        found = {name: promql.parse_error(_as_if_sent(query)) for name, query in self.features.items()}
        return {name: error for name, error in found.items() if error and self.check_query}

    @property
    def recipe(self) -> Recipe:
        features = len(self.features)
        detectors = self.detectors or default_detectors(features)
        return Recipe(detectors, features, self.step, self.timezone, self.missing, self._volume()[0])

    @property
    def policy(self) -> Policy:
        floor = self.min_deviation
        return Policy(self.direction, self.sensitivity, floor.absolute, floor.relative, self.new_normal_after)


def _can_train(watch: Watch) -> Watch:
    if (steps := watch.history // watch.step) < FEWEST_STEPS:
        raise ValueError(
            f"history holds only {steps} steps, and a model needs {FEWEST_STEPS}; set history to "
            f"{format_duration(FEWEST_STEPS * watch.step)} or longer, or make step shorter"
        )
    if watch.history > LONGEST_HISTORY:
        raise ValueError("history may be up to 10y")
    if watch.forget_after < watch.step:
        raise ValueError(
            "forget_after is shorter than step, so every series would be forgotten before it is learnt; "
            f"set it to {format_duration(watch.step)} or longer"
        )
    return watch


# A backtest makes do with the points that its file has, so these limits are not those of `Watch` itself.
TrainableWatch = Annotated[Watch, AfterValidator(_can_train)]
