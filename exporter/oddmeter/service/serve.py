"""The life of the process: start, reload and stop."""

import logging
import queue
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from oddmeter.config.load import parse_config, read_config
from oddmeter.config.schema import Config
from oddmeter.errors import OddmeterError
from oddmeter.server.server import Server
from oddmeter.service import logs
from oddmeter.service.exporter import Exporter
from oddmeter.service.resources import share_out_cores, trim_memory
from oddmeter.service.tasks import Shard
from oddmeter.storage.directory import Directory, InUseError
from oddmeter.storage.files import StorageError

POLL = 1  # seconds between looks at the config file and at stale scores
TIDY_EVERY = 20  # seconds between giving back memory, and the disk space of removed watches

log = logging.getLogger(__name__)


class ConfigFile:
    """Compares content, which also shows a ConfigMap's swap of symlinks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._loaded: bytes | None = None
        self._seen: bytes | None = None

    def load(self) -> Config:
        self._loaded = None
        self._loaded = read_config(self.path)
        return parse_config(self._loaded, self.path)

    def has_changed(self) -> bool:
        """Since `load`. It must look the same twice, as half of a file may well be a valid config."""
        before = self._seen
        try:
            self._seen = read_config(self.path)
        except OddmeterError:
            self._seen = None
        return self._loaded != self._seen == before


def serve(
    path: Path, listen: tuple[str, int], shard: Shard, storage: Path | None, shard_urls: Sequence[str]
) -> None:
    """Returns on SIGTERM or SIGINT. Threads may then still be waiting for Prometheus."""
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.put(number))
    logs.configure()
    file = ConfigFile(path)
    config = file.load()
    with ExitStack() as stack:
        directory = _claim(storage or config.storage.path)
        exporter = Exporter(config, shard, directory, share_out_cores(), shard_urls)
        stack.callback(exporter.close)
        server = Server(exporter.status, *listen, exporter.record)
        exporter.own_url = server.url
        exporter.apply(config)
        server.start()
        stack.callback(server.stop)
        log.info("listening on %s:%d as shard %d of %d", listen[0], server.port, shard.index, shard.count)
        if shard.count > 1 and not shard_urls:
            log.warning("without --shard-urls, each shard pages by itself for its part of an incident")
        _supervise(exporter, file, signals, None if storage else config.storage.path)
        log.info("stopping")


def _claim(path: Path) -> Directory:
    directory = Directory(path)
    try:
        directory.claim()
    except InUseError:
        raise
    except StorageError as error:
        log.error("%s; scoring goes on, but a restart will have to train again", error)
    return directory


def _supervise(
    exporter: Exporter, file: ConfigFile, signals: "queue.SimpleQueue[int]", storage: Path | None
) -> None:
    tidy_at = time.monotonic()
    while True:
        received = None
        with suppress(queue.Empty):
            received = signals.get(timeout=POLL)
        if received in (signal.SIGINT, signal.SIGTERM):
            return
        if received == signal.SIGHUP or file.has_changed():
            _reload(exporter, file, storage)
        exporter.supervise()
        if time.monotonic() >= tidy_at:
            exporter.sweep()
            trim_memory()
            tidy_at = time.monotonic() + TIDY_EVERY


def _reload(exporter: Exporter, file: ConfigFile, storage: Path | None) -> None:
    try:
        config = file.load()
        if storage and config.storage.path != storage:
            raise OddmeterError(f"{file.path}: a change of storage.path takes a restart")
        exporter.apply(config)
    except Exception as error:
        exporter.reload_problem = logs.explain(error)
        log.error("keeping the old config: %s", exporter.reload_problem)
    else:
        exporter.reload_problem = None
        log.info("reloaded %s", file.path)
