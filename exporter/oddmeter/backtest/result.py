"""What a backtest comes to: each watch's run, and the incidents that they make together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from oddmeter.backtest.dataset import Dataset
from oddmeter.causes.calls import CallGraph
from oddmeter.config.schema import Alerting, Watch
from oddmeter.incidents.gravity import alerts_alone, weight_of
from oddmeter.incidents.ledger import Hindcast, Ledger
from oddmeter.incidents.pager import Pager
from oddmeter.incidents.records import Change, Episode, Incident, Notice
from oddmeter.names import WATCH
from oddmeter.pipeline.scored import Scored
from oddmeter_models.base.clock import WEEK


@dataclass(frozen=True)
class WatchRun:
    dataset: Dataset
    scored: Scored
    episodes: list[Episode]  # each as it stood at each of its points
    hindcast: Hindcast | None


@dataclass(frozen=True)
class Notification:
    """A time at which a person would have been woken."""

    time: int
    resolved: int | None
    notice: Notice
    severity: str
    episodes: Sequence[Episode]  # as they were in the end
    incident: Incident | None  # None for the alert of one series


class Result:
    def __init__(
        self, runs: Sequence[WatchRun], alerting: Alerting, calls: CallGraph, changes: Sequence[Change]
    ) -> None:
        self.runs, self.alerting = runs, alerting
        self.start, self.end = min(run.scored.start for run in runs), max(run.scored.end for run in runs)
        self.ledger = Ledger(keep=self.end)
        self.ledger.since = self.start
        self.ledger.add_changes(changes)
        self.pager = Pager(self.watches, alerting, self.ledger)
        self.pager.calls = calls
        for run in runs:
            if run.hindcast:
                self.pager.add_hindcast(run.hindcast.watch, run.hindcast)
        self.pager.observe((episode for run in runs for episode in run.episodes), self.end)

    @property
    def watches(self) -> list[Watch]:
        return [run.dataset.watch for run in self.runs]

    @property
    def per_week(self) -> float:
        """A sample's are scaled up to all series, but incidents only as far as the bar would let them."""
        weights = {run.dataset.watch.name: run.dataset.population / len(run.scored.keys) for run in self.runs}
        weeks = (self.end - self.start) / WEEK
        incidents = [weights[each.notice.series[0][WATCH]] for each in self.notifications if each.incident]
        singles = [weights[each.notice.series[0][WATCH]] for each in self.notifications if not each.incident]
        most = max(len(incidents) / weeks, self.alerting.pages_per_week)
        return min(sum(incidents) / weeks, most) + sum(singles) / weeks

    @cached_property
    def notifications(self) -> list[Notification]:
        pager, alerts = self.pager, {watch.name: watch.alert for watch in self.watches}
        pages = [
            Notification(page.time, each.ended, page.notice, page.severity, self.ledger.members(each), each)
            for each in self.ledger.incidents.values()
            for page in each.pages
        ]
        firings = (
            episode
            for run in self.runs
            if weight_of(run.dataset.watch.alert)
            for episode in run.episodes
            if episode.fired == episode.seen and alerts_alone(episode, run.dataset.watch.alert)
        )
        for episode in firings:
            final, severity = self.ledger.episodes.get(episode.id, episode), alerts[episode.watch].severity
            pages.append(
                Notification(episode.seen, final.ended, pager.notice_of(episode), severity, [final], None)
            )
        return sorted(pages, key=lambda each: each.time)
