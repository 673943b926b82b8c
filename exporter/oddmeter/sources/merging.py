"""Frames put together."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from oddmeter.frame import Frame, Labels
from oddmeter_models.base.block import Block, Indices, Keys


def union(
    keys: Sequence[Keys], labels: Sequence[Sequence[Labels]]
) -> tuple[Keys, list[Labels], list[Indices]]:
    """The entities of all the parts, each once, and the rows that each part's entities have among them."""
    united, first, rows = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    everyone = list(chain.from_iterable(labels))
    borders = np.cumsum([len(part) for part in keys])[:-1]
    return united, [everyone[index] for index in first.tolist()], np.split(rows, borders)


def stitch(slices: Sequence[Frame], start: int, size: int, step: int) -> Frame:
    """One frame from slices of its time range."""
    keys, labels, rows = union([each.block.keys for each in slices], [each.labels for each in slices])
    values = np.full((len(keys), 1, size), np.nan)
    for frame, places in zip(slices, rows, strict=True):
        first = (frame.block.start - start) // step
        values[places, :, first : first + frame.block.size] = frame.block.values
    return Frame(Block(keys, values, start, step), labels)
