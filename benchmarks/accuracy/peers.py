"""Other ways to detect anomalies. Each scores the points after the history; above 1 is its customary alarm.

Those that take one series at a time score a joined entity by its worst feature.
"""

from collections.abc import Callable

import krcf
import numpy as np
from sklearn.covariance import EmpiricalCovariance
from sklearn.ensemble import IsolationForest

from benchmarks.accuracy.corpus import Corpus
from oddmeter_models.base import robust
from oddmeter_models.base.block import Floats
from oddmeter_models.base.clock import DAY
from oddmeter_models.base.robust import mean, quantile

FLOOR = 1e-9  # under every divisor, for features that were constant
SHINGLE = 8
LEVEL_POINTS = 15
RARE = 0.999  # the quantile of its history at which a method with no threshold of its own alarms


def z_score(corpus: Corpus) -> Floats:
    def score(past: Floats, day: Floats) -> Floats:
        centre = mean(past)[..., None]
        deviation = np.sqrt(mean((past - centre) ** 2))[..., None]
        return np.fmax.reduce(np.abs(day - centre) / np.maximum(2.5 * deviation, FLOOR), axis=1)

    return _refitted_daily(corpus, corpus.values, score)


def rolling_median(corpus: Corpus, *, refit: bool = False) -> Floats:
    """The distance from a 15-point rolling median, over 3 x its own 99th percentile."""

    def score(past: Floats, day: Floats) -> Floats:
        return np.fmax.reduce(day / np.maximum(3 * quantile(past, 0.99), FLOOR)[..., None], axis=1)

    padded = np.pad(corpus.values, ((0, 0), (0, 0), (LEVEL_POINTS, 0)), constant_values=np.nan)
    errors = np.abs(corpus.values - robust.rolling_median(padded, LEVEL_POINTS))
    if refit:
        return _refitted_daily(corpus, errors, score)
    return score(errors[..., : corpus.history], errors[..., corpus.history :])


def ratio_to_earlier_days(corpus: Corpus) -> Floats:
    """What an SRE would write in PromQL: a 15-point median over that of the same time on 7 earlier days."""
    padded = np.pad(corpus.values[:, 0], ((0, 0), (LEVEL_POINTS - 1, 1)), constant_values=np.nan)
    level = robust.rolling_median(padded, LEVEL_POINTS)
    days = np.stack([np.roll(level, days * DAY // corpus.step, axis=1) for days in range(1, 8)], axis=2)
    factor = np.maximum(level, FLOOR) / np.maximum(robust.median(days), FLOOR)
    return np.abs(np.log2(factor))[:, corpus.history :]


def textbook_gaussian(corpus: Corpus) -> Floats:
    def score_one(past: Floats, day: Floats) -> Floats:
        gaussian = EmpiricalCovariance().fit(past.T)
        return np.sqrt(gaussian.mahalanobis(day.T) / np.quantile(gaussian.mahalanobis(past.T), RARE))

    return _refitted_daily(corpus, corpus.values, lambda *both: np.stack(list(map(score_one, *both))))


def random_cut_forest(corpus: Corpus) -> Floats:
    """AWS's streaming forest, alarming at the mean + 3 sigma of its scores in the history."""

    def score(points: Floats, learnt: int) -> Floats:
        forest = krcf.RandomCutForest(
            {
                "dimensions": points.shape[1],
                "shingle_size": SHINGLE,
                "num_trees": 30,
                "sample_size": 256,
                "internal_shingling": True,
                "parallel_execution_enabled": False,
                "random_seed": 1,
            }
        )
        scores = np.empty(len(points))
        for time, point in enumerate(points.tolist()):
            scores[time] = forest.score(point)
            forest.update(point)
        past = scores[:learnt][scores[:learnt] > 0]  # it gives 0 while it warms up
        return scores / (past.mean() + 3 * past.std())

    return _entity_by_entity(corpus, score)


def isolation_forest(corpus: Corpus) -> Floats:
    """Fitted once. Its own threshold calls about a tenth of all points anomalous, so it gets `RARE`."""

    def score(points: Floats, learnt: int) -> Floats:
        scores = -IsolationForest(random_state=1).fit(points[:learnt]).score_samples(points)
        return scores / np.quantile(scores[:learnt], RARE)

    return _entity_by_entity(corpus, score)


def _refitted_daily(corpus: Corpus, values: Floats, score: Callable[[Floats, Floats], Floats]) -> Floats:
    day = DAY // corpus.step
    days = [
        score(values[..., now - corpus.history : now], values[..., now : now + day])
        for now in range(corpus.history, values.shape[2], day)
    ]
    return np.concatenate(days, axis=1)


def _entity_by_entity(corpus: Corpus, score: Callable[[Floats, int], Floats]) -> Floats:
    """`score` gets the points [time, feature] that have no gap, and how many of them are history."""
    scores = np.full(corpus.values.shape[::2], np.nan)
    for values, row in zip(corpus.values, scores, strict=True):
        present = ~np.isnan(values).any(axis=0)
        row[present] = score(values.T[present], np.count_nonzero(present[: corpus.history]))
    return scores[:, corpus.history :]
