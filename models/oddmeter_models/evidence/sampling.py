"""Sampling error: how far a share, a mean or a quantile of a few events may move by chance alone.

| Statistic | Bound |
|---|---|
| share | the binomial tail, by Chernoff's bound: events * KL(seen, expected) = SIGMAS^2 / 2 |
| mean | spread / sqrt(events), in logarithms |
| quantile | the same binomial bound on the rank of the order statistic, in a log-normal of that spread |

Sampling error and a series' own noise add in quadrature. So calibration takes the first out of the
evidence, and scoring puts back as much as the point's own volume calls for.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Arrays, Floats, Indices, Mask
from oddmeter_models.base.clock import DAY
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.robust import mean, median, quantile, rolling_median
from oddmeter_models.base.window import Window
from oddmeter_models.constants import MOST, POINTS, RARE, SIGMAS, SIZE_RATIO
from oddmeter_models.forecast.profile import TransformPrior
from oddmeter_models.options import Statistic

NEWTON_STEPS = 5  # enough for three digits of either bound
PLACES, LARGEST_LOG = 32, 28  # of the table of standard errors: for each unit of log(events), and its end


class Sample(NamedTuple):
    """The events behind some series. Where nothing counts them, the first two have no columns."""

    events: Floats  # [series, time]; behind each point, or NaN
    pooled: Floats  # [series, time]; behind the median of the last points, in effect
    whole: Floats  # [series]; the value of a share that is all of its events, or NaN if it is no share
    share: Floats  # [series]; the usual one, in the series' units
    spread: Floats  # [series]; of the logarithms of single events
    errors: Floats  # of its quantile or mean, as `_table` gives them

    @property
    def is_continuous(self) -> Mask:
        """[series]: a mean or a quantile with a volume. A share moves in bursts, like a count."""
        return np.asarray(~np.isnan(self.events).all(axis=1) & np.isnan(self.whole))

    def part(self, series: Indices, times: slice) -> "Sample":
        events, pooled = (np.ascontiguousarray(each[series, times]) for each in (self.events, self.pooled))
        return Sample(
            events, pooled, self.whole[series], self.share[series], self.spread[series], self.errors
        )


def no_sample(series: int) -> Sample:
    events, unknown = np.empty((series, 0)), np.full(series, np.nan)
    return Sample(events, events, unknown, unknown, unknown, _table(None, SIGMAS))


def blank(statistic: Statistic | None) -> Arrays:
    if not statistic:
        return {}
    return {
        "whole": np.array(statistic.whole if statistic.kind in ("share", "unknown") else np.nan),
        "share": np.array(np.nan),
        "spread": np.array(1.0),  # about that of an exponential distribution
        "volume": np.full(24, np.nan),  # by hour of the day, for when it cannot be read
    }


def fit(past: Window, statistic: Statistic, own: Arrays) -> None:
    """Fills in the blank `own`."""
    assert past.volume is not None
    values, volume, hours = past.series, past.volume[:, past.lead :], past.hours[0] % 24
    counted = np.where(np.isnan(values), np.nan, volume)
    for hour in np.unique(hours):
        own["volume"][:, hour] = median(counted[:, hours == hour])
    quietest = np.fmin.reduce(own["volume"], axis=1, keepdims=True)
    own["volume"][:] = np.where(np.isnan(own["volume"]), quietest, own["volume"])

    signed = (values < 0).any(axis=1)
    is_share = ~signed & (quantile(values, 1 - RARE) <= (1 + RARE) * statistic.whole)
    if statistic.kind == "unknown":  # a share that is never none or all has events enough to pass for a mean
        is_share &= ((values == 0) | (values == statistic.whole)).any(axis=1)
    own["whole"][~is_share] = np.nan
    days = np.array_split(values, max(values.shape[1] * past.step // DAY, 1), axis=1)
    own["share"][:] = median(np.stack([mean(day) for day in days], axis=1))
    spread = _spread(values, counted, -(-statistic.window // past.step), statistic.quantile)
    own["spread"][:] = np.where(signed, 0, np.where(np.isnan(spread), own["spread"], spread))


def sample_of(window: Window, statistic: Statistic | None, own: Arrays, rows: Indices) -> Sample:
    if not statistic or window.volume is None:
        return no_sample(len(rows))
    usual, events = own["volume"][rows[:, None], window.hours[0] % 24], window.volume[:, window.lead :]
    events = np.maximum(np.where(np.isnan(events), usual, events), 1)
    lately = rolling_median(window.volume[:, window.lead - POINTS :], POINTS)
    # Points whose ranges overlap count once. A median wastes about half, with the error of its reference.
    independent = max(POINTS * window.step / max(statistic.window, window.step) / 2, 1)
    pooled = independent * np.maximum(np.where(np.isnan(lately), events, lately), 1)
    whole, share, spread = (own[name][rows] for name in ("whole", "share", "spread"))
    # A point is compared with that median, so is no surer than it when the volume has just risen.
    return Sample(
        np.minimum(events, pooled), pooled, whole, share, spread, _table(statistic.quantile, SIGMAS)
    )


def transform_prior(own: Arrays) -> TransformPrior:
    """A share moves by whole events. One near its whole, as of successes, matters long before a third."""
    granularity = own["whole"] / np.maximum(own["volume"].min(axis=1), 1)
    return TransformPrior(
        np.nan_to_num(granularity), (2 * own["share"] > own["whole"]) & ~np.isnan(granularity)
    )


@uncounted
def is_counted(sample: Sample, series: int, time: int) -> bool:
    return bool(sample.events.shape[1] and not np.isnan(sample.events[series, time]))


@uncounted
def error(sample: Sample, series: int, time: int, expected: float, side: float, pooled: bool) -> float:
    """How far to a `side` of `expected` chance may take a point, or the `pooled` median. 0 if unknown."""
    if not is_counted(sample, series, time):
        return 0.0
    behind = sample.events[series, time]
    events, whole = sample.pooled[series, time] if pooled else behind, sample.whole[series]
    if expected <= SIZE_RATIO * whole:
        usual = sample.share[series] / whole
        return float(whole * share_error(expected / whole, usual, behind, events, side))
    logarithm = sample.spread[series] * _look_up(sample.errors, int(side > 0), events)
    return float(abs(expected * np.expm1(side * logarithm)))


@kernel
def share_error(expected: float, usual: float, behind: float, events: float, side: float) -> float:
    """`expected` is a median of points with `behind` events each, so up to one event short of their mean.

    Of 60 requests to a service that has never failed, three may fail:

    >>> round(60 * share_error(0.0, 0.0, 60.0, 60.0, 1.0))
    3
    """
    if side < 0:
        expected, usual = 1 - expected, 1 - usual
    start = min(max(expected, 0), 1)
    share = start + min(np.fmax(usual - start, 0), 1 / behind)
    share = min(max(share, RARE / events), 1 - RARE / events)  # what has never happened still may
    limit = SIGMAS**2 / 2 / events
    if -np.log(share) <= limit:  # not even all of the events would be too many
        bound = share + (1 - share) * np.sqrt(limit / -np.log(share))
    else:
        bernstein = share + np.sqrt(2 * limit * share * (1 - share)) + 2 * limit / 3
        bound = min(bernstein, 1 - (1 - share) * RARE**2)
        for _ in range(NEWTON_STEPS):
            up, down = np.log(bound / share), np.log((1 - bound) / (1 - share))
            step = max(bound * up + (1 - bound) * down - limit, 0) / (up - down)
            bound -= step
            if step < RARE * (bound - share):  # the next would be its square
                break
    return float(bound - min(expected, start))


@cache
def _table(quantile: float | None, sigmas: float) -> Floats:
    """[side, place]: the error of the mean or a `quantile` of standard normal events, times their root."""
    events = np.exp(np.arange(PLACES * LARGEST_LOG + 2) / PLACES)
    if not quantile:
        return np.full((2, len(events)), sigmas)
    return np.stack([_quantile_error(quantile, events, side, sigmas) * np.sqrt(events) for side in (-1, 1)])


@uncounted
def _look_up(table: Floats, side: int, events: float) -> float:
    place = PLACES * min(np.log(events), LARGEST_LOG)
    below, above = table[side, int(place)], table[side, int(place) + 1]
    return float((below + (place - int(place)) * (above - below)) / np.sqrt(events))


def _quantile_error(quantile: float, events: Floats, side: int, sigmas: float) -> Floats:
    # For the quantile to be seen at a place, this share of the events must lie beyond it.
    beyond = np.clip(1 - quantile if side > 0 else quantile, 1 / (events + 1), events / (events + 1))
    limit, odds = sigmas**2 / 2 / events, np.log(beyond / (1 - beyond))
    entropy = -beyond * np.log(beyond) - (1 - beyond) * np.log1p(-beyond)
    odds -= np.sqrt(2 * limit / (beyond * (1 - beyond)))
    for _ in range(NEWTON_STEPS):
        divergence = np.log1p(np.exp(odds)) - beyond * odds - entropy
        odds -= (divergence - limit) / (1 / (1 + np.exp(-odds)) - beyond)
    return _probit(beyond) - _probit(1 / (1 + np.exp(-odds)))


def _probit(share: Floats | float) -> Floats:
    """The normal quantile, by Tukey's lambda distribution."""
    return np.asarray(4.91 * (share**0.14 - (1 - share) ** 0.14))


def _spread(values: Floats, volume: Floats, lag: int, of_quantile: float | None) -> Floats:
    """From the changes between points that share no events, at the low volumes where sampling shows most."""
    changes = np.log(np.where(values > 0, values, np.nan))
    changes = np.abs(changes[:, lag:] - changes[:, :-lag])
    events = 2 / (1 / np.maximum(volume[:, lag:], 1) + 1 / np.maximum(volume[:, :-lag], 1))
    events[np.isnan(changes)] = np.nan
    events[events > quantile(events, 1 - MOST)[:, None]] = np.nan
    # Far out in the tail, since a histogram's quantile mostly stays in its bucket.
    errors = _standard_errors(_table(of_quantile, 1.0), events)
    return quantile(changes / errors, 1 - RARE) / _probit(1 - RARE / 2) / 2**0.5


@kernel
def _standard_errors(table: Floats, events: Floats) -> Floats:
    errors: Floats = np.full(events.size, np.nan)
    for at, count in enumerate(events.ravel()):
        if not np.isnan(count):
            errors[at] = (_look_up(table, 0, count) + _look_up(table, 1, count)) / 2
    return errors.reshape(events.shape)
