"""Reads the call graph and the changes, each from a thread of its own, since either query may hang."""

import logging
import queue
import threading
import time
from collections.abc import Callable

from oddmeter.causes.calls import CallGraph
from oddmeter.config.schema import ChangeQuery, Config, Topology
from oddmeter.incidents.changes import changes_in, mark_step
from oddmeter.incidents.records import Change
from oddmeter.service import logs
from oddmeter.service.clock import Clock
from oddmeter.service.gathering.watermark import Frontier
from oddmeter.sources.client import Client
from oddmeter.sources.topology import read_calls, read_marks

TOPOLOGY_EVERY = 600  # seconds
LOOK_BACK = 2 * 3600  # seconds of changes that a start, or the end of an outage, catches up on
PAUSE = 0.25  # seconds between looks at the clock

log = logging.getLogger(__name__)


class Context:
    """For one config."""

    def __init__(self, config: Config, client: Client, clock: Clock) -> None:
        self.calls: CallGraph | None = None if config.topology else CallGraph()  # None until it is read
        self.changes: queue.SimpleQueue[list[Change]] = queue.SimpleQueue()
        self._config, self._client, self._clock = config, client, clock
        self._step = mark_step(config.watches)
        self._read_until: dict[str, int] = {}  # by part: the points before this need not wait for it
        self._problems: dict[str, str] = {}
        self._cursors = dict.fromkeys(config.changes, 0)
        self._calls_due = 0.0  # on the monotonic clock
        self._stopping = threading.Event()

    def start(self) -> None:
        if topology := self._config.topology:
            self._start("topology", lambda until: self._read_calls(topology, until))
        if self._config.changes:
            self._start("changes", self._read_changes)

    def stop(self) -> None:
        self._stopping.set()

    def frontier(self) -> Frontier:
        return Frontier(cursors=tuple(self._read_until.values()))

    def problems(self) -> dict[str, str]:
        return dict(self._problems)

    def _start(self, part: str, read: Callable[[int], str | None]) -> None:
        self._read_until[part] = 0
        threading.Thread(target=self._run, args=(part, read), name=part, daemon=True).start()

    def _run(self, part: str, read: Callable[[int], str | None]) -> None:
        while not self._stopping.wait(PAUSE):
            until = self._config.prometheus.settled(self._clock.now(), self._step)
            if until == self._read_until[part]:
                continue
            if not (problem := read(until)):
                if self._problems.pop(part, None):
                    log.info("%s: it can be read again", part)
            elif problem != self._problems.get(part):
                log.error("%s: %s", part, problem)
                self._problems[part] = problem
            self._read_until[part] = until

    def _read_calls(self, topology: Topology, until: int) -> str | None:
        if time.monotonic() < self._calls_due:
            return None
        try:
            calls = CallGraph(read_calls(self._client, topology, until - self._step))
        except Exception as error:
            return logs.explain(error)
        if not calls.edges:
            return "its query has shown no calls in the last day"
        if not self.calls or len(calls.edges) != len(self.calls.edges):
            log.info("topology: %d pairs of a client and its server", len(calls.edges))
        self.calls, self._calls_due = calls, time.monotonic() + TOPOLOGY_EVERY
        return None

    def _read_changes(self, until: int) -> str | None:
        return "; ".join(filter(None, [self._read_kind(kind, until) for kind in self._cursors])) or None

    def _read_kind(self, kind: ChangeQuery, until: int) -> str | None:
        step = self._step
        start = min(max(self._cursors[kind], until - LOOK_BACK // step * step), until - step)
        try:
            self.changes.put(changes_in(read_marks(self._client, kind, start, until, step), kind))
        except Exception as error:
            return f"{kind.name}: {logs.explain(error)}"
        self._cursors[kind] = until
        return None
