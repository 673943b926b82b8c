"""A history as a forecaster's state, so that a new watch knows the habits of its series at once."""

import numpy as np

from oddmeter_models.base.block import Arrays, Block, Floats, Indices
from oddmeter_models.base.clock import HOUR
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.table import repeated
from oddmeter_models.limits.constants import BLOCKS, HOURS
from oddmeter_models.limits.state import SIGNS, Peaks, Side, State, blank, block_seconds, state_of


def summarise(block: Block, side: Side) -> Arrays:
    """For `Forecaster.recall`. An entity without a point is left out."""
    block = block.take(np.flatnonzero(~np.isnan(block.values[:, 0]).all(axis=1)))
    values, times, width = SIGNS[side] * block.values[:, 0], block.times, block_seconds(block.step)
    columns = repeated(blank(), len(values))
    state, present = state_of(columns), ~np.isnan(values)
    last = block.size - 1 - present[:, ::-1].argmax(axis=1)
    origin, course = values[np.arange(len(values)), last], state.course
    state.blocks[:] = _peaks(values, times // width, BLOCKS + 1) - origin[:, None]
    state.hours[:] = _peaks(values, times // HOUR, HOURS + 1) - origin[:, None]
    course["origin"], course["last"], course["until"] = origin, 0, block.end
    course["born"] = times[present.argmax(axis=1)]
    course["block"], course["hour"] = times[-1] // width, times[-1] // HOUR
    return {"keys": block.keys} | columns


def _peaks(values: Floats, slot_of: Indices, count: int) -> Floats:
    """Of the newest `count` slots. An empty one repeats the one before."""
    starts, newest = np.flatnonzero(np.diff(slot_of, prepend=-1)), slot_of[-1]
    peaks = np.full((len(values), max(newest - slot_of[0] + 1, count)), np.nan)
    peaks[:, slot_of[starts] - newest - 1] = np.fmax.reduceat(values, starts, axis=1)
    seen = np.maximum.accumulate(np.where(np.isnan(peaks), 0, np.arange(peaks.shape[1])), axis=1)
    return np.take_along_axis(peaks, seen[:, -count:], axis=1)


@kernel
def fill_in(state: State, rows: Indices, past: State) -> None:
    """Give each of `rows` what its row of `past` knows of the time before it was born."""
    for entity, row in enumerate(rows):
        course, old = state.course[row], past.course[entity]
        if old.born < course.born:
            offset = old.origin - course.origin
            _fill(state.blocks[row], past.blocks[entity], int(course.block - old.block), offset)
            _fill(state.hours[row], past.hours[entity], int(course.hour - old.hour), offset)
            course.born, course.learnt, course.due = old.born, np.nan, np.nan


@uncounted
def _fill(peaks: Peaks, old: Peaks, lag: int, offset: float) -> None:
    for at in range(max(-lag, 0), len(peaks)):
        if np.isnan(peaks[at]):
            peaks[at] = old[min(at + lag, len(old) - 1)] + offset
