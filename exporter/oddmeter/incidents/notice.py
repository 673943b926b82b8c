"""What a notification says: what, since when, how far off, what else moved, and the first suspects."""

import math
from collections.abc import Sequence

from oddmeter.causes.calls import CallGraph
from oddmeter.causes.ranking import Clue, rank
from oddmeter.causes.subjects import subject_of
from oddmeter.config.schema import Watch
from oddmeter.incidents.bar import Bar
from oddmeter.incidents.changes import changes_before
from oddmeter.incidents.gravity import is_symptom, size_of, subject_key, weight_of
from oddmeter.incidents.grouping import together
from oddmeter.incidents.records import Change, Episode, NamedSuspect, Notice
from oddmeter.promql import format_series
from oddmeter.quantities import format_quantity, unit_of
from oddmeter.wording import counted, format_number, local_time, printable, rough_duration, shortened
from oddmeter_models.base.clock import DAY

SYMPTOMS, EVIDENCE, SUSPECTS = 6, 3, 3  # lines; a phone shows no more
STANDS_OUT = 1.25  # times the blame of the next, for a suspect to be in the summary
CLEAN_SCORE = 5  # of the series by which gravity is explained
LONGEST_VALUE = 60  # characters of a label's value, or of a name


class Writer:
    def __init__(self, watches: Sequence[Watch]) -> None:
        self._watches = {watch.name: watch for watch in watches}

    def notice(
        self,
        episodes: Sequence[Episode],
        changes: Sequence[Change],
        calls: CallGraph,
        now: int,
        since: float = math.inf,
    ) -> Notice:
        """What began after `since`, the time of an earlier page, comes first."""
        symptoms, evidence = self._split(episodes, now)
        onset = min(each.onset for each in symptoms if each.fired or not symptoms[0].fired)
        symptoms.sort(key=lambda each: not (each.fired and each.onset > since))
        series = {(each.watch, each.key) for each in symptoms}
        evidence = [
            each
            for each in evidence
            if each.onset >= onset - 2 * together(each.step) and (each.watch, each.key) not in series
        ]
        ranked = rank([self._clue(each) for each in (*symptoms, *evidence)], calls)
        suspects = [
            NamedSuspect(each.name, dict(each.clues[0].labels), each.reason) for each in ranked[:SUSPECTS]
        ]
        order = {each.name: place for place, each in enumerate(ranked)}
        evidence.sort(key=lambda each: order.get(subject_of(each.labels).name, len(order)))
        named, also = _varied(symptoms, SYMPTOMS), _varied(evidence, EVIDENCE)
        subjects = len(set(map(subject_key, symptoms)))
        stands_out = len(ranked) == 1 or ranked[0].blame > STANDS_OUT * ranked[1].blame
        head = next(
            (each for each in symptoms if subject_of(each.labels).name == suspects[0].name), symptoms[0]
        )

        summary = self.finding(
            head if subjects > 1 and symptoms[0].onset <= since else symptoms[0], short=True
        )
        others = len({(each.watch, each.key) for each in lasting(episodes, now)}) - 1
        summary += f", and {others:,} more series moved" * (others > 0)
        lines = [f"Began {self._moment(onset, symptoms[0])}{_after(onset, [head, *named], changes, now)}."]
        lines += self._listed(named, len(symptoms))
        if also:
            lines += ["Also moved:", *self._listed(also, len(evidence))]
        if len(ranked) > 1 and suspects[0].name:
            summary += f"; suspect {_shown(suspects[0].name)}" * stands_out
            lines += ["Suspects:" if stands_out else "Suspects, of which none stands out:"]
            lines += [
                f"{n}. {_shown(each.name)}: {_one_line(each.reason)}" for n, each in enumerate(suspects, 1)
            ]
        return Notice(
            summary, "\n".join(lines), onset, [each.watched_labels for each in named + also], suspects
        )

    def finding(self, episode: Episode, short: bool = False) -> str:
        """`latency of cart (pod=cart-x2k4p) is 920 ms, expected 310 ms`"""
        feature = next(iter(episode.blame), episode.watch)
        unit = self.unit(episode)
        value, expected = (
            format_quantity(number, unit, beside)
            for number, beside in ((episode.value, episode.expected), (episode.expected, episode.value))
        )
        what = _described(episode, feature, short)
        if episode.seconds_left is None:
            return f"{what} is {value}, expected {expected}"
        if not episode.seconds_left:
            return f"{what} is {value}, at or past its limit of {expected}"
        if episode.seconds_left > 365 * DAY:
            return f"{what} is {value}, and has stopped short of its limit of {expected}"
        left = episode.seconds_left // 60 * 60 or episode.seconds_left
        return f"{what} is {value}, and reaches {expected} in {rough_duration(left)}"

    def unit(self, episode: Episode) -> str:
        watch, feature = self._watches.get(episode.watch), next(iter(episode.blame), episode.watch)
        return unit_of(episode.labels.get("__name__") or (watch.features.get(feature, "") if watch else ""))

    def _clue(self, episode: Episode) -> Clue:
        figures = episode.value, episode.expected, episode.score
        return Clue(episode.watched_labels, episode.onset, episode.step, *figures, self.unit(episode))

    def _split(self, episodes: Sequence[Episode], now: int) -> tuple[list[Episode], list[Episode]]:
        """Symptoms and evidence, each gravest first."""
        alerts = {name: watch.alert for name, watch in self._watches.items()}
        kept = lasting(episodes, now)
        symptoms = [each for each in kept if is_symptom(each, alerts.get(each.watch))]
        evidence = [each for each in kept if not is_symptom(each, alerts.get(each.watch))]
        if not symptoms:  # the config has changed since
            return sorted(evidence, key=lambda each: -each.size), []
        symptoms = [each for each in symptoms if each.ended is None] or symptoms
        symptoms.sort(key=lambda each: (each.fired is None, -each.size * weight_of(alerts[each.watch])))
        return symptoms, sorted(evidence, key=lambda each: -each.size)

    def _listed(self, episodes: Sequence[Episode], total: int) -> list[str]:
        rest = [f"- and {total - len(episodes):,} more series"] * (total > len(episodes))
        return [f"- {self.finding(each)}" for each in episodes] + rest

    def _moment(self, time: int, episode: Episode) -> str:
        watch = self._watches.get(episode.watch)
        return local_time(time, watch.timezone if watch else "UTC", ":%S" * (episode.step < 60) + " %Z")


