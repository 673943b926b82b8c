"""A history as a level, a trend, and the shapes of a workday and of the two days of a weekend.

It is a decomposition by medians, in the manner of STL (Cleveland et al., 1990), so past incidents leave no
trace. It works on `slots` [series, slot]: the median of each few minutes, from a midnight.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from oddmeter_models.base.block import Floats, Indices, Mask
from oddmeter_models.base.clock import DAY, HOUR
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.robust import insert, known, median, middle, quantiles, rolling_median
from oddmeter_models.constants import MOST, RARE, RECENT_DAYS, REPEATS, STEADY, WEEKEND_GAIN

LEVEL_DAYS = 7  # the fewest of which a median ignores a weekend and a holiday
LEAST_WEEK = 4  # days, for a workday and a weekend's day to have been seen twice each
NO_WEEKEND = -1
KINDS = 3  # of day: a workday, and each day of the weekend


class Decomposition(NamedTuple):
    """Each has a row for each series."""

    slope: Floats  # for each slot
    level: Floats
    shapes: Floats  # [series, kind of day, slot of the day]
    timeline: Floats  # [series, slot]; the shape of each day, as the other days give it
    weekend: Indices  # the slot of the first week in which it begins
    error: Floats
    daily_error: Floats  # from one day to the next, on most days: a wrong level shows, a holiday not

    def beats(self, other: "Decomposition", gain: float = 1) -> Mask:
        return self.error < gain * other.error * (1 - 1e-6) - 1e-12  # rounding must not decide

    def where(self, wins: Mask, other: "Decomposition") -> "Decomposition":
        pairs = zip(self, other, strict=True)
        return Decomposition(*(np.where(wins.reshape(-1, *[1] * (a.ndim - 1)), a, b) for a, b in pairs))


def rises_steadily(slots: Floats, per_day: int) -> Mask:
    """Over an hour or, where noise hides that, over a few. A cycle can seem to, but not at the same rate."""
    clear, rates = np.zeros(len(slots), bool), []
    for hours in (1, REPEATS):
        rises = _differences(slots, hours * _slots_an_hour(per_day)) / hours
        rates.append(median(rises))
        clear |= np.abs(rates[-1]) > STEADY * median(np.abs(rises - rates[-1][:, None]))
    steady: Mask = clear & ~(2 * np.abs(rates[1] - rates[0]) > np.abs(rates[0]))
    return steady


def decompose(slots: Floats, steady: Mask, per_day: int, last: float) -> Decomposition:
    """The simplest of four that predicts about as well as any. The level is that at the slot `last`."""
    age, hour = np.arange(slots.shape[1]) - last, _slots_an_hour(per_day)

    def judged(slope: Floats, shapes: Floats, timeline: Floats, weekend: Indices) -> Decomposition:
        residuals = slots - slope[:, None] * age - timeline
        level = median(residuals[:, max(int(last) - RECENT_DAYS * per_day, 0) :])
        # Over a quarter of a day, a wrong shape shows and a change of level does little harm.
        error = _mean_change(residuals, max(per_day // 4, 1))
        (daily_error,) = quantiles(np.abs(_differences(residuals, per_day)), (MOST,))
        return Decomposition(slope, level, shapes, timeline, weekend, error, daily_error)

    def seasonal(weekend: Indices, days_differ: bool = False) -> Decomposition:
        kinds = _kinds(weekend, slots.shape[1], per_day, 1 + days_differ)
        shapes, _ = _fold(levelled, kinds, per_day, slots.shape[1])
        # With the shape known, a day's median can follow the level closely.
        level = _running_median(detrended - _unfold(shapes, kinds), per_day, hour)
        shapes, timeline = _fold(detrended - level, kinds, per_day, RECENT_DAYS)
        # That level may have taken up a part of the weekend, which then shows as a step at its two ends.
        offset = np.nan_to_num(median(_steps_at_turns(detrended - timeline, kinds, hour)))[:, None]
        shapes[:, 2] = shapes[:, 1 + days_differ]
        shapes[:, 1:] += offset[..., None]
        return judged(daily_slope, shapes, timeline + (kinds > 0) * offset, weekend)

    none = np.full(len(slots), NO_WEEKEND)
    daily_slope = np.nan_to_num(median(_differences(slots, per_day))) / per_day
    slope = np.where(steady, median(_differences(slots, hour)) / hour, daily_slope)
    flat = judged(slope, np.zeros((len(slots), KINDS, per_day)), np.zeros(slots.shape), none)

    detrended = slots - daily_slope[:, None] * age
    levelled = detrended - _running_median(_daily_means(detrended, per_day), LEVEL_DAYS * per_day, 2 * hour)
    daily = seasonal(none)
    best = daily.where(daily.beats(flat), flat)
    if slots.shape[1] < LEAST_WEEK * per_day:
        return best
    weekend = _find_weekend(levelled - daily.timeline, per_day)
    for days_differ in (False, True):
        weekly = seasonal(weekend, days_differ)
        # A weekend with a workday's shape, at another level, adds to `error` only at its two ends.
        is_level = weekly.beats(best, 1 / WEEKEND_GAIN) & (
            weekly.daily_error < WEEKEND_GAIN * best.daily_error
        )
        best = weekly.where((weekly.beats(best, WEEKEND_GAIN) | is_level) & ~steady, best)
    return best


def _daily_means(slots: Floats, per_day: int) -> Floats:
    """Centred. A day with a hole has none, since its mean would depend on where the hole is."""
    present = uniform_filter1d(1.0 * ~np.isnan(slots), per_day, mode="constant")
    whole = present > present.max(axis=1, keepdims=True) * (1 - RARE)
    sums: Floats = uniform_filter1d(np.nan_to_num(slots), per_day, mode="constant")
    return sums / np.where(whole, present, np.nan)


def _find_weekend(residuals: Floats, per_day: int) -> Indices:
    """The start of the 48 hours that differ most from other days, whatever the country or the timezone."""
    week, centred = 7 * per_day, residuals - median(residuals)[:, None]
    padded = np.pad(centred, ((0, 0), (0, -centred.shape[1] % week)), constant_values=np.nan)
    weeks = padded.reshape(len(padded), -1, week)
    # The lower median, since of two weeks the usual one would take half of a holiday for a habit.
    lower = np.maximum(known(weeks, axis=1)[:, None] - 1, 0) // 2
    oddness = np.nan_to_num(np.take_along_axis(np.sort(np.abs(weeks), axis=1), lower, axis=1)[:, 0])
    inside = uniform_filter1d(oddness, 2 * per_day, mode="wrap")
    # Quiet nights fit either side. A little smoothing puts the start in the middle of one.
    smooth = inside + uniform_filter1d(inside, per_day // 2 + 1, mode="wrap") / 4
    starts: Indices = (smooth.argmax(axis=1) - per_day) % week
    return starts


@kernel
def _kinds(weekend: Indices, slots: int, per_day: int, sunday: int) -> Indices:
    kinds = np.zeros((len(weekend), slots), np.intp)
    for series, first in enumerate(weekend):
        if first != NO_WEEKEND:
            for start in range(first - 7 * per_day, slots, 7 * per_day):
                for at in range(max(start, 0), min(start + 2 * per_day, slots)):
                    kinds[series, at] = 1 if at < start + per_day else sunday
    return kinds


@kernel
def _steps_at_turns(slots: Floats, kinds: Indices, lag: int) -> Floats:
    """[series, any]: how much higher a weekend is than the workday `lag` slots away."""
    steps, most = np.full(slots.shape, np.nan), 0
    for series in range(len(slots)):
        count = 0
        for at in range(lag, slots.shape[1]):
            turn = int(kinds[series, at] > 0) - int(kinds[series, at - lag] > 0)
            if turn:
                steps[series, count], count = turn * (slots[series, at] - slots[series, at - lag]), count + 1
        most = max(most, count)
    return steps[:, :most]


@kernel
def _mean_change(slots: Floats, lag: int) -> Floats:
    means = np.empty(len(slots))
    for series in range(len(slots)):
        total, count = 0.0, 0
        for at in range(lag, slots.shape[1]):
            change = slots[series, at] - slots[series, at - lag]
            if not np.isnan(change):
                total, count = total + abs(change), count + 1
        means[series] = total / count
    return means


def _slots_an_hour(per_day: int) -> int:
    return max(per_day * HOUR // DAY, 1)


def _differences(slots: Floats, lag: int) -> Floats:
    return slots[:, lag:] - slots[:, :-lag]


def _running_median(slots: Floats, width: int, stride: int) -> Floats:
    """Of every `stride`th slot. It is centred, except at the ends of a series, where it keeps its width."""
    half, some = width // stride // 2, slots[:, ::stride]
    padded = np.full((len(slots), some.shape[1] + 2 * half + 1), np.nan)
    padded[:, half : half + some.shape[1]] = some
    running = rolling_median(padded, 2 * half + 1)
    first, last = np.isnan(some).argmin(axis=1), some.shape[1] - 1 - np.isnan(some[:, ::-1]).argmin(axis=1)
    reach = np.minimum(half, (last - first) // 2)
    centres = np.clip(np.arange(some.shape[1]), (first + reach)[:, None], (last - reach)[:, None])
    running = running[np.arange(len(slots))[:, None], centres]
    if (holes := np.isnan(running)).any():
        running = np.where(holes, median(slots)[:, None], running)
    return running.repeat(stride, axis=1)[:, : slots.shape[1]]


def _fold(slots: Floats, kinds: Indices, per_day: int, recent: int) -> tuple[Floats, Floats]:
    """The shapes and the timeline, from the `recent` days of each kind."""
    shapes, timeline = _medians_by_slot(slots, kinds, per_day, recent)
    every = np.arange(per_day)
    for series in np.flatnonzero(np.isnan(shapes[:, 0]).any(axis=1)):
        seen = ~np.isnan(shapes[series, 0])
        points = known(slots[series].reshape(-1, per_day), axis=0)
        if points[seen].sum() > MOST * points.sum():
            shapes[series, 0] = np.interp(every, every[seen], shapes[series, 0, seen], period=per_day)
        else:  # much of the day was seen only once, and bridging that would invent its shape
            shapes[series], timeline[series] = 0, 0
    shapes = np.where(np.isnan(shapes), shapes[:, :1], shapes)
    return shapes, np.where(np.isnan(timeline), _unfold(shapes, kinds), timeline)


@kernel
def _unfold(shapes: Floats, kinds: Indices) -> Floats:
    timeline, per_day = np.empty(kinds.shape), shapes.shape[2]
    for series in range(len(shapes)):
        for midnight in range(0, kinds.shape[1], per_day):
            for slot in range(per_day):
                timeline[series, midnight + slot] = shapes[series, kinds[series, midnight + slot], slot]
    return timeline


@kernel
def _medians_by_slot(slots: Floats, kinds: Indices, per_day: int, recent: int) -> tuple[Floats, Floats]:
    """NaN for a slot seen on fewer than two days, and in the timeline for a day that is not in the median."""
    shapes, timeline = np.full((len(slots), KINDS, per_day), np.nan), np.full(slots.shape, np.nan)
    ordered = np.empty(slots.shape[1] // per_day + 1)
    for series, kind, slot in np.ndindex(shapes.shape):
        count, oldest = 0, slots.shape[1]
        for at in range(slots.shape[1] - per_day + slot, -1, -per_day):
            if kinds[series, at] == kind and count < recent:
                count, oldest = insert(ordered, count, slots[series, at]), at
        if count < 2:
            continue
        shapes[series, kind, slot] = middle(ordered, count)
        low, high = (count - 2) // 2, (count - 1) // 2
        for at in range(oldest, slots.shape[1], per_day):
            value = slots[series, at]
            if kinds[series, at] == kind and not np.isnan(value):
                others = ordered[low + (value <= ordered[low])] + ordered[high + (value <= ordered[high])]
                timeline[series, at] = others / 2
    return shapes, timeline
