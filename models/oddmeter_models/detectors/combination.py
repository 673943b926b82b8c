"""How the baseline and a watch's detectors come to one score and one band, by the user's policy.

Each gives a verdict. The score is the largest of theirs, and the band is what lies inside all of theirs.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from oddmeter_models.base.block import Floats, Mask
from oddmeter_models.base.robust import known, ratio, resolution
from oddmeter_models.base.scores import Scores
from oddmeter_models.detectors.contract import Reading
from oddmeter_models.detectors.seasonal.baseline import Baseline
from oddmeter_models.options import Policy

LARGEST_SCORE = 100.0  # a constant that moves would otherwise score without bound


@dataclass(frozen=True)
class Verdict:
    score: Floats  # [entity, time]
    expected: Floats  # [entity, feature, time], as are the rest
    share: Floats  # of the blame, at any scale
    lower: Floats | float = np.nan
    upper: Floats | float = np.nan


def of_baseline(baseline: Baseline, policy: Policy, quorum: float) -> Verdict:
    """The score that a `quorum` of the features reach. Only a lone feature has a band."""
    expected = baseline.expected
    spike = _by_policy(baseline.spike, baseline.value, expected, policy)
    scores = np.fmax(spike, _by_policy(baseline.lasting, baseline.level, expected, policy))
    if scores.shape[1] == 1:
        least = _least(expected, policy)
        band = np.minimum(baseline.lower, expected - least), np.maximum(baseline.upper, expected + least)
        return Verdict(scores[:, 0], expected, np.ones(scores.shape), *band)
    rank = np.maximum(np.ceil(quorum * known(scores, axis=1)).astype(np.intp) - 1, 0)
    score = -np.take_along_axis(np.sort(-scores, axis=1), rank[:, None], axis=1)[:, 0]
    return Verdict(score, expected, scores**2)


def of_forecast(
    baseline: Baseline, expected: Floats, width: Floats, policy: Policy, quorum: float
) -> Verdict:
    """The baseline's, with another forecast wherever that has one. `width` is in the baseline's bands."""
    least = np.where(baseline.signed, baseline.lower, np.maximum(baseline.lower, 0))
    expected = np.clip(expected, least, baseline.upper)  # so that the two bands overlap
    with np.errstate(invalid="ignore"):
        half = width * (baseline.upper - baseline.lower) / 2
        applies = np.isfinite(expected + half)
        lower = np.where(applies, expected - half, baseline.lower)
        upper = np.where(applies, expected + half, baseline.upper)
    expected = np.where(applies, expected, baseline.expected)
    return of_baseline(replace(baseline, expected=expected, lower=lower, upper=upper), policy, quorum)


def of_distance(score: Floats, reading: Reading, values: Floats, policy: Policy) -> Verdict:
    """`direction` and `min_deviation` look at the feature most to blame."""
    share = np.ones(values.shape) if reading.share is None else np.fmax(reading.share, 0)
    blamed = share.argmax(axis=1, keepdims=True)
    value, expected = (
        np.take_along_axis(array, blamed, axis=1)[:, 0] for array in (values, reading.expected)
    )
    score = _by_policy(np.where(value < expected, -score, score), value, expected, policy)
    return Verdict(score, reading.expected, share)


def stronger(one: Verdict, other: Verdict) -> Verdict:
    """The first one's expectation stands, unless it has no band and the other raises the alarm."""
    wins = ((other.score > one.score) | np.isnan(one.score))[:, None]
    applies = np.isnan(one.score)[:, None] | wins & (other.score > 1)[:, None] & np.isnan(one.upper)
    return Verdict(
        np.fmax(one.score, other.score),
        np.where(applies, other.expected, one.expected),
        np.where(wins, other.share, one.share),
        np.fmax(one.lower, other.lower),
        np.fmin(one.upper, other.upper),
    )


def scores_of(
    verdicts: list[Verdict], baseline: Baseline, policy: Policy, by_detector: dict[str, Floats], young: Mask
) -> Scores:
    verdict, values = reduce(stronger, verdicts), baseline.value
    unknown = np.isnan(verdict.score)[:, None]
    lower = np.where(baseline.signed, verdict.lower, np.maximum(verdict.lower, 0))
    upper = np.broadcast_to(verdict.upper, values.shape)
    expected = np.fmax(np.fmin(verdict.expected, upper), lower)
    # A band of no more than rounding error is shown as none at all.
    exact = upper - lower <= 4 * resolution(expected) / min(policy.sensitivity, 1)
    point = np.where((lower <= values) & (values <= upper), values, expected)
    lower, upper, expected = (np.where(exact, point, each) for each in (lower, upper, expected))
    share = np.where(np.isnan(values), 0, np.fmax(verdict.share, 0) + np.finfo(float).tiny)
    return Scores(
        score=verdict.score,
        value=values,
        expected=np.where(unknown, np.nan, expected),
        lower=np.where(unknown | np.isinf(upper) | (policy.direction == "up"), np.nan, lower),
        upper=np.where(unknown | np.isinf(upper) | (policy.direction == "down"), np.nan, upper),
        by_detector=by_detector,
        contribution=np.where(unknown, np.nan, ratio(share, share.sum(axis=1, keepdims=True))),
        young=young,
    )


def _by_policy(signed: Floats, value: Floats, expected: Floats, policy: Policy) -> Floats:
    side = {"up": 1, "down": -1}.get(policy.direction)
    score = np.maximum(side * signed, 0) if side else np.abs(signed)
    if policy.min_absolute or policy.min_relative:
        least = _least(expected, policy)
        score = np.where(least > 0, np.minimum(score, ratio(np.abs(value - expected), least)), score)
    return np.minimum(score, LARGEST_SCORE)


def _least(expected: Floats, policy: Policy) -> Floats:
    return np.maximum(policy.min_absolute, policy.min_relative * np.abs(expected))
