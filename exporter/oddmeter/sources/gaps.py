"""Gaps in Prometheus's own scrapes, and the points of a query that they make wrong."""

import logging
import math
import threading
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from oddmeter.errors import OddmeterError
from oddmeter.frame import Gap
from oddmeter.sources.client import Client
from oddmeter.sources.errors import TooSlow
from oddmeter.sources.heartbeat import SLOT, Heartbeat, Missed, Server
from oddmeter.sources.lookback import LOOKBACK, Window
from oddmeter_models.base.block import Mask

LONGEST_GAP = 86400  # seconds after which a silent server is taken to be retired
LONGEST_SHARED_GAP = 3600  # the same while others go on scraping, for series that name no server
PAGE = 6 * 3600  # seconds that are read and remembered together: fewer queries against smaller ones
_PAGES_KEPT = 128
_SETTLING = 600  # seconds for which samples and stale markers may yet arrive, and so are read again
_LOOKAHEAD = 2 * SLOT  # a scrape is known to be missed up to this long after it was due
_DELAY_SPENT = 1 / 3  # of `prometheus.delay`, at most, on looking ahead
_STRETCH = 120  # seconds in which every target is scraped, and in which a crash loop does not always crash
_STRETCHES = 5  # that show which silences between scrapes are usual
_LEAST_PAUSE = 60  # seconds, while reading fails
_PAUSE_PER_SECOND = 10  # that the failure took, so that a query that hangs holds up few ticks

log = logging.getLogger(__name__)

Times = NDArray[np.int64]


@dataclass
class _Page:
    start: int
    horizon: int = 0  # the newest time that had been asked about when it was last read
    beats: dict[Server, Mask] = field(default_factory=dict)  # [slot]
    verdicts: dict[tuple[Server, int], Missed | None] = field(default_factory=dict)  # by the last beat
    gaps: list[Gap] = field(default_factory=list)
    gaps_horizon: int = 0

    @property
    def end(self) -> int:
        return self.start + PAGE

    def is_behind(self, known: int, horizon: int) -> bool:
        return known < min(horizon, self.end + _SETTLING)


