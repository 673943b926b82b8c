"""Shares, means and quantiles are judged by the events behind them."""

import numpy as np
import pytest
from scipy.stats import binom

from oddmeter.pipeline.pipeline import Pipeline
from oddmeter_models.evidence.sampling import share_error
from tests.pipeline.fleet import Fleet, watch_with

DAY, SIZE, FIT = 1440, 5 * 1440, 4 * 1440
NOON = FIT + 720
SHARE = "rate(failed_total[5m]) / rate(requests_total[5m])"
MEAN = "rate(seconds_sum[5m]) / rate(seconds_count[5m])"
QUANTILE = "histogram_quantile(0.95, rate(seconds_bucket[5m]))"


def in_range(counts):
    return np.convolve(counts, np.ones(5))[: len(counts)][None]


def failures(requests, chance, seed=0):
    """Both are for each minute."""
    rng = np.random.default_rng(seed)
    requests = np.maximum(rng.poisson(np.broadcast_to(requests, SIZE)), 1)
    return Fleet(in_range(rng.binomial(requests, chance)) / in_range(requests), volume=in_range(requests))


def scores(fleet, *stops, query=SHARE, **settings):
    watch = watch_with(query=query, **settings)
    pipeline = Pipeline(watch, fleet.at(FIT))
    pipeline.adopt(fleet.fit(watch, FIT))
    return fleet.play(pipeline, *stops, SIZE)[0]


def during(usual, fault, minutes=60):
    return np.where((np.arange(SIZE) >= NOON) & (np.arange(SIZE) < NOON + minutes), fault, usual)


@pytest.mark.parametrize(("share", "events"), [(0.002, 60), (0.002, 2000), (0.3, 50), (0.9, 10**6)])
def test_the_bound_on_a_share_is_close_to_the_binomial_tail(share, events):
    most = events * (share + share_error(share, share, float(events), float(events), 1.0))
    assert 1e-8 < binom.sf(np.floor(most), events, share) < 4e-6


@pytest.mark.parametrize("query", [SHARE, "recorded"])
def test_one_failure_in_60_is_no_alarm_on_a_series_that_never_failed(query):
    fleet = failures(12, 0)
    fleet.values[0, NOON : NOON + 5] = 1 / 60
    assert scores(fleet, query=query, volume=query == SHARE or "requests")[FIT:].max() < 1
    assert scores(fleet, query=query, volume=False)[NOON] > 1


@pytest.mark.parametrize("form", ["{}", "100 * {}", "1 - {}"])
def test_two_percent_of_2000_alarms_and_is_held(form):
    fleet = failures(400, during(0.002, 0.02))
    fleet.values = {"{}": fleet.values, "100 * {}": 100 * fleet.values, "1 - {}": 1 - fleet.values}[form]
    score = scores(fleet, query=form.format(SHARE))
    assert score[NOON + 3 : NOON + 60].min() > 1
    assert max(score[FIT:NOON].max(), score[NOON + 70 :].max()) < 1


def test_a_total_failure_of_a_quiet_service_alarms():
    score = scores(failures(1, during(0.002, 1)))
    assert score[FIT:NOON].max() < 1 < score[NOON + 4 : NOON + 60].min()


@pytest.mark.parametrize(
    ("query", "statistic"), [(MEAN, np.mean), (QUANTILE, lambda x: np.quantile(x, 0.95))]
)
def test_quiet_nights_neither_alarm_nor_hide_a_fault_by_day(query, statistic):
    rng, is_day = np.random.default_rng(0), np.abs(np.arange(SIZE) % DAY - 720) < 240
    minutes = [
        slower * rng.lognormal(-2, 0.6, count)
        for count, slower in zip(np.where(is_day, 300, 1), during(1, 1.6), strict=True)
    ]
    ranges = [np.concatenate(minutes[max(at - 4, 0) : at + 1]) for at in range(SIZE)]
    fleet = Fleet(np.array([list(map(statistic, ranges))]), volume=np.array([list(map(len, ranges))], float))
    score = scores(fleet, query=query)
    assert min(score[NOON + 4], score[NOON + 13 : NOON + 60].min()) > 1
    assert max(score[FIT:NOON].max(), score[NOON + 70 :].max()) < 1
    assert scores(fleet, query=query, volume=False)[NOON + 4] < score[NOON + 4] / 1.5


def test_with_no_volume_at_all_the_scores_are_those_without_it():
    fleet = failures(400, during(0.002, 0.05))
    fleet.volume[:] = np.nan
    np.testing.assert_array_equal(scores(fleet), scores(fleet, volume=False))


@pytest.mark.parametrize("lost", [np.s_[FIT:], np.s_[:FIT]], ids=["after the fit", "in the history"])
def test_a_volume_that_is_missing_for_a_time_raises_no_alarm_and_hides_none(lost):
    fleet = failures(400, during(0.002, 0.05))
    fleet.volume[0, lost] = np.nan
    score = scores(fleet)
    assert score[FIT:NOON].max() < 1 < score[NOON + 3 : NOON + 60].min()


def test_any_split_of_time_gives_the_same_scores():
    fleet = failures(40, during(0.002, 0.2))
    np.testing.assert_array_equal(scores(fleet), scores(fleet, FIT + 1, *range(NOON - 3, NOON + 20)))
