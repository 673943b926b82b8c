"""A source that plays back points held in memory."""

from dataclasses import dataclass

import numpy as np

from oddmeter.frame import Frame
from oddmeter_models.base.block import Block


@dataclass(frozen=True)
class Recording:
    frame: Frame

    def read(self, start: int, end: int) -> Frame:
        held = self.frame.block.between(start, end)
        rows = np.flatnonzero(~np.isnan(held.values).all(axis=(1, 2)))
        size = -((start - end) // held.step)
        before = min(max((held.start - start) // held.step, 0), size)
        margins = (before, size - before - held.size)
        values = held.values if len(rows) == len(held.keys) else held.values[rows]
        if any(margins):
            values = np.pad(values, [(0, 0), (0, 0), margins], constant_values=np.nan)
        incidents = None if held.incidents is None else np.pad(held.incidents[rows], [(0, 0), margins])
        auxiliary = {
            name: np.pad(array[rows], [(0, 0), margins], constant_values=np.nan)
            for name, array in held.auxiliary.items()
        }
        block = Block(held.keys[rows], values, start, held.step, incidents, auxiliary=auxiliary)
        return Frame(block, [self.frame.labels[row] for row in rows.tolist()], self.frame.gaps)
