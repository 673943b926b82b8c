"""The exporter's link to Grafana. It has a thread of its own, and no other method waits for Grafana."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from oddmeter import names
from oddmeter.config.schema import Grafana, Incident, Watch
from oddmeter.errors import OddmeterError
from oddmeter.grafana.api import Annotation, Api
from oddmeter.grafana.episodes import EpisodeWriter, Mark
from oddmeter.grafana.tags import Scope, subjects
from oddmeter.incidents.records import Change
from oddmeter.packing import pack, unpack
from oddmeter.storage.directory import Folder
from oddmeter.storage.files import StorageError

log = logging.getLogger(__name__)

# It is the present level that gets accepted, so an old annotation could bless an unrelated outage.
NEW_NORMAL_LIFETIME = 86400
CHANGES_READ = 86400  # seconds back; older ones are in the ledger
_CACHE_FILE = "incidents"


@dataclass(frozen=True)
class NewNormal:
    id: int
    time: int  # Unix seconds
    match: str  # a selector


class _IncidentCache:
    """What Grafana last told of, kept so that a fit knows it even if Grafana is then away."""

    def __init__(self, folder: Folder, grafana_url: str) -> None:
        self._folder, self._fingerprint = folder, grafana_url
        self._stored: list[Annotation] = []

    def load(self) -> list[Annotation]:
        if groups := self._folder.load(_CACHE_FILE, self._fingerprint):
            self._stored = unpack(groups["grafana"]["annotations"], list[Annotation])
        return self._stored

    def save(self, annotations: list[Annotation]) -> None:
        if annotations == self._stored:
            return
        with suppress(StorageError):  # each watch reports a disk that refuses writes
            self._folder.save(_CACHE_FILE, {"grafana": {"annotations": pack(annotations)}}, self._fingerprint)
            self._stored = annotations


class Feedback:
    def __init__(
        self,
        endpoint: Grafana,
        watches: Sequence[Watch],
        folder: Folder,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.errors = 0
        self.polled = threading.Event()  # set after the first attempt, good or bad
        self.changes: Sequence[Change] = ()
        self.marks: Callable[[], Sequence[Mark]] = list  # what there is to write
        self._endpoint = endpoint
        self._api = Api(endpoint)
        self._cache = _IncidentCache(folder, endpoint.display_url)
        self._interval = endpoint.poll_interval
        self._clock = clock
        self._history = max(watch.history for watch in watches)
        self._writer = EpisodeWriter()
        self._tagged: dict[str, list[tuple[Annotation, Scope]]] = {}
        self.problem: str | None = None
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="grafana", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def incidents(self, watch: Watch) -> list[Incident]:
        """As of the last good poll. Each is widened to whole steps, so a mere click covers a point."""
        step = 1000 * watch.step
        return [
            Incident(start=note.time // step * watch.step, end=-(-note.end // step) * watch.step, match=match)
            for note, match in self._about(watch, names.TAG_INCIDENT)
        ]

    def new_normals(self, watch: Watch) -> list[NewNormal]:
        """Those that are due. The caller applies each id once."""
        return [
            NewNormal(note.id, note.time // 1000, match)
            for note, match in self._about(watch, names.TAG_NEW_NORMAL)
            if 0 <= self._clock() - note.time / 1000 <= NEW_NORMAL_LIFETIME
        ]

    def poll(self) -> None:
        """One round of reading feedback and writing episodes."""
        problems = [self._attempt(self._read)]
        self.polled.set()
        problems.append(self._attempt(self._write))
        problem = next(filter(None, problems), None)
        if problem and not self.problem:
            log.warning("Scoring goes on without Grafana: %s", problem)
        elif self.problem and not problem:
            log.info("Grafana answers again")
        self.problem = problem

    def _run(self) -> None:
        while not self._stopping.is_set():
            self.poll()
            self._stopping.wait(self._interval)
        self._api.close()

    def _write(self) -> None:
        if self._endpoint.write_episodes:
            self._writer.write(self._api, self.marks())

    def _attempt(self, work: Callable[[], None]) -> str | None:
        try:
            work()
        except Exception as error:  # the thread must outlive any fault
            if not isinstance(error, OddmeterError):
                log.exception("Unexpected fault in the link to Grafana")
            self.errors += 1
            return str(error)
        return None

    def _read(self) -> None:
        if not self._tagged:
            self._remember(names.TAG_INCIDENT, self._cache.load())
        self._fetch(names.TAG_NEW_NORMAL, NEW_NORMAL_LIFETIME)
        self._cache.save(self._fetch(names.TAG_INCIDENT, self._history))
        self.changes = [change for tag in self._endpoint.change_tags for change in self._changes(tag)]

    def _changes(self, tag: str) -> list[Change]:
        endpoint = self._endpoint
        return [
            Change(tag, dict(labels), note.time // 1000, endpoint.change_warm_up)
            for note in self._annotations(tag, CHANGES_READ)
            for labels in subjects(each for each in note.tags if each not in endpoint.change_tags)
        ]

    def _annotations(self, tag: str, age: int) -> list[Annotation]:
        now = int(self._clock())
        return self._api.annotations(tag, 1000 * (now - age), 1000 * (now + 1 + self._interval))

    def _fetch(self, tag: str, age: int) -> list[Annotation]:
        notes = self._annotations(tag, age)
        self._remember(tag, notes)
        return notes

    def _remember(self, tag: str, notes: list[Annotation]) -> None:
        known = {note.id for note, _ in self._tagged.get(tag, ())}
        self._tagged[tag] = [(note, Scope.of(note.tags)) for note in notes]
        for note, scope in self._tagged[tag]:
            if note.id not in known and _is_too_broad(tag, scope):
                log.warning("Ignoring annotation %d: %s needs a tag such as watch=NAME", note.id, tag)

    def _about(self, watch: Watch, tag: str) -> list[tuple[Annotation, str]]:
        return [
            (note, scope.match)
            for note, scope in self._tagged.get(tag, ())
            if scope.covers(watch.name) and not _is_too_broad(tag, scope)
        ]


def _is_too_broad(tag: str, scope: Scope) -> bool:
    """One forgotten tag must not end every anomaly of every watch."""
    return tag == names.TAG_NEW_NORMAL and scope.is_everything
