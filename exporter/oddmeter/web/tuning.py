"""Which past incidents would still page under other settings. Gravity and the bar are the pager's own.

The recorded episodes are filtered, and not scored again, so a change is an estimate. With no change, the
answer is what did happen.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from oddmeter.config.dump import dump_keys
from oddmeter.incidents.bar import HIGHEST, Precedent, learn_bar, regroup, remembered
from oddmeter.incidents.gravity import Scales, is_symptom
from oddmeter.incidents.records import Episode, EpisodeId
from oddmeter.web import shapes
from oddmeter.web.casebook import Casebook
from oddmeter.web.record import BadRequest, NotFound, SeriesId
from oddmeter.web.settings import settings_for
from oddmeter.wording import counted, format_number, rough_duration
from oddmeter_models.base.clock import DAY, WEEK

RATES = (1, 3, 5, 10, 20, 50)  # pages a week
LISTED = 50  # incidents of each kind
NOISIEST = 10

Dropped = frozenset[int]  # positions among all the episodes that have fired


class Choice(NamedTuple):
    """Settings that drop the same episodes are the same choice."""

    rate: float
    dropped: Dropped


class _Scales(Scales):
    """Weighs each episode once."""

    def __init__(self, book: Casebook, past: Iterable[Episode]) -> None:
        super().__init__(book.alerts, past)
        self._weights: dict[int, float] = {}

    def weigh(self, episode: Episode) -> float:
        if id(episode) not in self._weights:
            self._weights[id(episode)] = super().weigh(episode)
        return self._weights[id(episode)]


class _Weighing(NamedTuple):
    precedents: list[Precedent]  # the gravest first
    cases: list[Precedent | None]
    episodes: Counter[SeriesId]


class Rehearsed:
    """The incidents of the rehearsals, which are slow to form and seldom change."""

    def __init__(self) -> None:
        self._known: tuple[object, list[list[EpisodeId]]] = None, []

    def groups(self, book: Casebook) -> list[list[EpisodeId]]:
        rehearsals, calls = book.past.ledger.rehearsals, book.past.calls
        if self._known[0] != (inputs := (rehearsals, book.alerts, calls.edges)):
            episodes = (episode for each in rehearsals.values() for episode in each.episodes)
            self._known = (
                inputs,
                [[each.id for each in group] for group in regroup(episodes, book.alerts, calls)],
            )
        return self._known[1]


class Tuner:
    def __init__(self, book: Casebook, rehearsed: Rehearsed) -> None:
        past = book.past
        memory, self._since = remembered(past.ledger, past.end)
        self._book, self._scales, self._cases = book, _Scales(book, memory), list(book.cases.values())
        fired = {each.id: each for each in (*memory, *book.episodes.values()) if each.fired is not None}
        self._episodes = list(fired.values())
        places = {identity: place for place, identity in enumerate(fired)}
        self._recorded = {
            places[identity]: SeriesId.of(each)
            for identity, each in fired.items()
            if identity in book.episodes and book.can_page(each)
        }
        self._labels = {series: self._episodes[place].labels for place, series in self._recorded.items()}

        def symptoms(members: Iterable[EpisodeId], is_alone: bool = False) -> frozenset[int]:
            return frozenset(
                places[each]
                for each in members
                if each in fired and (is_alone or is_symptom(fired[each], book.alerts.get(each.watch)))
            )

        self._members = [symptoms(case.incident.members, case.is_alone) for case in self._cases]
        for_the_bar = symptoms(each.id for each in memory if each.first >= self._since and not each.is_limit)
        groups = (each & for_the_bar for each in (*self._members, *map(symptoms, rehearsed.groups(book))))
        self._groups = list(dict.fromkeys(filter(None, groups)))
        self._is_unbarred = [
            case.is_alone or any(each.is_limit for each in case.incident.members) for case in self._cases
        ]
        self._gravest = lru_cache(4 * (len(self._groups) + len(self._cases)))(self._find_gravest)
        self._weighed = lru_cache(4)(self._weigh)
        self._drops = cache(self._find_drops)
        self._before = self._margins(Choice(past.alerting.pages_per_week, Dropped()))[1]

    def menu(self) -> shapes.TuningMenu:
        past, counts = self._book.past, Counter(each.watch for each in self._recorded.values())
        present = past.alerting.pages_per_week
        rates = [
            shapes.Option(f"{rate:g}" * (rate != present), f"{rate:g}", {"alerting": _alerting(rate)})
            for rate in sorted({*RATES, present})
        ]
        watches = [
            shapes.TunableWatch(
                name,
                counts[name],
                dump_keys(watch),
                {knob: [option for option, _ in each.values()] for knob, each in self._drops(name).items()},
            )
            for name, watch in past.watches.items()
        ]
        watches.sort(key=lambda each: -each.episodes)
        return shapes.TuningMenu(past.preamble, rates, watches)

    def choice(self, watch: str, chosen: Mapping[str, str]) -> Choice:
        """`chosen` has values from the menu, by the name of their parameter."""
        if watch not in self._book.past.watches:
            raise NotFound(f"there is no watch {watch}")
        present = self._book.past.alerting.pages_per_week
        rates = {"": present} | {f"{rate:g}": rate for rate in (*RATES, present)}
        offered: dict[str, Collection[str]] = {"pages_per_week": rates, **self._drops(watch)}
        for knob, values in offered.items():
            if chosen.get(knob, "") not in values:
                raise BadRequest(f"{knob} must be left out, or be one of: {', '.join(filter(None, values))}")
        dropped = (values[chosen.get(knob, "")][1] for knob, values in self._drops(watch).items())
        return Choice(rates[chosen.get("pages_per_week", "")], Dropped().union(*dropped))

    def outcome(self, choice: Choice) -> shapes.Outcome:
        weighing, (bar, margins) = self._weighed(choice.dropped), self._margins(choice)
        tallies: dict[tuple[bool, bool], list[int]] = defaultdict(list)
        pages, unbarred = Counter[SeriesId | None](), Counter[str]()
        for at, (case, gravest) in enumerate(zip(self._cases, weighing.cases, strict=True)):
            # The bar has moved over time, so a verdict changes only if the choice works that way.
            before, after = self._before[at], margins[at]
            if self._members[at] and not gravest:
                would = False
            elif self._is_unbarred[at] or not gravest:
                would = bool(case.pages)
            else:
                would = after > 0 or after >= before if case.pages else after > max(before, 0)
            tallies[bool(case.pages), would].append(at)
            if would:
                pages[SeriesId.of(gravest.worst) if gravest else None] += case.pages or 1
                if gravest and self._is_unbarred[at]:
                    unbarred[gravest.worst.watch] += case.pages
        noisy = [each for each, _ in (*pages.most_common(NOISIEST), *weighing.episodes.most_common(NOISIEST))]
        noise = [
            shapes.Noise(str(each), each.watch, self._labels[each], pages[each], weighing.episodes[each])
            for each in dict.fromkeys(noisy)
            if each
        ]
        is_reached, verdict = self._verdict(pages.total(), unbarred, choice.rate, bar)
        return shapes.Outcome(
            pages=pages.total(),
            pages_before=sum(case.pages for case in self._cases),
            is_reached=is_reached,
            verdict=verdict,
            bar=bar,
            kept=self._tally(tallies[True, True]),
            lost=self._tally(tallies[True, False]),
            gained=self._tally(tallies[False, True]),
            noise=sorted(noise, key=lambda each: (-each.pages, -each.episodes))[:NOISIEST],
        )

    def _find_drops(self, watch: str) -> dict[str, dict[str, tuple[shapes.Option, Dropped]]]:
        own = {
            at: each for at, each in enumerate(self._episodes) if each.watch == watch and not each.is_limit
        }
        return {
            knob: {
                option.value: (option, Dropped(at for at, each in own.items() if drops(each)))
                for option, drops in settings
            }
            for knob, settings in settings_for(self._book.past.watches[watch], list(own.values())).items()
        }

    def _find_gravest(self, members: frozenset[int]) -> Precedent | None:
        episodes = [self._episodes[at] for at in sorted(members)]
        if not episodes:
            return None
        return Precedent(self._scales.gravity(episodes), max(episodes, key=self._scales.weigh))

    def _weigh(self, dropped: Dropped) -> _Weighing:
        groups = (self._gravest(each - dropped) for each in self._groups)
        return _Weighing(
            sorted((each for each in groups if each and each.gravity), key=lambda each: -each.gravity),
            [self._gravest(each - dropped) for each in self._members],
            Counter(series for place, series in self._recorded.items() if place not in dropped),
        )

    def _margins(self, choice: Choice) -> tuple[float, list[float]]:
        """The bar, and by how much each case's recorded gravity is over it, less what the choice drops."""
        weighing = self._weighed(choice.dropped)
        bar = learn_bar(weighing.precedents, self._since, self._book.past.end, choice.rate).gravity
        shares = (
            left.gravity / whole.gravity if left and whole and whole.gravity else 0
            for left, whole in zip(weighing.cases, self._weighed(Dropped()).cases, strict=True)
        )
        pairs = zip(self._cases, shares, strict=True)
        return bar, [case.incident.gravity * share - bar for case, share in pairs]

    def _tally(self, cases: Sequence[int]) -> shapes.Tally:
        incidents = sorted((self._cases[at].incident for at in cases), key=lambda each: -each.gravity)
        return shapes.Tally(len(cases), [each.id for each in incidents[:LISTED]])

    def _verdict(self, pages: int, unbarred: Counter[str], rate: float, bar: float) -> tuple[bool, str]:
        past = self._book.past
        seconds, wanted = past.end - (past.ledger.since or past.start), counted(rate, "page")
        if seconds < DAY:
            return True, f"In only {rough_duration(seconds)}, there is too little to tell a weekly rate."
        weekly, fixed = (count * WEEK / seconds for count in (pages, unbarred.total()))
        text = f"That is {counted(weekly, 'page')} a week" + " for this sample of the series" * past.is_sample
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


def _alerting(rate: float) -> str:
    return f"alerting:\n  pages_per_week: {rate:g}\n"
