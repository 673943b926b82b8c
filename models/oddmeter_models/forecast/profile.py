"""The seasonal profile: where a series should be at each time, on its own scale and by its own clock.

Arrays have a row for each series.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base import clock
from oddmeter_models.base.block import Arrays, Floats, Indices, Mask
from oddmeter_models.base.clock import DAY, Clocks
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.robust import insert, middle, noise, quantiles
from oddmeter_models.base.window import Window
from oddmeter_models.constants import CLOCK_GAIN, EDGE, LOG_OFFSET, MOST, SLOT
from oddmeter_models.forecast.decomposition import KINDS, NO_WEEKEND, Decomposition, decompose, rises_steadily
from oddmeter_models.forecast.transform import Transform

CLOCK_GRACE = 3 * DAY  # clocks change on a Sunday, and a fit needs two workdays to tell who followed


class Seasonal(NamedTuple):
    """[series, time] each, on the transformed scale."""

    expected: Floats
    below: Floats  # how far under it the series may be, as an edge comes early or late
    above: Floats


class TransformPrior(NamedTuple):
    """What is known of each series before its transform is chosen."""

    granularity: Floats  # the step between the values that it can take, or 0
    linear: Mask


def slots_a_day(step: int) -> int:
    return max(DAY // max(SLOT, step), 1)


def blank(step: int) -> Arrays:
    """The profile of a series that is not yet known, which is 0 throughout."""
    return {
        "centre": np.array(0.0),
        "scale": np.array(1.0),
        "log": np.array(False),
        "high": np.array(0.0),
        "level": np.array(0.0),
        "slope": np.array(0.0),  # for each second after `until`
        "steady": np.array(False),
        "until": np.array(0, np.int64),
        "shapes": np.zeros((KINDS, slots_a_day(step)), np.float32),
        "weekend": np.array(NO_WEEKEND),  # the slot of the week in which it begins
        "edge": np.array(np.inf),
        "zone": np.array(0),  # of `clock.zones`
    }


def transform_of(own: Arrays, rows: Indices) -> Transform:
    return Transform(own["centre"], own["scale"], own["log"], own["high"]).take(rows)


def predict(own: Arrays, rows: Indices, times: NDArray[np.int64], step: int, timezone: str) -> Seasonal:
    clocks, until = clock.clocks(times, timezone), own["until"][rows]
    # Another zone may have changed its clocks since the model could tell whether the series follows it.
    fits, fit_of = np.unique(until, return_inverse=True)
    before = np.maximum(fits - CLOCK_GRACE, 0)
    offsets = np.ascontiguousarray((clock.clocks(before, timezone) - before).T[fit_of])
    return _along(own, rows, times, clocks, offsets, step)


def on_any_day(
    own: Arrays, rows: Indices, times: NDArray[np.int64], step: int, timezone: str
) -> tuple[Floats, Floats]:
    """[series, time]: the lowest and the highest profile for this time of day, among the kinds of day."""
    own, every = {name: array[rows] for name, array in own.items()}, np.arange(len(rows))
    own["weekend"][:] = NO_WEEKEND
    shapes = (np.ascontiguousarray(own["shapes"][:, [kind]]) for kind in range(KINDS))
    days = [predict(own | {"shapes": shape}, every, times, step, timezone) for shape in shapes]
    return (
        np.min([day.expected - day.below for day in days], axis=0),
        np.max([day.expected + day.above for day in days], axis=0),
    )


def range_of(own: Arrays, rows: Indices, times: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """[series, time]: the lowest and the highest that the profile goes in the week around each time."""
    shapes, trend = own["shapes"][rows], _trend(own, rows, times)
    return trend + shapes.min(axis=(1, 2))[:, None], trend + shapes.max(axis=(1, 2))[:, None]


def fit(values: Floats, past: Window, own: Arrays, prior: TransformPrior) -> Seasonal:
    """Fills in the blank `own`. Gives the profile over the `past`, each day as the others predict it."""
    times, step, clocks = past.times, past.step, past.clocks
    per_day, until = slots_a_day(step), int(times[-1])
    changes = [(offsets - offsets[0]).tobytes() for offsets in clocks - times]
    midnight = int(clocks.min()) // DAY * DAY
    clocks = clocks - midnight
    slot_of = clocks * per_day // DAY
    slots = (int(slot_of.max()) // per_day + 1) * per_day
    raw = _slot_medians(values, slot_of[0], slots)
    steady = rises_steadily(raw, per_day)
    transform = _choose_transform(raw, values, steady, prior)

    def by_clock(zone: int) -> Decomposition:
        folded = transform.forward(_slot_medians(values, slot_of[zone], slots) if zone else raw)
        return decompose(folded, steady, per_day, _position(clocks[zone, -1], step, per_day))

    best = by_clock(0)
    for zone in sorted(set(map(changes.index, changes)) - {0}):
        other = by_clock(zone)
        wins = other.beats(best, CLOCK_GAIN)
        best, own["zone"][wins] = other.where(wins, best), zone

    own["centre"][:], own["scale"][:], own["log"][:], own["high"][:] = transform
    weekend = (best.weekend + midnight // DAY * per_day) % (7 * per_day)
    own["weekend"][:] = np.where(best.weekend == NO_WEEKEND, NO_WEEKEND, weekend)
    own["level"][:], own["shapes"][:] = best.level, best.shapes
    own["slope"][:], own["steady"][:], own["until"][:] = best.slope * per_day / DAY, steady, until
    own["edge"][:] = EDGE * np.abs(np.diff(best.shapes, append=best.shapes[..., :1])).mean(axis=2).max(axis=1)

    # The timeline serves as one long day.
    timeline = own | {
        "shapes": best.timeline.astype(np.float32)[:, None],
        "weekend": np.full(len(values), NO_WEEKEND),
    }
    return _along(timeline, np.arange(len(values)), times, clocks, np.empty((len(values), 0), np.int64), step)


def _along(
    own: Arrays,
    rows: Indices,
    times: NDArray[np.int64],
    clocks: Clocks,
    offsets: NDArray[np.int64],
    step: int,
) -> Seasonal:
    tables = own["shapes"], own["weekend"], own["edge"], own["zone"], own["level"], own["slope"], own["until"]
    return _interpolate(*tables, rows, times, clocks, offsets, step, slots_a_day(step))


def _trend(own: Arrays, rows: Indices, times: NDArray[np.int64]) -> Floats:
    trend: Floats = own["level"][rows, None] + own["slope"][rows, None] * (times - own["until"][rows, None])
    return trend


def _choose_transform(slots: Floats, values: Floats, steady: Mask, prior: TransformPrior) -> Transform:
    """Signed, sparse and steadily rising series stay linear."""
    low, centre, high = quantiles(slots, (1 - MOST, 0.5, MOST))
    log = (high > 0) & (high > low) & ~(values < 0).any(axis=1) & ~(steady | prior.linear)
    scale = np.fmax(log * LOG_OFFSET * high, 2 * noise(values))  # noise alone must not reach down to zero
    scale = np.maximum(scale, prior.granularity)
    return Transform(np.where(log, 0, centre), scale, log, np.log1p(log * high / scale))


@kernel
def _slot_medians(values: Floats, slot_of: NDArray[np.int64], slots: int) -> Floats:
    medians, ordered = np.full((len(values), slots), np.nan), np.empty(values.shape[1] + 1)
    for series in range(len(values)):
        count = 0
        for time, slot in enumerate(slot_of):
            count = insert(ordered, count, values[series, time])
            if time + 1 == len(slot_of) or slot_of[time + 1] != slot:
                medians[series, slot], count = middle(ordered, count), 0
    return medians


@kernel
def _interpolate(
    shapes: NDArray[np.float32],
    weekends: Indices,
    edges: Floats,
    zones: Indices,
    levels: Floats,
    slopes: Floats,
    untils: NDArray[np.int64],
    rows: Indices,
    times: NDArray[np.int64],
    clocks: Clocks,
    offsets: NDArray[np.int64],  # [series, zone]; of each clock, when the series was known to follow its own
    step: int,
    per_day: int,
) -> Seasonal:
    shape = len(rows), len(times)
    seasonal, reach = Seasonal(np.empty(shape), np.zeros(shape), np.zeros(shape)), SLOT * per_day / DAY
    for series, row in enumerate(rows):
        level, slope, until = levels[row], slopes[row], untils[row]
        for time, now in enumerate(times):
            seasonal.expected[series, time] = level + slope * (now - until)
        if not 0 < edges[row] < np.inf:
            continue
        zone, weekend, days = zones[row], weekends[row], shapes[row]
        slot, earlier, before, after, later = -(2**62), 0.0, 0.0, 0.0, 0.0  # the slots around each point
        for time in range(len(times)):
            position = _position(clocks[zone, time], step, per_day)
            if not slot <= position < slot + 1:
                wanted = int(np.floor(position))
                for each in range(slot + 3 if 0 < wanted - slot < 4 else wanted - 1, wanted + 3):
                    earlier, before, after, later = before, after, later, _slot(days, weekend, each, per_day)
                slot = wanted
            part, rise = position - slot, after - before
            expected, back, on = before + part * rise, min(part, reach), min(1 - part, reach)
            early = -back * rise - (reach - back) * (before - earlier)
            late = on * rise + (reach - on) * (later - after)
            below, above = -min(early, late, 0), max(early, late, 0)
            if below + above < edges[row]:
                below = above = 0.0
            for other in range(offsets.shape[1]):
                moved = (
                    clocks[other, time] - clocks[zone, time] - offsets[series, other] + offsets[series, zone]
                )
                if moved:
                    for shift in range(min(moved, 0) - SLOT, max(moved, 0) + SLOT + 1, SLOT):
                        change = _at(days, weekend, position + shift * per_day / DAY, per_day) - expected
                        below, above = max(below, -change), max(above, change)
            seasonal.expected[series, time] += expected
            seasonal.below[series, time], seasonal.above[series, time] = below, above
    return seasonal


@uncounted
def _position(clock: int, step: int, per_day: int) -> float:
    """In slots, of which each stands for the middle of its points."""
    return (clock + step / 2) * per_day / DAY - 0.5


@uncounted
def _at(days: NDArray[np.float32], weekend: int, position: float, per_day: int) -> float:
    slot = int(np.floor(position))
    before, after = _slot(days, weekend, slot, per_day), _slot(days, weekend, slot + 1, per_day)
    return before + (position - slot) * (after - before)


@uncounted
def _slot(days: NDArray[np.float32], weekend: int, slot: int, per_day: int) -> float:
    day = (slot - weekend) % (7 * per_day) // per_day
    return float(days[0 if weekend == NO_WEEKEND or day >= 2 else day + 1, slot % days.shape[1]])
