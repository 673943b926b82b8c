"""Tries each entry of the catalog on a server, and keeps those that give series at a fair cost."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.discovery import templates
from oddmeter.discovery.catalog import Catalog, Entry, Family, Signal, Source
from oddmeter.discovery.coverage import Coverage, excluding
from oddmeter.discovery.labelling import SCOPE, WHOLE, Labelling, Sample, candidates
from oddmeter.discovery.plan import Cost, Part, Plan
from oddmeter.discovery.survey import Survey, selector
from oddmeter.errors import OddmeterError
from oddmeter.promql import add_matcher, fill_intervals, quote
from oddmeter.sources.errors import TooSlow, Unavailable

MOST_GUESSED, MOST_TRIED = 20, 100  # unknown metrics; nobody reads a config of hundreds of watches
GUESSED = Family(name="Guessed from names and labels")

# What Kubernetes appends to a workload's name: an ordinal, a time or a hash, and five letters without vowels.
_POD = "(.+?)(-[0-9]+|-[b-df-hj-np-tv-z2-9]{6,10})?(-[b-df-hj-np-tv-z2-9]{5})?"
_TO_SECONDS = {"(milliseconds|_ms)$": " / 1e3", "microseconds$": " / 1e6", "nanoseconds$": " / 1e9"}


class Unfit(OddmeterError):
    """An entry does not suit this server."""


def make_plan(catalog: Catalog, survey: Survey) -> Plan:
    planner = _Planner(catalog, survey)
    for family in catalog.families:
        for source in family.sources:
            planner.add_source(family, source)
        for entry in (*family.watches, family.topology, *family.changes):
            if entry:
                planner.add_entry(family, entry)
    planner.guess()
    return planner.finish()


class _Planner:
    def __init__(self, catalog: Catalog, survey: Survey) -> None:
        self.catalog, self.survey, self.plan = catalog, survey, Plan(len(survey.names))
        self._coverage, self._known = Coverage(), set[str]()
        self._taken: set[tuple[type, str]] = set()

    def add_entry(self, family: Family, entry: Entry) -> None:
        """Entries of one name are alternatives, and the first that fits is taken."""
        self._known.update(entry.metrics)
        if entry.metrics[0] in self.survey.names and (entry.makes, entry.name.lower()) not in self._taken:
            with self._skipping(entry.name):
                labelling = self._labelling(family, selector(entry.metrics[0]), (*entry.by, "pod", "image"))
                self._try(family, entry, entry.name, entry.metrics, labelling, {})
                self.plan.skipped = [each for each in self.plan.skipped if each[0] != entry.name]

    def add_source(self, family: Family, source: Source) -> None:
        self._known.update(source.metrics)
        for signal in self.catalog.kinds[source.kind]:
            counters = [{"counter": each} for each in source.counter] if "counter" in signal.metrics else [{}]
            for parts in (source.histogram_parts | counter for counter in counters):
                if all(parts.get(part) in self.survey.names for part in signal.metrics):
                    with self._skipping(f"{signal.name} from {parts[signal.metrics[0]]}"):
                        self._add_signal(family, source, signal, parts)

    def guess(self) -> None:
        unknown = {name for name in self.survey.names - self._known if not self.catalog.owner_of(name)}
        with_status, watched = set[str](), 0
        with self._skipping("unknown counters"):
            counters = [name for name in unknown if name.endswith(("_total", "_count"))]
            with_status = self.survey.having(self.catalog.status_labels, counters)
        sources = self.catalog.guess_sources(unknown, with_status)
        self._known.update(metric for source in sources for metric in source.metrics)
        for tried, source in enumerate(sources):
            if watched == MOST_GUESSED or tried == MOST_TRIED:
                rest = f"{len(sources) - tried:,} more, from {source.histogram or source.counter[0]} on"
                why = f"only {MOST_GUESSED} unknown metrics are watched; name yours in a --catalog file"
                self.plan.skipped.append((rest, why))
                break
            before = len(self.plan.parts)
            self.add_source(GUESSED, source)
            watched += len(self.plan.parts) > before

    def finish(self) -> Plan:
        owners = map(self.catalog.owner_of, sorted(self.survey.names - self._known))
        self.plan.unwatched.update(owner.name if owner else "" for owner in owners)
        return self.plan

    def _add_signal(self, family: Family, source: Source, signal: Signal, parts: Mapping[str, str]) -> None:
        metrics = [parts[part] for part in signal.metrics]
        wanted = ("namespace", "service", "replica", *signal.by, *self.catalog.status_labels)
        labelling = self._labelling(family, selector(metrics[0], source.where), wanted)
        overlap = self._coverage.overlap(source.protocols, signal.name, labelling)
        covered = {service: watch for service, watch in overlap.items() if watch}
        if len(covered) == len(overlap):
            raise Unfit(f"the same requests are watched by {', '.join(sorted(set(covered.values())))}")
        rows, statuses = labelling.rows, labelling.failures(self.catalog.statuses)
        if "failures" in signal.query and not source.failures:
            rows = [row for row in rows if row.keys() & statuses.keys()]
            if all(labelling.value("service", row) in covered for row in rows):
                raise Unfit("no label is known to tell its failures")
        variables = {part: selector(metric) for part, metric in parts.items()} | {
            "metric": source.histogram if signal.metrics[0] != "counter" else metrics[0],
            "failures": [selector(metrics[0], each) for each in source.failures or statuses.values()],
            "to_seconds": "".join(
                text for unit, text in _TO_SECONDS.items() if re.search(unit, source.histogram or "")
            ),
        }
        where = ", ".join(filter(None, [source.where, excluding(labelling, covered) if covered else ""]))
        names = (f"{source.name}_{signal.name}" + f"_{n}" * (n > 1) for n in count(1))
        name = next(name for name in names if (Watch, name.lower()) not in self._taken)
        self._try(family, signal, name, metrics, labelling, variables, where, labelling.sample(covered))
        self._coverage.add(name, source.protocols, signal.name, labelling, rows)

    def _labelling(self, family: Family, series: str, wanted: Sequence[str]) -> Labelling:
        roles = self.catalog.roles | family.labels
        labels = (label for role in (*SCOPE, *wanted) for label in candidates(role, roles))
        if not (rows := self.survey.count(series, labels)):
            raise Unfit(f"{series} had no series at the times tried")
        return Labelling(rows, roles)

    def _try(
        self,
        family: Family,
        entry: Entry,
        name: str,
        metrics: Sequence[str],
        labelling: Labelling,
        variables: Mapping[str, Any],
        where: str = "",
        sample: Sample = WHOLE,
    ) -> None:
        if absent := [metric for metric in metrics if metric not in self.survey.names]:
            raise Unfit(f"the server lacks {', '.join(absent)}")
        by = labelling.playing(*SCOPE, *entry.by)
        variables = {**variables, **self._functions(labelling, by)}
        keys = templates.fill(entry.keys, variables)
        if "name" in keys:
            keys["name"] = name
        if where:
            keys["query"] = add_matcher(keys["query"], where)
        if (peers := keys.get("peers")) is not None:
            keys["peers"] = labelling.playing(*SCOPE, *([peers] if isinstance(peers, str) else peers))
            if not labelling.has_siblings(by, keys["peers"]):
                raise Unfit("there are no replicas to compare")
        built = build(entry.makes, **keys)
        selectors = [selector(each, where) for each in metrics]
        is_evidence = isinstance(built, Watch) and not built.alert.enabled
        cost = self._measure(fill_intervals(keys["query"], step=60), selectors, is_evidence, sample)
        about = templates.fill(entry.about, variables)
        self.plan.parts.append(Part(family.name, about, keys, built, cost))
        self._taken.add((entry.makes, name.lower()))

    def _measure(self, query: str, selectors: Sequence[str], is_evidence: bool, sample: Sample) -> Cost:
        def sampled(text: str) -> str:
            return add_matcher(text, sample.matcher) if sample.matcher else text

        cost = Cost({each: round(sample.scale * self.survey.size(sampled(each))) for each in selectors})
        if not (is_evidence and cost.excess):
            rows, seconds = self.survey.ask(sampled(query))
            if not rows and sample != WHOLE:
                return self._measure(query, selectors, is_evidence, WHOLE)
            if not rows:
                raise Unfit("its query had no value at the times tried")
            cost = Cost(cost.reads, round(sample.scale * len(rows)), sample.scale * seconds)
        if is_evidence and cost.excess:
            raise Unfit(f"it is only evidence, and {cost.excess}")
        return cost

    def _functions(self, labelling: Labelling, by: Sequence[str]) -> dict[str, Callable[..., object]]:
        def label(role: str) -> str:
            return next(iter(labelling.playing(role)), role)

        def workload(query: str) -> str:
            return f'label_replace({query},\n  "workload", "$1", {quote(label("pod"))}, "{_POD}")'

        return {
            "by": lambda *more: f"by ({', '.join([*by, *more])})",
            "label": label,
            "has": lambda role: bool(labelling.playing(role)),
            "held": lambda metric: metric in self.survey.names,
            "workload": workload,
        }

    @contextmanager
    def _skipping(self, what: str) -> Iterator[None]:
        """A server that is away ends it all, since a config with parts missing would look complete."""
        try:
            yield
        except OddmeterError as error:
            if isinstance(error, Unavailable) and not isinstance(error, TooSlow):
                raise
            self.plan.skipped.append((what, str(error)))
