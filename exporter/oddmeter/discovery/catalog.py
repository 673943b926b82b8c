"""What is known of each family of metrics. docs/init.md describes the files."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from oddmeter import promql
from oddmeter.config.load import build, load_section
from oddmeter.config.schema import ChangeQuery, Topology, Watch
from oddmeter.config.values import LabelName, Several, Text
from oddmeter.discovery import templates
from oddmeter.errors import OddmeterError
from oddmeter_models.options import Options

BUILT_IN = Path(__file__).with_name("families")
LONGEST_NAME = 60

_SUFFIX = re.compile(r"(_(duration|latency|time))?(_(milli|micro|nano)?seconds|_ms)?(_total)?$")


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def _matchers(text: str) -> str:
    promql.label_filter(f"{{{text}}}")
    return text


Pattern = Annotated[Text, AfterValidator(_pattern)]
Matchers = Annotated[Text, AfterValidator(_matchers)]


class Entry(Options):
    """A part of a config, as a template. Its other keys are those of `makes`."""

    model_config = ConfigDict(extra="allow")
    makes: ClassVar[type[Watch | Topology | ChangeQuery]]
    variables: ClassVar[frozenset[str]] = templates.OF_ANY_ENTRY

    about: Text
    """The comment above it."""
    metrics: Several[Text] = Field(min_length=1)
    """Those that the server must hold. The labels are taken from the first."""
    by: Several[LabelName] = ()
    """The labels, or the roles, that `by()` keeps where the server has them."""
    query: Text

    @property
    def name(self) -> str:
        return str((self.model_extra or {}).get("name", "topology"))

    @property
    def keys(self) -> dict[str, Any]:
        others = self.model_extra or {}
        return {key: others[key] for key in ("name",) if key in others} | {"query": self.query} | others

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        templates.check([self.about, self.keys], self.variables)
        unchecked = {"check_query": False} if self.makes is Watch else {}
        try:
            build(self.makes, **self.keys | unchecked | {"query": "up"})
        except OddmeterError as error:
            raise ValueError(str(error)) from None
        return self


class WatchEntry(Entry):
    makes = Watch


class TopologyEntry(Entry):
    makes = Topology


class ChangeEntry(Entry):
    makes = ChangeQuery


class Signal(WatchEntry):
    """A watch for each source of a kind. Its `metrics` are parts of the source, and its name is a suffix."""

    variables = templates.OF_ANY_ENTRY | templates.OF_A_SOURCE

    @model_validator(mode="after")
    def _names_parts(self) -> Self:
        if not set(self.metrics) <= set(templates.PARTS):
            raise ValueError(f"its metrics must be among {', '.join(templates.PARTS)}")
        return self


class Kind(Options):
    name: Text
    watches: tuple[Signal, ...]


class Source(Options):
    """Metrics that count and time the same events."""

    name: Text
    """What the names of its watches start with."""
    kind: Text = "requests"
    counter: Several[Text] = ()
    """Each later one serves for the services that lack the earlier ones."""
    histogram: Text | None = None
    """Without `_bucket`, `_sum` or `_count`. A summary will do."""
    protocols: Several[Text] = ()
    """Two sources that share one count the same requests of a service."""
    where: Matchers | None = None
    failures: Several[Matchers] = ()
    """Each selects failed events. Left out, they follow from `statuses`."""

    @model_validator(mode="after")
    def _has_a_metric(self) -> Self:
        if not (self.counter or self.histogram):
            raise ValueError("needs a counter or a histogram")
        return self

    @property
    def metrics(self) -> list[str]:
        return [*self.counter, *self.histogram_parts.values()]

    @property
    def histogram_parts(self) -> dict[str, str]:
        return {part: f"{self.histogram}_{part}" for part in ("count", "sum", "bucket") if self.histogram}


class Status(Options):
    """A way to spell how an event ended."""

    labels: Several[LabelName]
    values: Pattern
    """A label is of this sort if one of its values matches."""
    failures: Pattern


class Guess(Options):
    """What an unknown metric is, by its name."""

    match: Pattern
    kind: Text
    protocols: Several[Text] = ()


class Family(Options):
    """One file of the catalog."""

    name: Text
    order: int = 0
    """Lower ones come first, and keep the requests that others count too."""
    ignore: Several[Pattern] = ()
    """Metrics that get no guessed watches."""
    labels: dict[LabelName, Several[LabelName]] = Field({})
    """For each role, the labels that may play it in this family."""
    sources: tuple[Source, ...] = ()
    watches: tuple[WatchEntry, ...] = ()
    topology: TopologyEntry | None = None
    changes: tuple[ChangeEntry, ...] = ()

    roles: dict[LabelName, Several[LabelName]] = Field({})
    """As `labels`, for every family. The remaining keys hold for every family too."""
    statuses: tuple[Status, ...] = ()
    kinds: tuple[Kind, ...] = ()
    guesses: tuple[Guess, ...] = ()


class Catalog:
    """The built-in families and the user's. A file replaces the built-in one of the same name."""

    def __init__(self, own: Sequence[Path] = ()) -> None:
        replaced = {path.stem for path in own}
        paths = [*own, *(path for path in sorted(BUILT_IN.glob("*.yaml")) if path.stem not in replaced)]
        loaded = {path: load_section(Family, path) for path in paths}
        self.families = sorted(loaded.values(), key=lambda family: family.order)
        last_first = self.families[::-1]
        self.roles = {role: labels for each in last_first for role, labels in each.roles.items()}
        self.kinds = {kind.name: kind.watches for each in last_first for kind in each.kinds}
        self.statuses = [status for each in self.families for status in each.statuses]
        self.guesses = [guess for each in self.families for guess in each.guesses]
        for path, family in loaded.items():
            used = {each.kind for each in family.sources} | {each.kind for each in family.guesses}
            if unknown := used - self.kinds.keys():
                known = ", ".join(sorted(self.kinds))
                raise OddmeterError(f"{path}: unknown kind {min(unknown)}; choose from {known}")

    @property
    def status_labels(self) -> list[str]:
        return list(dict.fromkeys(label for status in self.statuses for label in status.labels))

    def owner_of(self, metric: str) -> Family | None:
        """The family that keeps a metric from being guessed at."""
        return next(
            (family for family in self.families if any(re.fullmatch(each, metric) for each in family.ignore)),
            None,
        )

    def guess_sources(self, unknown: Collection[str], with_status: Collection[str]) -> list[Source]:
        """For metrics that no family knows. Requests come first, and counters before histograms."""
        ranked = sorted(self._ranked_guesses(unknown, with_status), key=lambda each: each[0])
        return [source for _, source in ranked]

    def _ranked_guesses(
        self, unknown: Collection[str], with_status: Collection[str]
    ) -> Iterator[tuple[tuple[bool, bool, str], Source]]:
        for name in unknown:
            metric = name.removesuffix("_count")
            is_histogram = metric != name and f"{metric}_sum" in unknown
            if not (is_histogram or (name.endswith("_total") and name in with_status)):
                continue
            if guess := next((each for each in self.guesses if re.fullmatch(each.match, metric)), None):
                stem = promql.underscored(_SUFFIX.sub("", metric))[:LONGEST_NAME].removesuffix("s")
                source = Source(
                    name=stem.removesuffix("_request") or "_",
                    kind=guess.kind,
                    counter=(name,) if guess.protocols or name in with_status else (),
                    histogram=metric if is_histogram else None,
                    protocols=guess.protocols or (stem or "_",),
                )
                yield (not guess.protocols, is_histogram, name), source
