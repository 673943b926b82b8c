"""The pass over a history that gathers the peaks of its evidence, for calibration. Nothing alarms in it."""

import numpy as np

from oddmeter_models import evidence
from oddmeter_models.base.block import Arrays, Floats
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.robust import middle
from oddmeter_models.calibration.peaks import note_peak
from oddmeter_models.constants import (
    BLOCKS,
    POINTS,
)
from oddmeter_models.episodes.point import Given, beyond, level_error, point_error, take
from oddmeter_models.episodes.tracked import Settings, State, blank_state, memory_of, state_of
from oddmeter_models.evidence import LEVELS, SCALES, STEP, Memory


def peaks_of(given: Given, own: Arrays, settings: Settings, hours: int) -> tuple[Floats, Floats]:
    """A history's peaks less the usual peak of sampling error, and less all of it. Advances `own`."""
    if not given.sample.events.size:
        highs = gather(given, state_of(own), settings, hours, 0.0)
        return highs, highs
    spare = state_of({name: own[name].copy() for name in blank_state()})
    return gather(given, spare, settings, hours, 0.5), gather(given, state_of(own), settings, hours, 1.0)


@kernel
def gather(given: Given, state: State, settings: Settings, hours: int, discount: float) -> Floats:
    """The peaks [series, scale, side, hour] of a history, in which nothing alarms. Advances `state`.

    `discount` is the share of the sampling error that is taken out of them.
    """
    peaks = np.full((len(given.rows), SCALES, 2, hours), np.nan)
    ordered, spare = np.empty(POINTS + 1), np.empty(BLOCKS + 1)
    for series, row in enumerate(given.rows):
        memory = memory_of(state, row, settings, ordered, spare)
        _gather(given, series, memory, state, settings, discount, peaks[series])
    return peaks


@uncounted
def _gather(
    given: Given,
    series: int,
    memory: Memory,
    state: State,
    settings: Settings,
    discount: float,
    peaks: Floats,
) -> None:
    row, hours = given.rows[series], given.hours[given.zones[series]]
    count = evidence.resume(memory, state.newest[row], settings.first)
    for time, hour in enumerate(hours):
        now = settings.first + time
        point, count = take(given, series, time, now, memory, count, state.episode[row], np.nan)
        if not np.isnan(given.values[series, time]):
            level = middle(memory.ordered, count)
            if point.excess or point.least == point.most:  # within its room, a point shows no noise
                chance = discount * point_error(given, point, np.sign(point.excess))
                note_peak(peaks[STEP], hour, beyond(point.excess, chance) / point.gain)
                for scale in LEVELS:
                    moved, reference = evidence.shift(memory, scale, level, count)
                    chance = discount * level_error(given, point, reference, moved)
                    note_peak(peaks[scale], hour, beyond(moved, chance))
            evidence.learn(memory, now, level)
    state.newest[row] = settings.first + len(hours) - 1
