"""One fit of one task: gathering its history, and training on it."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from oddmeter.config.schema import Incident, Prometheus
from oddmeter.errors import OddmeterError
from oddmeter.frame import Source
from oddmeter.incidents.ledger import Hindcast
from oddmeter.packing import pack, unpack
from oddmeter.pipeline.model import Model
from oddmeter.service import logs
from oddmeter.service.tasks import Task
from oddmeter.service.trainer.hindcasting import run_stored_hindcast
from oddmeter.service.trainer.progress import Progress, TimedHistory
from oddmeter.sources.client import Client
from oddmeter.sources.errors import despite_timeouts
from oddmeter.sources.gaps import scrape_gaps
from oddmeter.sources.prometheus import PrometheusSource
from oddmeter.storage import files
from oddmeter.training import capacity
from oddmeter.training.archive import MOST_POINTS, Archive
from oddmeter.training.schedule import why_untrainable
from oddmeter.training.train import TrainingData, train
from oddmeter_models.base.block import Arrays, Keys
from oddmeter_models.fitting import Map, is_carried

log = logging.getLogger(__name__)

_clients: list[Client] = []


@dataclass(frozen=True)
class FitJob:
    task: Task
    until: int
    tracked: Keys
    refused: int
    last_model: Path
    incidents: Sequence[Incident] = ()
    archive: Path | None = None  # None if the storage directory is not ours to write to
    is_refit: bool = False  # of the history that the last fit stored, so nothing is fetched unless it is gone
    is_hindcast: bool = False  # of what the last fit stored, in place of a fit
    cores: int = 1

    @property
    def entities(self) -> int:
        return len(self.tracked) + self.refused

    @property
    def is_small(self) -> bool:
        return capacity.is_small(self.task.watch, self.entities)

    @property
    def readers(self) -> int:
        """Over `max_series`, what is kept depends on where chunks end, for which two readers would race."""
        if self.is_small or self.refused:
            return 1
        return min(capacity.READERS, self.cores, self.task.prometheus.max_concurrent_queries)


@dataclass(frozen=True)
class FitResult:
    model: Model | None = None
    problem: str | None = None
    samples_read: int = 0
    seconds: float = 0.0
    gave_way: bool = False  # it stalled, and was ended for the sake of others
    hindcast: Hindcast | None = None


def run_job(job: FitJob, on_unsaved: Callable[[str], None], progress: Progress) -> FitResult:
    task, began = job.task, time.monotonic()
    if job.is_hindcast:
        try:
            hindcast = run_stored_hindcast(task, job.last_model, job.archive)
        except Exception as error:
            return FitResult(problem=logs.explain(error))
        return FitResult(hindcast=hindcast, seconds=time.monotonic() - began)
    if problem := why_untrainable(task.watch):
        return FitResult(problem=problem)
    model, client = None, _client_for(task.prometheus)
    watch = task.watch.model_copy(update={"limit": None})  # a fit learns nothing from the limit's own past
    sources = [
        PrometheusSource(client, watch, task.partition, MOST_POINTS, scrape_gaps(client))
        for _ in range(job.readers)
    ]
    progress.samples_read = lambda: sum(source.samples_read for source in sources)
    try:
        archive = Archive(watch, job.until, job.archive, task.history_fingerprint, job.tracked, on_unsaved)
        data = _gather(job, archive, sources)
        with ThreadPoolExecutor(job.cores) as pool:
            model = _train(job, replace(data, history=TimedHistory(data.history, progress)), pool.map)
        model.arrays["source"] = pack(task.history_fingerprint)
    except Exception as error:
        problem = logs.explain(error)
    return FitResult(model, problem, progress.samples_read(), time.monotonic() - began)


def _client_for(prometheus: Prometheus) -> Client:
    """Fits in a row share one, so that gaps in scrapes are looked for once."""
    # Its last slot is kept for another watch.
    settings = prometheus.model_copy(update={"max_concurrent_queries": capacity.READERS + 1})
    if not _clients or _clients[0].settings != settings:
        _clients[:] = [Client(settings)]
    return _clients[0]


def _gather(job: FitJob, archive: Archive, sources: Sequence[Source]) -> TrainingData:
    if job.is_refit and len((stored := archive.stored()).index):
        return stored
    return despite_timeouts(lambda: archive.gather(sources[0], job.entities, sources[1:]))


def _train(job: FitJob, data: TrainingData, map: Map) -> Model:
    if previous := _last_model(job):
        try:
            return train(job.task.watch, data, job.incidents, previous, job.tracked, map)
        except (KeyError, RuntimeError, ValueError) as error:  # arrays of other names or shapes
            log.warning("%s: cannot go on from its last model (%r); training anew", job.task.name, error)
    return train(job.task.watch, data, job.incidents, None, job.tracked, map)


def _last_model(job: FitJob) -> Arrays | None:
    """Unless it was learnt from another server or tenant."""
    with suppress(OddmeterError):
        if stored := files.read(job.last_model, job.task.model_fingerprints):
            model = stored.get("model", {})
            if "source" not in model or unpack(model["source"], str) == job.task.history_fingerprint:
                return {name: array for name, array in model.items() if is_carried(name)}
    return None
