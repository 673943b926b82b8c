"""A task's view of Prometheus: its points, and what time it is there."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oddmeter.frame import Frame
from oddmeter.service import logs
from oddmeter.service.shared import Shared
from oddmeter.service.tasks import Task
from oddmeter.sources.errors import TooExpensive, TooSlow, Unavailable
from oddmeter.sources.gaps import scrape_gaps
from oddmeter.sources.prometheus import PrometheusSource
from oddmeter.status import QueryFault


class QueryError(Exception):
    """Reading failed. Unlike a failure of scoring, that leaves the pipeline as it was."""

    def __init__(self, error: Exception, feature: str | None) -> None:
        super().__init__(logs.explain(error))
        self.feature = feature
        self.fault: QueryFault = "unavailable" if isinstance(error, Unavailable) else "wrong"
        # A server that is too slow even for the time of day is down, whatever the query.
        if isinstance(error, TooExpensive) or (isinstance(error, TooSlow) and feature):
            self.fault = "costly"


class Reader:
    def __init__(self, task: Task, shared: Shared) -> None:
        self.task = task
        self._client, self._clock, self._workers = shared.client, shared.clock, shared.workers
        gaps = scrape_gaps(self._client)
        self._source = PrometheusSource(self._client, task.watch, task.partition, math.inf, gaps)
        self._counted = 0
        self._seconds = 0.0

    @property
    def sent(self) -> dict[str, str]:
        return self._source.sent

    def settled(self) -> int:
        """The first point that is too young to read."""
        with self._querying():
            self._clock.check(self._client.server_time)
        return self.task.prometheus.settled(self._clock.now(), self.task.watch.step)

    def read(self, start: int, end: int) -> Frame:
        """The caller holds one of the workers. It is lent out meanwhile, since the read may hang."""
        self._workers.release()
        try:
            with self._querying(lambda: self._source.unanswered):
                return self._source.read(start, end)
        finally:
            self._workers.acquire()

    def usage(self) -> tuple[int, float]:
        """The samples read and the seconds spent since the last call."""
        used = self._source.samples_read - self._counted, self._seconds
        self._counted, self._seconds = self._source.samples_read, 0.0
        return used

    @contextmanager
    def _querying(self, feature: Callable[[], str | None] = lambda: None) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except Exception as error:
            raise QueryError(error, feature()) from None
        finally:
            self._seconds += time.monotonic() - began
