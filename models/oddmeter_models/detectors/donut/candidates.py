"""The points at which a forecast is likely to have its worst error of the hour.

Calibration looks only at hourly peaks, so the network is spared the other points.
"""

import numpy as np

from oddmeter_models.base.block import Floats, Indices, Mask
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.window import Window
from oddmeter_models.detectors.donut.windows import Slicer

ONE_IN = 15  # of an hour's points, for each guess: fewer candidates cost less, and miss more peaks
LEAST = 4  # candidates in an hour, for each guess
GUESSES = 4
TRIAL = 512  # points on which a period is chosen


def candidates(window: Window, slicer: Slicer, band: Floats, scorable: Mask) -> Mask:
    """[series, time]: the `scorable` points farthest from each of a few guesses, in bands.

    The guesses are the recent level, the last point, the line through the last two, and the last cycle.
    A point that follows a gap is always a candidate.
    """
    hours = window.hours[0]
    edges = np.flatnonzero(np.diff(hours, prepend=-1, append=-1))
    periods = _periods(window.series, slicer.options.window)
    return _farthest(window.series, slicer.series, slicer.centre, periods, band, scorable, edges)


@kernel
def _periods(values: Floats, width: int) -> Indices:
    """The distance within a window at which each series' newest points repeat best."""
    periods, size = np.empty(len(values), np.intp), values.shape[1]
    for row in range(len(values)):
        misses = np.zeros(width)
        for time in range(max(size - TRIAL, width), size):
            for lag in range(width):
                miss = abs(values[row, time] - values[row, time - lag])
                misses[lag] += 0 if np.isnan(miss) else miss
        periods[row] = 2 + misses[2:].argmin()
    return periods


@kernel
def _farthest(
    values: Floats,
    seen: Floats,
    level: Floats,
    periods: Indices,
    band: Floats,
    scorable: Mask,
    edges: Indices,
) -> Mask:
    chosen, lead = np.zeros(values.shape, np.bool_), seen.shape[1] - values.shape[1]
    misses, largest = np.empty((GUESSES, values.shape[1])), np.empty(values.shape[1] + LEAST)
    for row in range(len(values)):
        for time in range(values.shape[1]):
            last, before = seen[row, lead + time - 1], seen[row, lead + time - 2]
            cycle = seen[row, lead + time - periods[row]]
            for guess, expected in enumerate((level[row, time], last, 2 * last - before, cycle)):
                miss = abs(values[row, time] - expected) / band[row, time]
                misses[guess, time] = miss if scorable[row, time] and miss >= 0 else -1
            chosen[row, time] = scorable[row, time] and np.isnan(last)  # a forecast is then at its worst
        for hour in range(len(edges) - 1):
            first, end = edges[hour], edges[hour + 1]
            count = max((end - first) // ONE_IN, LEAST)
            for guess in range(GUESSES):
                _choose(misses[guess, first:end], largest[:count], chosen[row, first:end])
    return chosen


@kernel
def _choose(misses: Floats, largest: Floats, chosen: Mask) -> None:
    """Marks as many of the largest `misses` as `largest` has room for, but no negative one."""
    largest[:] = 0
    for miss in misses:
        for rank in range(len(largest)):
            largest[rank], miss = max(largest[rank], miss), min(largest[rank], miss)
    ties = (largest == largest[-1]).sum()
    for time, miss in enumerate(misses):
        ties -= miss == largest[-1]
        chosen[time] |= miss > largest[-1] or (miss == largest[-1] and ties >= 0)
