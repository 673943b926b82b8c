"""The one thread that takes episodes through the pager, or copies the shard that does, and then publishes."""

import logging
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from oddmeter.config.schema import Config
from oddmeter.grafana.episodes import Mark, marks_of
from oddmeter.incidents.ledger import Hindcast
from oddmeter.incidents.notice import describe_bar
from oddmeter.incidents.pager import Pager
from oddmeter.incidents.records import Change, Episode
from oddmeter.incidents.timing import Timing
from oddmeter.service import logs
from oddmeter.service.gathering.context import Context
from oddmeter.service.gathering.journal import Journal, Snapshot, unknown_to
from oddmeter.service.gathering.outbox import Checkpoint
from oddmeter.service.gathering.remote import (
    Offer,
    Polling,
    RemoteShard,
    Report,
    leader_among,
    successor_among,
)
from oddmeter.service.gathering.store import IncidentStore
from oddmeter.service.gathering.watermark import Frontier, Watermark
from oddmeter.service.shared import Shared
from oddmeter.service.tasks import Shard
from oddmeter.service.ticker import LONGEST_SLEEP, SPREAD
from oddmeter.sinks.alerts import ActiveAlerts
from oddmeter.status import AlertSample, IncidentStatus

LEAST_WAIT = 3  # seconds that a point waits for other watches, however short the steps
LONGEST_IDLE = 1.0  # seconds between rounds, without news
GIVE_UP = 900  # seconds after which a lost shard's episodes end: longer than a pod takes to move
FIRST_TICKS = 60  # seconds that stored alerts wait for new scores, which may show them to be over
WRITE_EVERY = 60  # seconds between remote writes of alerts that have not changed
STUCK_AFTER = 120  # seconds in one round
PAUSE = 0.05  # seconds between rounds, so that ticks that end together share one

log = logging.getLogger(__name__)


