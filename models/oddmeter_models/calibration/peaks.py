"""Hourly peaks, which are robust where points are not: an incident raises few, however many points it has.

Hours are on each series' clock, counted from a Monday at midnight, and make up whole weeks.
"""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Floats, Indices
from oddmeter_models.base.clock import HOUR, WEEK
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.robust import known

HOURS = WEEK // HOUR
DOWN, UP = range(2)
WORKDAYS = 5 / 7


def whole_weeks(hours: NDArray[np.int64], a_week: int = HOURS) -> int:
    return (int(hours.max()) // a_week + 1) * a_week


@kernel
def hourly_peaks(evidence: Floats, hours: NDArray[np.int64], zones: Indices, count: int) -> Floats:
    """[series, side, hour], from signed `evidence` [series, time] and its `hours` [zone, time]."""
    highs = np.full((len(evidence), 2, count), np.nan)
    for series in range(len(evidence)):
        for time in range(evidence.shape[1]):
            note_peak(highs[series], hours[zones[series], time], evidence[series, time])
    return highs


@uncounted
def note_peak(highs: Floats, hour: int, evidence: float) -> None:
    if not np.isnan(evidence):
        highs[DOWN, hour] = np.fmax(highs[DOWN, hour], max(-evidence, 0))
        highs[UP, hour] = np.fmax(highs[UP, hour], max(evidence, 0))


def cycles(highs: Floats, length: int, reach: int = 1) -> Floats:
    """[series, side, cycle, hour]. A peak also counts `reach` hours to each side, as a job may be late."""
    near = highs.copy()
    for shift in range(1, reach + 1):
        near[..., shift:] = np.fmax(near[..., shift:], highs[..., :-shift])
        near[..., :-shift] = np.fmax(near[..., :-shift], highs[..., shift:])
    return near.reshape(*highs.shape[:2], -1, length)


def repeated(by_cycle: Floats) -> Floats:
    """[series, side, hour]: the peak that five cycles in seven reach, as workdays would, and at least two."""
    count = known(by_cycle, axis=2)
    rank = np.maximum(count - np.maximum(np.floor(WORKDAYS * count), 2), 0).astype(np.intp)
    reached = np.take_along_axis(np.sort(by_cycle, axis=2), rank[:, :, None], 2)[:, :, 0]
    return np.where(count >= 2, reached, 0)
