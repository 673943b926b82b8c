"""Builds each answer of the API from a `Record`. Any number of threads may ask at once."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from oddmeter import __version__
from oddmeter.causes.subjects import subject_of
from oddmeter.frame import Labels
from oddmeter.incidents.changes import FOLLOWS_WITHIN
from oddmeter.incidents.notice import lasting
from oddmeter.incidents.records import Episode, Notice
from oddmeter.web import shapes
from oddmeter.web.index import Case, LedgerIndex
from oddmeter.web.priority import give_way
from oddmeter.web.record import NotFound, Record, SeriesId, leading_feature
from oddmeter.web.tuning import HindcastGroups, Tuner

MARKS = 300  # on the timeline; those that paged come first
VAST = 2000  # episodes, whose suspects would take too long to rank for each request
MEMBERS = 100  # series of an incident
EPISODES = 500  # of a series
CHANGES = 50
FEATURES = 4  # of a joined series, besides those that an episode blames
MARGIN_STEPS = 45  # shown before an incident, at the least


class Api:
    """It stands for one `Past`: make another when the record has a new one."""

    def __init__(self, record: Record, earlier: "Api | None" = None) -> None:
        """What `earlier` has worked out is used, where it still holds."""
        self.record, self.past = record, record.past()
        self.index = LedgerIndex(self.past)
        self._hindcasts: HindcastGroups = earlier._hindcasts if earlier else HindcastGroups()
        is_alike = earlier and earlier.past.watches == self.past.watches
        rows = earlier._rows.copy() if earlier and is_alike else {}
        self._rows: dict[str, shapes.IncidentRow] = {
            name: row
            for name, row in rows.items()
            if row.ended and (case := self.index.cases.get(name)) and case.incident.ended == row.ended
        }

    @cached_property
    def tuner(self) -> Tuner:
        return Tuner(self.index, self._hindcasts)

    def overview(self) -> shapes.Overview:
        health, past = self.record.health(), self.past
        opened = [case for case in self.index.cases.values() if case.incident.ended is None]
        paging = sum(case.pages > 0 for case in opened)
        cases = heapq.nlargest(MARKS, self.index.cases.values(), _prominence)
        return shapes.Overview(
            self.record.heading(len(opened), paging, health),
            __version__,
            past.start,
            past.end,
            views=["incidents", "series"] + ["tuning"] * bool(past.watches) + ["health"] * bool(health),
            problems=sum(each.is_fault for each in health.problems) if health else 0,
            open=len(opened),
            paging=paging,
            marks=[shapes.Mark(each.id, each.opened or 0, each.gravity, pages) for each, pages, _ in cases],
        )

    def health(self) -> shapes.Health:
        if not (health := self.record.health()):
            raise NotFound("only a running exporter has a health page")
        return health

    def incidents(self, limit: int, paged: bool = False, ids: Collection[str] = ()) -> shapes.Incidents:
        """With `paged`, those that paged or are open. With `ids`, just those."""
        cases = self.index.cases.values()
        matching = [
            case
            for case in cases
            if (case.pages or not case.incident.ended or not paged) and (case.incident.id in ids or not ids)
        ]
        return shapes.Incidents(
            total=len(cases),
            open=sum(case.incident.ended is None for case in cases),
            paged=sum(case.pages > 0 for case in cases),
            paged_or_open=sum(case.pages > 0 or case.incident.ended is None for case in cases),
            matching=len(matching),
            incidents=[self._rows.get(case.incident.id) or self._row(case) for case in matching[:limit]],
        )

    def incident(self, name: str) -> shapes.IncidentDetail:
        if not (case := self.index.find(name)):
            raise NotFound(f"there is no incident {name}; those older than 30 days are forgotten")
        notice, incident = self._notice(case), case.incident
        series = self._telling(case, notice)
        span = self._span([episode for episodes in series.values() for episode in episodes], case)
        named = {_fingerprint(episodes[0].watched_labels): str(each) for each, episodes in series.items()}
        members = [self._member(episodes, rank, case, span) for rank, episodes in enumerate(series.values())]
        return shapes.IncidentDetail(
            self._row(case, notice),
            self.index.outcome_of_case(case),
            span.start,
            span.stop,
            max((episodes[0].step for episodes in series.values()), default=60),
            [
                shapes.SuspectRow(each.name, each.reason, named.get(_fingerprint(each.labels)))
                for each in notice.suspects
            ],
            sorted(members, key=lambda member: min(each.onset for each in member.episodes)),
            self._changes([member.labels for member in members], span),
            [
                shapes.PageRow(page.time, page.severity, page.notice.summary, page.notice.description)
                for page in incident.pages
            ],
            self.past.links.to_overview(span),
        )

    def search(self, text: str, limit: int) -> shapes.Found:
        found = self.record.search(text, limit)
        for row in found.series:
            row.episodes = len(self.index.episodes_of(SeriesId.parse(row.id)))
        return found

    def series(self, name: str) -> shapes.SeriesDetail:
        series, past = SeriesId.parse(name), self.past
        entry, episodes = self._entry(series), self.index.episodes_of(series)
        watch, labels, span = past.watches.get(series.watch), entry.series.labels, range(past.start, past.end)
        entry.series.episodes, features = len(episodes), self._features(series)
        kept = sorted(episodes, key=lambda each: (each.fired is None, -each.first))[:EPISODES]
        return shapes.SeriesDetail(
            entry,
            span.start,
            span.stop,
            watch.step if watch else min((each.step for each in episodes), default=60),
            features,
            len(episodes),
            [self._episode(each) for each in sorted(kept, key=lambda each: -each.first)],
            self._changes([labels], span),
            {name: watch.features[name] for name in features} if watch and past.links.prometheus else {},
            past.links.to_series(watch, features[0], labels, span[-86400:]),
        )

    def points(
        self, name: str, start: int | None = None, end: int | None = None, is_bare: bool = False
    ) -> shapes.Points:
        series = SeriesId.parse(name)
        episodes, span = self.index.episodes_of(series), range(start or self._earliest(series), end or 2**62)
        # An entry is asked of every shard, and has its peers picked from all series.
        labels = episodes[0].labels if episodes else self._entry(series).series.labels
        return self.record.points(series, labels, self._features(series), span, is_bare)

    def _earliest(self, series: SeriesId) -> int:
        """The start of its history, or of its first episode if that is older."""
        watch = self.past.watches.get(series.watch)
        onsets = (each.onset - MARGIN_STEPS * each.step for each in self.index.episodes_of(series))
        return min([self.past.end - watch.history if watch else self.past.start, *onsets])

    def _notice(self, case: Case) -> Notice:
        """An incident that paged is known by its last page, if it is vast or its episodes are forgotten."""
        incident = case.incident
        is_kept = any(each in self.index.episodes for each in incident.members)
        if incident.pages and (len(incident.members) > VAST or not is_kept):
            sent = incident.pages[-1].notice
            return replace(sent, summary=f"{sent.summary} (as last paged)")
        give_way()
        return self.record.notice(incident)

    def _row(self, case: Case, notice: Notice | None = None) -> shapes.IncidentRow:
        incident, notice = case.incident, notice or self._notice(case)
        series = {(each.watch, each.key): each.labels for each in self._lasting(case)}
        row = self._rows[incident.id] = shapes.IncidentRow(
            incident.id,
            notice.summary,
            notice.onset,
            incident.opened or notice.onset,
            incident.ended,
            case.pages,
            incident.gravity,
            len(series),
            _beside_subject(*series.values()) if len(series) == 1 else {},
        )
        return row

    def _lasting(self, case: Case) -> Sequence[Episode]:
        return lasting(self.index.members(case), self.past.end)

    def _telling(self, case: Case, notice: Notice) -> dict[SeriesId, list[Episode]]:
        """The suspects' series, those that the notice names, and then the largest."""
        named = [*(each.labels for each in notice.suspects), *notice.series]
        places = {_fingerprint(labels): place for place, labels in reversed(list(enumerate(named)))}
        series: dict[SeriesId, list[Episode]] = defaultdict(list)
        for episode in sorted(self._lasting(case), key=lambda each: (each.is_muted, -each.size)):
            series[SeriesId.of(episode)].append(episode)
        order = sorted(series, key=lambda each: places.get(_fingerprint(series[each][0].watched_labels), 1e9))
        return {each: series[each] for each in order[:MEMBERS]}

    def _span(self, episodes: Sequence[Episode], case: Case) -> range:
        first = min((each.onset for each in episodes), default=case.incident.opened or self.past.end)
        last = max((each.last + each.step for each in episodes), default=first)
        step = max((each.step for each in episodes), default=60)
        steps = max(MARGIN_STEPS, (last - first) // step // 2)
        return range(first - steps * step, min(last + steps * 2 // 3 * step, self.past.end))

    def _member(self, episodes: Sequence[Episode], rank: int, case: Case, span: range) -> shapes.Member:
        give_way()
        worst, watch = episodes[0], self.past.watches.get(episodes[0].watch)
        return shapes.Member(
            str(SeriesId.of(worst)),
            worst.watch,
            worst.labels,
            bool(watch) and not self.index.may_page(worst, case),
            rank,
            [self._episode(each, case) for each in episodes],
            self.past.links.to_series(watch, leading_feature(worst), worst.labels, span),
        )

    def _episode(self, episode: Episode, within: Case | None = None) -> shapes.EpisodeRow:
        """Within an incident, the outcome is told once for all."""
        case = within or self.index.case_of.get(episode.id)
        return shapes.EpisodeRow(
            episode.onset,
            episode.first,
            episode.last + episode.step,
            episode.ended is None,
            episode.fired is None,
            round(episode.score, 3),
            self.record.reading(episode),
            "" if within else self.index.outcome_of_episode(episode),
            case.pages if case and episode.fired and self.index.may_page(episode, case) else 0,
            case.incident.id if case else None,
            episode.blame,
            episode.expected if episode.is_limit else None,
        )

    def _changes(self, series: Iterable[Labels], span: range) -> list[shapes.ChangeRow]:
        """Those to what the series are about, and those to nothing in particular."""
        subjects, rows = set(map(subject_of, series)), []
        for change in self.past.ledger.changes:
            if span.start - FOLLOWS_WITHIN <= change.time < span.stop:
                changed = subject_of(change.labels)
                near = (each for each in subjects if changed.names & each.names or not changed.names)
                if any(map(changed.may_be, near)):
                    text = change.name + f" of {changed.name}" * bool(changed.name)
                    rows.append(shapes.ChangeRow(change.time, text))
        return rows[-CHANGES:]

    def _entry(self, series: SeriesId) -> shapes.Entry:
        """A series that has gone is still known by its episodes."""
        if entry := self.record.entry(series):
            return entry
        if episodes := self.index.episodes_of(series):
            return shapes.Entry(shapes.SeriesRow(str(series), series.watch, episodes[0].labels, None))
        raise NotFound(f"there is no series {series}; one that is absent for long is forgotten")

    def _features(self, series: SeriesId) -> list[str]:
        watch = self.past.watches.get(series.watch)
        known = list(watch.features) if watch else [series.watch]
        episodes = sorted(self.index.episodes_of(series), key=lambda each: (each.fired is None, -each.first))
        leading = dict.fromkeys(name for name in map(leading_feature, episodes) if name in known)
        blamed = (name for each in episodes for name in each.blame if name in known)
        return list(dict.fromkeys([*leading, *blamed, *known]))[: max(len(leading), FEATURES)]


def _beside_subject(labels: Labels) -> dict[str, str]:
    """A summary names the service or host, so its pods or disks would all look alike in a list."""
    subject = subject_of(labels)
    named = (subject.name, *subject.scope, labels.get("__name__"))
    return {label: value for label, value in labels.items() if subject.name and value not in named}


def _prominence(case: Case) -> tuple[int, float]:
    return case.pages, case.incident.gravity


def _fingerprint(labels: Mapping[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset(labels.items())
