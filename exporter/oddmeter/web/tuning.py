"""Which past incidents would still page under other settings. Gravity and the bar are the pager's own.

The series are not scored again, so a change is an estimate. With no change, the answer is what did happen.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from oddmeter.config.dump import dump, dump_keys
from oddmeter.config.load import build
from oddmeter.config.schema import Alerting, Watch
from oddmeter.errors import OddmeterError
from oddmeter.incidents.bar import HIGHEST, PastIncident, fired_episodes, learn_bar, regroup
from oddmeter.incidents.gravity import MEMORY, GravityModel, is_symptom
from oddmeter.incidents.notice import Writer
from oddmeter.incidents.pager import PAGES_A_REVIEW
from oddmeter.incidents.records import Episode, EpisodeId, Incident
from oddmeter.incidents.timing import Timing
from oddmeter.web import shapes
from oddmeter.web.firing import Firing, near_misses, reach_of
from oddmeter.web.index import Case, LedgerIndex
from oddmeter.web.priority import give_way, giving_way
from oddmeter.web.record import BadRequest, NotFound, SeriesId
from oddmeter.web.settings import Parameters
from oddmeter.wording import counted, format_number, rough_duration
from oddmeter_models.base.block import Floats
from oddmeter_models.base.clock import DAY, WEEK

RATES = (1, 3, 5, 10, 20, 50)  # pages a week
LISTED = 50  # incidents of each kind
NOISIEST = 10  # series; and incidents that are not on record
MOST_PAGES = 800  # that bring a review of the bar forward, as each review is a pass over all incidents

Dropped = frozenset[int]  # positions among a simulation's episodes


class Choice(NamedTuple):
    """Settings under which the same episodes fire are the same choice."""

    simulation: "Simulation"
    rate: float
    dropped: Dropped


class _GravityModel(GravityModel):
    """Weighs each episode once."""

    def __init__(self, index: LedgerIndex, past: Iterable[Episode]) -> None:
        super().__init__(index.alerts, past)
        self._weights: dict[int, float] = {}

    def weigh(self, episode: Episode) -> float:
        if id(episode) not in self._weights:
            self._weights[id(episode)] = super().weigh(episode)
        return self._weights[id(episode)]


class _Weighing(NamedTuple):
    precedents: list[PastIncident]  # the gravest first
    times: Floats  # at which they began
    cases: list[PastIncident | None]
    episodes: Counter[SeriesId]


class HindcastGroups:
    """The incidents of the hindcasts, which are slow to form and seldom change."""

    def __init__(self) -> None:
        self._known: tuple[object, list[list[EpisodeId]]] = None, []

    def groups(self, index: LedgerIndex) -> list[list[EpisodeId]]:
        hindcasts, calls = index.past.ledger.hindcasts, index.past.calls
        if self._known[0] != (inputs := (hindcasts, index.alerts, calls.edges)):
            episodes = (episode for each in hindcasts.values() for episode in each.episodes)
            self._known = (
                inputs,
                [[each.id for each in group] for group in regroup(episodes, index.alerts, calls)],
            )
        return self._known[1]


class Tuner:
    def __init__(self, index: LedgerIndex, hindcasts: HindcastGroups) -> None:
        self._index, self._hindcasts = index, hindcasts
        self._parameters, self._simulation = cache(self._find_parameters), lru_cache(4)(self._try)

    def menu(self, name: str | None = None, chosen: Mapping[str, str] = {}) -> shapes.TuningMenu:
        """With the options of one watch, or else of the noisiest. Those that are `chosen` are among them."""
        past, episodes = self._index.past, defaultdict(list)
        for each in self._index.fired.values():
            if self._index.can_page(each):
                episodes[each.watch].append(each)
        names = sorted(past.watches, key=lambda each: -len(episodes[each]))
        parameters, present = self._parameters(name or names[0]), past.alerting.pages_per_week
        texts = {rate: f"{rate:g}" for rate in RATES} | {present: ""}
        options = list(texts.items())
        options += [(self.rate(chosen), text)] if (text := chosen.get("pages_per_week")) else []
        rates = [
            shapes.Option(
                text, f"{rate:g}", {"alerting": dump({"alerting": {"pages_per_week": _whole(rate)}})}
            )
            for rate, text in sorted(set(options))
        ]
        return shapes.TuningMenu(
            past.preamble,
            {each: len(episodes[each]) for each in names},
            parameters.watch.name,
            dump_keys(parameters.watch),
            {"pages_per_week": rates, **parameters.options(episodes[parameters.watch.name], chosen)},
            parameters.limits,
        )

    def choice(self, name: str, chosen: Mapping[str, str]) -> Choice:
        """`chosen` has values as a config writes them, by the name of their parameter."""
        parameters = self._parameters(name)
        watch, tuned = parameters.watch, parameters.tuned(chosen)
        is_sooner = tuned.alert != watch.alert and Timing.of(tuned).points < Timing.of(watch).points
        simulation = self._simulation(name, is_sooner or tuned.sensitivity > watch.sensitivity)
        return Choice(simulation, self.rate(chosen), simulation.dropped_by(tuned))

    def outcome(self, choice: Choice) -> shapes.Outcome:
        return choice.simulation.outcome(choice.rate, choice.dropped)

    def rate(self, chosen: Mapping[str, str]) -> float:
        text = chosen.get("pages_per_week")
        try:
            return (
                build(Alerting, pages_per_week=text) if text else self._index.past.alerting
            ).pages_per_week
        except OddmeterError as error:
            raise BadRequest(str(error)) from None

    def _find_parameters(self, name: str) -> Parameters:
        past = self._index.past
        if name not in past.watches:
            raise NotFound(f"there is no watch {name}")
        return Parameters(past.watches[name], reach_of(past.scored.get(name)), name in past.scored)

    def _try(self, name: str, is_looser: bool) -> "Simulation":
        index, watch, missed = self._index, self._index.past.watches[name], []
        if is_looser and watch.alert.enabled:
            own = (each for each in index.episodes.values() if each.watch == name)
            missed = near_misses(watch, own, index.past.scored.get(name))
        return Simulation(index, self._hindcasts, watch, missed)


class Simulation:
    """The past, with the episodes of one watch in question: those that fired, and some that were `missed`."""

    def __init__(
        self, index: LedgerIndex, hindcasts: HindcastGroups, watch: Watch, missed: Sequence[Episode]
    ) -> None:
        past = index.past
        memory, self._since = fired_episodes(past.ledger, past.start)
        self._index, self._scales = index, _GravityModel(index, memory)
        fired = {each.id: each for each in memory} | index.fired
        self._episodes = [*fired.values(), *missed]
        places = {identity: place for place, identity in enumerate(fired)}
        places |= {each.id: place for place, each in enumerate(missed, len(fired))}
        own = {at: each for at, each in enumerate(fired.values()) if each.watch == watch.name}
        own = {at: each for at, each in own.items() if not each.is_limit}
        self._firing = Firing(watch, list(own.values()), missed, past.scored.get(watch.name))
        self._own = np.array([*own, *range(len(fired), len(self._episodes))], int)
        recorded = [places[name] for name, each in giving_way(index.fired.items()) if index.can_page(each)]
        self._series = {
            at: SeriesId.of(self._episodes[at]) for at in (*recorded, *range(len(fired), len(self._episodes)))
        }
        self._labels = {series: self._episodes[at].labels for at, series in self._series.items()}
        is_wanted = [is_symptom(each, index.alerts.get(each.watch)) for each in giving_way(self._episodes)]

        def symptoms(members: Iterable[EpisodeId], is_alone: bool = False) -> frozenset[int]:
            return frozenset(
                at for each in members if (at := places.get(each, -1)) >= 0 and (is_alone or is_wanted[at])
            )

        self._cases = sorted(_with_missed(index, watch, missed), key=lambda case: case.incident.opened or 0)
        self._members = [symptoms(case.incident.members, case.is_alone) for case in giving_way(self._cases)]
        for_the_bar = symptoms(each.id for each in giving_way((*memory, *missed)) if not each.is_limit)
        groups = (each & for_the_bar for each in (*self._members, *map(symptoms, hindcasts.groups(index))))
        self._groups = list(dict.fromkeys(filter(None, groups)))
        self._is_unbarred = [
            case.is_alone or any(each.is_limit for each in case.incident.members) for case in self._cases
        ]
        self._gravest = lru_cache(4 * (len(self._groups) + len(self._cases)))(self._find_gravest)
        self._weighed, self._new_incident = lru_cache(4)(self._weigh), cache(self._describe)
        self._as_it_was = self._weighed(present := self.dropped_by(watch))
        self._before = self._margins(past.alerting.pages_per_week, present)

    def dropped_by(self, tuned: Watch) -> Dropped:
        return Dropped(self._own[~self._firing.under(tuned)].tolist() if len(self._own) else ())

    def outcome(self, rate: float, dropped: Dropped) -> shapes.Outcome:
        weighing, margins = self._weighed(dropped), self._margins(rate, dropped)
        tallies: dict[tuple[bool, bool], list[int]] = defaultdict(list)
        pages, unbarred, unrecorded = Counter[SeriesId | None](), Counter[str](), []
        for at, (case, gravest) in giving_way(enumerate(zip(self._cases, weighing.cases, strict=True))):
            # What was not foreseen as it happened changes only if the choice works that way.
            before, after, is_new = self._before[at], margins[at], not case.incident.id
            if (self._members[at] or is_new) and not gravest:
                would = False
            elif self._is_unbarred[at] or not gravest:
                would = bool(case.pages or (is_new and gravest and gravest.gravity))
            else:
                would = after > 0 or after >= before if case.pages else after > max(before, 0)
            if not is_new:
                tallies[bool(case.pages), would].append(at)
            elif would and gravest:
                unrecorded.append(gravest)
            if would:
                pages[SeriesId.of(gravest.worst) if gravest else None] += case.pages or 1
                if gravest and self._is_unbarred[at]:
                    unbarred[gravest.worst.watch] += case.pages or 1
        noisy = [each for each, _ in (*pages.most_common(NOISIEST), *weighing.episodes.most_common(NOISIEST))]
        noise = [
            shapes.Noise(str(each), each.watch, self._labels[each], pages[each], weighing.episodes[each])
            for each in dict.fromkeys(noisy)
            if each
        ]
        unrecorded.sort(key=lambda each: -each.gravity)
        bar = self._bar(weighing, self._index.past.end, rate)
        is_reached, verdict = self._verdict(pages.total(), unbarred, rate, bar)
        return shapes.Outcome(
            pages=pages.total(),
            pages_before=sum(case.pages for case in self._cases),
            is_reached=is_reached,
            verdict=verdict,
            bar=bar,
            kept=self._tally(tallies[True, True]),
            lost=self._tally(tallies[True, False]),
            gained=self._tally(tallies[False, True]),
            new=shapes.NewIncidents(
                len(unrecorded), [self._new_incident(each.worst.id) for each in unrecorded[:NOISIEST]]
            ),
            noise=sorted(noise, key=lambda each: (-each.pages, -each.episodes))[:NOISIEST],
        )

    def _describe(self, name: EpisodeId) -> shapes.NewIncident:
        episode = next(each for each in reversed(self._episodes) if each.id == name)
        summary = Writer([self._index.past.watches[name.watch]]).finding(episode, short=True)
        return shapes.NewIncident(
            str(SeriesId.of(episode)), summary, episode.onset, episode.last + episode.step
        )

    def _find_gravest(self, members: frozenset[int]) -> PastIncident | None:
        episodes = [self._episodes[at] for at in sorted(members)]
        if not episodes:
            return None
        return PastIncident(self._scales.gravity(episodes), max(episodes, key=self._scales.weigh))

    def _weigh(self, dropped: Dropped) -> _Weighing:
        groups = (self._gravest(each - dropped) for each in giving_way(self._groups))
        precedents = sorted(
            (each for each in groups if each and each.gravity), key=lambda each: -each.gravity
        )
        return _Weighing(
            precedents,
            np.array([each.worst.first for each in precedents]),
            [self._gravest(each - dropped) for each in giving_way(self._members)],
            Counter(series for place, series in self._series.items() if place not in dropped),
        )

    def _bar(self, weighing: _Weighing, time: int, rate: float) -> float:
        give_way()
        since = max(self._since, time - MEMORY)
        known = np.flatnonzero((since <= weighing.times) & (weighing.times < time)).tolist()
        return learn_bar([weighing.precedents[at] for at in known], since, time, rate).gravity

    def _margins(self, rate: float, dropped: Dropped) -> list[float]:
        """By how much each case is over the bar of its day, which is learnt as often as the pager does."""
        past, weighing, margins = self._index.past, self._weighed(dropped), []
        bar, review_at, pages = 0.0, past.start, 0
        for case, left, whole in zip(self._cases, weighing.cases, self._as_it_was.cases, strict=True):
            time = left.worst.first if left else 0
            if time >= review_at:
                bar, review_at = self._bar(weighing, time, rate), time + DAY
            gravity = left.gravity if left else 0
            if whole and whole.gravity:
                gravity *= case.incident.gravity / whole.gravity
            margins.append(gravity - bar)
            if gravity > bar and not case.is_alone and (pages := pages + 1) < MOST_PAGES:
                review_at -= DAY // PAGES_A_REVIEW
                if review_at <= time:
                    bar, review_at = self._bar(weighing, time + 1, rate), time + DAY
        return margins

    def _tally(self, cases: Sequence[int]) -> shapes.Tally:
        incidents = sorted((self._cases[at].incident for at in cases), key=lambda each: -each.gravity)
        return shapes.Tally(len(cases), [each.id for each in incidents[:LISTED]])

    def _verdict(self, pages: int, unbarred: Counter[str], rate: float, bar: float) -> tuple[bool, str]:
        past = self._index.past
        seconds, wanted = past.end - (past.ledger.since or past.start), counted(rate, "page")
        if seconds < DAY:
            return True, f"In only {rough_duration(seconds)}, there is too little to tell a weekly rate."
        weekly, fixed = (count * WEEK / seconds for count in (pages, unbarred.total()))
        text = f"Over {rough_duration(seconds)}, that is {counted(weekly, 'page')} a week"
        text += " for this sample of the series" * past.is_sample
        if weekly <= rate:
            return True, f"{text}, within the {wanted} wanted."
        if fixed > rate:
            return False, (
                f"{text}. {wanted} a week cannot be reached with these settings: no bar holds the "
                f"{format_number(fixed, 2)} a week that come from limits or from per: series, in "
                f"{', '.join(name for name, _ in unbarred.most_common(3))}."
            )
        if bar >= HIGHEST:
            return False, (
                f"{text}. {wanted} a week cannot be reached by the bar, which is at its highest: a series "
                "that collapses for the first time always pages. Quieten the series that make the noise."
            )
        return False, (
            f"{text}, so {wanted} a week is not reached. The rate sets a bar from the last two weeks and is "
            "no quota: a worse stretch pages more, as does an incident that worsens. Choose a lower rate, or "
            "quieten the series that make the noise."
        )


def _with_missed(index: LedgerIndex, watch: Watch, missed: Sequence[Episode]) -> list[Case]:
    """Each missed episode joins a case, or else makes a new one, which has no id."""
    cases, added = dict(index.cases), []
    if is_alone := watch.alert.per == "series":
        groups: list[Sequence[Episode]] = [[each] for each in missed]
    else:
        # Which incidents a recorded blip was part of is known.
        others = index.fired.values() if missed and watch.name in index.past.scored else ()
        groups = regroup([*others, *missed], index.alerts, index.past.calls)
    for group in groups:
        new = [each for each in group if each.id not in index.fired]
        members = [each.id for each in new]
        if case := next(
            (
                index.case_of[each.id]
                for each in group
                if each.id in index.case_of and not index.case_of[each.id].is_alone
            ),
            None,
        ):
            known = cases[case.incident.id].incident
            cases[known.id] = case._replace(incident=replace(known, members=[*known.members, *members]))
        elif new:
            added.append(Case(Incident(id="", members=members, opened=new[0].first), 0, is_alone))
    return [*cases.values(), *added]


def _whole(rate: float) -> float:
    return int(rate) if rate == int(rate) else rate
