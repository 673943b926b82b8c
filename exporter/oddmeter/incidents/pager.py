"""Decides when an incident opens, pages, pages again and resolves."""

import math
from collections.abc import Collection, Container, Iterable, Sequence
from itertools import groupby
from statistics import median

from msgspec.structs import replace

from oddmeter.causes.calls import CallGraph
from oddmeter.config.schema import Alert, Alerting, Watch
from oddmeter.incidents.bar import Bar, fired_episodes, learn_bar, past_incidents
from oddmeter.incidents.changes import changes_before
from oddmeter.incidents.gravity import Extent, GravityModel, is_drastic, subject_key, suddenness, weight_of
from oddmeter.incidents.grouping import Group, Grouper, together
from oddmeter.incidents.ledger import MOST_EPISODES, Hindcast, Ledger
from oddmeter.incidents.notice import Writer
from oddmeter.incidents.records import Episode, Incident, Notice, Page, Route
from oddmeter.incidents.timing import Timing
from oddmeter_models.base.clock import DAY

GRAVER = 2.0  # times what a page stood for, pages again
LEAST_GRAVER = math.log(2)  # but only if that adds as much as a doubling
PAGES_A_REVIEW = 4  # the bar is learnt again after a day, or after this many pages
AS_LARGE = 0.9  # of the usual size in an incident, from which a latecomer is a fault of its own
GROWTH = 1.1  # less than this does not count as unfolding