class Gatherer:
    """Only its own thread changes the ledger, and it holds the lock while it does."""

    def __init__(
        self, config: Config, shard: Shard, urls: Sequence[str], shared: Shared, store: IncidentStore
    ) -> None:
        self._config, self._shard, self._shared, self._store = config, shard, shared, store
        self._lock, self._stopping = threading.RLock(), threading.Event()
        self._journal, self._alerts, self._watermark = Journal(store), ActiveAlerts(), Watermark()
        self._report, self._offer = Report(shard.index, shard.count, version=self._journal.version), Offer()
        self._remotes = [
            RemoteShard(
                index,
                url,
                self._polling,
                lambda: self._report,
                shared.hindcasts,
                shared.outbox.news.set,
                self._headers,
            )
            for index, url in enumerate(urls)
            if index != shard.index
        ]
        self._context = Context(config, shared.client, shared.clock)
        self._pager = Pager(config.watches, config.alerting, self._journal.ledger)
        self._wanted, self._applied = (config, ""), (config, "")  # with the address for links
        self._leader: int | None = None
        self._copied: int | None = None  # the shard whose ledger this is
        self._hindcasts: dict[str, Hindcast] = {}
        self._merged: set[str] = set()  # so that one that is trimmed at once does not come back
        self._annotated: Sequence[Change] = ()
        self._shown: object = None  # what the alerts were last updated for
        self._unconfirmed: deque[tuple[int, float, Sequence[AlertSample]]] = deque()
        self._status = IncidentStatus()
        self._problem: str | None = None
        self._has_caught_up = False
        self._started = self._last_round = self._led_at = self._write_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="gatherer", daemon=True)
        store.folder.tidy()

    def apply(self, config: Config, external_url: str) -> None:
        """Before any task of this config ticks. The first call starts it."""
        is_first, shared = self._thread.ident is None, self._shared
        stored = self._store.load("episodes", dict[str, Checkpoint]) if is_first else None
        shared.outbox.configure(self._shard.tasks(config), stored or {})
        shared.hindcasts.configure((Shard() if self._remotes else self._shard).tasks(config))
        self._wanted = config, external_url
        shared.outbox.news.set()
        if is_first:
            self._thread.start()
            for remote in self._remotes:
                threading.Thread(target=remote.run, args=[self._stopping], name="remote", daemon=True).start()

    def stop(self) -> None:
        """Nothing is left to save."""
        self._stopping.set()
        self._context.stop()

    @contextmanager
    def reading(self) -> Iterator[Pager]:
        with self._lock:
            yield self._pager

    def status(self) -> IncidentStatus:
        lost = "; ".join(filter(None, [each.problem for each in self._remotes if each.is_lost]))
        problems = {"pager": self._fault(), "shards": lost, **self._context.problems()}
        silent = {each.index: problem for each in self._remotes if (problem := each.problem)}
        return replace(
            self._status, problems={part: text for part, text in problems.items() if text}, silent=silent
        )

    def answer(self, part: str) -> bytes | None:
        if self._fault() or not self._report.offer:  # an empty one would disown its open episodes
            return None
        match part.split("/"):
            case ["report"]:
                return msgspec.json.encode(self._report)
            case ["offer"]:
                return msgspec.json.encode(self._offer)
            case ["hindcast", task] if hindcast := self._shared.hindcasts.known.get(task):
                return msgspec.json.encode(hindcast)
            case ["ledger" | "recent"]:
                with self._lock:
                    journal = self._journal
                    return msgspec.json.encode(journal.whole() if part == "ledger" else journal.recent_part())
        return None

    def marks(self) -> list[Mark]:
        """For Grafana, from one shard only."""
        with self._lock:
            return marks_of(self._pager, self._config.watches) if self._leads else []

    @property
    def _leads(self) -> bool:
        return self._leader == self._shard.index

    @property
    def _polling(self) -> Polling:
        return Polling.at_step(min(watch.step for watch in self._config.watches))

    def _headers(self) -> dict[str, str]:
        return self._wanted[0].web.shard_headers

    def _fault(self) -> str | None:
        is_stuck = time.monotonic() - self._last_round > STUCK_AFTER
        return "incidents have not been reviewed for minutes" if is_stuck else self._problem

    def _run(self) -> None:
        news = self._shared.outbox.news
        while not self._stopping.wait(PAUSE):
            news.clear()
            try:
                self._round()
                self._problem = None
            except Exception as error:
                self._problem = logs.explain(error)
                self._leader = None  # so that the next round begins from the ledger
                self._stopping.wait(LEAST_WAIT)
            self._last_round = time.monotonic()
            news.wait(LONGEST_IDLE)

    def _round(self) -> None:
        """Whatever others can see has been saved first."""
        if self._wanted is not self._applied:
            self._configure()
        frontier = self._shared.outbox.frontier()
        if contents := self._shared.outbox.take():
            self._store.save("episodes", contents.checkpoints)
            self._change_offer(waiting=contents.waiting, open=contents.open)
        frontiers, before = [frontier, self._context.frontier()], self._journal.version
        with self._lock:
            self._elect()
            self._take_context()
            if self._leads:
                self._decide(frontiers)
            else:
                self._copy()
        self._journal.save()
        self._report = replace(
            self._report,
            leader=self._leader,
            version=self._journal.version,
            frontier=frontier,
            hindcasts=self._shared.hindcasts.listing(),
        )
        self._publish()
        if self._journal.version != before:
            self._shared.outbox.acknowledge(self._journal.ledger)

    def _configure(self) -> None:
        self._applied = config, _ = self._wanted
        if not self._remotes:  # shards that each page by themselves share the rate
            share = {"pages_per_week": config.alerting.pages_per_week / self._shard.count}
            config = config.model_copy(update={"alerting": config.alerting.model_copy(update=share)})
        self._config, self._shown = config, None
        self._context.stop()
        self._context = Context(config, self._shared.client, self._shared.clock)
        self._context.start()
        for remote in self._remotes:
            remote.polling = self._polling
        with self._lock:
            self._pager.configure(config.watches, config.alerting)
            self._pager.now, self._pager.bar = self._journal.now, self._journal.bar

    def _change_offer(self, **changes: object) -> None:
        self._offer = replace(self._offer, **changes)
        self._report = replace(self._report, offer=uuid.uuid4().hex)

    def _elect(self) -> None:
        index, now = self._shard.index, time.monotonic()
        present = [remote for remote in self._remotes if not remote.is_lost]
        reports = {each.index: poll.report for each in present if (poll := each.last_poll)}
        reports[index] = replace(self._report, leader=self._leader)
        leader = leader_among(reports)
        if leader is not None or len(reports) <= len(present):
            self._led_at = now
        # The successor may be following a shard that cannot be reached from here.
        elif successor_among(reports) == index or now - self._led_at > self._polling.lost_after:
            leader = index
            self._journal.rebase(1 + max(each.version.term for each in reports.values()))
            self._renew_pager()
            self._watermark, self._copied = Watermark(), index
        if self._remotes and leader not in (None, self._leader):
            log.info("shard %d gathers the incidents", leader)
        self._leader = leader

    def _renew_pager(self) -> None:
        calls, journal = self._pager.calls, self._journal
        self._pager, self._hindcasts = Pager(self._config.watches, self._config.alerting, journal.ledger), {}
        self._pager.calls, self._pager.now, self._pager.bar = calls, journal.now, journal.bar

    def _take_context(self) -> None:
        pager, context, feedback = self._pager, self._context, self._shared.feedback
        pager.calls = context.calls or pager.calls
        changes = [change for _ in range(context.changes.qsize()) for change in context.changes.get()]
        if feedback and (annotated := feedback.changes) != self._annotated:
            changes, self._annotated = [*changes, *annotated], annotated
        if changes:
            pager.ledger.add_changes(changes)
        if (known := self._shared.hindcasts.known) is not self._hindcasts:
            self._hindcasts, pager.ledger.hindcasts = known, {}
            for task, hindcast in known.items():
                pager.add_hindcast(task, hindcast)

    def _decide(self, frontiers: list[Frontier]) -> None:
        offers = {self._shard.index: self._offer}
        for remote in self._remotes:
            if (poll := remote.last_poll) and poll.offer and not remote.is_lost:
                offers[remote.index] = poll.offer
                frontiers.append(poll.report.frontier)
            elif not remote.is_lost:
                frontiers.append(Frontier())
        for offer in offers.values():
            self._merge(offer.unmerged)
        slowest = min(max(watch.step for watch in self._config.watches), LONGEST_SLEEP)
        ready = self._watermark.ready(frontiers, max(2 * SPREAD * slowest, LEAST_WAIT), time.monotonic())
        pager, ledger = self._pager, self._journal.ledger
        if pager.now > self._shared.clock.now() + LONGEST_SLEEP:  # the clock has gone back
            pager.now = ready
        offered = (episode for offer in offers.values() for episode in offer.waiting)
        news = [episode for episode in offered if episode.seen <= ready and ledger.is_news(episode)]
        self._has_caught_up |= ready > 0
        if news or ready > pager.now:
            try:
                pager.observe(news, ready)
                news += (orphans := self._orphans(offers))
                pager.abandon(
                    orphans,
                    ready,
                    self._watches_of(each.index for each in self._remotes if each.index not in offers),
                )
            finally:
                self._journal.note(news, pager.now, pager.bar)

    def _merge(self, unmerged: Snapshot) -> None:
        ledger = self._journal.ledger
        offered = [each for each in unmerged.incidents if each.id not in self._merged]
        self._merged.update(each.id for each in offered)
        if incidents := [each for each in offered if not ledger.find(each.id)]:
            self._journal.insert([each for each in unmerged.episodes if ledger.is_news(each)], incidents)
            self._journal.rebase(self._journal.version.term)
            self._renew_pager()
            self._take_context()

    def _orphans(self, offers: dict[int, Offer]) -> list[Episode]:
        """Open episodes that no tracker goes on with. Each is held a while, for a new one to follow."""
        config, now, episodes = self._config, self._pager.now, self._journal.ledger.episodes
        claimed = {key for offer in offers.values() for key in offer.open}
        unclaimed = (episodes.get(key) for key in self._journal.recent.keys() - claimed)
        if not (found := [each for each in unclaimed if each and not each.ended]):
            return []
        ending = {each.id for offer in offers.values() for each in offer.waiting if each.ended}
        away = [each.index for each in self._remotes if each.index not in offers and each.silence < GIVE_UP]
        unsure = self._watches_of(away)
        concerned = {each.watch for each in found}
        holds = {watch.name: Timing.of(watch).hold for watch in config.watches if watch.name in concerned}
        return [
            each
            for each in found
            if each.id not in ending
            and each.watch not in unsure
            and abs(now - each.last) > holds.get(each.watch, -1)
        ]

    def _watches_of(self, shards: Iterable[int]) -> set[str]:
        count = self._shard.count
        return {task.watch.name for index in shards for task in Shard(index, count).tasks(self._config)}

    def _copy(self) -> None:
        journal = self._journal
        for remote in self._remotes:
            if not (snapshots := remote.snapshots):
                continue
            (whole, recent), own = snapshots, journal.ledger
            if whole and remote.index == self._leader:
                journal.replace(whole)
                if self._copied != remote.index or self._offer.unmerged.incidents:
                    self._change_offer(unmerged=unknown_to(journal.ledger, own))
                journal.insert(self._offer.unmerged.episodes, self._offer.unmerged.incidents)
                self._renew_pager()
            if remote.index == self._leader and journal.fits(recent):
                journal.add(recent)
                self._pager.now, self._pager.bar = journal.now, journal.bar
            self._report = replace(self._report, version=journal.version)
            remote.snapshots = None
        for remote in self._remotes:
            if remote.index == self._leader and remote.last_poll:
                is_copy = remote.last_poll.report.version.base == journal.version.base
                self._copied = remote.index if is_copy else self._copied
                self._has_caught_up |= (
                    is_copy and remote.last_poll.report.version.serial <= journal.version.serial
                )

    def _publish(self) -> None:
        journal, config, now = self._journal, self._config, time.monotonic()
        is_due = self._has_caught_up or now - self._started > FIRST_TICKS
        if is_due and self._shown != journal.version:
            self._shown = journal.version
            samples = self._alerts.update(
                self._pager, journal.recent.values(), config.watches, self._applied[1]
            )
            self._unconfirmed.append((journal.version.serial, now, samples))
        before = self._status
        alerts, advice = before.alerts, describe_bar(journal.bar, config.alerting.pages_per_week)
        while self._unconfirmed and self._is_safe(*self._unconfirmed[0][:2]):
            alerts = self._unconfirmed.popleft()[2]
        opened = sum(each.ended is None for each in journal.ledger.incidents.values())
        self._status = IncidentStatus(alerts, journal.bar, advice, opened, self._leads)
        if advice != before.advice:
            log.info("%s", advice or "The bar is at 0: every lasting fault pages.")
        if alerts != before.alerts or now >= self._write_at:
            self._shared.writer.publish_alerts(alerts, self._shard.index, self._shared.clock.now())
            self._write_at = now + WRITE_EVERY

    def _is_safe(self, serial: int, since: float) -> bool:
        """Once another shard has it, since a successor that knew nothing of a page would send its own."""
        present = [each for each in self._remotes if not each.is_lost]
        if not (self._leads and present) or time.monotonic() - since > self._polling.lost_after:
            return True
        versions = [poll.report.version for each in present if (poll := each.last_poll)]
        return any(each.term == self._journal.version.term and each.serial >= serial for each in versions)
