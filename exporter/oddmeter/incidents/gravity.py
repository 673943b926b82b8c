"""How grave an incident is: by its relative size, its length, its breadth and its watches' severity."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oddmeter.causes.subjects import subject_of
from oddmeter.config.schema import Alert
from oddmeter.incidents.records import Episode, Route
from oddmeter_models.base.clock import WEEK

NOISE = 2.0  # thresholds, that are added to the level by which a shift is divided
COLLAPSE_NOISE = 0.2  # the same where little is left, since a fall cannot go far beyond a threshold
PLAIN_SCORE = 100.0  # counts as a doubling, however small the shift: from 99.99% to 98% is not just 2%
LARGEST_FACTOR = 10.0  # beyond it, a rise or a fall is no graver
LARGEST_SIZE = math.log(LARGEST_FACTOR)
COLLAPSE = 0.1  # of what was expected

FULL_LENGTH, FEWEST_STEPS, MOST_STEPS = 1440, 3, 40  # seconds, and steps, at which a fault counts in full
LONGER = 0.05  # that each tenfold of it adds; enough to tell apart faults that are otherwise alike
SUDDEN_STEPS = 15  # a shift that took longer to show is more likely the forecast's error

MEMORY = 2 * WEEK
ALIKE = 0.7  # of an episode's size, from which it repeats an earlier one of its series

WEIGHTS = {"critical": 2.0, "page": 2.0, "info": 0.0, "none": 0.0}  # any other severity weighs 1

SubjectKey = tuple[str | int, tuple[str, ...]]


class Extent(NamedTuple):
    total: float
    worst: float  # of any one subject


def size_of(value: float, expected: float, score: float) -> float:
    """Up to log(2) for a halving or a doubling: the noisier the series, the less."""
    shift = abs(value - expected)
    noise = COLLAPSE_NOISE if has_collapsed(value, expected) else NOISE
    relative = shift / (min(abs(value), abs(expected)) + noise * shift / score) if shift else 0.0
    return math.log(min(1 + max(relative, score / PLAIN_SCORE), LARGEST_FACTOR))


def has_collapsed(value: float, expected: float) -> bool:
    return 0 <= value < COLLAPSE * expected


def is_drastic(episode: Episode) -> bool:
    return has_collapsed(episode.value, episode.expected) or episode.size >= LARGEST_SIZE


def subject_key(episode: Episode) -> SubjectKey:
    """A series whose labels name nothing is a subject by itself."""
    subject = subject_of(episode.labels)
    return subject.name or episode.key, subject.scope


def suddenness(episode: Episode) -> float:
    """1 if it began with an edge, and less if it crept up."""
    return SUDDEN_STEPS / max((episode.first - episode.onset) / episode.step, SUDDEN_STEPS)


def is_symptom(episode: Episode, alert: Alert | None) -> bool:
    """Whether it can make an incident, given its watch's `alert`. The others are only evidence."""
    return alert is not None and alert.enabled and alert.per == "incident" and not episode.is_muted


def alerts_alone(episode: Episode, alert: Alert | None) -> bool:
    """Whether it has an alert of its own, from when it fired until it ends."""
    is_single = alert is not None and alert.enabled and alert.per == "series"
    return is_single and episode.fired is not None and not episode.is_muted


def weight_of(alert: Alert | Route) -> float:
    return WEIGHTS.get(alert.severity, 1.0)


class GravityModel:
    """What a series does every other day weighs less than what it has never done."""

    def __init__(self, alerts: Mapping[str, Alert], past: Iterable[Episode] = ()) -> None:
        self.alerts = alerts
        self._past: dict[tuple[str, int, int], dict[int, Episode]] = defaultdict(dict)
        for episode in past:
            self.remember(episode)

    def remember(self, episode: Episode) -> None:
        if episode.fired is not None and not episode.is_limit:
            self._past[episode.watch, episode.key, episode.side][episode.first] = episode

    def gravity(self, symptoms: Iterable[Episode]) -> float:
        return _combined((each, self.weigh(each)) for each in symptoms).total

    def extent(self, symptoms: Iterable[Episode]) -> Extent:
        """Without length or repeats, so that only a fault that gets worse raises it.

        A slow decline shows in one series after another, and that is no growth.
        """
        sized = [(each, each.size * weight_of(self.alerts[each.watch])) for each in symptoms]
        whole, sudden = _combined(sized), _combined(each for each in sized if suddenness(each[0]) == 1)
        return Extent(max(sudden.total, whole.worst), whole.worst)

    def weigh(self, episode: Episode) -> float:
        length = _length(episode)
        repeats = sum(
            0 < episode.first - each.first < MEMORY
            and each.size > ALIKE * episode.size
            and _length(each) >= min(length, 1)
            for each in self._past.get((episode.watch, episode.key, episode.side), {}).values()
        )
        weight = weight_of(self.alerts[episode.watch])
        return episode.size * weight * length * suddenness(episode) ** 2 / (1 + repeats)


def _length(episode: Episode) -> float:
    """1 once it counts in full, and far less before, as most faults end by themselves. A collapse at once."""
    if has_collapsed(episode.value, episode.expected):
        return 1.0
    full = min(max(FULL_LENGTH, FEWEST_STEPS * episode.step), MOST_STEPS * episode.step)
    share = (episode.last + episode.step - episode.onset) / full
    return share**2 if share < 1 else 1 + LONGER * math.log10(share)


def _combined(weighed: Iterable[tuple[Episode, float]]) -> Extent:
    """A subject counts once, by its gravest series, so ten pods that move together are one finding.

    Four subjects are twice as grave as one.
    """
    subjects: dict[SubjectKey, float] = defaultdict(float)
    for episode, gravity in weighed:
        subject = subject_key(episode)
        subjects[subject] = max(subjects[subject], gravity)
    return Extent(math.hypot(*subjects.values()), max(subjects.values(), default=0.0))
