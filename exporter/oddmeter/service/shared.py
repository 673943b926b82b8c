"""What all tasks of a process share. A reload replaces some of it in place."""

from dataclasses import dataclass, field

from oddmeter.grafana.feedback import Feedback
from oddmeter.service.clock import Clock
from oddmeter.service.gathering.outbox import Outbox
from oddmeter.service.gathering.store import Hindcasts, IncidentStore
from oddmeter.service.trainer.trainer import Trainer
from oddmeter.sinks.remote_write import RemoteWriter
from oddmeter.sources.client import Client
from oddmeter.storage.directory import Directory
from oddmeter.web.priority import Workers

WORKERS = 8  # ticks that score at once: large watches holding up others, against memory while all catch up


@dataclass
class Shared:
    clock: Clock
    directory: Directory
    trainer: Trainer
    writer: RemoteWriter
    client: Client
    feedback: Feedback | None = None
    workers: Workers = field(default_factory=lambda: Workers(WORKERS))
    outbox: Outbox = field(default_factory=Outbox)
    hindcasts: Hindcasts = field(init=False)

    def __post_init__(self) -> None:
        self.hindcasts = Hindcasts(IncidentStore(self.directory))
