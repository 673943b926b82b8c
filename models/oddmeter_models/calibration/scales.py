"""A series' thresholds at every scale of the evidence."""

from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Floats, Mask
from oddmeter_models.calibration import tail
from oddmeter_models.calibration.peaks import COLUMNS, DOWN, HOURS, cycles, repeated
from oddmeter_models.constants import (
    DIP,
    LEVEL_MARGIN,
    LEVEL_PEAK_STEPS,
    MINOR_ABRUPT,
    MINOR_SLOW,
    MOST,
    MOST_WIDENING,
    PEAK_STEPS,
    POINT_MARGIN,
    SIZE_RATIO,
    STILL_LEVEL,
)
from oddmeter_models.evidence import ABRUPT, LEVELS, SCALES, STEP


class Traits(NamedTuple):
    log: Mask  # [series]; judged on a logarithmic scale
    still: Mask  # [series, hour of the day]
    weekly_job: Mask  # [series, hour of the week]
    sampled: Mask  # [series]; an hour without evidence is one whose noise is all sampling error


class Calibration(NamedTuple):
    thresholds: Floats  # [series, scale, side, column]
    routine: Mask  # [series, hour of the day]; daily jobs or events, and not noise, set a point's threshold


def fit(highs: Floats, bursts: Floats, traits: Traits, step: int) -> Calibration:
    """From peaks [series, scale, side, hour]. `bursts` are the same, less all that sampling can explain."""
    thresholds, log = np.empty((len(highs), SCALES, 2, COLUMNS)), traits.log[:, None, None]
    jobs = np.flatnonzero(traits.weekly_job.any(axis=1))
    for scale in (STEP, *LEVELS):
        margin, steps = (POINT_MARGIN, PEAK_STEPS) if scale == STEP else (LEVEL_MARGIN, LEVEL_PEAK_STEPS)
        table, daily, silent = tail.fit(highs[:, scale], step, margin, steps)
        still = traits.still | (silent & ~traits.sampled[:, None])
        # A median that moves on a few days has seen incidents; a point that does has seen events.
        noise = usual = table
        if still.any():
            events = tail.for_events(bursts[:, scale], still & ~daily, margin, MOST if scale == STEP else 0.5)
            table = np.maximum(table, np.nan_to_num(events)[:, None, None] * still[:, None])
            usual = margin * tail.usual_event(bursts[:, scale], still & ~daily)[:, None, None]
        if scale == STEP:
            table[:, DOWN] *= np.where(traits.log, DIP, 1)[:, None]
            routine = daily | still
            # Outages on a few days blunt a point's threshold. They must not blunt a level's too.
            least = STILL_LEVEL * np.fmin(table, np.fmax(noise, usual))
        else:
            table = np.where(still[:, None], np.maximum(table, np.where(log, np.log1p(least), least)), table)
            # A shift of a quarter can be far outside the noise, and still be nobody's concern.
            minor = MINOR_ABRUPT if scale == ABRUPT else MINOR_SLOW
            table = np.where(log, np.clip(minor, table, MOST_WIDENING * table), table)
        weekly = SIZE_RATIO * repeated(cycles(highs[jobs, scale], HOURS)) * traits.weekly_job[jobs, None]
        thresholds[:, scale] = np.tile(table, 2)
        thresholds[jobs, scale, :, 24:] = np.maximum(table[jobs], weekly.reshape(-1, 2, 7, 24).max(axis=2))
    return Calibration(thresholds, routine)
