"""The episodes of this shard's tasks, held until the ledger has them.

The ledger is the only receipt, so whichever shard gathers next is offered all that the last one left undone.
"""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from oddmeter.incidents.episodes import EpisodeTracker, Progress
from oddmeter.incidents.ledger import Ledger
from oddmeter.incidents.records import Episode, EpisodeId
from oddmeter.pipeline.scored import Scored
from oddmeter.service.gathering.watermark import Frontier
from oddmeter.service.tasks import Task

MOST_WAITING = 100_000  # states of a task's episodes; past it, only their turning points are kept


class Checkpoint(Struct):
    """What a restart needs of one task."""

    fingerprint: str
    progress: Progress
    waiting: list[Episode]


@dataclass
class _Track:
    fingerprint: str
    tracker: EpisodeTracker
    waiting: list[Episode]
    until: int = 0  # as of its last whole tick
    encoded: msgspec.Raw | None = None  # as `Checkpoint`, unless it has changed since
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Contents:
    checkpoints: dict[str, msgspec.Raw]  # by task
    waiting: list[Episode]
    open: list[EpisodeId]


class Outbox:
    """`observe` and `reached` are for the threads that score."""

    def __init__(self) -> None:
        self.news = threading.Event()
        self._tracks: dict[str, _Track] = {}
        self._taken: set[str] | None = None

    def configure(self, tasks: Iterable[Task], stored: dict[str, Checkpoint]) -> None:
        tracks = {}
        for task in tasks:
            track, checkpoint = self._tracks.get(task.name), stored.get(task.name)
            if checkpoint and not track:
                track = _Track(
                    checkpoint.fingerprint,
                    EpisodeTracker(task.watch, checkpoint.progress),
                    checkpoint.waiting,
                )
            if not track or track.fingerprint != task.model_fingerprint:
                track = _Track(task.model_fingerprint, EpisodeTracker(task.watch), [])
            track.tracker.watch, tracks[task.name] = task.watch, track
        self._tracks = tracks

    def observe(self, task: Task, scored: Scored) -> None:
        if not (track := self._track(task)):
            return
        with track.lock:
            found = track.tracker.observe(scored)
            track.waiting += found
            if len(track.waiting) > MOST_WAITING:
                track.waiting = _turning_points(track.waiting)
            if found or track.tracker.progress.open:
                track.encoded = None

    def reached(self, task: Task, until: int) -> None:
        if track := self._track(task):
            track.until = until
            self.news.set()

    def forget_after(self, task: Task, time: float) -> None:
        """Start afresh if it has seen later points, as it has when the clock has gone back."""
        if (track := self._track(task)) and track.tracker.progress.until > time:
            with track.lock:
                track.tracker, track.waiting = EpisodeTracker(task.watch), []
                track.until, track.encoded = 0, None

    def frontier(self) -> Frontier:
        ends = [(track.until, track.tracker.watch.step) for track in self._tracks.values()]
        newest = max((until - step for until, step in ends if until), default=0)
        return Frontier(newest, tuple(sorted({until for until, _ in ends})))

    def take(self) -> Contents | None:
        """None if nothing has changed since the last call."""
        tracks = self._tracks
        if self._taken == tracks.keys() and all(track.encoded is not None for track in tracks.values()):
            return None
        contents, self._taken = Contents({}, [], []), set(tracks)
        for name, track in tracks.items():
            with track.lock:
                progress = track.tracker.progress
                if track.encoded is None:
                    checkpoint = Checkpoint(track.fingerprint, progress, track.waiting)
                    track.encoded = msgspec.Raw(msgspec.json.encode(checkpoint))
                contents.checkpoints[name] = track.encoded
                contents.waiting.extend(track.waiting)
                contents.open.extend(run.episode.id for run in progress.open)
        return contents

    def acknowledge(self, ledger: Ledger) -> None:
        """A run that was given up for lost is dropped too, so that a fault that goes on is heard of anew."""
        for track in self._tracks.values():
            with track.lock:
                track.waiting = [each for each in track.waiting if ledger.is_news(each)]
                progress = track.tracker.progress
                for episode in (run.episode for run in progress.open):
                    if (known := ledger.episodes.get(episode.id)) and known.ended:
                        del (progress.dangers if episode.is_limit else progress.runs)[episode.key]
                        track.encoded = None

    def _track(self, task: Task) -> _Track | None:
        """None for a tick that has outlived its task."""
        track = self._tracks.get(task.name)
        return track if track and track.fingerprint == task.model_fingerprint else None


def _turning_points(states: Sequence[Episode]) -> list[Episode]:
    newest = {each.id: each for each in states}
    return [each for each in states if each.seen in (each.first, each.fired) or newest[each.id] is each]
