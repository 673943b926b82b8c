"""What an on-call engineer expects of a joined watch, from the default and from the Gaussian alone."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from oddmeter_models.base.block import Block
from oddmeter_models.fitting import fit
from oddmeter_models.options import GaussianOptions, Policy, Recipe, SeasonalOptions, default_detectors
from oddmeter_models.scorer import Scorer

HOUR, DAY = 60, 1440
HISTORY = 7 * DAY
AT = HISTORY + 10 * HOUR
CPU, MEMORY, LOAD = range(3)

DEFAULT, FULL = default_detectors(3), (GaussianOptions(),)
INDEPENDENT = (GaussianOptions(covariance="independent"),)
either = pytest.mark.parametrize("detectors", [DEFAULT, FULL], ids=["default", "gaussian"])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def node(features=3, days=1):
    """[feature, time]: each follows the same daily load, between 50 and 150, with a noise of 1.5."""
    load = 100 + 50 * np.sin(2 * np.pi * np.arange(HISTORY + days * DAY) / DAY)
    return load + np.random.default_rng(0).normal(0, 1.5, (features, len(load)))


def block_of(values, first, end):
    return Block(np.array([1], np.uint64), values[None, :, first:end], 60 * first, 60)


def run(values, detectors, fits=None, **policy):
    """The score [time] and contributions [feature, time], with a fit at each of `fits` or else daily."""
    recipe, size = Recipe(detectors, len(values)), values.shape[1]
    scorer, parts = Scorer(recipe), []
    for first, end in pairwise([0, *(range(HISTORY, size, DAY) if fits is None else fits), size]):
        if first:
            scorer.adopt(fit(recipe, block_of(values, max(first - HISTORY, 0), first)))
        parts.append(scorer.score(block_of(values, first, end), Policy(**policy)))
    return np.hstack([part.score[0] for part in parts]), np.hstack([part.contribution[0] for part in parts])


def alarms(values, detectors, **settings):
    """The steps that alarm after the history, counted from AT."""
    score, _ = run(values, detectors, **settings)
    return (np.flatnonzero(score[HISTORY:] > 1) + HISTORY - AT).tolist()


@either
@pytest.mark.parametrize(("features", "spike"), [(1, 20), (3, 20), (20, 30)])
def test_a_spike_in_one_feature_is_caught_and_blamed(detectors, features, spike):
    values = node(features)
    values[-1, AT] -= spike
    score, contribution = run(values, detectors)
    assert np.flatnonzero(score > 1).tolist() == [AT]
    assert contribution[-1, AT] > 0.8


def test_a_spike_in_one_of_200_features_is_caught_and_blamed():
    values = node(200)[:, : 3 * DAY]
    values[77, -1] += 60
    score, contribution = run(values, FULL, fits=[2 * DAY + 20 * HOUR])
    assert np.flatnonzero(score > 1).tolist() == [3 * DAY - 1]
    assert contribution[77, -1] > 0.8


def test_only_full_covariance_catches_high_memory_at_low_cpu():
    load, *noise = np.random.default_rng(0).normal(size=(3, HISTORY + DAY))
    values = 50 + 10 * load + noise
    values[:, AT] = 35, 65  # each is 1.5 deviations from its mean
    assert alarms(values, FULL) == alarms(values, DEFAULT) == [0]
    assert alarms(values, INDEPENDENT) == []


@pytest.mark.parametrize("onset", [10, 2 * HOUR], ids=["quickly", "slowly"])
def test_only_full_covariance_holds_high_memory_at_low_cpu_while_it_lasts(onset):
    values, end = node(2), 3 * HOUR + onset
    values += gaussian_filter1d(np.random.default_rng(1).normal(0, 300, values.shape[1]), 60)  # a shared load
    fault = np.interp(np.arange(values.shape[1]) - AT, [0, onset, 3 * HOUR, end], [0, 15, 15, 0])
    values += [-fault, fault]
    assert (
        set(range(onset + 5, 3 * HOUR)) <= set(alarms(values, FULL)) <= set(range(end + 8))
    )  # a median lags
    assert alarms(values, INDEPENDENT) == []


def test_a_feature_that_stops_following_the_others_is_blamed():
    values, start = node(), HISTORY + 12 * HOUR
    values[MEMORY, start : start + 4 * HOUR] = 100
    score, contribution = run(values, DEFAULT)
    late = slice(start + 3 * HOUR, start + 4 * HOUR)
    assert (score[late] > 1).all()
    assert (contribution[MEMORY, late] > 0.8).all()


@pytest.mark.parametrize("features", [[CPU], [CPU, MEMORY, LOAD]], ids=["one", "all"])
@pytest.mark.parametrize("left", [0, 0.5])
def test_an_outage_alarms_while_it_lasts_and_its_recovery_does_not(features, left):
    values = node()
    values[features, AT : AT + 3 * HOUR] *= left
    assert alarms(values, DEFAULT) == list(range(3 * HOUR))


def test_a_fit_during_a_broken_correlation_does_not_learn_it():
    values = node()
    values[MEMORY, AT : AT + 4 * HOUR] += 30
    assert alarms(values, FULL, fits=[HISTORY, AT + 2 * HOUR]) == list(range(4 * HOUR))


@either
@pytest.mark.parametrize("features", [[CPU], [CPU, MEMORY, LOAD]], ids=["one", "all"])
def test_a_lasting_shift_becomes_the_new_normal_within_a_day(detectors, features):
    values = node(days=5)
    values[features, AT:] *= 1.6
    steps = alarms(values, detectors)
    assert steps[0] == 0
    assert steps[-1] < DAY


def test_new_normal_after_sets_how_long_a_shift_alarms():
    values = node()
    values[CPU, AT:] += 60
    assert alarms(values, FULL, new_normal_after=3600) == list(range(HOUR + 1))


def test_accepting_a_shift_ends_its_alarm():
    values, recipe = node(), Recipe(DEFAULT, 3)
    values[CPU, AT:] += 60
    scorer, before = Scorer(recipe), block_of(values, HISTORY, AT + HOUR)
    scorer.adopt(fit(recipe, block_of(values, 0, HISTORY)))
    assert scorer.score(before, Policy()).score[0, -1] > 1
    scorer.accept(before.keys)
    assert (scorer.score(block_of(values, AT + HOUR, None), Policy()).score < 1).all()


@either
def test_constant_duplicate_and_missing_features_hide_no_fault(detectors):
    values = node(6)
    values[1], values[2], values[3, :AT] = 7, values[0], np.nan
    values[4, np.random.default_rng(1).random(values.shape[1]) < 0.5] = np.nan
    values[0, AT + HOUR : AT + 3 * HOUR] = np.nan
    values[5, AT + 2 * HOUR] += 40
    score, contribution = run(values, detectors)
    assert np.isfinite(score[HISTORY:]).all()
    assert (np.flatnonzero(score[HISTORY:] > 1) + HISTORY).tolist() == [AT + 2 * HOUR]
    assert contribution[:, AT + 2 * HOUR].argmax() == 5
    assert contribution[0, AT + 2 * HOUR] == 0


def test_a_wild_point_in_the_history_does_not_blind_its_feature():
    values = node()
    values[CPU, HISTORY - DAY] = 1e12
    values[CPU, AT] += 100
    assert alarms(values, FULL) == [0]


@either
def test_error_counts_that_burst_together_are_quiet_until_a_real_burst(detectors):
    values, random = node(days=2), np.random.default_rng(1)
    errors = np.minimum(random.lognormal(0, 1.2, values.shape[1]), 20) * (
        random.random(values.shape[1]) < 0.02
    )
    errors[AT] = 300
    values[1:] = errors, 3 * errors
    assert alarms(values, detectors) == [0]


@either
def test_a_nightly_job_is_quiet_except_at_the_wrong_hour(detectors):
    values = node(days=2)
    time = np.arange(values.shape[1])
    values[:2, ((time - 2 * HOUR) % DAY < 15) | ((time >= AT) & (time < AT + 15))] += 100
    steps = alarms(values, detectors)
    assert steps[0] == 0
    assert steps[-1] < 15


def test_an_uptime_among_the_features_may_restart():
    values = node()
    values[LOAD] = 60 * (np.arange(values.shape[1]) % AT)
    assert alarms(values, DEFAULT) == []


@either
def test_a_brief_daily_spike_is_routine(detectors):
    values = node(days=2)
    values[:2, 7 * HOUR :: DAY] += 100
    assert alarms(values, detectors) == []


@either
def test_office_hours_and_a_quiet_weekend_are_quiet(detectors):
    time = np.arange(HISTORY + 4 * DAY)
    weekday = (time // DAY + 3) % 7 < 5  # time 0 is a Thursday
    load = 20 + 100 * weekday * np.maximum(np.sin(2 * np.pi * (time - 6 * HOUR) / DAY), 0)
    assert alarms(load * np.random.default_rng(0).normal(1, 0.02, (3, len(time))), detectors) == []


@either
@pytest.mark.parametrize("born", range(0, DAY, 6 * HOUR))
def test_a_young_entity_is_scored_soon_and_quietly_as_its_history_grows(detectors, born):
    values = node()[:, born : born + 3 * DAY]
    values[MEMORY] += 0.5 * np.arange(3 * DAY)  # a disk that fills
    values[LOAD, 2 * HOUR] += 300
    score, _ = run(values, detectors, fits=[180, 270, 400, 600, 900, 1350, 2000, 3000])
    assert np.isfinite(score[32:]).all()
    assert np.flatnonzero(score > 1).tolist() == [2 * HOUR]


@pytest.mark.parametrize(("shifted", "quorum", "alarm"), [(1, 0, True), (1, 0.25, False), (4, 0.25, True)])
def test_quorum_is_the_share_of_features_that_must_stray(shifted, quorum, alarm):
    values = node(9)
    values[:shifted, AT : AT + HOUR] = 0
    assert alarms(values, (SeasonalOptions(quorum=quorum),)) == (list(range(HOUR)) if alarm else [])
