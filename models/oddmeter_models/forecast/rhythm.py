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
    SHORT_PERIOD,
    SIZE_RATIO,
)

LEAST_BURSTS = REPEATS + 1  # to show that many gaps
BURST, SILENCE = 1 / 2, 1 / 4  # of the usual size; between them, a burst has neither come nor failed to
OVERDUE = 2.0  # the score, for an hour after a burst has failed to come

PHASE = np.dtype([(name, np.float64) for name in ("due", "began", "last_seen", "missed", "first_missed")])


class Bursts(NamedTuple):
    """[series, time] each."""

    allowance: Floats  # signed, in the series' units; for a burst that is due or under way
    overdue: Floats  # 0 or OVERDUE


def blank() -> Arrays:
    unknown = np.array(np.nan)
    arrays = dict.fromkeys(("period", "jitter", "length", "size"), unknown)
    return arrays | {
        "has_allowance": np.array(False),
        "reliable": np.zeros(7, bool),
        "phase": blank_record(PHASE),
    }


def follow(
    own: Arrays,
    rows: Indices,
    jumps: Floats,
    times: NDArray[np.int64],
    patience: float,
    silence: float = SILENCE,
) -> Bursts:
    """Advances `phase`. Silence is normal once it has lasted for `patience` seconds."""
    tables = own["period"], own["jitter"], own["length"], own["size"], own["has_allowance"], own["reliable"]
    return _follow(*tables, records(own["phase"], PHASE), rows, jumps, times, float(patience), silence)


def accept_silence(own: Arrays, rows: Indices) -> None:
    """Take the present silence as normal."""
    records(own["phase"], PHASE)["first_missed"][rows] = -np.inf


def assume_burst(own: Arrays, rows: Indices, times: NDArray[np.int64]) -> None:
    """A burst may have come unseen before `times`."""
    records(own["phase"], PHASE)["last_seen"][rows] = times


def fit(values: Floats, jumps: Floats, times: NDArray[np.int64], step: int, own: Arrays) -> Bursts:
    """Fills in the blank `own`, and gives the bursts of the history."""
    hourly = max(HOUR // step, 1)
    for side in (-1, 1):
        highs = peaks(jumps, hourly, side)
        rare = -np.sort(np.nan_to_num(-highs))[:, min(LEAST_BURSTS, highs.shape[1]) - 1]
        for sizes in (rare, median(peaks(highs, max(DAY // (hourly * step), 1)))):
            for series in np.flatnonzero(sizes > np.nan_to_num(np.abs(own["size"])) / SIZE_RATIO):
                size = sizes[series]
                onsets = _whole_bursts(_onsets(jumps[series], side, size))
                if (found := _regular(onsets)) and _are_alike(rises := side * jumps[series], onsets):
                    period, jitter = found
                    length = float(median(_lengths(side * values[series], rises, onsets, size, period)))
                    if _is_the_days(period * step, jitter * step, length >= period // 4):
                        continue
                    own["period"][series], own["jitter"][series] = period * step, max(jitter, 2) * step
                    own["length"][series], own["size"][series] = length * step, side * size
    # In a period of a few steps, an allowance would leave no point to measure the noise by.
    own["has_allowance"][:] = own["period"] > max(SHORT_PERIOD, 2 * POINTS * step)

    own["reliable"][:] = True
    bursts = follow(own, np.arange(len(values)), jumps, times, np.inf, BURST)
    records(own["phase"], PHASE)["missed"] = np.nan
    some = np.flatnonzero(~np.isnan(own["period"]))
    own["reliable"][:] = False
    if some.size:
        own["reliable"][some] = _reliable(own, some, jumps[some], bursts.overdue[some], times, step)
    return bursts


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
    loose = own["has_allowance"] & (own["jitter"] > np.maximum(2 * LEAST_JITTER * own["period"], 2 * step))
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
    return bool(large <= SIZE_RATIO * small)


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
    has_allowance: Mask,
    reliable: Mask,  # [row, day of the week]
    phases: NDArray[Any],
    rows: Indices,
    jumps: Floats,
    times: NDArray[np.int64],
    patience: float,
    silence: float,
) -> Bursts:
    result = Bursts(np.zeros(jumps.shape), np.zeros(jumps.shape))
    for series, row in enumerate(rows):
        period, jitter, size, phase = periods[row], jitters[row], sizes[row], phases[row]
        if np.isnan(period):
            continue
        for time, now in enumerate(times):
            jump = jumps[series, time] / size
            if not abs(jump) < silence:  # a gap may have hidden a burst
                phase.last_seen, phase.missed, phase.first_missed = now, np.nan, np.nan
            if now > phase.due + jitter:
                silent = phase.last_seen < phase.due - jitter and now < phase.due + period + jitter
                if silent and reliable[row, int(phase.due) // DAY % 7]:
                    phase.missed, phase.first_missed = now, np.fmin(phase.first_missed, now)
                phase.due += period * np.ceil((now - phase.due - jitter) / period)
            is_due = now >= phase.due - jitter
            # After a miss any burst sets the phase, as when a process has been restarted.
            if jump > BURST and (is_due or not now < phase.began + period):
                phase.began, phase.due = now, now + period
            is_running = now < phase.began + SIZE_RATIO * lengths[row] + jitter / 4
            if has_allowance[row] and (is_due or is_running):
                result.allowance[series, time] = SIZE_RATIO * size
            if now < phase.missed + HOUR and now < phase.first_missed + patience:
                result.overdue[series, time] = OVERDUE
    return result