class ScrapeGaps:
    """Shared by threads. Whether a point is tainted does not depend on the range that it is read with."""

    def __init__(self, client: Client, pages_kept: int | None = _PAGES_KEPT) -> None:
        self._url, self._labels = client.url, client.settings.server_labels
        self._heartbeat = Heartbeat(client)
        self._lookahead = min(_LOOKAHEAD, int(client.settings.delay * _DELAY_SPENT))
        self._page = lru_cache(pages_kept)(_Page)
        self._lock = threading.Lock()
        self._is_failing, self._retry_at = False, 0.0

    def tainted(self, windows: Collection[Window], times: range) -> list[Gap]:
        """Those of `times` that read from a gap. If the server will not tell, only known gaps count."""
        found: set[Gap] = set()
        if not times:
            return []
        first, last = times[0] + self._lookahead, times[-1] + self._lookahead
        for near, far, tolerance in windows:
            for gap in self._between(first - far, last - near, horizon=last // SLOT * SLOT):
                if gap.end - gap.start > tolerance:
                    start = max(gap.start + near + tolerance - self._lookahead, times[0])
                    found.add(replace(gap, start=start, end=min(gap.end + far, times[-1] + 1)))
        return sorted(gap for gap in found if gap.start < gap.end)

    def _between(self, start: int, end: int, horizon: int) -> Iterator[Gap]:
        # A gap ends up to a scrape interval after its page does.
        for at in range((start - self._lookahead - LOOKBACK) // PAGE * PAGE, end + 1, PAGE):
            page = self._page(at)
            if page.is_behind(page.gaps_horizon, horizon):
                self._refresh(page, horizon)
            yield from page.gaps

    def _refresh(self, page: _Page, horizon: int) -> None:
        """While reading fails, one thread tries now and then, and the others do not wait for it."""
        if not self._lock.acquire(blocking=not self._retry_at):
            return
        began = time.monotonic()
        try:
            if began >= self._retry_at and page.is_behind(page.gaps_horizon, horizon):
                page.gaps, page.gaps_horizon = list(self._find(page, horizon)), horizon
                if self._is_failing:
                    log.info("gaps in the scrapes of %s are recognised again", self._url)
                self._is_failing, self._retry_at = False, 0.0
        except OddmeterError as error:
            self._failed(error, began)
        finally:
            self._lock.release()

    def _failed(self, error: OddmeterError, began: float) -> None:
        """One quick failure brings no pause: it may be the very restart that is to be found."""
        now = time.monotonic()
        pause = _PAUSE_PER_SECOND * (now - began)
        if self._is_failing or isinstance(error, TooSlow):
            self._retry_at = now + max(pause, _LEAST_PAUSE)
        if not self._is_failing:
            log.warning("cannot look for gaps in scrapes, so their points will be scored: %s", error)
        self._is_failing = True

    def _find(self, page: _Page, horizon: int) -> Iterator[Gap]:
        """The parts of gaps that lie in this page."""
        pages = [*map(self._page, range(page.start - LONGEST_GAP, page.start, PAGE)), page]
        for each in pages:
            self._read(each, horizon)
        after = min(horizon + SLOT, page.end)
        beats = {
            server: _times(pages, server, after) for server in {name for each in pages for name in each.beats}
        }
        for server, times in beats.items():
            for last, unusual, resumed in _unusual_silences(times, after):
                end = min(resumed, last + LONGEST_GAP)
                if end > page.start and (missed := self._verdict(page, server, last, end - SLOT, horizon)):
                    start = max(missed.at, unusual, page.start)
                    shared = min(end, _first_beat(beats.values(), last + LONGEST_SHARED_GAP))
                    named = tuple(pair for pair in zip(self._labels, server, strict=True) if pair[1])
                    # Each target is scraped again within its interval.
                    if shared > start:
                        yield Gap(start, int(shared) + missed.interval, named)
                    if end > shared and named:
                        yield Gap(start, end + missed.interval, named, only_named=True)

    def _read(self, page: _Page, horizon: int) -> None:
        if not page.is_behind(page.horizon, horizon):
            return
        start, end = max(page.start, page.horizon - _SETTLING), min(page.end, horizon + SLOT)
        slots = slice((start - page.start) // SLOT, (end - page.start) // SLOT)
        for server, beats in self._heartbeat.beats(start, end).items():
            page.beats.setdefault(server, np.zeros(PAGE // SLOT, bool))[slots] = beats
        page.horizon = horizon

    def _verdict(self, page: _Page, server: Server, last: int, until: int, horizon: int) -> Missed | None:
        """It is kept once it cannot change. Prometheus writes a stale marker over an interval late."""
        if (server, last) in page.verdicts:
            missed = page.verdicts[server, last]
            return missed if missed and missed.at <= until else None
        missed = self._heartbeat.missed(server, last, until)
        is_over = until < min(horizon, page.end - SLOT) or until >= last + LOOKBACK
        if horizon >= missed.at + 2 * missed.interval if missed else is_over:
            page.verdicts[server, last] = missed
        return missed


@lru_cache(1)
def scrape_gaps(client: Client) -> ScrapeGaps | None:
    """The one for all that read through this client, unless it is switched off."""
    return ScrapeGaps(client) if client.settings.find_gaps else None


def _times(pages: list[_Page], server: Server, before: int) -> Times:
    times = np.concatenate(
        [page.start + SLOT * np.flatnonzero(page.beats[server]) for page in pages if server in page.beats]
    )
    return times[times < before]


def _unusual_silences(beats: Times, after: int) -> list[list[int]]:
    """Of each: the last beat, when it became unusual, and the next beat. One is supposed at `after`.

    A server with few targets is silent between scrapes. That recurs in every stretch, and needs no look.
    """
    if not len(beats):
        return []
    lengths = np.diff(beats, append=after)
    stretch = beats // _STRETCH - beats[0] // _STRETCH
    longest = np.full(_STRETCHES + stretch[-1] + 1, SLOT)
    np.maximum.at(longest, _STRETCHES + stretch, lengths)
    usual = np.min([longest[stretch + back] for back in range(_STRETCHES)], axis=0)
    return [*np.column_stack([beats, beats + usual, beats + lengths])[lengths > usual].tolist()]


def _first_beat(servers: Collection[Times], since: int) -> float:
    """Of any of the servers."""
    later = (times[np.searchsorted(times, since) :] for times in servers)
    return min((int(times[0]) for times in later if len(times)), default=math.inf)
