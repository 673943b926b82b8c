"""What is kept in the storage directory's folder for incidents."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec

from oddmeter.incidents.ledger import Hindcast
from oddmeter.packing import pack, unpack
from oddmeter.service.tasks import Task
from oddmeter.storage.directory import Directory
from oddmeter.storage.files import NewerFormatError, StorageError

Data = TypeVar("Data")


_PREFIX = "hindcast-"

log = logging.getLogger(__name__)


class IncidentStore:
    """Plain data, by name. No fault of the disk is raised, since paging must go on without it."""

    def __init__(self, directory: Directory, on_unsaved: Callable[[str], None] = lambda _: None) -> None:
        self.folder = directory.incidents_folder(on_unsaved)
        self._on_unsaved = on_unsaved
        self._too_new: str | None = None

    def load(self, name: str, shape: type[Data], fingerprint: str = "") -> Data | None:
        try:
            groups = self.folder.load(name, fingerprint)
            return unpack(groups["incidents"]["json"], shape) if groups else None
        except NewerFormatError as error:
            log.error("%s Until then, incidents are not saved.", error)
            self._too_new = str(error)
        except (KeyError, msgspec.DecodeError) as error:
            self.folder.set_aside(name, f"{self.folder.file(name)} does not load ({error!r})")
        return None

    def save(self, name: str, data: object, fingerprint: str = "") -> bool:
        if self._too_new:
            self._on_unsaved(self._too_new)
            return False
        with suppress(StorageError):
            self.folder.save(name, {"incidents": {"json": pack(data)}}, fingerprint)
            return True
        return False


class Hindcasts:
    """Those of all tasks, of this shard and of the others. Each holds for as long as its model does."""

    def __init__(self, store: IncidentStore) -> None:
        self.known: dict[str, Hindcast] = {}  # by task; replaced whole, as is the next
        self.fingerprints: dict[str, str] = {}
        self._store = store
        self._lock = threading.Lock()

    def configure(self, tasks: Iterable[Task]) -> None:
        fingerprints = {task.name: task.hindcast_fingerprint for task in tasks}
        with self._lock:
            found = {
                name: self.known.get(name)
                if self.fingerprints.get(name) == fingerprint
                else self._store.load(_PREFIX + name, Hindcast, fingerprint)
                for name, fingerprint in fingerprints.items()
            }
            for name in self.fingerprints.keys() - fingerprints.keys():
                with suppress(OSError):
                    self._store.folder.file(_PREFIX + name).unlink()
            self.known = {name: hindcast for name, hindcast in found.items() if hindcast}
            self.fingerprints = fingerprints

    def lacks(self, task: str, fingerprint: str) -> bool:
        return self.fingerprints.get(task) == fingerprint and task not in self.known

    def add(self, task: str, fingerprint: str, hindcast: Hindcast) -> None:
        with self._lock:
            if self.lacks(task, fingerprint):
                self._store.save(_PREFIX + task, hindcast, fingerprint)
                self.known = self.known | {task: hindcast}

    def listing(self) -> dict[str, str]:
        """The fingerprint of each that is here."""
        known = self.known
        return {name: fingerprint for name, fingerprint in self.fingerprints.items() if name in known}
