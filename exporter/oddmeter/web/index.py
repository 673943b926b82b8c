"""The ledger, indexed for reading: all that fired, and why each did or did not page."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddmeter.config.durations import format_duration
from oddmeter.config.schema import Alert
from oddmeter.incidents.changes import changes_before
from oddmeter.incidents.gravity import alerts_alone, is_symptom, weight_of
from oddmeter.incidents.records import Episode, EpisodeId, Incident
from oddmeter.incidents.timing import Timing
from oddmeter.web.priority import giving_way
from oddmeter.web.record import Past, SeriesId
from oddmeter.wording import format_number
from oddmeter_models.base.block import Indices, Keys


class Case(NamedTuple):
    """An incident, or the alert of one series, which is shown as an incident of its own."""

    incident: Incident
    pages: int
    is_alone: bool = False


class LedgerIndex:
    def __init__(self, past: Past) -> None:
        self.past = past
        self.alerts = {name: watch.alert for name, watch in past.watches.items()}
        self.episodes = past.ledger.episodes
        cases = [Case(each, len(each.pages)) for each in past.ledger.incidents.values()]
        if alone := {name for name, each in self.alerts.items() if each.per == "series"}:
            own = ((each, self.alerts[each.watch]) for each in self.fired.values() if each.watch in alone)
            cases += [_alone(*each) for each in own if alerts_alone(*each)]
        self.cases = {case.incident.id: case for case in sorted(cases, key=_urgency)}

    @cached_property
    def fired(self) -> dict[EpisodeId, Episode]:
        return {name: each for name, each in giving_way(self.episodes.items()) if each.fired is not None}

    def find(self, name: str) -> Case | None:
        merged = (case for case in self.cases.values() if name in case.incident.merged)
        return self.cases.get(name) or next(merged, None)

    def members(self, case: Case) -> list[Episode]:
        return [self.episodes[each] for each in case.incident.members if each in self.episodes]

    def can_page(self, episode: Episode) -> bool:
        alert = self.alerts.get(episode.watch)
        return is_symptom(episode, alert) or alerts_alone(episode, alert)

    def episodes_of(self, series: SeriesId) -> list[Episode]:
        episodes, keys, order = self._by_key
        first, last = (keys.searchsorted(np.uint64(series.key), side) for side in ("left", "right"))
        return [episodes[at] for at in order[first:last].tolist() if episodes[at].watch == series.watch]

    @cached_property
    def _by_key(self) -> tuple[list[Episode], Keys, Indices]:
        """Arrays, since a list for each series would set off the garbage collector, which stops ticks too."""
        episodes = list(self.episodes.values())
        keys = np.array([each.key for each in episodes], np.uint64)
        order = np.argsort(keys, kind="stable")
        return episodes, keys[order], order

    @cached_property
    def case_of(self) -> dict[EpisodeId, Case]:
        cases = sorted(self.cases.values(), key=lambda case: case.is_alone)
        return {member: case for case in cases for member in case.incident.members}

    def may_page(self, episode: Episode, case: Case) -> bool:
        return case.is_alone or is_symptom(episode, self.alerts.get(episode.watch))

    def outcome_of_case(self, case: Case) -> str:
        incident = case.incident
        if case.is_alone and case.pages:
            return "Its watch alerts on each series, with no grouping and no bar."
        if incident.pages:
            first = incident.pages[0]
            if any(each.is_limit and each.first <= first.time for each in incident.members):
                return "It paged since a limit is near, which no bar holds back."
            if not first.bar:
                return "It paged, as every lasting fault does while there are few incidents."
            gravity, bar = (format_number(each, 3) for each in (first.gravity, first.bar))
            return f"It paged when its gravity of {gravity} passed the bar of {bar}."
        alerts = [self.alerts[each.watch] for each in self.members(case) if self.may_page(each, case)]
        if not alerts:
            return ""
        if not any(map(weight_of, alerts)):
            return f"No page: its severity is {alerts[0].severity}."
        return (
            f"No page: its gravity of {format_number(incident.gravity, 2)} "
            f"{'stayed' if incident.ended else 'is'} under the bar that keeps to "
            f"pages_per_week: {self.past.alerting.pages_per_week:g}."
        )

    def outcome_of_episode(self, episode: Episode) -> str:
        watch, case = self.past.watches.get(episode.watch), self.case_of.get(episode.id)
        if not watch:
            return "Its watch is no longer in the config." if self.past.watches else ""
        if not watch.alert.enabled:
            return "Its watch never pages (alert.enabled: false), and is only evidence."
        if episode.is_muted:
            return "Its watch pages only for its limit, so this is only evidence."
        if episode.fired is None:
            wait = format_duration((Timing.of(watch).points - 1) * watch.step)
            if episode.ended or not episode.is_anomalous_at(self.past.end):
                return f"No page: a blip, which did not outlast the wait of {wait}."
            return f"No page yet: it has not outlasted the wait of {wait}."
        if case:
            return self.outcome_of_case(case)
        if warming := [each for each in changes_before(episode, self.past.ledger.changes) if each.warm_up]:
            return f"No page: it was within the {format_duration(warming[0].warm_up)} warm-up of a change."
        return "No page: it is part of no incident."


def _alone(episode: Episode, alert: Alert) -> Case:
    name = f"{SeriesId.of(episode)}:{episode.first}" + ":limit" * episode.is_limit
    incident = Incident(
        id=name, members=[episode.id], opened=episode.fired, ended=episode.ended, gravity=episode.size
    )
    return Case(incident, pages=int(weight_of(alert) > 0), is_alone=True)


def _urgency(case: Case) -> tuple[bool, bool, int]:
    is_over = case.incident.ended is not None
    return is_over, not is_over and not case.pages, -(case.incident.opened or 0)
