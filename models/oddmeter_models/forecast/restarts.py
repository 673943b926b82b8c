"""Restarts: a gauge that now and then falls back to the same low value, and climbs from there.

An outage ends with a jump as large as the one that began it. A restart does not.
Arrays have a row for each series.
"""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays, Floats, Indices, Mask
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.robust import median, quantile
from oddmeter_models.constants import FALL, LANDING, MOST, RARE, REPEATS, SHORT_PERIOD

SAMPLE = 2000  # steps, that are enough to show the usual one


def blank() -> Arrays:
    return dict.fromkeys(
        ("low", "high", "fall", "depth", "warm_up", "last", "restarted"), np.array(np.nan)
    ) | {"side": np.array(1.0)}


def follow(own: Arrays, rows: Indices, values: Floats, times: NDArray[np.int64]) -> Mask:
    """[series, time]: the points at a restart and in its warm-up. Advances `last` and `restarted`."""
    tables = own["low"], own["high"], own["fall"], own["warm_up"], own["last"], own["restarted"]
    return _follow(*tables, own["side"], rows, values, times)


def fit(values: Floats, times: NDArray[np.int64], step: int, trend: Floats, own: Arrays) -> Mask:
    """Fills in the blank `own`. `trend` is the sign of a steady series' slope, or 0.

    One that falls, such as free space, is turned over. None levels off, so none has a warm-up.
    """
    steady, own["side"][trend < 0] = trend != 0, -1
    changes, repeats = _changes(values, own["side"]), REPEATS - steady
    least = FALL * quantile(np.abs(changes[:, :: max(changes.shape[1] // SAMPLE, 1)]), MOST)
    for series, falls in enumerate(changes < -least[:, None]):
        if len(at := np.flatnonzero(falls)) < repeats[series]:
            continue
        points = own["side"][series] * values[series]
        fall, landing = -median(changes[series, at]), median(points[at])
        low, high = landing - LANDING * fall, landing + LANDING * fall
        alike = at[(low <= points[at]) & (points[at] <= high)]
        if not steady[series] and len(points) * step < SHORT_PERIOD * len(alike):
            continue  # a cycle, such as a heap's between collections
        if (
            len(alike) >= max(repeats[series], len(at) / 2)
            and np.count_nonzero(changes[series] > fall / 2) < len(alike) / 2  # few recoveries
            and np.mean(points < low) < RARE
        ):
            own["low"][series], own["high"][series], own["fall"][series] = low, high, least[series]
            own["depth"][series] = quantile(points[alike] - changes[series, alike], MOST)
            climbs = [np.argmax(np.append(run > low + fall, True)) for run in np.split(points, alike)[1:]]
            # That climb is most of the way; the rest of an exponential takes twice as long again.
            own["warm_up"][series] = 0 if steady[series] else 3 * step * np.median(climbs)
    # What only ever rises, such as an uptime, restarts from zero even if it has not yet been seen to.
    counters = np.flatnonzero(trend > 0)
    counters = counters[np.isnan(own["low"][counters]) & ((changes[counters] < 0).sum(axis=1) < REPEATS)]
    counters = counters[np.fmin.reduce(values[counters], axis=1) >= 0]
    own["low"][counters], own["high"][counters] = 0, LANDING * median(values[counters])
    own["fall"][counters], own["warm_up"][counters] = 0, 0
    return follow(own, np.arange(len(values)), values, times)


@kernel
def _changes(values: Floats, sides: Floats) -> Floats:
    """Of each point since the last that is known, as a restart tends to cost a scrape."""
    changes = np.empty(values.shape)
    for series in range(len(values)):
        last = np.nan
        for time, value in enumerate(values[series]):
            changes[series, time] = sides[series] * (value - last)
            last = last if np.isnan(value) else value
    return changes


@kernel
def _follow(
    lows: Floats,
    highs: Floats,
    falls: Floats,
    warm_ups: Floats,
    lasts: Floats,
    restarted: Floats,
    sides: Floats,
    rows: Indices,
    values: Floats,
    times: NDArray[np.int64],
) -> Mask:
    restarting = np.zeros(values.shape, np.bool_)
    for series, row in enumerate(rows):
        if np.isnan(lows[row]):
            continue
        for time, now in enumerate(times):
            value = sides[row] * values[series, time]
            if lows[row] <= value <= highs[row] and lasts[row] - value > falls[row]:
                restarted[row] = now
            restarting[series, time] = now <= restarted[row] + warm_ups[row]
            lasts[row] = lasts[row] if np.isnan(value) else value
    return restarting
