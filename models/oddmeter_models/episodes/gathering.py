"""The pass over a history that gathers the peaks of its evidence, for calibration. Nothing alarms in it."""

import numpy as np

from oddmeter_models import evidence
from oddmeter_models.base.block import Arrays, Floats
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.robust import middle
from oddmeter_models.calibration.peaks import note_peak
from oddmeter_models.constants import BLOCKS, POINTS
from oddmeter_models.episodes.point import Inputs, beyond, level_error, point_error, take
from oddmeter_models.episodes.tracked import Settings, State, residuals_of, state_of
from oddmeter_models.evidence import LEVELS, SCALES, STEP, Residuals


def peaks_of(inputs: Inputs, own: Arrays, settings: Settings, hours: int) -> tuple[Floats, Floats]:
    """The peaks [series, scale, side, hour] less the usual peak of sampling error, and less all of it.

    Advances the state in `own`.
    """
    peaks = _gather(inputs, state_of(own), settings, hours)
    return peaks[0], peaks[-1]


@kernel
def _gather(inputs: Inputs, state: State, settings: Settings, hours: int) -> Floats:
    peaks = np.full((2 if inputs.sample.events.size else 1, len(inputs.rows), SCALES, 2, hours), np.nan)
    ordered, spare = np.empty(POINTS + 1), np.empty(BLOCKS + 1)
    for series, row in enumerate(inputs.rows):
        _gather_one(
            inputs, series, residuals_of(state, row, settings, ordered, spare), state, settings, peaks
        )
    return peaks


@uncounted
def _gather_one(
    inputs: Inputs, series: int, residuals: Residuals, state: State, settings: Settings, peaks: Floats
) -> None:
    row, hours = inputs.rows[series], inputs.hours[inputs.zones[series]]
    highs, unexplained, is_sampled = peaks[0, series], peaks[-1, series], len(peaks) > 1
    count = evidence.resume(residuals, state.newest[row], settings.first)
    for time, hour in enumerate(hours):
        now = settings.first + time
        point, count = take(inputs, series, time, now, residuals, count, state.episode[row], np.nan)
        if np.isnan(inputs.values[series, time]):
            continue
        level = middle(residuals.ordered, count)
        if point.excess or point.least == point.most:  # within its allowance, a point shows no noise
            chance = point_error(inputs, point, np.sign(point.excess))
            note_peak(highs[STEP], hour, beyond(point.excess, chance / 2) / point.gain)
            if is_sampled:
                note_peak(unexplained[STEP], hour, beyond(point.excess, chance) / point.gain)
            for scale in LEVELS:
                moved, reference = evidence.shift(residuals, scale, level, count)
                chance = level_error(inputs, point, reference, moved)
                note_peak(highs[scale], hour, beyond(moved, chance / 2))
                if is_sampled:
                    note_peak(unexplained[scale], hour, beyond(moved, chance))
        evidence.learn(residuals, now, level)
    state.newest[row] = settings.first + len(hours) - 1
