"""When a series will reach its limit, from windows of 20 minutes to two weeks.

A window shows a climb if the peak of each of its four segments is above the one before, which a step or
a spike cannot bring about. It sees only a few times its own length ahead, so a brief climb counts when the
limit is near and a long one when it is far.
"""

from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Floats
from oddmeter_models.base.clock import HOUR
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.limits import seasonality
from oddmeter_models.limits.constants import (
    AGE_REACH,
    BLOCK_SEGMENTS,
    BLOCKS,
    CLOSE,
    FEWEST_DAYS,
    HOUR_SEGMENTS,
    HOURS,
    REACH,
    RELEASE,
    SLOWING,
    STEEP,
    STRAIGHT,
    TOLERANCE,
    UNEVEN,
)
from oddmeter_models.limits.state import Peaks, Stats

SEGMENTS = (*HOUR_SEGMENTS, *BLOCK_SEGMENTS)


class Climb(NamedTuple):
    peak: float  # of the newest segment
    rise: float  # in a segment; 0 if there is no climb
    height: float  # over the whole window
    top: float  # where it will level off, or infinity
    is_straight: bool


@uncounted
def forecast(
    stats: Stats, blocks: Peaks, hourly: Floats, profile: Peaks, limit: float, width: int, recent: Floats
) -> None:
    """Sets the time at which the limit is `due`, whether that is `trusted`, and the `segment` that told.

    `hourly` holds the hours less the profile, and `level` is the newest block's. Where no window sees as far
    as the limit, the longest one gives an estimate that is not trusted.
    """
    seasonality.adjust(blocks, int(stats.block), width, profile, recent)
    level = stats.level = recent[BLOCKS - 1]
    if np.isnan(level + limit):
        stats.due = np.nan
        return
    for at in range(BLOCKS):
        stats.lowest = blocks[at] if blocks[at] < stats.lowest else stats.lowest
    now, crest = stats.block * width, _peak(profile, 0, 24)
    # Coming back from the very brink, as by an OOM kill, is no cycle to rely on.
    safe_level = limit - crest - CLOSE * (limit - stats.lowest)
    is_ordinary = (
        stats.trough + stats.drawdown < safe_level and level <= stats.trough + TOLERANCE * stats.drawdown
    )
    usual_rate = STEEP * stats.steepest / HOUR if STEEP * stats.steepest < stats.drawdown else np.inf
    ripple = stats.ripple = seasonality.usual_drawdown(recent, BLOCKS)
    # A warm-up that stops short of the limit has shown its bend once its age is near the time left.
    age = now - stats.born if np.isnan(hourly[HOURS - 24 * FEWEST_DAYS]) else np.inf

    due = np.inf if is_ordinary else _arrival(level, 0.0, now, profile, crest, limit)
    stats.segment, longest, distant, fading = 0, 0, np.inf, 0.0
    for window, slots in enumerate(SEGMENTS):
        if window < len(HOUR_SEGMENTS):
            levels, size, segment, end = hourly, HOURS, slots * HOUR, stats.hour * HOUR
        else:
            levels, size, segment, end = recent, BLOCKS, slots * width, now
        if np.isnan(levels[size - 3 * slots - 1]) or segment < width:
            continue
        climb, arrival = _climb(levels, size, slots, level, stats.noise), np.inf
        rate = climb.rise / segment
        is_cyclic = is_ordinary and end - 3 * segment > stats.fell and rate <= usual_rate
        is_ripple = climb.height <= TOLERANCE * ripple and climb.peak < safe_level
        if climb.top + crest < limit:
            fading = rate
        elif rate > fading and not is_cyclic and not is_ripple:
            arrival = _arrival(min(climb.peak, level + stats.drawdown), rate, end, profile, crest, limit)
        if segment > longest:
            longest, distant = segment, arrival
        if arrival < due:
            since = _since_higher(recent, hourly, width, climb.peak, int(now - end) + segment)
            horizon = min(REACH * segment, AGE_REACH * min(age, since))
            horizon *= RELEASE if stats.danger else 1
            if arrival - now <= horizon or (climb.is_straight and segment > HOUR):
                due, stats.segment = arrival, segment
    stats.due, stats.trusted = (due, 1) if due < np.inf else (distant, 0)


@uncounted
def _climb(levels: Floats, end: int, slots: int, level: float, noise: float) -> Climb:
    """There is none if the present `level` shows a clean-up."""
    a, b = _peak(levels, end - 4 * slots, end - 3 * slots), _peak(levels, end - 3 * slots, end - 2 * slots)
    c, d = _peak(levels, end - 2 * slots, end - slots), _peak(levels, end - slots, end)
    first, second, third = b - a, c - b, d - c
    least, most, lowest = min(first, second, third), max(first, second, third), np.inf
    for at in range(end - 2 * slots, end - slots):
        lowest = min(lowest, levels[at])
    if not least > 0 or level < lowest:
        return Climb(d, 0.0, 0.0, np.inf, False)
    # The rest of a geometric series, as in Aitken's extrapolation. Noise may hide that the rises shrink.
    ratio = np.sqrt(max(third - noise, 0) / (first + noise))
    top = d + third * ratio / (1 - ratio) if ratio < SLOWING else np.inf
    return Climb(d, min(d - a - least - most, UNEVEN * least), d - a, top, most < STRAIGHT * least)


@uncounted
def _since_higher(recent: Floats, hourly: Floats, width: int, peak: float, least: int) -> float:
    """The age of a climb back after a restart, if that is at `least` so many seconds."""
    for at in range(least // width, BLOCKS):
        if recent[BLOCKS - 1 - at] > peak:
            return at * width
    for at in range(max(least, BLOCKS * width) // HOUR, HOURS):
        if hourly[HOURS - 1 - at] > peak:
            return at * HOUR
    return np.inf


@uncounted
def _arrival(level: float, rate: float, start: float, profile: Peaks, crest: float, limit: float) -> float:
    """When a line from `level` at `start` first reaches the limit, with the profile on top of it."""
    earliest = start + (limit - crest - level) / rate if level + crest < limit else start
    if not earliest < 2.0**53:
        return np.inf
    for hour in range(int(earliest // HOUR), int(earliest // HOUR) + 25):
        lack = limit - profile[hour % 24] - level
        time = start + lack / rate if lack > 0 else start
        if time < (hour + 1) * HOUR:
            return max(time, hour * HOUR)
    return earliest


@uncounted
def _peak(levels: Floats | Peaks, first: int, end: int) -> float:
    peak = -np.inf
    for at in range(first, end):
        peak = levels[at] if levels[at] > peak else peak
    return peak
