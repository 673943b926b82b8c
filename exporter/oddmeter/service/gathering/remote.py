"""The other shards, and which of them gathers.

Each shard only ever reads from the others. The one that gathers reads their episodes, and they read its
ledger. There is no quorum: shards that cannot reach each other each page, rather than none.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from oddmeter.config.schema import Endpoint
from oddmeter.errors import OddmeterError
from oddmeter.http import Session
from oddmeter.incidents.ledger import Hindcast
from oddmeter.incidents.records import Episode, EpisodeId
from oddmeter.service import logs
from oddmeter.service.gathering.journal import Snapshot, Version
from oddmeter.service.gathering.store import Hindcasts
from oddmeter.service.gathering.watermark import Frontier

Data = TypeVar("Data")

REPORT_TIMEOUT, TIMEOUT = "10s", "60s"
LARGEST_REPLY = 2**30  # bytes
POLLS_A_STEP = 20  # sooner pages against CPU time, which a poll costs at both ends
LEAST_POLL, LONGEST_POLL, LONGEST_RETRY = 0.2, 3.0, 1.0  # seconds
LOST_AFTER_RETRIES = 15

log = logging.getLogger(__name__)


class Polling(NamedTuple):
    """In seconds."""

    interval: float
    retry: float  # after a poll that failed
    lost_after: float  # without an answer, before the others go on without a shard

    @classmethod
    def at_step(cls, step: int) -> "Polling":
        interval = min(max(step / POLLS_A_STEP, LEAST_POLL), LONGEST_POLL)
        retry = min(interval, LONGEST_RETRY)
        return cls(interval, retry, LOST_AFTER_RETRIES * retry)


class Report(Struct, frozen=True):
    """What a shard says of itself."""

    index: int
    count: int
    leader: int | None = None  # the shard that it takes to be gathering
    version: Version = Version()  # of the ledger that it has saved
    frontier: Frontier = Frontier()
    offer: str = ""  # changes with its offer
    hindcasts: dict[str, str] = {}


class Offer(Struct, frozen=True):
    """What it has for the ledger."""

    waiting: list[Episode] = []
    open: list[EpisodeId] = []  # those that it goes on with
    unmerged: Snapshot = Snapshot()


@dataclass(frozen=True)
class Poll:
    report: Report
    offer: Offer | None = None  # read only by the shard that gathers; it is as new as the report


class RemoteShard:
    """Reads one other shard, from a thread of its own."""

    def __init__(
        self,
        index: int,
        url: str,
        polling: Polling,
        own: Callable[[], Report],
        hindcasts: Hindcasts,
        wake: Callable[[], None],
        headers: Callable[[], Mapping[str, str]],
    ) -> None:
        self.index = index
        self.polling = polling
        self.last_poll: Poll | None = None
        self.snapshots: tuple[Snapshot | None, Snapshot] | None = (
            None  # its whole ledger if need be, and recent
        )
        self.problem: str | None = None
        self._own, self._hindcasts, self._wake, self._headers = own, hindcasts, wake, headers
        self._quick, self._bulk = (
            Session(Endpoint(url=url, timeout=timeout), LARGEST_REPLY)
            for timeout in (REPORT_TIMEOUT, TIMEOUT)
        )
        self._failing: tuple[float, float] | None = None  # from and until, on the monotonic clock

    @property
    def silence(self) -> float:
        """Seconds of failed polls. A time in which this process itself stood still is not held against it."""
        return failing[1] - failing[0] if (failing := self._failing) else 0.0

    @property
    def is_lost(self) -> bool:
        return self.silence > self.polling.lost_after

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            began, was_lost = time.monotonic(), self.is_lost
            try:
                self._poll()
            except Exception as error:
                self.problem = f"shard {self.index}: {logs.explain(error)}"
                self._failing = self._failing[0] if self._failing else began, time.monotonic()
            else:
                self.problem = self._failing = None
            if self.is_lost and not was_lost:
                log.warning("going on without %s", self.problem)
            elif was_lost and not self._failing:
                log.info("shard %d answers again", self.index)
            stopping.wait(self.polling.retry if self._failing else self.polling.interval)

    def _poll(self) -> None:
        report, own, before = self._get(self._quick, "report", Report), self._own(), self.last_poll
        if (report.index, report.count) != (self.index, own.count):
            raise OddmeterError(f"{self._quick.url} is shard {report.index} of {report.count}")
        offer = None
        if own.leader == own.index:
            offer = before.offer if before and before.report.offer == report.offer else None
            offer = offer or self._get(self._bulk, "offer", Offer)
        if own.leader == report.leader == self.index and report.version != own.version and not self.snapshots:
            is_based = report.version.base == own.version.base
            whole = None if is_based else self._get(self._bulk, "ledger", Snapshot)
            self.snapshots = whole, self._get(self._bulk, "recent", Snapshot)
        self.last_poll = Poll(report, offer)
        if self.snapshots or not before or before.report != report:
            self._wake()
        for task, fingerprint in report.hindcasts.items():
            if self._hindcasts.lacks(task, fingerprint):
                self._hindcasts.add(task, fingerprint, self._get(self._bulk, f"hindcast/{task}", Hindcast))

    def _get(self, session: Session, part: str, shape: type[Data]) -> Data:
        reply = session.get(f"{session.url}/-/shard/{part}", headers=self._headers())
        if reply.status_code != 200:
            raise OddmeterError(f"{session.url} answered {session.describe(reply)}")
        try:
            return msgspec.json.decode(reply.content, type=shape)
        except msgspec.DecodeError:
            raise OddmeterError(f"{session.url} does not answer as this version of oddmeter does") from None


def leader_among(reports: Mapping[int, Report]) -> int | None:
    """Of those that gather already. Where there are two, the one with more shards behind it goes on."""

    def standing(index: int) -> tuple[int, int, int]:
        return sum(each.leader == index for each in reports.values()), reports[index].version.term, -index

    return max((index for index, each in reports.items() if each.leader == index), key=standing, default=None)


def successor_among(reports: Mapping[int, Report]) -> int:
    """The one with the newest ledger."""
    return max(
        reports, key=lambda index: (reports[index].version.term, reports[index].version.serial, -index)
    )
