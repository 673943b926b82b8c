"""Which episodes belong together.

| An episode joins another that | if it |
|---|---|
| began with it | has the same subject, or one that it calls or is called by |
| began with it | is one of too many at once to be chance |
| is still open | is more of the same: that watch and direction, for a sibling pod or for much of the watch |
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count, islice
from typing import NamedTuple

from oddmeter.causes.calls import CallGraph
from oddmeter.causes.subjects import Subject, subject_of
from oddmeter.config.schema import Alert
from oddmeter.hashing import hash_data
from oddmeter.incidents.gravity import SubjectKey, is_symptom, subject_key, suddenness
from oddmeter.incidents.records import Episode, EpisodeId, Incident
from oddmeter_models.base.clock import DAY

TOGETHER, MOST_TOGETHER_STEPS = 600, 30  # seconds, and steps, between the onsets of one incident
BURST = 3  # the fewest subjects that can make a burst
SIGMAS = 4.0  # of a Poisson count, by which they must outnumber what is usual
USUAL_WINDOWS = 12  # before them, that say what is usual
DRIFT_REACH = 12  # times as far apart, for shifts of one watch that drifted; two of those are a burst
WIDE = 0.25  # of a watch's series
MOST_HOLDERS = 16  # the newest holders of a name that are looked at; more of them are a burst anyway
COMMON = 0.5  # a name with episodes in this share of a day's windows relates nothing

Kind = tuple[str, int]  # a watch and a direction


class Scope(NamedTuple):
    """Episodes among which a burst is looked for."""

    kind: Kind = ("", 0)  # of all
    drifts: bool = False  # only those with no edge, whose onsets are unsure by hours


def _scopes(episode: Episode) -> list[Scope]:
    kind = episode.watch, episode.side
    if episode.is_limit:  # when a forecast crosses its line says nothing of what else began then
        return [Scope(kind)]
    return [Scope(), Scope(kind)] + [Scope(kind, drifts=True)] * (suddenness(episode) < 1)


def _lineage(episode: Episode) -> tuple[object, ...]:
    subject = subject_of(episode.labels)
    return episode.watch, episode.side, subject.scope, subject.lineage


def together(step: int) -> int:
    return max(min(TOGETHER, MOST_TOGETHER_STEPS * step), 2 * step)


class Group:
    """An open incident, with its episodes at hand."""

    def __init__(self, incident: Incident, episodes: Iterable[Episode]) -> None:
        self.incident = incident
        self.episodes = {episode.id: episode for episode in episodes}
        self.successor: Group | None = None  # that took its episodes
        self.is_closed = False

    @property
    def current(self) -> "Group":
        group = self
        while group.successor:
            group = group.successor
        return group

    def symptoms(self, alerts: Mapping[str, Alert]) -> list[Episode]:
        return [each for each in self.episodes.values() if is_symptom(each, alerts.get(each.watch))]

    def is_over(self, alerts: Mapping[str, Alert]) -> bool:
        """Evidence alone keeps no incident open, but it waits for its symptoms."""
        symptoms = self.symptoms(alerts)
        return all(
            each.ended for each in (symptoms if symptoms or self.incident.opened else self.episodes.values())
        )

    @property
    def precedence(self) -> tuple[float, float, int, str]:
        """Lower is the one that people know better."""
        incident = self.incident
        paged = incident.pages[0].time if incident.pages else math.inf
        return paged, incident.opened or math.inf, -len(self.episodes), incident.id


class Grouper:
    def __init__(self) -> None:
        self.calls = CallGraph()
        self.groups: dict[str, Group] = {}  # by id
        self._of: dict[EpisodeId, Group] = {}  # for the episodes that are open
        self._named: dict[str, dict[tuple[Group, tuple[str, ...]], tuple[Subject, set[int]]]] = defaultdict(
            dict
        )
        self._alike: dict[Kind, dict[EpisodeId, None]] = defaultdict(dict)  # the open ones of each kind
        self._onsets: dict[Scope, dict[int, dict[EpisodeId, Group]]] = defaultdict(lambda: defaultdict(dict))
        self._windows: dict[str, set[int]] = defaultdict(set)  # in which each name had an onset lately
        self._pruned = 0

    def resume(self, incident: Incident, episodes: Sequence[Episode]) -> None:
        """Go on with an incident that was open before a restart."""
        group = self.groups[incident.id] = Group(incident, episodes)
        for episode in episodes:
            self._note(episode, group)

    def update(self, episodes: Sequence[Episode], now: int) -> list[Group]:
        """Take the newest state of these episodes. Gives the groups that they are in."""
        new = [each for each in episodes if each.id not in self._of and each.ended is None]
        if new:
            self._place(new, now)
        touched: dict[Group, None] = {}
        for episode in episodes:
            if group := self._of.get(identity := episode.id):
                group = group.current
                if not group.is_closed:
                    group.episodes[identity], touched[group] = episode, None
                if episode.ended is not None:
                    del self._of[identity]
                    for side in (-1, 1):
                        self._alike[episode.watch, side].pop(identity, None)
        if now >= self._pruned + TOGETHER * USUAL_WINDOWS:
            self._prune(now)
        return list(touched)

    def join_storm(self, group: Group, episode: Episode) -> Group:
        """For one that is about to page. Pages are so rare that a few at once are a burst, in any fleet."""
        near = {
            subject_key(each): other
            for other in self.groups.values()
            if other.incident.pages
            for each in other.episodes.values()
            if each.fired
            and each.watch == episode.watch
            and abs(each.onset - episode.onset) <= together(each.step)
        }
        return self._merge([*near.values(), group]) if len(near) + 1 >= BURST else group

    def close(self, group: Group) -> None:
        """Evidence that is still anomalous stays with it, and joins no other."""
        group.is_closed = True
        del self.groups[group.incident.id]

    def _place(self, new: Sequence[Episode], now: int) -> None:
        kinds = {(each.watch, each.side): each.among for each in new}
        predecessors = {_lineage(each): group for kind in kinds for each, group in self._still_open(kind)}
        for episode in new:
            related = list(self._begun_with(episode, subject_of(episode.labels)))
            if predecessor := predecessors.get(_lineage(episode)):
                related.append(predecessor)
            group = self._merge(related) if related else self._open(episode)
            group.episodes[episode.id] = episode
            self._note(episode, group)
        moments = {(scope, each.onset, each.step) for each in new for scope in _scopes(each)}
        for moment in sorted(moments):
            if burst := self._burst(*moment, now):
                self._merge(burst)
        for kind, among in sorted(kinds.items()):
            self._merge_widespread(kind, among)

    def _merge_widespread(self, kind: Kind, among: int) -> None:
        """Limits take no part: each disk that fills needs a person, however many others do."""
        open_ones = [(episode, group) for episode, group in self._still_open(kind) if not episode.is_limit]
        subjects = {(group, subject_key(episode)) for episode, group in open_ones}
        counts = Counter(group for group, _ in subjects)
        if max(counts.values(), default=0) >= max(BURST, WIDE * among):
            self._merge(counts)

    def _still_open(self, kind: Kind) -> Iterator[tuple[Episode, Group]]:
        for identity in self._alike[kind]:
            if not (group := self._of[identity].current).is_closed:
                yield group.episodes[identity], group

    def _begun_with(self, episode: Episode, subject: Subject) -> Iterator[Group]:
        own = [name for name in sorted(subject.names) if self._is_distinctive(name)]
        linked = {other for name in own for other in self.calls.above(name) | self.calls.below(name)}
        reach = together(episode.step)
        for name in (*own, *sorted(linked)):
            holders = islice(reversed(self._named.get(name, {}).items()), MOST_HOLDERS)
            for (group, _), (other, onsets) in holders:
                is_near = any(abs(onset - episode.onset) <= reach for onset in onsets)
                if is_near and not group.current.is_closed and (name in linked or subject.may_be(other)):
                    yield group

    def _is_distinctive(self, name: str) -> bool:
        return bool(name) and len(self._windows.get(name, ())) < COMMON * DAY / TOGETHER

    def _burst(self, scope: Scope, onset: int, step: int, now: int) -> list[Group]:
        """The groups that began around `onset`, if they are too many."""
        reach, before = together(step) * (DRIFT_REACH if scope.drifts else 1), [0] * USUAL_WINDOWS
        subjects: dict[SubjectKey, Group] = {}
        for time, begun in self._onsets[scope].items():
            if abs(time - onset) <= reach:
                for identity, group in begun.items():
                    episode = group.current.episodes[identity]
                    if episode.fired or episode.is_anomalous_at(now):  # a blip that is over does not count
                        subjects[subject_key(episode)] = group
            elif 0 < (window := (onset - time - 1) // reach) <= USUAL_WINDOWS:
                before[window - 1] += len(begun)
        usual = sorted(before)[USUAL_WINDOWS * 3 // 4]
        if len(subjects) < max(BURST - scope.drifts, 1 + usual + SIGMAS * math.sqrt(usual)):
            return []
        groups = dict.fromkeys(group.current for group in subjects.values())
        # What has paged does not speak for a burst of other watches that began afterwards.
        since = onset if scope == Scope() else -math.inf
        return [group for group in groups if not group.is_closed and group.precedence[0] >= since]

    def _open(self, episode: Episode) -> Group:
        began = datetime.fromtimestamp(episode.first, UTC)
        names = (f"{began:%Y%m%d-%H%M}-{hash_data([*episode.id, n]) % 16**8:08x}" for n in count())
        name = next(name for name in names if name not in self.groups)
        group = self.groups[name] = Group(Incident(id=name, members=[]), ())
        return group

    def _merge(self, groups: Iterable[Group]) -> Group:
        """Two that have both paged stay apart, since each has its own alert to resolve."""
        survivor, *others = sorted({group.current for group in groups}, key=lambda group: group.precedence)
        for other in others:
            if not other.incident.pages:
                survivor.episodes |= other.episodes
                survivor.incident.merged += [other.incident.id, *other.incident.merged] * bool(
                    other.incident.opened
                )
                other.successor, other.episodes = survivor, {}
                del self.groups[other.incident.id]
        return survivor

    def _note(self, episode: Episode, group: Group) -> None:
        subject, kind = subject_of(episode.labels), (episode.watch, episode.side)
        if episode.ended is None:
            self._of[episode.id], self._alike[kind][episode.id] = group, None
        for name in subject.names:
            if self._is_distinctive(name):
                self._named[name].setdefault((group, subject.scope), (subject, set()))[1].add(episode.onset)
            self._windows[name].add(episode.onset // TOGETHER)
        for scope in _scopes(episode):
            self._onsets[scope][episode.onset][episode.id] = group

    def _prune(self, now: int) -> None:
        self._pruned = now
        for name, holders in list(self._named.items()):
            self._named[name] = {key: held for key, held in holders.items() if not key[0].current.is_closed}
            if not self._named[name]:
                del self._named[name]
        for name, windows in list(self._windows.items()):
            windows -= {window for window in windows if window * TOGETHER < now - DAY}
            if not windows:
                del self._windows[name]
        for onsets in self._onsets.values():
            for time in [time for time in onsets if time < now - DAY]:
                del onsets[time]
