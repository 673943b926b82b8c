"""A stretch of history as it is stored: an index, and the points in whichever of two layouts is smaller.

Dense, for entities that are there throughout:

    values   [entity, feature, time], NaN where missing

Sparse (compressed rows), for those that come and go:

    values   [point]
    cells    [point]       feature * size + time
    offsets  [entity + 1]  where each entity's points begin
    size                   the number of steps

In both, the auxiliaries follow the features, and `auxiliary` names them if there are any.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oddmeter.config.schema import Watch
from oddmeter.packing import pack, unpack
from oddmeter.pipeline.index import SeriesIndex
from oddmeter.storage import files
from oddmeter.storage.files import Groups, StorageError
from oddmeter_models.base.block import Arrays, Block, Floats, Indices, Keys


def pack_points(block: Block) -> Arrays:
    names = list(block.auxiliary)
    stack = block.stacked(names)
    table = stack.reshape(len(block.keys), -1)
    present = ~np.isnan(table)
    offsets = np.concatenate([[0], present.sum(axis=1).cumsum()])
    cell = np.min_scalar_type(table.shape[1] - 1)
    head: Arrays = {"start": np.array(block.start)} | ({"auxiliary": pack(names)} if names else {})
    if table.nbytes <= offsets[-1] * (table.itemsize + cell.itemsize) + offsets.nbytes:
        return head | {"values": stack}
    cells = np.broadcast_to(np.arange(table.shape[1], dtype=cell), table.shape)[present]
    size = np.array(block.size)
    return head | {"size": size, "offsets": offsets, "cells": cells, "values": table[present]}


@dataclass(frozen=True)
class Chunk:
    watch: Watch
    keys: Keys  # [entity], ascending
    start: int
    size: int
    is_sparse: bool
    content: Path | Groups  # in memory only if the disk would not take it
    auxiliary: list[str]

    @classmethod
    def of(cls, watch: Watch, groups: Groups, path: Path | None) -> Self:
        points = groups["points"]
        is_sparse = "offsets" in points
        size = int(points["size"]) if is_sparse else points["values"].shape[2]
        names = unpack(points["auxiliary"], list[str]) if "auxiliary" in points else []
        return cls(
            watch, groups["roster"]["keys"], int(points["start"]), size, is_sparse, path or groups, names
        )

    @property
    def end(self) -> int:
        return self.start + self.size * self.watch.step

    def index(self) -> SeriesIndex:
        groups = files.read(self.content, None) if isinstance(self.content, Path) else self.content
        if groups is None:
            raise StorageError(f"{self.content} was deleted during the fit")
        return SeriesIndex.from_arrays(groups["roster"])

    def find(self, keys: Keys) -> tuple[Indices, Indices]:
        """Which of `keys` are here, and in which rows."""
        rows = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        found = np.flatnonzero(self.keys[rows] == keys)
        return found, rows[found]

    def read(self, rows: Indices) -> Block:
        """For one or more ascending `rows`."""
        first, last = int(rows[0]), int(rows[-1]) + 1
        if self.is_sparse:
            offsets = self._slice("offsets", first, last + 1)
            values = self._spread(offsets[rows - first], offsets[rows - first + 1])
        else:
            values = self._slice("values", first, last)[rows - first]
        return Block.unstacked(self.keys[rows], values, self.start, self.watch.step, self.auxiliary)

    def _spread(self, begins: Indices, ends: Indices) -> Floats:
        """[entity, feature, time], for the entities whose points lie between these offsets."""
        first, last, counts = int(begins[0]), int(ends[-1]), ends - begins
        wanted = np.arange(counts.sum()) + np.repeat(ends - first - counts.cumsum(), counts)
        table = np.full((len(counts), (len(self.watch.features) + len(self.auxiliary)) * self.size), np.nan)
        entities, cells = np.repeat(np.arange(len(counts)), counts), self._slice("cells", first, last)[wanted]
        table[entities, cells] = self._slice("values", first, last)[wanted]
        return table.reshape(len(counts), -1, self.size)

    def _slice(self, name: str, first: int, last: int) -> NDArray[Any]:
        if isinstance(self.content, Path):
            return files.read_rows(self.content, "points", name, first, last)
        return self.content["points"][name][first:last]