class Pager:
    """Holds the open incidents, and writes them to the ledger. For one thread at a time."""

    def __init__(self, watches: Sequence[Watch], alerting: Alerting, ledger: Ledger | None = None) -> None:
        self.ledger, self.bar, self.now = ledger or Ledger(), Bar(), 0
        self._grouper, self._trim_at = Grouper(), MOST_EPISODES
        self.configure(watches, alerting)
        for incident in self.ledger.incidents.values():
            if incident.ended is None:
                self._grouper.resume(incident, self.ledger.members(incident))

    @property
    def calls(self) -> CallGraph:
        return self._grouper.calls

    @calls.setter
    def calls(self, calls: CallGraph) -> None:
        self._grouper.calls = calls

    def configure(self, watches: Sequence[Watch], alerting: Alerting) -> None:
        self._alerts: dict[str, Alert] = {watch.name: watch.alert for watch in watches}
        self._timings = {watch.name: Timing.of(watch) for watch in watches}
        self._alerting, self._writer = alerting, Writer(watches)
        self._model, self._review_at = GravityModel(self._alerts), 0

    def add_hindcast(self, task: str, hindcast: Hindcast) -> None:
        self.ledger.hindcasts[task], self._review_at = hindcast, 0

    def observe(self, episodes: Iterable[Episode], now: int) -> None:
        """Take what trackers gave for the points up to `now`. What is known already is ignored."""
        for seen, batch in groupby(sorted(episodes, key=_order), key=lambda episode: episode.seen):
            self._advance(seen)
            news = [episode for episode in batch if self.ledger.is_news(episode)]
            for episode in news:
                self.ledger.episodes[episode.id] = episode
                if episode.ended:
                    self._model.remember(episode)
            for group in self._grouper.update(news, self.now):
                if not (group.successor or group.is_closed):  # as a storm may have left it
                    self._review(group, seen)
        self._advance(now)

    def abandon(self, episodes: Collection[Episode], now: int, lost: Container[str] = ()) -> None:
        """End open episodes of which no more will be heard. The watches in `lost` are on a silent shard."""
        ends = (
            replace(each, ended=max(now, each.last + each.step), is_lost=each.watch in lost)
            for each in episodes
        )
        self.observe(ends, now)

    def notice(self, incident: Incident) -> Notice:
        """As things stand now."""
        return self._notice(incident, incident.pages[:-1])

    def notice_of(self, episode: Episode) -> Notice:
        """For the alert of one series."""
        return self._writer.notice([episode], self.ledger.changes, self.calls, episode.seen)

    def routes(self, incident: Incident) -> list[Route]:
        """One for each set of `alert.labels` among its symptoms, at the highest severity of those."""
        symptoms = Group(incident, self.ledger.members(incident)).symptoms(self._alerts)
        return self._routes(symptoms)

    def _notice(self, incident: Incident, earlier: Sequence[Page]) -> Notice:
        members, since = self.ledger.members(incident), earlier[-1].time if earlier else math.inf
        return self._writer.notice(members, self.ledger.changes, self.calls, self.now, since)

    def _advance(self, now: int) -> None:
        self.now = max(self.now, now)
        self.ledger.since = self.ledger.since or now
        if self.now >= self._review_at or len(self.ledger.episodes) > self._trim_at:
            self.ledger.trim(self.now)
            self._trim_at = max(MOST_EPISODES, len(self.ledger.episodes) + MOST_EPISODES // 10)
        if self.now >= self._review_at:
            # The past is grouped and weighed afresh, so that a changed config changes the bar at once.
            past, since = fired_episodes(self.ledger, self.now)
            self._model = GravityModel(self._alerts, past)
            found = past_incidents((each for each in past if each.first >= since), self._model, self.calls)
            self.bar = learn_bar(found, since, self.now, self._alerting.pages_per_week)
            self._review_at = self.now + DAY

    def _review(self, group: Group, seen: int) -> None:
        """`seen` is behind `now` for a watch that lags the others, which must page all the same."""
        incident, symptoms = group.incident, group.symptoms(self._alerts)
        present = [each for each in symptoms if each.is_anomalous_at(seen)]
        fired = [each for each in present if each.fired is not None]
        is_confirmed = not all(map(self._warms_up, fired))
        gravity = self._model.gravity(fired) if is_confirmed else 0.0
        if gravity > self.bar.gravity and not incident.pages and not any(each.is_limit for each in fired):
            storm = self._grouper.join_storm(group, max(fired, key=self._model.weigh))
            if storm is not group:
                self._review(storm, seen)
                return
        if incident.opened is None and is_confirmed:
            incident.opened, self.ledger.incidents[incident.id] = self.now, incident
        if incident.opened is not None:
            incident.members, incident.gravity = list(group.episodes), max(incident.gravity, gravity)
            for name in incident.merged:
                self.ledger.incidents.pop(name, None)
        if is_confirmed and incident.pages:
            self._page(incident, self._routes_to_wake_again(incident, symptoms, fired), fired, gravity)
        elif is_confirmed and self._is_over_the_bar(fired, gravity):
            self._page(incident, self._routes(present), fired, gravity)
        if group.is_over(self._alerts):
            incident.ended = self.now
            self._grouper.close(group)

    def _warms_up(self, episode: Episode) -> bool:
        if episode.is_limit or is_drastic(episode):
            return False
        timing = self._timings[episode.watch]
        return any(
            episode.last < change.time + change.warm_up + timing.smear * bool(change.warm_up)
            for change in changes_before(episode, self.ledger.changes)
        )

    def _page(self, incident: Incident, routes: list[Route], fired: list[Episode], gravity: float) -> None:
        if routes := [route for route in routes if weight_of(route)]:
            notice = self._notice(incident, incident.pages)
            incident.pages.append(Page(self.now, routes, notice, gravity, self.bar.gravity))
            incident.known, incident.grew = self._model.extent(fired), self.now
            self._review_at -= DAY // PAGES_A_REVIEW

    def _routes_to_wake_again(
        self, incident: Incident, symptoms: Sequence[Episode], fired: Sequence[Episode]
    ) -> list[Route]:
        """All of them if it has become another matter, and otherwise those that have not heard of it."""
        routes, step = self._routes(fired), max(each.step for each in fired)
        if self._is_much_graver(incident, self._model.extent(fired), step):
            return routes
        novel = _novel(incident.grew, symptoms, fired)
        is_novel = self._is_over_the_bar(novel, self._model.gravity(novel))
        return routes if is_novel else self._unpaged(incident, routes)

    def _is_over_the_bar(self, fired: Sequence[Episode], gravity: float) -> bool:
        """No bar holds back a limit, which the user has drawn."""
        is_limit = any(each.is_limit and weight_of(self._alerts[each.watch]) for each in fired)
        return is_limit or gravity > self.bar.gravity

    def _is_much_graver(self, incident: Incident, extent: Extent, step: int) -> bool:
        """While it unfolds, the page that was sent stands for all of it."""
        pairs = list(zip(extent, incident.known, strict=True))
        if self.now > incident.grew + together(step):
            return any(now > max(GRAVER * known, known + LEAST_GRAVER) for now, known in pairs)
        if any(now > GROWTH * known for now, known in pairs):
            incident.grew = self.now
            incident.known = (max(extent.total, incident.known[0]), max(extent.worst, incident.known[1]))
        return False

    def _routes(self, symptoms: Iterable[Episode]) -> list[Route]:
        alerts = [self._alerts[watch] for watch in sorted({each.watch for each in symptoms})]
        gravest = {tuple(sorted(each.labels.items())): each for each in sorted(alerts, key=weight_of)}
        routes = [Route(each.severity, each.labels, each.runbook_url) for _, each in sorted(gravest.items())]
        return sorted(routes, key=lambda route: -weight_of(route))

    def _unpaged(self, incident: Incident, routes: Iterable[Route]) -> list[Route]:
        """Those that reach other people than any page has, or the same ones more urgently."""
        sent = [route for page in incident.pages for route in page.routes]
        return [
            route
            for route in routes
            if not any(each.labels == route.labels and weight_of(each) >= weight_of(route) for each in sent)
        ]


def _novel(grew: int, symptoms: Sequence[Episode], fired: Sequence[Episode]) -> list[Episode]:
    """Those that began well after an incident last `grew`, and that its page is not about,
    however they came to join.

    They are of another watch or, unlike a straggler, sudden, as large as the others, and of another subject.
    """
    for onset, step in sorted({(each.onset, each.step) for each in symptoms if each.fired}):
        grew = max(grew, onset) if onset <= grew + together(step) else grew  # it rolls on
    known = [each for each in symptoms if each.onset <= grew + together(each.step)]
    if len(known) == len(symptoms) or not known:
        return []
    watches, subjects = {each.watch for each in known}, set(map(subject_key, known))
    large = AS_LARGE * median(each.size for each in known)
    return [
        each
        for each in fired
        if each.watch not in watches
        or (subject_key(each) not in subjects and suddenness(each) == 1 and each.size > large)
    ]


def _order(episode: Episode) -> tuple[int, str, int, bool]:
    return episode.seen, episode.watch, episode.key, episode.is_limit
