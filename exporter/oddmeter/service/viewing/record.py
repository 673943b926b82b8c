"""The record of a running exporter. Every shard holds the whole ledger, and asks the others for the rest."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from oddmeter.config.schema import Config, Web
from oddmeter.errors import OddmeterError
from oddmeter.frame import Labels
from oddmeter.incidents.records import Episode, Incident, Notice
from oddmeter.service.tasks import Shard
from oddmeter.service.viewing.shard import (
    HealthCheck,
    Lookup,
    OtherShard,
    OwnShard,
    Question,
    Replay,
    Search,
    task_of_series,
)
from oddmeter.service.viewing.snapshots import Snapshots
from oddmeter.status import Status
from oddmeter.storage.directory import Directory
from oddmeter.web import catalogue, health
from oddmeter.web.record import Past, SeriesId, reading_of
from oddmeter.web.shapes import Entry, Found, Heading, Health, Points, Problem
from oddmeter.wording import counted

WATCHES_NAMED = 3  # beside a problem


class LiveRecord:
    def __init__(
        self,
        status: Callable[[], Status],
        config: Callable[[], Config],
        directory: Directory,
        shard_urls: Sequence[str] = (),
    ) -> None:
        self._status, self._config, self._own = status, config, OwnShard(status, config, directory)
        self._others = {
            index: OtherShard(index, url, lambda: self.web.shard_headers)
            for index, url in enumerate(shard_urls)
        }
        self._snapshots = Snapshots(status, config)

    @property
    def web(self) -> Web:
        return self._config().web

    def answer(self, question: str) -> bytes:
        return self._own.answer(question)

    def past(self) -> Past:
        return self._snapshots.fresh().past

    def heading(self, open_count: int, paging: int, found: Health | None) -> Heading:
        assert found
        config, series = self._config(), Counter[str]()
        for row in found.watches:
            series.update(row.series)
        scored, faults = (
            series["scored"] + series["young"],
            [each for each in found.problems if each.is_fault],
        )
        if paging:
            headline = f"{counted(paging, 'incident')} {'is' if paging == 1 else 'are'} paging"
        elif faults:
            headline = f"{counted(len(faults), 'problem')} with oddmeter"
        elif open_count:
            headline = f"{counted(open_count, 'open incident')}, and no page"
        else:
            headline = "No open incidents" if scored else "No scores yet"
        anomalous = series["anomalous"]
        text = (
            f"{counted(scored, 'series')} scored, of which {anomalous:,} {'is' if anomalous == 1 else 'are'} "
        )
        return Heading(
            "live",
            f"{len(config.watches):,} watches" if len(config.watches) > 1 else config.watches[0].name,
            config.prometheus.display_url,
            config.watches[0].timezone,
            headline,
            [f"{text}anomalous now.", *filter(None, [self._status().paging.advice and self._bar()])],
            notes=[_note(each) for each in found.problems if each.is_fault or each.title in health.TOLD],
        )

    def notice(self, incident: Incident) -> Notice:
        return self._snapshots.last.pager.notice(incident)

    def reading(self, episode: Episode) -> str:
        return reading_of(episode, self._snapshots.last.writer)

    def search(self, text: str, limit: int) -> Found:
        answers, silent = self._ask_all(Search(text, limit))
        found = catalogue.merged(answers, limit)
        found.notes += [f"The series of shard {index} are left out: {why}." for index, why in silent.items()]
        return found

    def entry(self, series: SeriesId) -> Entry | None:
        return next(filter(None, self._ask_all(Lookup(series))[0]), None)

    def points(
        self, series: SeriesId, labels: Labels, features: Sequence[str], span: range, is_bare: bool
    ) -> Points:
        config, status = self._config(), self._status()
        task = task_of_series(config, series.watch, labels)
        owner = next(at for at in range(status.shards) if task in Shard(at, status.shards).tasks(config))
        # Any shard can read the values. Only the owner has the model.
        shard = (
            self._own if owner == status.shard or owner in status.paging.silent else self._others.get(owner)
        )
        end = min(span.stop, config.prometheus.settled(time.time(), task.watch.step))
        points: Points = (shard or self._own).ask(
            Replay(series, dict(labels), list(features), span.start, end, is_bare)
        )
        return points

    def health(self) -> Health:
        answers, silent = self._ask_all(HealthCheck())
        return health.merged(answers, silent, self._status(), bool(self._others), self._snapshots.is_behind)

    def _bar(self) -> str:
        bar, wanted = self._status().paging.bar, self._config().alerting.pages_per_week
        return f"To keep to {counted(wanted, 'page')} a week, the bar is at a gravity of {bar.gravity:.2g}."

    def _ask_all(self, question: Question) -> tuple[list[Any], Mapping[int, str]]:
        """The answers, and why each shard that gave none did not. One known to be silent is not asked."""
        status = self._status()
        silent = dict(status.paging.silent)
        others = {at: each for at, each in self._others.items() if at != status.shard and at not in silent}
        with ThreadPoolExecutor(max(len(others), 1)) as pool:
            pending = {at: pool.submit(each.ask, question) for at, each in others.items()}
            answers = [self._own.ask(question)]
        for at, future in pending.items():
            try:
                answers.append(future.result())
            except OddmeterError as error:
                silent[at] = str(error)
        return answers, silent


def _note(problem: Problem) -> str:
    named, rest = ", ".join(problem.watches[:WATCHES_NAMED]), len(problem.watches[WATCHES_NAMED:])
    return problem.title + f": {named}" * bool(named) + f" and {rest:,} more" * bool(rest) + "."
