"""Runners on a clock that the test moves, reading a made-up fleet and fitting in this process."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from oddmeter.service.runner import reader
from oddmeter.service.runner.runner import Runner
from oddmeter.service.shared import Shared
from oddmeter.service.tasks import Shard
from oddmeter.service.trainer import jobs
from oddmeter.service.trainer.progress import Progress
from oddmeter.sinks.remote_write import RemoteWriter
from oddmeter.sources.client import Client
from oddmeter.storage.directory import Directory


class Simulation(ExitStack):
    """It is the runners' clock and their trainer."""

    def __init__(self, config, fleet, directory, feedback=None):
        super().__init__()
        self.config, self.fleet, self.fits, self._now = config, fleet, 0, 0
        for module in (reader, jobs):
            self.enter_context(patch.object(module, "PrometheusSource", lambda *_: fleet))
        self.writer = RemoteWriter(config.remote_write, retry_waits=(0.02,) * 3000)
        self.callback(self.writer.close)
        storage = Directory(directory)
        self.callback(storage._lock.release)  # as the end of a process does
        self.shared = Shared(self, storage, self, self.writer, Client(config.prometheus), feedback)
        self.runners = [Runner(task, self.shared, wake=lambda _: None) for task in Shard().tasks(config)]

    def wake(self, point):
        """Wake the runners as this point settles."""
        self._now = self.fleet.at(point) + self.config.prometheus.delay
        for runner in self.runners:
            runner.tick()

    def tick(self, *points):
        """Gives the first watch's scores at the last of the points, by pod."""
        for point in points:
            self.wake(point)
        return self.scores(self.statuses()[0])

    def statuses(self):
        return [runner.health.status() for runner in self.runners]

    def scores(self, status):
        assert status.problem is None
        scores = np.full(len(self.fleet.labels), np.nan)
        scores[[int(labels["pod"]) for labels in status.latest.labels]] = status.latest.scores.score[:, 0]
        return scores

    def now(self):
        return self._now

    def check(self, server_time):
        pass

    def submit(self, request):
        self.fits += 1
        request.deliver(jobs.run_job(request.prepare(), request.on_unsaved, Progress()))
