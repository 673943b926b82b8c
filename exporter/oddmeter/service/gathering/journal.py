"""The ledger as it is stored, and as other shards copy it: the whole of it, and what is recent.

The whole is written about once a day, and the recent part at every step.
"""

import uuid
from collections.abc import Iterable

from msgspec import Struct

from oddmeter.incidents.bar import Bar
from oddmeter.incidents.ledger import Ledger
from oddmeter.incidents.records import Change, Episode, EpisodeId, Incident
from oddmeter.service.gathering.store import IncidentStore
from oddmeter.sinks.alerts import LINGER
from oddmeter_models.base.clock import DAY

# Ended episodes in the recent part, and their share of all, at which the whole is written again.
MOST_ENDED, MOST_ENDED_SHARE = 500, 0.01


class Version(Struct, frozen=True):
    term: int = 0  # rises when a shard begins to gather
    serial: int = 0  # rises with each change
    base: str = ""  # names the whole that the recent part adds to
    based_at: int = 0


class Snapshot(Struct, frozen=True):
    version: Version = Version()
    now: int = 0
    since: int | None = None
    bar: Bar = Bar()
    episodes: list[Episode] = []
    incidents: list[Incident] = []
    changes: list[Change] = []


class Journal:
    def __init__(self, store: IncidentStore) -> None:
        self.ledger, self.version, self.now, self.bar = Ledger(), Version(), 0, Bar()
        self.recent: dict[EpisodeId, Episode] = {}  # all that are open are among them
        self._store = store
        if whole := store.load("ledger", Snapshot):
            self.replace(whole)
        self._saved_base = self.version.base
        if (recent := store.load("recent", Snapshot)) and (self.fits(recent) or not whole):
            self.add(recent)
        self._saved = self.version

    def fits(self, recent: Snapshot) -> bool:
        return recent.version.base == self.version.base and recent.version.serial >= self.version.serial

    def replace(self, whole: Snapshot) -> None:
        changes, self.ledger, self.recent = self.ledger.changes, Ledger(), {}
        self.ledger.changes = changes
        self.add(whole)
        self._thin()

    def add(self, snapshot: Snapshot) -> None:
        self.version, self.now, self.bar = snapshot.version, snapshot.now, snapshot.bar
        self.ledger.since = snapshot.since
        self.ledger.add_changes(snapshot.changes)
        self.insert(snapshot.episodes, snapshot.incidents)

    def insert(self, episodes: Iterable[Episode], incidents: Iterable[Incident]) -> None:
        for episode in episodes:
            self.ledger.episodes[episode.id] = self.recent[episode.id] = episode
        for incident in incidents:
            self.ledger.incidents[incident.id] = incident
            for name in incident.merged:
                self.ledger.incidents.pop(name, None)

    def note(self, changed: Iterable[Episode], now: int, bar: Bar) -> None:
        """The pager has written to the ledger."""
        episodes, version = self.ledger.episodes, self.version
        self.recent.update((key, episodes[key]) for key in {each.id for each in changed} & episodes.keys())
        self.now, self.bar = now, bar
        self.version = Version(version.term, version.serial + 1, version.base, version.based_at)
        ended = sum((each.ended or 0) > version.based_at for each in self.recent.values())
        if abs(now - version.based_at) > DAY or ended > MOST_ENDED + MOST_ENDED_SHARE * len(episodes):
            self.rebase(version.term)

    def rebase(self, term: int) -> None:
        self.version = Version(term, self.version.serial + 1, uuid.uuid4().hex, self.now)
        self._thin()

    def whole(self) -> Snapshot:
        ledger = self.ledger
        return self._snapshot(ledger.episodes.values(), ledger.incidents.values(), ledger.changes)

    def recent_part(self) -> Snapshot:
        ledger, based_at = self.ledger, self.version.based_at
        incidents = (each for each in ledger.incidents.values() if (each.ended or based_at) >= based_at)
        changes = (each for each in ledger.changes if each.time >= based_at - DAY)
        return self._snapshot(self.recent.values(), incidents, changes)

    def save(self) -> None:
        if self.version == self._saved:
            return
        self._saved = self.version
        if self._saved_base == self.version.base:
            self._store.save("recent", self.recent_part())
        elif self._store.save("ledger", self.whole()):
            self._saved_base = self.version.base

    def _snapshot(
        self, episodes: Iterable[Episode], incidents: Iterable[Incident], changes: Iterable[Change]
    ) -> Snapshot:
        since = self.ledger.since
        return Snapshot(self.version, self.now, since, self.bar, [*episodes], [*incidents], [*changes])

    def _thin(self) -> None:
        oldest = self.now - LINGER
        self.recent = {key: each for key, each in self.recent.items() if (each.ended or oldest) >= oldest}


def unknown_to(ledger: Ledger, own: Ledger) -> Snapshot:
    """The incidents that a shard formed or stored while it was apart from the one that now gathers."""
    placed = {member for each in ledger.incidents.values() for member in each.members}
    incidents = [
        each
        for each in own.incidents.values()
        if each.id not in ledger.incidents and placed.isdisjoint(each.members)
    ]
    return Snapshot(
        episodes=[member for each in incidents for member in own.members(each)], incidents=incidents
    )
