"""The hours in which a series has a routine that its noise says nothing about."""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Floats, Indices, Mask
from oddmeter_models.base.clock import HOUR, WEEK, Clocks
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.robust import median, peaks
from oddmeter_models.calibration.peaks import HOURS, cycles, hourly_peaks, repeated, whole_weeks
from oddmeter_models.constants import MOST, POINT_MARGIN, SIZE_RATIO, SLOT


def weekly_jobs(jumps: Floats, clocks: Clocks, zones: Indices) -> Mask:
    """[series, hour of the week], from each point's distance to where it was expected.

    Two weeks show a weekly job only twice. So its runs must be alike and punctual, and bursts
    of their size must be rare at other times.
    """
    slots, a_week, hours = clocks // SLOT, WEEK // SLOT, np.zeros((len(jumps), HOURS), bool)
    if np.ptp(slots) < a_week - 2:  # no slot has come twice, nor have its neighbours
        return hours
    highs = hourly_peaks(jumps, slots, zones, whole_weeks(slots, a_week))
    weeks = cycles(highs, a_week)
    size, noise = repeated(weeks), median(np.fmax.reduce(peaks(highs, HOUR // SLOT), axis=1))
    job = size > POINT_MARGIN * noise[:, None, None]
    if (some := np.flatnonzero(job.any(axis=(1, 2)))).size:
        size, weeks = size[some], weeks[some]
        job = job[some] & (SIZE_RATIO * size >= np.fmax.reduce(weeks, axis=2))
        largest, bursts = (
            np.where(job, size, 0).max(axis=2)[..., None, None],
            highs[some].reshape(weeks.shape),
        )
        alike = (SIZE_RATIO * bursts >= largest) & (bursts <= SIZE_RATIO * largest)
        job &= ((alike & job[:, :, None]).sum(axis=(2, 3)) >= MOST * alike.sum(axis=(2, 3)))[..., None]
        hours[some] = job.any(axis=1).reshape(len(some), HOURS, -1).any(axis=2)
    return hours


def standing_still(values: Floats, hours: NDArray[np.int64], zones: Indices) -> Mask:
    """[series, hour of the day]: the times at which most points repeat the last, and those beside."""
    still = _votes(values, hours % 24, zones) > 0
    return np.asarray(still | np.roll(still, 1, axis=1) | np.roll(still, -1, axis=1))


@kernel
def _votes(values: Floats, hours: NDArray[np.int64], zones: Indices) -> Indices:
    votes = np.zeros((len(values), 24), np.intp)
    for series in range(len(values)):
        last = np.nan
        for time in range(values.shape[1]):
            value = values[series, time]
            if not np.isnan(value):
                votes[series, hours[zones[series], time]] += 1 if value == last else -1
                last = value
    return votes
