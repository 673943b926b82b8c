"""The tail model: a threshold is a margin times the usual peak, measured against the size of its hour."""

from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Floats, Mask
from oddmeter_models.base.clock import HOUR
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.base.robust import median, peaks, quantile, quantiles, ratio
from oddmeter_models.calibration.peaks import cycles, repeated
from oddmeter_models.constants import (
    MOST,
    PEAK_STEPS,
    POINT_MARGIN,
    ROUTINE,
    SIZE_RATIO,
    YOUNG_READINGS,
)


class Tail(NamedTuple):
    thresholds: Floats  # [series, side, hour of the day]
    routine: Mask  # [series, hour of the day]; set by a daily job, not by noise
    silent: Mask  # [series, hour of the day]; on most days there is no evidence to measure


def fit(highs: Floats, step: int, margin: float, peak_steps: int = PEAK_STEPS) -> Tail:
    """From peaks [series, side, hour], which are merged until each has `peak_steps` behind it."""
    days = cycles(highs, 24, max(step // HOUR, 1))
    typical = median(np.fmax.reduce(days, axis=1), axis=1)
    ordinary = np.nan_to_num(median(_positive(typical)))[:, None]
    # An hour's noise is trusted halfway: in full, the quietest hours would raise most of the alarms.
    noise = (np.sqrt(np.where(np.isnan(typical), ordinary, typical)) * np.sqrt(ordinary))[:, None]
    daily = repeated(days)
    size = np.fmax(noise, ROUTINE * daily)
    job = size > SIZE_RATIO * noise
    some = np.nonzero(job)
    job[some] = quantile(days.swapaxes(2, 3)[some], MOST) <= SIZE_RATIO * daily[some]

    relative = np.fmax.reduce(ratio(highs.reshape(days.shape), _positive(size)[:, :, None]), axis=1)
    usual = quantile(peaks(relative.reshape(len(highs), -1), -(-peak_steps * step // HOUR)), MOST)
    thresholds = np.nan_to_num(margin * usual[:, None, None] * size)
    thresholds[np.isnan(highs[:, 0]).all(axis=1)] = np.nan
    return Tail(thresholds, job.any(axis=1), typical == 0)


def for_events(highs: Floats, event_hours: Mask, margin: float, share: float) -> Floats:
    """[series]: the threshold of a series that has no noise, only events in its `event_hours` of the day.

    Each day's largest event takes the place of the hourly peak. Events of uneven size get a wider margin.
    """
    small, large = quantiles(_daily_events(highs, event_hours), (1 - share, share))
    unevenness = np.clip(np.nan_to_num(ratio(large, _positive(small)), nan=1), 1, SIZE_RATIO**2)
    thresholds: Floats = margin * large * unevenness
    return thresholds


def usual_event(highs: Floats, event_hours: Mask) -> Floats:
    """[series]: the largest event of a usual day, among those that have any."""
    return median(_positive(_daily_events(highs, event_hours)))


def _daily_events(highs: Floats, event_hours: Mask) -> Floats:
    return peaks(
        np.where(np.tile(event_hours, highs.shape[2] // 24), np.fmax.reduce(highs, axis=1), np.nan), 24
    )


@uncounted
def young_threshold(largest: float, readings: float) -> float:
    """For evidence whose history is too short to show its tail."""
    caution = 1 + 2 * YOUNG_READINGS / readings
    return largest * POINT_MARGIN * caution if readings >= YOUNG_READINGS else np.nan


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
