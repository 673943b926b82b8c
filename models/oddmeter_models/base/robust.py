"""Robust statistics. All of them skip NaN."""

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
    series = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
    return _rolling_median(series, points).reshape(*values.shape[:-1], values.shape[-1] - points)


@kernel
def _rolling_median(series: Floats, points: int) -> Floats:
    medians = np.empty((len(series), series.shape[1] - points))
    ordered = np.empty(points + 1)
    for row in range(len(series)):
        count = 0
        for time in range(series.shape[1]):
            if time >= points:
                medians[row, time - points] = middle(ordered, count)
                count = remove(ordered, count, series[row, time - points])
            count = insert(ordered, count, series[row, time])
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
def middle(ordered: Floats, count: int) -> float:
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else np.nan


def quantiles(values: Floats, shares: Iterable[float], axis: int = -1) -> Iterator[Floats]:
    """Like numpy's nanquantile, but without its loop over rows or its warning on an empty one."""
    ordered = np.sort(np.moveaxis(values, axis, -1))
    if not ordered.shape[-1]:
        ordered = np.full((*ordered.shape[:-1], 1), np.nan)
    last = np.maximum(known(ordered)[..., None] - 1, 0)
    for share in shares:
        rank = share * last
        below, above = (
            np.take_along_axis(ordered, to(rank).astype(np.intp), -1) for to in (np.floor, np.ceil)
        )
        yield (below + (above - below) * (rank % 1))[..., 0]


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


def peaks(values: Floats, points: int) -> Floats:
    """The largest value in each run of `points` along the last axis."""
    result: Floats = np.fmax.reduceat(values, np.arange(0, values.shape[-1], points), axis=-1)
    return result


def ratio(numerator: Floats, denominator: Floats | float) -> Floats:
    """Division in which 0/0 is NaN and x/0 is infinite, with no warning."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return numerator / denominator


def noise(values: Floats) -> Floats:
    """The typical size of a step from one point to the next, along the last axis. Never 0.

    Steps of no size are left out, so that a sparse count is measured by the size of its events.
    """
    steps = np.abs(np.diff(values))
    typical = median(np.where(steps > 0, steps, np.nan))
    return np.where(np.isnan(typical), resolution(median(values)), typical)


def resolution(values: Floats) -> Floats:
    """The smallest change in a value that is more than rounding error. Never 0."""
    return np.fmax(ROUNDING * np.abs(values), SMALLEST)
