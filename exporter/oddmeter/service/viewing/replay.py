"""The points of one series, with its band. Scores are not kept, so the stored model works them out again.

Values come from the history on disk, and what that lacks from Prometheus.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from oddmeter.config.limit import LIMIT
from oddmeter.config.schema import Watch
from oddmeter.errors import OddmeterError
from oddmeter.frame import Frame, Labels, groups_of, key_of
from oddmeter.packing import unpack
from oddmeter.pipeline.model import Model, Span
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.service.tasks import Task
from oddmeter.sources.client import Client
from oddmeter.sources.prometheus import PrometheusSource
from oddmeter.sources.recording import Recording
from oddmeter.storage import files
from oddmeter.storage.directory import Folder
from oddmeter.training.chunk import Chunk
from oddmeter.web.links import query_for
from oddmeter.web.priority import give_way
from oddmeter.web.record import points_of, unit_in
from oddmeter.web.shapes import Feature, Points
from oddmeter_models.base.block import Block, Floats, Keys, locate
from oddmeter_models.options import VOLUME

MOST_STEPS = 50_000  # a month at one a minute
MOST_NUMBERS = 1_000_000  # for a joined series, or one with siblings

_REPLAYED = "Band and score are worked out again with the present model; shaded episodes are as recorded."
_YOUNG = "There is no stored model of this series yet, so its band is a cautious one."


def replay(
    task: Task,
    folder: Folder,
    client: Client,
    series: Sequence[Labels],
    features: Sequence[str],
    span: range,
    is_bare: bool,
) -> Points:
    """Of the first of `series`. The others are its siblings, which it is judged against."""
    # A block ends wherever a series might be forgotten, and many small ones are slow.
    watch = task.watch.model_copy(update={"limit": None, "forget_after": MOST_STEPS * task.watch.step})
    steps = min(MOST_STEPS, MOST_NUMBERS // (len(series) * watch.columns))
    end = span.stop // watch.step * watch.step
    start = min(max(span.start // watch.step * watch.step, end - steps * watch.step), end - watch.step)
    pipeline = Pipeline(watch, start)
    frame, problem = _read(task, folder, client, series, range(pipeline.cursor, end, watch.step))
    give_way()
    if is_bare:
        return _bare(watch, frame.block.between(start, end), series[0], features, unknowns=0)
    note = _REPLAYED if _adopt(pipeline, task, folder, frame) else _YOUNG
    points = _score(pipeline, frame, features)
    points.note = f"Some points could not be read: {problem}." if problem else note
    return points


def _read(
    task: Task, folder: Folder, client: Client, series: Sequence[Labels], times: range
) -> tuple[Frame, str | None]:
    watch, keys = task.watch, np.array(list(map(key_of, series)), np.uint64)
    names = [name for name in watch.auxiliary if name != LIMIT]
    stack = np.full((len(keys), len(watch.features) + len(names), len(times)), np.nan)

    def place(block: Block) -> None:
        block, rows = block.between(times.start, times.stop), locate(block.keys, keys)
        first = (block.start - times.start) // times.step
        if block.size:
            stack[rows[rows >= 0], :, first : first + block.size] = block.stacked(names)[rows >= 0]

    is_lacking, problem = np.ones(len(times) + 1, bool), None
    for chunk in _chunks(task, folder, times):
        give_way()
        with suppress(files.StorageError, OSError):  # a fit has just deleted it
            for row in chunk.find(keys)[1]:
                place(chunk.read(np.array([row])))
            is_lacking[bisect_left(times, chunk.start) : bisect_left(times, chunk.end)] = False
    is_lacking[-1] = False
    source = PrometheusSource(client, _narrowed(watch, series))
    for first, last in np.flatnonzero(np.diff(is_lacking, prepend=False)).reshape(-1, 2).tolist()[::-1]:
        try:
            place(source.read(times[first], times[last - 1] + times.step).block)
        except OddmeterError as error:
            if is_lacking[:-1].all():
                raise
            problem = str(error)
            break
    return Frame(Block.unstacked(keys, stack, times.start, times.step, names), series), problem


def _chunks(task: Task, folder: Folder, times: range) -> Iterator[Chunk]:
    for path in (folder.path / "history").glob("[0-9]*-[0-9]*.safetensors"):
        start, end = map(int, path.stem.split("-"))
        if start < times.stop and end > times.start:
            yield from _chunk(task, path, start, end)


def _chunk(task: Task, path: Path, start: int, end: int) -> Iterator[Chunk]:
    with suppress(files.StorageError), files.glance(path, task.history_fingerprint) as file:
        held, size = file.keys(), (end - start) // task.watch.step
        names = unpack(file.get_tensor("points/auxiliary"), list[str]) if "points/auxiliary" in held else []
        yield Chunk(
            task.watch, file.get_tensor("roster/keys"), start, size, "points/offsets" in held, path, names
        )


def _narrowed(watch: Watch, series: Sequence[Labels]) -> Watch:
    queries = {name: query_for(watch, query, *series) for name, query in watch.features.items()}
    own: dict[str, object] = {"queries": queries} if watch.queries else {"query": queries[watch.name]}
    # A derived volume has the labels of its query. One that was written may lack some, so it is read whole.
    volume = watch.auxiliary.get(VOLUME)
    kept = series if watch.volume is True else [_partition_label(watch, each) for each in series]
    own["volume"] = query_for(watch, volume.query, *kept) if volume else False
    return watch.model_copy(update=own | {"partition": None, "limit": None})


def _partition_label(watch: Watch, labels: Labels) -> Labels:
    return {name: value for name, value in labels.items() if watch.partition and name == watch.partition.by}


def _adopt(pipeline: Pipeline, task: Task, folder: Folder, frame: Frame) -> bool:
    """Just these series' rows of the stored model, whose whole may take gigabytes."""
    keys, peers = frame.block.keys, task.watch.peers
    groups = keys if peers is None else np.unique(groups_of(frame.labels, peers))
    with (
        suppress(files.StorageError, KeyError, ValueError),  # there is none, or it is another version's
        files.glance(folder.file("model"), *task.model_fingerprints) as file,
    ):
        own = _rows(keys, file.get_tensor("model/keys"))
        shared = own if peers is None else _rows(groups, file.get_tensor("model/group_keys"))
        rows = dict.fromkeys(("keys", "group_of", "siblings"), own)
        rows |= dict.fromkeys(("own", "groups", "group_keys"), shared)
        arrays = {}
        for name in file.keys() if own else ():
            if (part := name.split("/")[:2]) == ["model", "shared"]:
                arrays[name.removeprefix("model/")] = file.get_tensor(name)
            elif part[0] == "model" and part[1] in rows:
                stored = file.get_slice(name)
                arrays[name.removeprefix("model/")] = np.concatenate(
                    [stored[at : at + 1] for at in rows[part[1]]]
                )
        pipeline.adopt(Model(arrays, Span(pipeline.published, pipeline.published)))
    return bool(len(pipeline.fitted))


