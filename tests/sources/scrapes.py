"""What a Prometheus would have stored from scraping some services, with its gaps and their faults."""

import time

import numpy as np

from oddmeter.sinks.wire import STALE
from oddmeter.sources.gaps import PAGE

MINUTE, HOUR = 60, 3600
START = (int(time.time()) // PAGE - 8) * PAGE


class Scrapes:
    """Each service has one target, with a counter that grows by about 100 a second. Times are from START."""

    def __init__(self, services=6, interval=15, length=2 * HOUR, **server):
        self.labels = [{"service": str(service), **server} for service in range(services)]
        self.seconds = np.arange(length)
        phases = np.arange(services)[:, None] * interval // services + 2
        self.due = (self.seconds - phases) % interval == 0
        counts = np.random.default_rng(0).poisson(100, self.due.shape).cumsum(axis=1)
        self.up, self.counter = np.where(self.due, 1.0, np.nan), np.where(self.due, counts, np.nan)

    def stop(self, start, end=None):
        """Prometheus itself does."""
        self.up[:, start:end] = self.counter[:, start:end] = np.nan
        return self

    def remove(self, services, start):
        for service in services:
            self._end(self.up, service, start)
            self._end(self.counter, service, start)
        return self

    def fail(self, services, start):
        for service in services:
            self._end(self.counter, service, start)
            self.up[service, start:] *= 0
        return self

    def store(self, server, counter, up="up", until=None, since=0):
        kept = slice(since, until)
        for name, values in ((up, self.up), (counter, self.counter)):
            labels = [{"__name__": name, **each} for each in self.labels]
            server.seed(labels, START + self.seconds[kept], values[:, kept])

    def _end(self, values, service, start):
        values[service, start:] = np.nan
        values[service, start + self.due[service, start:].argmax()] = STALE
