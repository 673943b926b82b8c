"""Copies of the ledger, so that paging never waits for a page, nor a page for a pager that is stuck."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from oddmeter.causes.calls import CallGraph
from oddmeter.config.schema import Config
from oddmeter.incidents.ledger import KEEP, Ledger
from oddmeter.incidents.notice import Writer
from oddmeter.incidents.pager import Pager
from oddmeter.service.viewing.shard import links_of
from oddmeter.status import Status
from oddmeter.web.record import Past

SHORTEST_TIMELINE = 3600  # seconds
PATIENCE = 3.0  # seconds of waiting for the pager, after which the last copy is shown


class Snapshot(NamedTuple):
    past: Past
    pager: Pager  # it only writes notices
    writer: Writer


class Snapshots:
    def __init__(self, status: Callable[[], Status], config: Callable[[], Config]) -> None:
        self._status, self._config = status, config
        self._lock = threading.Lock()
        self._copying: threading.Thread | None = None
        self._wanted_since: float | None = None  # on the monotonic clock
        self._state: object = None  # that the last copy was of
        self._last: Snapshot | None = None

    @property
    def is_behind(self) -> bool:
        return (since := self._wanted_since) is not None and time.monotonic() - since >= PATIENCE

    @property
    def last(self) -> Snapshot:
        return self._last or _snapshot(Ledger(), 0, CallGraph(), self._config())

    def fresh(self) -> Snapshot:
        with self._lock:
            since = self._wanted_since = self._wanted_since or time.monotonic()
            if not (self._copying and self._copying.is_alive()):
                self._copying = threading.Thread(target=self._copy, name="snapshot", daemon=True)
                self._copying.start()
            copying = self._copying
        copying.join(since + PATIENCE - time.monotonic())
        return self.last

    def _copy(self) -> None:
        config, status, ledger = self._config(), self._status(), None
        assert status.incidents
        with status.incidents.reading() as pager:
            live, now, calls = pager.ledger, pager.now, pager.calls
            sizes = len(live.episodes), len(live.incidents), len(live.changes)
            # A watch that lags can page while the time and the sizes stand still.
            state = id(config), id(live), now, sizes, status.paging.alerts
            if state != self._state:
                ledger = _copy_of(live)
        if ledger:
            self._state, self._last = state, _snapshot(ledger, now, calls, config)
        with self._lock:
            self._copying = self._wanted_since = None


def _copy_of(live: Ledger) -> Ledger:
    ledger = Ledger()
    ledger.episodes, ledger.hindcasts = live.episodes.copy(), live.hindcasts.copy()
    ledger.changes, ledger.since = live.changes, live.since
    ledger.incidents = {
        name: each if each.ended else replace(each, pages=each.pages.copy(), members=each.members.copy())
        for name, each in live.incidents.items()
    }
    return ledger


def _snapshot(ledger: Ledger, now: int, calls: CallGraph, config: Config) -> Snapshot:
    end, watches = now or int(time.time()), {watch.name: watch for watch in config.watches}
    ledger.since = max(ledger.since or end, end - KEEP)
    start = min(ledger.since, end - SHORTEST_TIMELINE)
    pager = Pager(config.watches, config.alerting)
    pager.ledger, pager.calls, pager.now = ledger, calls, end
    past = Past(ledger, start, end, watches, config.alerting, calls, links_of(config))
    return Snapshot(past, pager, Writer(config.watches))