def _rows(keys: Keys, among: Keys) -> list[int]:
    return np.flatnonzero(np.isin(among, keys)).tolist()


def _score(pipeline: Pipeline, frame: Frame, features: Sequence[str]) -> Points:
    watch, source, key, start = pipeline.watch, Recording(frame), frame.block.keys[0], pipeline.published
    block = frame.block.between(start, frame.block.end)
    points = _bare(watch, block, frame.labels[0], features, unknowns=block.size)
    first = int(np.isnan(frame.block.values).all(axis=(0, 1)).argmin())
    pipeline.cursor = max(pipeline.cursor, frame.block.start + first * watch.step)  # or it would scout for it
    # The model knows the level at the end of its history, and the series may have been at another.
    list(pipeline.advance(source, start))
    pipeline.accept(lambda _: True)
    for scored in pipeline.advance(source, frame.block.end):
        give_way()
        if key in scored.keys:
            part = points_of(watch, scored, int(key), features)
            columns = slice((scored.start - start) // watch.step, (scored.end - start) // watch.step)
            points.score[columns] = part.score
            for name, score in part.detectors.items():
                points.detectors.setdefault(name, np.full_like(points.score, np.nan))[columns] = score
            for whole, some in zip(points.features, part.features, strict=True):
                for name in ("value", "expected", "lower", "upper"):
                    getattr(whole, name)[columns] = getattr(some, name)
    for score in (points.score, *points.detectors.values()):
        score.round(3, out=score)
    return points


def _bare(watch: Watch, block: Block, labels: Labels, features: Sequence[str], unknowns: int) -> Points:
    """The values, with a band and a score of so many unknown points."""

    def unknown() -> Floats:
        return np.full(unknowns, np.nan)

    values = dict(zip(watch.features, block.values[0], strict=True))
    shown = [
        Feature(name, unit_in(watch, labels, name), values[name].copy(), unknown(), unknown(), unknown())
        for name in features
    ]
    return Points(block.start, block.step, shown, unknown())