def lasting(episodes: Sequence[Episode], now: int) -> Sequence[Episode]:
    """Without the blips that happened to come at the same time, and are over."""
    return [each for each in episodes if each.fired or each.is_anomalous_at(now)] or episodes


def describe_bar(bar: Bar, pages_per_week: float) -> str | None:
    """None while every lasting fault pages."""
    if not bar.gravity:
        return None
    series = ", ".join(f"{printable(format_series(labels))} ({count})" for labels, count in bar.raised_by)
    return (
        f"There are {counted(bar.incidents_per_week, 'incident')} a week, so to keep to "
        f"{counted(pages_per_week, 'page')} the bar is at a gravity of {format_number(bar.gravity, 2)}. "
        f"One clean series that doubles has about {size_of(2, 1, CLEAN_SCORE):.1f}, and one that falls to "
        f"zero {size_of(0, 1, CLEAN_SCORE):.1f}. The series with the most incidents over the bar: {series}."
    )


def _varied(episodes: Sequence[Episode], count: int) -> list[Episode]:
    """In their order, but each subject before a second watch of any, and one for all of a subject's pods."""
    of_subject: dict[object, Episode] = {}
    of_watch: dict[object, Episode] = {}
    for episode in episodes:
        subject = subject_key(episode)
        of_subject.setdefault(subject, episode)
        of_watch.setdefault((subject, episode.watch, episode.side), episode)
        if len(of_subject) == count:
            break
    chosen = list({each.id: None for each in (*of_subject.values(), *of_watch.values())})[:count]
    return [each for each in of_watch.values() if each.id in chosen]


def _after(onset: int, episodes: Sequence[Episode], changes: Sequence[Change], now: int) -> str:
    found = (change for each in episodes for change in changes_before(each, changes, unnamed=True))
    if not (change := next((each for each in found if each.time <= now), None)):
        return ""
    name, minutes = subject_of(change.labels).name, (onset - change.time) // 60
    when = f"{counted(minutes, 'minute')} after" if minutes > 0 else "at the time of"
    article = "an" if change.name[0].lower() in "aeiou" else "a"
    return f", {when} {article} {_shown(change.name)}" + f" of {_shown(name)}" * bool(name)


def _described(episode: Episode, feature: str, short: bool) -> str:
    labels, subject = episode.labels, subject_of(episode.labels)
    measure = f"{episode.watch} ({feature})" if episode.blame else labels.get("__name__", episode.watch)
    name, place = subject.name, "/".join(filter(None, subject.scope))
    rest = [
        f"{_shown(label)}={_shown(value)}"
        for label, value in sorted(labels.items())
        if value not in (name, *subject.scope) and label != "__name__" and not (short and name)
    ]
    where = f" of {_shown(name)}" * bool(name) + f" in {_shown(place)}" * bool(place)
    return _shown(measure) + where + f" ({', '.join(rest)})" * bool(rest)


def _shown(text: str) -> str:
    return _one_line(shortened(text, LONGEST_VALUE))


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")
