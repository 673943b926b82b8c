"""Fetched history, kept on disk in immutable chunks so that a retrain reads only what is new."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from oddmeter.config.schema import Watch
from oddmeter.frame import Frame, Gap, Labels, Source
from oddmeter.packing import pack, unpack
from oddmeter.pipeline.index import NEVER, SeriesIndex, Times, first_and_last_times
from oddmeter.sources.errors import Crowded
from oddmeter.storage import files
from oddmeter.storage.files import Groups
from oddmeter.training.chunk import Chunk, pack_points
from oddmeter.training.train import TrainingData, candidates, window_start
from oddmeter_models.base.block import Block, Indices, Keys, locate

CHUNK_POINTS = 8_000_000  # fetched and held at once: fewer files against less memory
MOST_POINTS = 2 * CHUNK_POINTS  # for the source to allow, when there are more entities than were expected
FEWEST_CHUNKS = 8  # in a window; the oldest is kept until all of it has expired

Range = tuple[int, int]  # a start, and the first time after it

log = logging.getLogger(__name__)


class Archive:
    """The window of history that ends at `until`. `folder` is None where nothing may be written.

    Wherever there are more entities than `max_series`, those that are `tracked` come first.
    """

    def __init__(
        self,
        watch: Watch,
        until: int,
        folder: Path | None,
        fingerprint: str,
        tracked: Keys | None = None,
        on_unsaved: Callable[[str], None] = log.warning,
    ) -> None:
        self._watch, self._folder, self._fingerprint = watch, folder, fingerprint
        self._start, self._until = window_start(watch, until), until
        self._tracked = np.empty(0, np.uint64) if tracked is None else tracked
        self._on_unsaved = on_unsaved
        self._chunks: list[Chunk] = []
        self._gaps: set[Gap] = set()
        self._adding = threading.Lock()
        # Of every entity in the window. Labels take far more room, and are read only for those to be fitted.
        self._keys: Keys = np.empty(0, np.uint64)
        self._first_seen: Times = np.empty(0, np.int64)
        self._last_seen: Times = np.empty(0, np.int64)
        for path in sorted(folder.glob("*")) if folder else []:
            self._open(path)

    def gather(self, source: Source, entities: int, helpers: Sequence[Source] = ()) -> TrainingData:
        """Fetch what is lacking. `entities` is about how many to expect. An error loses nothing.

        `helpers` are further sources of the same points, which are read at the same time.
        """
        longest = (self._until - self._start) // self._watch.step // FEWEST_CHUNKS
        ranges = _Ranges(
            self._watch, longest, [each for each in self._lacking() if each[0] < each[1]], entities
        )
        with ThreadPoolExecutor(1 + len(helpers)) as pool:
            list(pool.map(partial(self._fetch, ranges), (source, *helpers)))
        return self.stored()

    def _fetch(self, ranges: "_Ranges", source: Source) -> None:
        while span := ranges.take():
            try:
                frame = source.read(*span)
                ranges.found(span, len(frame.labels))
                self._store(frame)
            except Crowded as crowd:
                ranges.put_back(span, crowd.entities)
            except Exception:
                ranges.give_up()
                raise

    def stored(self) -> TrainingData:
        """What is here already, for the entities that a fit may learn from."""
        seen = self._keys, self._first_seen, self._last_seen
        rows = candidates(self._watch, self._until, *seen, self._tracked)
        keys, first_seen, last_seen = self._keys[rows], self._first_seen[rows], self._last_seen[rows]
        index = SeriesIndex(keys, self._labels(keys), first_seen, last_seen, np.full(len(keys), NEVER))
        start = int(first_seen.min(initial=self._until))
        points = _Points(self._watch, keys, start, self._until, self._chunks)
        return TrainingData(index, points, self._until, sorted(self._gaps))

    def _labels(self, keys: Keys) -> list[Labels]:
        labels: list[Labels] = [{}] * len(keys)
        lacking = np.arange(len(keys))
        for chunk in sorted(self._chunks, key=lambda chunk: -chunk.start):
            found, rows = chunk.find(keys[lacking])
            if len(found):
                known = chunk.index().labels
                for position, row in zip(lacking[found].tolist(), rows.tolist(), strict=True):
                    labels[position] = known[row]
                lacking = np.delete(lacking, found)
        return labels

    def _open(self, path: Path) -> None:
        try:
            groups = None if path.name.startswith(".") else files.read(path, self._fingerprint)
        except files.StorageError as error:
            log.warning("%s; fetching its points again", error)
            groups = None
        if groups and groups["points"].get("cut_at", NEVER) >= self._watch.max_series:
            chunk = Chunk.of(self._watch, groups, path)
            if self._start < chunk.end <= self._until:
                self._add(chunk, groups)
                return
        with suppress(OSError):
            path.unlink()

    def _lacking(self) -> Iterator[Range]:
        covered = self._start
        for chunk in sorted(self._chunks, key=lambda chunk: chunk.start):
            yield covered, chunk.start
            covered = max(covered, chunk.end)
        yield covered, self._until

    def _store(self, frame: Frame) -> None:
        """An empty range is not stored, so data that is backfilled there is found by the next fit."""
        self._gaps.update(frame.gaps)
        limit, cut = self._watch.max_series, {}
        if len(frame.labels) > limit:
            points = np.count_nonzero(~np.isnan(frame.block.values), axis=(1, 2))
            keys = frame.block.keys
            rows = np.lexsort((keys, -points, locate(keys, self._tracked) < 0))[:limit]
            frame = frame.take(rows)
            cut = {"cut_at": np.array(limit)}  # so that a higher limit has this range fetched again
        index = SeriesIndex().including(frame)
        if not len(index):
            return
        block = frame.block.take(locate(index.keys, frame.block.keys))
        groups = {"roster": index.to_arrays(), "points": pack_points(block) | cut}
        if frame.gaps:
            groups["points"]["gaps"] = pack(frame.gaps)
        path = folder / f"{block.start}-{block.end}.safetensors" if (folder := self._folder) else None
        if path:
            try:
                files.write(path, groups, self._fingerprint)
            except files.StorageError as error:
                self._on_unsaved(f"{error}; holding this history in memory")
                path = self._folder = None
        with self._adding:
            self._add(Chunk.of(self._watch, groups, path), groups)

    def _add(self, chunk: Chunk, groups: Groups) -> None:
        self._chunks.append(chunk)
        if "gaps" in groups["points"]:
            self._gaps.update(unpack(groups["points"]["gaps"], list[Gap]))
        first, last = groups["roster"]["first_seen"].copy(), groups["roster"]["last_seen"]
        # The oldest chunk begins before the window does.
        straddling = np.flatnonzero((first < self._start) & (last >= self._start))
        batch = max(CHUNK_POINTS // (self._watch.columns * chunk.size), 1)
        for rows in (straddling[at : at + batch] for at in range(0, len(straddling), batch)):
            first[rows] = first_and_last_times(chunk.read(rows).between(self._start, self._until))[0]
        inside = last >= self._start
        self._note(chunk.keys[inside], first[inside], last[inside])

    def _note(self, keys: Keys, first: Times, last: Times) -> None:
        self._keys, rows = np.unique(np.concatenate([self._keys, keys]), return_inverse=True)
        first, last = np.concatenate([self._first_seen, first]), np.concatenate([self._last_seen, last])
        self._first_seen, self._last_seen = (
            np.full(len(self._keys), NEVER),
            np.zeros(len(self._keys), np.int64),
        )
        np.minimum.at(self._first_seen, rows, first)
        np.maximum.at(self._last_seen, rows, last)


class _Ranges:
    """The times that are yet to be fetched. Threads take them newest first, a chunk at a time."""

    def __init__(self, watch: Watch, longest: int, left: list[Range], entities: int) -> None:
        self._watch, self._longest, self._left, self._entities = watch, longest, left, entities
        self._crowded_from = NEVER
        self._lock = threading.Lock()

    def take(self) -> Range | None:
        with self._lock:
            if not self._left:
                return None
            start, end = self._left.pop()
            steps = min(CHUNK_POINTS // max(self._entities * self._watch.columns, 1), self._longest)
            first = max(start, end - max(steps, 1) * self._watch.step)
            if first > start:
                self._left.append((start, first))
            return first, end

    def found(self, span: Range, entities: int) -> None:
        """Until a crowd is behind us, a longer read would only meet it again."""
        with self._lock:
            self._entities = max(entities, self._entities // (1 if span[0] > self._crowded_from else 2))

    def put_back(self, span: Range, entities: int) -> None:
        with self._lock:
            self._entities, self._crowded_from = entities, min(span[0], self._crowded_from)
            adjoins = self._left and self._left[-1][1] == span[0]
            self._left.append((self._left.pop()[0], span[1]) if adjoins else span)

    def give_up(self) -> None:
        with self._lock:
            self._left.clear()


@dataclass(frozen=True)
class _Points:
    """A History that is read from chunks as it is asked for."""

    watch: Watch
    keys: Keys  # ascending
    start: int
    until: int
    chunks: list[Chunk]

    def take(self, rows: Indices) -> Block:
        keys, step, names = self.keys[rows], self.watch.step, list(self.watch.auxiliary)
        values = np.full((len(keys), self.watch.columns, (self.until - self.start) // step), np.nan)
        for chunk in self.chunks:
            found, stored = chunk.find(keys)
            if len(found):
                block = chunk.read(stored).between(self.start, self.until)
                first = (block.start - self.start) // step
                values[found, :, first : first + block.size] = block.stacked(names)
        return Block.unstacked(keys, values, self.start, step, names)
