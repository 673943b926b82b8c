"""What a series does anyway: its daily profile, and the climbs from which it comes back."""

import numpy as np

from oddmeter_models.base.block import Floats
from oddmeter_models.base.clock import HOUR
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.base.robust import insert, middle
from oddmeter_models.limits.constants import BROKEN, FEWEST_DAYS, HOURS, MOST_DAYS, PROFILE_GAIN
from oddmeter_models.limits.state import Peaks, Stats


@uncounted
def learn(stats: Stats, hours: Peaks, profile: Peaks, levels: Floats, spare: Floats) -> None:
    """From the complete hours. Leaves them in `levels`, less the new `profile`.

    `drawdown` is the usual fall from a peak, and `steepest` the second largest rise in an hour.
    The present climb began at `trough`, after the series last `fell` by half of that.
    """
    _fit_profile(hours, int(stats.hour), profile, levels, spare)
    adjust(hours, int(stats.hour), HOUR, profile, levels)
    stats.drawdown = usual_drawdown(levels, HOURS)
    stats.learnt, stats.fell, stats.lowest = stats.hour, -np.inf, np.inf
    peak, trough, steepest, second = -np.inf, np.nan, 0.0, 0.0
    for at in range(HOURS):
        level = levels[at]
        if np.isnan(level):
            continue
        if 2 * (peak - level) > stats.drawdown:
            peak, trough, stats.fell = level, level, (stats.hour - HOURS + at) * HOUR
        peak, trough = max(peak, level), trough if trough < level else level
        rise = level - levels[max(at - 1, 0)]
        if rise > second:
            steepest, second = max(steepest, rise), min(steepest, rise)
        stats.lowest = min(stats.lowest, hours[at])
    stats.trough, stats.steepest = trough, second


@uncounted
def usual_drawdown(levels: Floats, size: int) -> float:
    """The second largest, as one may have been a rescue."""
    _, top, bottom = _max_drawdown(levels, 0, size)
    return max(_max_drawdown(levels, 0, top + 1)[0], _max_drawdown(levels, bottom, size)[0])


@uncounted
def adjust(peaks: Peaks, newest: int, width: int, profile: Peaks, levels: Floats) -> None:
    """Take the profile out of the complete slots before the `newest`, each `width` seconds long.

    The day may run an hour early or late, so a level moves only as far as that cannot explain.
    """
    size, level = len(peaks) - 1, np.nan
    for at in range(size):
        hour = (newest - size + at) * width // HOUR % 24
        before, usual, after = profile[hour - 1], profile[hour], profile[hour - 23]
        low, high = min(before, usual, after), max(before, usual, after)
        if np.isnan(level):
            level = float(peaks[at] - usual)
        levels[at] = level = min(max(level, peaks[at] - high), peaks[at] - low)


@uncounted
def _fit_profile(hours: Peaks, newest: int, profile: Peaks, deviations: Floats, ordered: Floats) -> None:
    """The median day, without the trend and each day's mean. It is flat unless it explains the days."""
    days = 0
    while days < MOST_DAYS and not np.isnan(hours[HOURS - 24 * (days + 1)]):
        days += 1
    for hour in range(24):
        profile[hour] = 0
    if days < FEWEST_DAYS:
        return
    first, count = HOURS - 24 * days, 0
    for at in range(first + 24, HOURS, 5):
        count = insert(ordered, count, hours[at] - hours[at - 24])
    drift = middle(ordered, count) / 24
    for day in range(first, HOURS, 24):
        mean = 0.0
        for hour in range(24):
            mean += hours[day + hour] / 24
        for hour in range(24):
            deviations[day + hour] = hours[day + hour] - mean - drift * (hour - 11.5)
    whole, left, trimmed = 0.0, 0.0, 1 if days > FEWEST_DAYS + 1 else 0  # of the extreme days
    for hour in range(24):
        count = 0
        for at in range(first + hour, HOURS, 24):
            count = insert(ordered, count, deviations[at])
        usual = profile[(newest + hour) % 24] = middle(ordered, count)
        for at in range(trimmed, days - trimmed):
            whole, left = whole + abs(ordered[at]), left + abs(ordered[at] - usual)
    low, high = np.inf, -np.inf
    for usual in profile:
        low, high = min(low, usual), max(high, usual)
    is_broken = _max_drawdown(hours, HOURS - 27, HOURS)[0] < BROKEN * (high - low)  # as by a missed clean-up
    if is_broken or not left < PROFILE_GAIN * whole:
        for hour in range(24):
            profile[hour] = 0


@uncounted
def _max_drawdown(levels: Floats | Peaks, first: int, end: int) -> tuple[float, int, int]:
    """The maximum drawdown, and where it begins and ends."""
    fall, top, bottom, peak = 0.0, first, first, first
    for at in range(first, end):
        if not levels[at] < levels[peak]:
            peak = at
        elif levels[peak] - levels[at] > fall:
            fall, top, bottom = levels[peak] - levels[at], peak, at
    return fall, top, bottom
