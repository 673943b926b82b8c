"""How a detector that learns as it reads gets through a refit: it carries on.

The scorer notes its hourly peaks, and a refit only turns those into thresholds. The model meanwhile keeps
what the last replay gave, for a scorer that has lost its state.
"""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays, Block, Floats, Indices, Mask
from oddmeter_models.base.clock import HOUR, clocks
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.window import Window
from oddmeter_models.calibration.peaks import HOURS

RING = 2 * HOURS  # of peaks. After as long, the history is replayed again, lest the model grow stale
GROWTH = 1.5  # so is it once it has this many times the points that the last replay had
STREAMING = ("peaks", "hour", "since")


def blank() -> Arrays:
    return {
        "peaks": np.full(RING, np.nan, np.float32),  # a gap leaves an older peak in its place
        "hour": np.array(0, np.int64),  # of the newest peak
        "since": np.array(np.nan),  # the time at which the last replay began
        "points": np.array(0, np.int64),  # that it had
        "incident": np.zeros(RING, bool),  # the peaks that are not known, by now, to be noise
    }


def points_in(past: Window) -> Indices:
    points: Indices = np.count_nonzero(~np.isnan(past.values).all(axis=1), axis=1)
    return points


def carries_on(own: Arrays, rows: Indices, past: Window) -> Mask:
    """[entity]: it has read all that a replay of `past` would show it, and its model is still of use."""
    start, since = int(past.times[0]), own["since"][rows]
    is_fresh: Mask = (start < since + RING * HOUR) & (points_in(past) < GROWTH * own["points"][rows])
    return np.logical_and(since <= start, is_fresh)


def note(own: Arrays, rows: Indices, deviation: Floats, window: Window) -> None:
    _note(own["peaks"], own["hour"], rows, deviation, _hours(window.times, window.timezone))


def incident_hours(block: Block, timezone: str) -> Mask:
    """[entity, place in the ring]. Any hour before the history may have had one."""
    marked, hours = np.zeros((len(block.keys), RING), bool), _hours(block.times, timezone)
    marked[:, np.arange(hours[-1] - RING + 1, hours[0]) % RING] = True
    if block.incidents is not None:
        rows, times = np.nonzero(block.incidents & (hours > hours[-1] - RING))
        marked[rows, hours[times] % RING] = True
    return marked


def highs(own: Arrays, rows: Indices) -> Floats:
    """[entity, side, hour], as calibration takes peaks."""
    peaks = np.where(own["incident"][rows], np.nan, own["peaks"][rows].astype(float))
    return np.stack([0 * peaks, peaks], axis=1)


def _hours(times: NDArray[np.int64], timezone: str) -> NDArray[np.int64]:
    hours: NDArray[np.int64] = clocks(times, timezone)[0] // HOUR
    return hours


@kernel
def _note(
    peaks: NDArray[np.float32],
    newest: NDArray[np.int64],
    rows: Indices,
    deviation: Floats,
    hours: NDArray[np.int64],
) -> None:
    for entity, row in enumerate(rows):
        for time, hour in enumerate(hours):
            value, place = deviation[entity, time], hour % RING
            if not np.isnan(value):
                peaks[row, place] = value if hour > newest[row] else np.fmax(peaks[row, place], value)
                newest[row] = max(newest[row], hour)
