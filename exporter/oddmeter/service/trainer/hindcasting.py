"""One hindcast of one task, from the model and the history that its last fit stored."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from oddmeter.errors import OddmeterError
from oddmeter.frame import Frame, Gap, Labels
from oddmeter.incidents.ledger import Hindcast
from oddmeter.packing import unpack
from oddmeter.pipeline.model import Model, Span
from oddmeter.service.tasks import Task
from oddmeter.storage import files
from oddmeter.training.chunk import Chunk
from oddmeter.training.hindcast import part_to_replay, run_hindcast
from oddmeter_models.base.block import Block, Keys, locate


def run_stored_hindcast(task: Task, model_file: Path, archive: Path | None) -> Hindcast:
    stored, history = files.read(model_file, task.model_fingerprints), StoredHistory(task, archive)
    if not stored or not history.spans:
        raise OddmeterError("its model or its history is not stored")
    span = Span(max(int(stored["fit"]["since"]), min(history.spans)[0]), int(stored["fit"]["until"]))
    model = Model(stored.pop("model"), span)
    if part := part_to_replay(task.watch, model):  # the rest need not be held, nor unpacked
        model, history.only = part, part.arrays["keys"]
    return run_hindcast(task.watch, history, model)


class StoredHistory:
    """A source that is read forwards, with two files in memory at most."""

    def __init__(self, task: Task, folder: Path | None) -> None:
        self._task = task
        paths = folder.glob("[0-9]*-[0-9]*.safetensors") if folder else ()
        self.spans = {tuple(map(int, path.stem.split("-"))): path for path in paths}
        self.only: Keys | None = None
        self._frame = lru_cache(2)(self._load)

    def read(self, start: int, end: int) -> Frame:
        watch, auxiliary = self._task.watch, list(self._task.watch.auxiliary)
        paths = [path for (first, last), path in sorted(self.spans.items()) if first < end and last > start]
        blocks, labels, gaps = [], dict[int, Labels](), set[Gap]()
        for frame in filter(None, map(self._frame, paths)):
            block = frame.block.between(start, end)
            rows = np.flatnonzero(~np.isnan(block.values).all(axis=(1, 2)))
            blocks.append(block.take(rows))
            labels.update(
                zip(block.keys[rows].tolist(), (frame.labels[row] for row in rows.tolist()), strict=True)
            )
            gaps.update(frame.gaps)
        keys = np.fromiter(labels, np.uint64)
        values = np.full((len(keys), watch.columns, (end - start) // watch.step), np.nan)
        for block in blocks:
            first = (block.start - start) // watch.step
            values[locate(block.keys, keys), :, first : first + block.size] = block.stacked(auxiliary)
        return Frame(
            Block.unstacked(keys, values, start, watch.step, auxiliary), [*labels.values()], sorted(gaps)
        )

    def _load(self, path: Path) -> Frame | None:
        if not (groups := files.read(path, self._task.history_fingerprint)):
            return None
        chunk, points = Chunk.of(self._task.watch, groups, None), groups["points"]
        gaps = unpack(points["gaps"], list[Gap]) if "gaps" in points else []
        rows = np.arange(len(chunk.keys)) if self.only is None else chunk.find(self.only)[1]
        labels = chunk.index().labels
        return Frame(chunk.read(rows), [labels[row] for row in rows.tolist()], gaps) if len(rows) else None
