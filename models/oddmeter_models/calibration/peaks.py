"""Hourly peaks, which are robust where points are not: an incident raises few, however many points it has.

Hours are on each series' clock, counted from a Monday at midnight, and make up whole weeks.
"""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Floats, Indices
from oddmeter_models.base.clock import HOUR, WEEK
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.robust import insert

HOURS = WEEK // HOUR
COLUMNS = 2 * 24  # of thresholds: each hour of the day, and then each again for the days of a weekly job
DOWN, UP = range(2)
WORKDAYS = 5 / 7


def whole_weeks(hours: NDArray[np.int64], a_week: int = HOURS) -> int:
    return (int(hours.max()) // a_week + 1) * a_week


@kernel
def hourly_peaks(evidence: Floats, hours: NDArray[np.int64], zones: Indices, count: int) -> Floats:
    """[series, side, hour], from signed `evidence` [series, time] and its `hours` [zone, time]."""
    highs = np.full((len(evidence), 2, count), np.nan)
    for series in range(len(evidence)):
        clock, low, high = hours[zones[series]], np.inf, -np.inf
        for time, value in enumerate(evidence[series]):
            low, high = value if value < low else low, value if value > high else high
            if low <= high and (time + 1 == len(clock) or clock[time + 1] != clock[time]):
                note_peak(highs[series], clock[time], low)
                note_peak(highs[series], clock[time], high)
                low, high = np.inf, -np.inf
    return highs


@uncounted
def note_peak(highs: Floats, hour: int, evidence: float) -> None:
    if not np.isnan(evidence):
        highs[DOWN, hour] = max(max(0.0, -evidence), highs[DOWN, hour])
        highs[UP, hour] = max(max(0.0, evidence), highs[UP, hour])


def cycles(highs: Floats, length: int, reach: int = 1) -> Floats:
    """[series, side, cycle, hour]. A peak also counts `reach` hours to each side, as a job may be late."""
    near = _spread(np.ascontiguousarray(highs), reach)
    return near.reshape(*highs.shape[:2], highs.shape[2] // length, length)


@kernel
def _spread(highs: Floats, reach: int) -> Floats:
    near, last = np.empty(highs.shape), highs.shape[2] - 1
    for series in range(len(highs)):
        for side in range(highs.shape[1]):
            for hour in range(last + 1):
                high = -1.0
                for other in range(max(hour - reach, 0), min(hour + reach, last) + 1):
                    peak = highs[series, side, other]
                    high = peak if peak > high else high
                near[series, side, hour] = high if high >= 0 else np.nan
    return near


@kernel
def repeated(by_cycle: Floats) -> Floats:
    """[series, side, hour]: the peak that five cycles in seven reach, as workdays would, and at least two."""
    rows, sides, length, hours = by_cycle.shape
    reached, ordered = np.zeros((rows, sides, hours)), np.empty(length + 1)
    for series, side, hour in np.ndindex(reached.shape):
        count = 0
        for cycle in range(length):
            count = insert(ordered, count, by_cycle[series, side, cycle, hour])
        if count >= 2:
            reached[series, side, hour] = ordered[count - max(int(WORKDAYS * count), 2)]
    return reached
