"""The pass over a history that gathers the peaks of its evidence, for calibration. Nothing alarms in it."""

import numpy as np

from oddmeter_models import evidence
from oddmeter_models.base.block import Arrays, Floats
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.robust import middle
from oddmeter_models.calibration.peaks import note_peak
from oddmeter_models.constants import BLOCKS, POINTS
from oddmeter_models.episodes.point import Given, beyond, level_error, point_error, take
from oddmeter_models.episodes.tracked import Settings, State, memory_of, state_of
from oddmeter_models.evidence import LEVELS, SCALES, STEP, Memory


def peaks_of(given: Given, own: Arrays, settings: Settings, hours: int) -> tuple[Floats, Floats]:
    """The peaks [series, scale, side, hour] less the usual peak of sampling error, and less all of it.

    Advances the state in `own`.
    """
    peaks = _gather(given, state_of(own), settings, hours)
    return peaks[0], peaks[-1]


@kernel
def _gather(given: Given, state: State, settings: Settings, hours: int) -> Floats:
    peaks = np.full((2 if given.sample.events.size else 1, len(given.rows), SCALES, 2, hours), np.nan)
    ordered, spare = np.empty(POINTS + 1), np.empty(BLOCKS + 1)
    for series, row in enumerate(given.rows):
        _gather_one(given, series, memory_of(state, row, settings, ordered, spare), state, settings, peaks)
    return peaks


@uncounted
def _gather_one(
    given: Given, series: int, memory: Memory, state: State, settings: Settings, peaks: Floats
) -> None:
    row, hours = given.rows[series], given.hours[given.zones[series]]
    highs, unexplained, is_sampled = peaks[0, series], peaks[-1, series], len(peaks) > 1
    count = evidence.resume(memory, state.newest[row], settings.first)
    for time, hour in enumerate(hours):
        now = settings.first + time
        point, count = take(given, series, time, now, memory, count, state.episode[row], np.nan)
        if np.isnan(given.values[series, time]):
            continue
        level = middle(memory.ordered, count)
        if point.excess or point.least == point.most:  # within its room, a point shows no noise
            chance = point_error(given, point, np.sign(point.excess))
            note_peak(highs[STEP], hour, beyond(point.excess, chance / 2) / point.gain)
            if is_sampled:
                note_peak(unexplained[STEP], hour, beyond(point.excess, chance) / point.gain)
            for scale in LEVELS:
                moved, reference = evidence.shift(memory, scale, level, count)
                chance = level_error(given, point, reference, moved)
                note_peak(highs[scale], hour, beyond(moved, chance / 2))
                if is_sampled:
                    note_peak(unexplained[scale], hour, beyond(moved, chance))
        evidence.learn(memory, now, level)
    state.newest[row] = settings.first + len(hours) - 1
