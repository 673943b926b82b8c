"""A rhythm: bursts that come at a regular interval of any length, such as a job or a cycle.

Each burst sets the time at which the next is due, so a rhythm need not keep to the clock.
Arrays have a row for each series, and `jumps` are its distances from its recent median.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays, Floats, Indices, Mask
from oddmeter_models.base.clock import DAY, HOUR
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.robust import median, peaks, quantiles
from oddmeter_models.base.table import blank_record, records
from oddmeter_models.constants import (
    CHANCE,
    LEAST_JITTER,
    MOST,
    MOST_JITTER,
    POINTS,
    REPEATS,
    ROOM,
    SHORT_PERIOD,
)

LEAST_BURSTS = REPEATS + 1  # to show that many gaps
BURST, SILENCE = 1 / 2, 1 / 4  # of the usual size; between them, a burst has neither come nor failed to
OVERDUE = 2.0  # the score, for an hour after a burst has failed to come

BEAT = np.dtype([(name, np.float64) for name in ("due", "began", "heard", "missed", "first_missed")])


class Beats(NamedTuple):
    """[series, time] each."""

    room: Floats  # signed, in the series' units; for a burst that is due or under way
    overdue: Floats  # 0 or OVERDUE


def blank() -> Arrays:
    unknown = np.array(np.nan)
    arrays = dict.fromkeys(("period", "jitter", "length", "size"), unknown)
    return arrays | {"roomy": np.array(False), "reliable": np.zeros(7, bool), "beat": blank_record(BEAT)}


def follow(
    own: Arrays,
    rows: Indices,
    jumps: Floats,
    times: NDArray[np.int64],
    patience: float,
    silence: float = SILENCE,
) -> Beats:
    """Advances `beat`. Silence is normal once it has lasted for `patience` seconds."""
    tables = own["period"], own["jitter"], own["length"], own["size"], own["roomy"], own["reliable"]
    return _follow(*tables, records(own["beat"], BEAT), rows, jumps, times, float(patience), silence)


def excuse(own: Arrays, rows: Indices) -> None:
    """Take the present silence as normal."""
    records(own["beat"], BEAT)["first_missed"][rows] = -np.inf


def hear(own: Arrays, rows: Indices, times: NDArray[np.int64]) -> None:
    """A burst may have come unseen before `times`."""
    records(own["beat"], BEAT)["heard"][rows] = times


def fit(values: Floats, jumps: Floats, times: NDArray[np.int64], step: int, own: Arrays) -> Beats:
    """Fills in the blank `own`, and gives the beats of the history."""
    hourly = max(HOUR // step, 1)
    for side in (-1, 1):
        highs = peaks(jumps, hourly, side)
        rare = -np.sort(np.nan_to_num(-highs))[:, min(LEAST_BURSTS, highs.shape[1]) - 1]
        for sizes in (rare, median(peaks(highs, max(DAY // (hourly * step), 1)))):
            for series in np.flatnonzero(sizes > np.nan_to_num(np.abs(own["size"])) / ROOM):
                size = sizes[series]
                onsets = _whole_bursts(_onsets(jumps[series], side, size))
                if (found := _regular(onsets)) and _are_alike(rises := side * jumps[series], onsets):
                    period, jitter = found
                    length = float(median(_lengths(side * values[series], rises, onsets, size, period)))
                    if _is_the_days(period * step, jitter * step, length >= period // 4):
                        continue
                    own["period"][series], own["jitter"][series] = period * step, max(jitter, 2) * step
                    own["length"][series], own["size"][series] = length * step, side * size
    # In a period of a few steps, room would leave no point to measure the noise by.
    own["roomy"][:] = own["period"] > max(SHORT_PERIOD, 2 * POINTS * step)

    own["reliable"][:] = True
    beats = follow(own, np.arange(len(values)), jumps, times, np.inf, BURST)
    records(own["beat"], BEAT)["missed"] = np.nan
    some = np.flatnonzero(~np.isnan(own["period"]))
    own["reliable"][:] = False
    if some.size:
        own["reliable"][some] = _reliable(own, some, jumps[some], beats.overdue[some], times, step)
    return beats


def _reliable(
    own: Arrays, rows: Indices, jumps: Floats, overdue: Floats, times: NDArray[np.int64], step: int
) -> Mask:
    """A job that rests at weekends is not missed then. Nor is one that is often late, or has failed."""
    days = times // DAY
    starts = np.flatnonzero(np.diff(days, prepend=-1))
    missed, weekdays = np.maximum.reduceat(overdue, starts, axis=1) > 0, days[starts] % 7
    before_any = starts <= (jumps / own["size"][rows, None] > BURST).argmax(axis=1)[:, None]
    reliable = np.stack([~(missed | before_any)[:, weekdays == day].all(axis=1) for day in range(7)], axis=1)
    due = reliable[:, weekdays]
    loose = own["roomy"] & (own["jitter"] > np.maximum(2 * LEAST_JITTER * own["period"], 2 * step))
    reliable[((missed & due).sum(axis=1) > 1) | (due.mean(axis=1) < 0.5) | loose[rows]] = False
    return reliable


@kernel
def _onsets(jumps: Floats, side: int, size: float) -> Indices:
    """Where a burst follows a silence. Noise would make any branch here unpredictable."""
    onsets, count, armed = np.empty(len(jumps), np.intp), 0, True
    for time, jump in enumerate(jumps):
        begins = armed & (side * jump > BURST * size)
        onsets[count] = time
        count += begins
        armed = (armed ^ begins) | (side * jump < SILENCE * size)
    return onsets[:count]


@kernel
def _whole_bursts(onsets: Indices) -> Indices:
    """The first onset of each. None for noise that grows by day: that begins regularly too, but goes on."""
    if len(onsets) < LEAST_BURSTS:
        return onsets[:0]
    time_in = np.zeros(onsets[-1] - onsets[0] + 1, np.intp)  # gaps of each length
    for at in range(1, len(onsets)):
        time_in[onsets[at] - onsets[at - 1]] += onsets[at] - onsets[at - 1]
    typical = covered = 0  # the gap that half of all time is in
    while 2 * covered < onsets[-1] - onsets[0]:
        typical += 1
        covered += time_in[typical]
    firsts, count, late = onsets.copy(), 1, 0
    for onset in onsets[1:]:
        if onset - firsts[count - 1] > typical / 2:
            firsts[count], count = onset, count + 1
        late += onset - firsts[count - 1] > typical * MOST_JITTER
    return firsts[: 0 if late / len(onsets) > 1 - MOST else count]


def _regular(onsets: Indices) -> tuple[float, float] | None:
    """The period and jitter in steps."""
    if len(onsets) < LEAST_BURSTS:
        return None
    gaps = np.sort(onsets[1:] - onsets[:-1])
    period = float(gaps[(len(gaps) - 1) // 2])
    errors = np.sort(np.abs(gaps - period * np.rint(gaps / period)))
    spread = (errors[math.ceil((len(gaps) - 1) * MOST)] + 0.5) / period
    if spread > MOST_JITTER or (2 * spread) ** (len(gaps) - 1) > CHANCE:
        return None
    return period, period * max(2 * spread, LEAST_JITTER)


def _is_the_days(period: float, jitter: float, is_long: bool) -> bool:
    """The swing of a day is the profile's to follow, and what comes at about some hour the calibration's."""
    is_loose, is_daily = jitter > 2 * LEAST_JITTER * period, abs(period - DAY * round(period / DAY)) < jitter
    return (is_long and period + jitter > DAY / 2) or (is_loose and is_daily)


def _are_alike(jumps: Floats, onsets: Indices) -> bool:
    """Events that are merely likelier at some hours are of all sizes."""
    small, large = quantiles(np.fmax.reduceat(jumps, onsets), (1 - MOST, MOST))
    return bool(large <= ROOM * small)


@kernel
def _lengths(values: Floats, jumps: Floats, onsets: Indices, size: float, period: float) -> Floats:
    """The number of steps from each onset to its burst's last high point, in a quarter of a period."""
    lengths = np.zeros(len(onsets))
    for index, onset in enumerate(onsets):
        high = values[onset] - jumps[onset] + SILENCE * size
        for time in range(onset, min(onset + int(period / 4), len(values))):
            if not values[time] > high and not np.isnan(values[time]):
                break
            lengths[index] += 1
    return lengths


