"""Keeps a runner going for each task of this shard, as the config comes and changes."""

import logging
from collections.abc import Sequence

from oddmeter.config.schema import Config
from oddmeter.grafana.feedback import Feedback
from oddmeter.service.clock import Clock
from oddmeter.service.gathering.gatherer import Gatherer
from oddmeter.service.gathering.store import IncidentStore
from oddmeter.service.runner.runner import Runner
from oddmeter.service.shared import Shared
from oddmeter.service.tasks import Shard, Task
from oddmeter.service.ticker import Ticker
from oddmeter.service.trainer.trainer import Trainer
from oddmeter.service.viewing.record import LiveRecord
from oddmeter.sinks.remote_write import RemoteWriter
from oddmeter.sources.client import Client
from oddmeter.status import Status
from oddmeter.storage.directory import Directory

log = logging.getLogger(__name__)


class Exporter:
    """Nothing runs until `apply`."""

    def __init__(
        self,
        config: Config,
        shard: Shard,
        directory: Directory,
        training_cores: int,
        shard_urls: Sequence[str] = (),
    ) -> None:
        self.reload_problem: str | None = None
        self.own_url = ""  # for links, unless the config has an address
        self._config, self._shard = config, shard
        writer, client = RemoteWriter(config.remote_write), Client(config.prometheus)
        self._shared = Shared(Clock(), directory, Trainer(training_cores), writer, client)
        self._ticker = Ticker()
        self._runners: dict[str, Runner] = {}  # replaced whole, since other threads read it
        self._past_grafana_errors = 0
        store = IncidentStore(directory, self._report_unsaved)
        self._gatherer = Gatherer(config, shard, shard_urls, self._shared, store)
        self.record = LiveRecord(self.status, lambda: self._config, directory, shard_urls)

    def apply(self, config: Config) -> None:
        shared = self._shared
        client = shared.client if config.prometheus == self._config.prometheus else Client(config.prometheus)
        self._renew_feedback(config)
        shared.writer.configure(config.remote_write)
        shared.client, self._config = client, config
        self._gatherer.apply(config, config.web.external_url or self.own_url)

        tasks = {task.name: task for task in self._shard.tasks(config)}
        kept = {name: runner for name, runner in self._runners.items() if _suits(runner, tasks.get(name))}
        for name in self._runners.keys() - kept.keys():
            self._ticker.cancel(self._runners[name].task)
            self._runners[name].retire()
        self._runners = {name: self._run(task, kept.get(name)) for name, task in tasks.items()}
        log.info("running %d watches and partitions, %d of them unchanged", len(tasks), len(kept))

    def supervise(self) -> None:
        """Call every second or so. It does not depend on the workers, which may all be stuck."""
        self._ticker.follow_clock()
        self._shared.trainer.supervise()
        for runner in self._runners.values():
            runner.withdraw_if_stale()

    def sweep(self) -> None:
        self._shared.directory.sweep(self._runners.keys())

    def status(self) -> Status:
        watches = [runner.health.status() for runner in self._runners.values()]
        shared = self._shared
        return Status(
            watches,
            healthy=self._ticker.is_alive and shared.trainer.is_alive,
            ready=all(watch.state != "starting" for watch in watches),
            shard=self._shard.index,
            shards=self._shard.count,
            reload_problem=self.reload_problem,
            grafana_errors=self._past_grafana_errors + (shared.feedback.errors if shared.feedback else 0),
            grafana_problem=shared.feedback.problem if shared.feedback else None,
            writes=shared.writer.status(),
            paging=self._gatherer.status(),
            incidents=self._gatherer,
        )

    def close(self) -> None:
        """Scores are not withdrawn, since the next start fills the gap."""
        self._ticker.stop()
        for runner in self._runners.values():
            runner.stop()
        self._gatherer.stop()
        self._shared.trainer.close()
        if self._shared.feedback:
            self._shared.feedback.stop()
        self._shared.writer.close()

    def _run(self, task: Task, runner: Runner | None) -> Runner:
        if runner is None:
            runner = Runner(task, self._shared, wake=lambda runner: self._ticker.now(runner.tick))
        elif runner.task != task:
            runner.update(task)
        else:
            return runner
        self._ticker.every_step(task, runner.tick)
        self._ticker.now(runner.tick)
        return runner

    def _renew_feedback(self, config: Config) -> None:
        shared, old = self._shared, self._shared.feedback
        if old and (config.grafana, config.watches) == (self._config.grafana, self._config.watches):
            return
        folder = shared.directory.grafana_folder(self._report_unsaved)
        shared.feedback = Feedback(config.grafana, config.watches, folder) if config.grafana else None
        if shared.feedback:
            shared.feedback.marks = self._gatherer.marks
            shared.feedback.start()
        if old:
            old.stop()
            self._past_grafana_errors += old.errors

    def _report_unsaved(self, problem: str) -> None:
        """Of what all watches share."""
        for runner in self._runners.values():
            runner.health.failed("save", problem)


def _suits(runner: Runner, task: Task | None) -> bool:
    return task is not None and task.model_fingerprint == runner.task.model_fingerprint
