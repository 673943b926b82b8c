"""Robust statistics. All of them skip NaN."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from oddmeter_models.base.block import Floats
from oddmeter_models.base.compiled import kernel, uncounted

ROUNDING = 1e-11  # of a value
SMALLEST, LARGEST = 1e-30, 1e30  # within the range of single precision


def rolling_median(values: Floats, points: int) -> Floats:
    """For each point after the first `points` of the last axis, the median of the `points` before it.

    >>> rolling_median(np.array([1.0, 9, 2, np.nan, 4]), 3)
    array([2. , 5.5])
    """
    return _rolling_median(_rows(values), points).reshape(*values.shape[:-1], values.shape[-1] - points)


@kernel
def _rolling_median(series: Floats, points: int) -> Floats:
    medians = np.empty((len(series), series.shape[1] - points))
    ordered = np.empty(points + 1)
    for row in range(len(series)):
        count = 0
        for time in range(points):
            count = insert(ordered, count, series[row, time])
        for time in range(medians.shape[1]):
            medians[row, time] = middle(ordered, count)
            count = exchange(ordered, count, series[row, time], series[row, time + points])
    return medians


@uncounted
def insert(ordered: Floats, count: int, value: float) -> int:
    """Add to the ascending `ordered[:count]`, without a branch that noise would make unpredictable."""
    if np.isnan(value):
        return count
    ordered[count] = np.inf
    for at in range(count, 0, -1):
        ordered[at] = max(ordered[at - 1], min(ordered[at], value))
    ordered[0] = min(ordered[0], value)
    return count + 1


@uncounted
def remove(ordered: Floats, count: int, value: float) -> int:
    if np.isnan(value):
        return count
    for at in range(count - 1):
        ordered[at] = ordered[at] if ordered[at] < value else ordered[at + 1]
    return count - 1


@uncounted
def exchange(ordered: Floats, count: int, old: float, new: float) -> int:
    """`remove` and `insert` in one pass."""
    if np.isnan(old) or np.isnan(new):
        return insert(ordered, remove(ordered, count, old), new)
    before = -np.inf
    for at in range(count - 1):
        here, after = ordered[at], ordered[at + 1]
        kept = here if here < old else after
        ordered[at], before = max(before, min(kept, new)), kept
    ordered[count - 1] = max(before, new)
    return count


@uncounted
def middle(ordered: Floats, count: int) -> float:
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else np.nan


def quantiles(values: Floats, shares: Iterable[float], axis: int = -1) -> Iterator[Floats]:
    """Like numpy's nanquantile, but without its loop over rows or its warning on an empty one."""
    ordered = np.array(values if axis == -1 else np.moveaxis(values, axis, -1), float, order="C")
    ordered.sort()
    for share in shares:
        yield _at_share(_rows(ordered), float(share)).reshape(ordered.shape[:-1])


@kernel
def _at_share(ordered: Floats, share: float) -> Floats:
    found = np.full(len(ordered), np.nan)
    for row in range(len(ordered)):
        last = ordered.shape[1] - 1
        while last >= 0 and np.isnan(ordered[row, last]):
            last -= 1
        if last >= 0:
            rank = share * last
            below, above = ordered[row, int(rank)], ordered[row, int(np.ceil(rank))]
            found[row] = below + (above - below) * (rank - int(rank))
    return found


def quantile(values: Floats, share: float, axis: int = -1) -> Floats:
    return next(quantiles(values, (share,), axis))


def median(values: Floats, axis: int = -1) -> Floats:
    return quantile(values, 0.5, axis)


def mean(values: Floats, axis: int = -1) -> Floats:
    return ratio(np.nansum(values, axis), known(values, axis))


def known(values: Floats, axis: int = -1) -> Floats:
    """How many values are not NaN."""
    counts: Floats = np.count_nonzero(~np.isnan(values), axis)
    return counts


def peaks(values: Floats, points: int, side: int = 1) -> Floats:
    """The largest of `side * values` in each run of `points` along the last axis."""
    highs = _peaks(_rows(values), points, side)
    return highs.reshape(*values.shape[:-1], highs.shape[1])


@kernel
def _peaks(series: Floats, points: int, side: int) -> Floats:
    highs = np.empty((len(series), -(-series.shape[1] // points)))
    for row in range(len(series)):
        for run in range(highs.shape[1]):
            high = -np.inf
            for value in series[row, run * points : (run + 1) * points]:
                high = side * value if side * value > high else high
            highs[row, run] = high if high > -np.inf else np.nan
    return highs


def ratio(numerator: Floats, denominator: Floats | float) -> Floats:
    """Division in which 0/0 is NaN and x/0 is infinite, with no warning."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return numerator / denominator


def noise(values: Floats) -> Floats:
    """The typical size of a step from one point to the next, along the last axis. Never 0.

    Steps of no size are left out, so that a sparse count is measured by the size of its events.
    """
    steps = _steps(_rows(values))
    steps.sort()
    typical = _at_share(steps, 0.5).reshape(values.shape[:-1])
    if (still := np.isnan(typical)).any():
        typical[still] = resolution(median(values[still]))
    return typical


@kernel
def _steps(series: Floats) -> Floats:
    steps = np.empty((len(series), max(series.shape[1] - 1, 0)))
    for row in range(len(series)):
        for time in range(steps.shape[1]):
            step = abs(series[row, time + 1] - series[row, time])
            steps[row, time] = step if step > 0 else np.nan
    return steps


def resolution(values: Floats) -> Floats:
    """The smallest change in a value that is more than rounding error. Never 0."""
    return np.fmax(ROUNDING * np.abs(values), SMALLEST)


def _rows(values: Floats) -> Floats:
    """The one layout that kernels are compiled for."""
    return np.ascontiguousarray(values, float).reshape(math.prod(values.shape[:-1]), values.shape[-1])