@kernel
def _follow(
    periods: Floats,
    jitters: Floats,
    lengths: Floats,
    sizes: Floats,
    roomy: Mask,
    reliable: Mask,  # [row, day of the week]
    beats: NDArray[Any],
    rows: Indices,
    jumps: Floats,
    times: NDArray[np.int64],
    patience: float,
    silence: float,
) -> Beats:
    result = Beats(np.zeros(jumps.shape), np.zeros(jumps.shape))
    for series, row in enumerate(rows):
        period, jitter, size, beat = periods[row], jitters[row], sizes[row], beats[row]
        if np.isnan(period):
            continue
        for time, now in enumerate(times):
            jump = jumps[series, time] / size
            if not abs(jump) < silence:  # a gap may have hidden a burst
                beat.heard, beat.missed, beat.first_missed = now, np.nan, np.nan
            if now > beat.due + jitter:
                silent = beat.heard < beat.due - jitter and now < beat.due + period + jitter
                if silent and reliable[row, int(beat.due) // DAY % 7]:
                    beat.missed, beat.first_missed = now, np.fmin(beat.first_missed, now)
                beat.due += period * np.ceil((now - beat.due - jitter) / period)
            is_due = now >= beat.due - jitter
            # After a miss any burst sets the phase, as when a process has been restarted.
            if jump > BURST and (is_due or not now < beat.began + period):
                beat.began, beat.due = now, now + period
            is_running = now < beat.began + ROOM * lengths[row] + jitter / 4
            if roomy[row] and (is_due or is_running):
                result.room[series, time] = ROOM * size
            if now < beat.missed + HOUR and now < beat.first_missed + patience:
                result.overdue[series, time] = OVERDUE
    return result
