"""What is learnt as normal, and when: lasting changes, known incidents and young series."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from oddmeter_models.fitting import fit
from oddmeter_models.options import DonutOptions, Policy, Recipe, SeasonalOptions
from oddmeter_models.scorer import Scorer
from tests.models.replaying import HOUR, MINUTE, MONDAY, block_of, replay, traffic

DAY = 1440  # steps
SEASONAL = (SeasonalOptions(),)


def test_the_default_holds_about_as_much_as_it_predicts_and_well_under_40_kb():
    recipe = Recipe((SeasonalOptions(), DonutOptions(training_steps=1)))
    model, scorer = fit(recipe, block_of(traffic(1))), Scorer(recipe)
    scorer.adopt(model)
    arrays = {name.removeprefix("own/"): array for name, array in model.items()} | scorer.state()
    held = sum(array.nbytes for name, array in arrays.items() if not name.startswith("shared/"))
    assert held == pytest.approx(recipe.bytes_per_entity, rel=0.15)
    assert held < 40_000


@pytest.mark.parametrize("hours", [1, 12, 36])
def test_a_lasting_change_becomes_normal_after_the_time_that_is_set(hours):
    values = traffic(18)
    values[:, 14 * DAY + 600 :] += 400
    policy = Policy(new_normal_after=hours * HOUR)
    score = replay(values, 14 * DAY, detectors=SEASONAL, refit=DAY, policy=policy).score[0]
    alarms = np.flatnonzero(score > 1)
    assert alarms[0] == 600
    assert len(alarms) == alarms[-1] - 599 == pytest.approx(60 * hours, rel=0.2)


def test_a_leak_alarms_until_it_has_been_steady_for_most_of_the_history():
    time = np.arange(16 * DAY)
    values = 500 + np.maximum(time - 6 * DAY, 0) / 3 + np.random.default_rng(0).normal(0, 5, (1, len(time)))
    alarms = replay(values, 6 * DAY, detectors=SEASONAL, refit=DAY).score[0] > 1
    assert alarms[300 : 3 * DAY].all()
    assert not alarms[7 * DAY :].any()


def test_noise_that_has_grown_becomes_normal_without_a_fit():
    values = traffic(7)
    values[:, 5 * DAY :] *= np.random.default_rng(1).normal(1, 0.15, 2 * DAY)
    alarms = replay(values, 5 * DAY, detectors=SEASONAL).score[0] > 1
    assert alarms[:120].sum() > 5
    assert not alarms[-720:].any()


def test_an_accepted_change_is_normal_at_once_even_after_a_refit_and_a_further_one_is_not():
    values = traffic(16)
    values[:, 14 * DAY :] *= 1.6
    values[:, -300:] *= 3
    block, recipe = block_of(values), Recipe(SEASONAL)
    scorer = Scorer(recipe)

    def steps(first, end):
        return block.between(MONDAY + first * MINUTE, MONDAY + end * MINUTE)

    scorer.adopt(fit(recipe, steps(0, 14 * DAY - 100)))
    assert scorer.score(steps(14 * DAY - 100, 14 * DAY + 30), Policy()).score[0, -30:].min() > 1
    scorer.accept(block.keys)
    assert scorer.score(steps(14 * DAY + 30, 14 * DAY + 90), Policy()).score.max() < 1
    scorer.adopt(fit(recipe, steps(90, 14 * DAY + 90)))
    score = scorer.score(steps(14 * DAY + 90, 16 * DAY), Policy()).score[0]
    assert score[:-300].max() < 1 < score[-300:-295].min()


def test_a_change_can_be_accepted_before_the_median_has_followed_it():
    values = traffic(8)
    values[:, 7 * DAY :] *= 2
    block, recipe, onset = block_of(values), Recipe(SEASONAL), MONDAY + 7 * DAY * MINUTE
    scorer = Scorer(recipe)
    scorer.adopt(fit(recipe, block.between(MONDAY, onset - 100 * MINUTE)))
    assert scorer.score(block.between(onset - 100 * MINUTE, onset + 3 * MINUTE), Policy()).score[0, -1] > 1
    scorer.accept(block.keys)
    assert scorer.score(block.between(onset + 3 * MINUTE, block.end), Policy()).score.max() < 1


def test_a_collapse_is_held_even_where_days_differ_widely():
    levels = np.interp(
        np.arange(15 * DAY), np.arange(0, 15 * DAY, 120), np.random.default_rng(0).normal(1, 0.15, 180)
    )
    values = traffic(15) * levels
    outage = slice(600, 1000)
    values[0, 14 * DAY :][outage] = 0
    at_zero, lifted = (
        replay(values + lift, 14 * DAY, detectors=SEASONAL).score[0, outage] for lift in (0, 1e4)
    )
    assert at_zero.min() > 1 > lifted.min()


@pytest.mark.parametrize(
    "detector", [SeasonalOptions(), DonutOptions(training_steps=100)], ids=lambda d: d.type
)
def test_known_incidents_are_left_out_of_training_and_calibration(detector):
    values = traffic(5)
    incidents = np.zeros(values.shape, bool)
    incidents[:, : 4 * DAY] = np.arange(4 * DAY) % 170 < 3
    values[incidents] += 400
    values[0, 4 * DAY + 700] += 400
    told, untold = (
        replay(values, 4 * DAY, detectors=(detector,), incidents=known).score[0, 700]
        for known in (incidents, None)
    )
    assert told > 1 > untold


@pytest.mark.parametrize("model", [True, False], ids=["with a model", "without"])
def test_new_series_are_scored_within_30_steps_and_raise_no_burst_of_alarms(model):
    random, recipe = np.random.default_rng(0), Recipe((SeasonalOptions(), DonutOptions(training_steps=200)))

    def pods(count, days):
        size = (count, days * DAY)
        return np.concatenate(
            [traffic(days, count, count), random.gamma(4, 1, size), random.poisson(0.01, size)]
        )

    scorer = Scorer(recipe)
    if model:
        scorer.adopt(fit(recipe, block_of(pods(3, 4))))
    values = pods(100, 1)[:, :180]
    values[0, 150] *= 3
    newcomers = block_of(values, MONDAY + 4 * DAY * MINUTE)
    newcomers.keys[:] += 1000
    scores = scorer.score(newcomers, Policy())
    assert scores.young.all()
    assert np.isfinite(scores.score[:, 29:]).all()
    assert scores.score[0, 150] > 1
    assert (scores.score[1:] > 1).any(axis=1).sum() <= 2


def test_two_workdays_of_history_do_not_make_an_outage_of_the_weekend():
    values = traffic(4)
    values[0, 2 * DAY + 600 : 2 * DAY + 630] *= 0.3
    score = replay(values, 2 * DAY, detectors=SEASONAL, start=MONDAY + 3 * DAY * MINUTE).score[0]
    alarms = np.flatnonzero(score > 1)
    assert alarms.tolist() == list(range(600, 630))


def test_an_outage_of_a_series_an_hour_old_is_held_and_its_recovery_is_quiet():
    values = traffic(1)[:, :300]
    values[0, 60:180] = 0
    score = Scorer(Recipe(SEASONAL)).score(block_of(values), Policy()).score[0]
    assert np.flatnonzero(score > 1).tolist() == list(range(60, 180))


@pytest.mark.parametrize("age", [60, 300, 1000])
@pytest.mark.parametrize("factor", [0, 0.5])
def test_a_fault_that_a_rate_smears_does_not_widen_the_band_of_a_young_series(age, factor):
    values = traffic(1, series=10)[:, : age + 120]
    values[:, age : age + 60] *= factor
    rates = uniform_filter1d(values, 5, origin=2)
    alarms = Scorer(Recipe(SEASONAL)).score(block_of(np.abs(rates)), Policy()).score > 1
    assert alarms[:, age + 4 : age + 60].all()
    assert not alarms[:, :age].any()


def test_outages_in_a_short_history_do_not_hide_the_next():
    values = traffic(2)
    values[0, 300:315] = values[0, 900:915] = values[0, DAY + 600 : DAY + 720] = 0
    alarms = np.flatnonzero(replay(values, DAY, detectors=SEASONAL).score[0] > 1)
    assert 600 <= alarms[0] <= 608
    assert alarms.tolist() == list(range(alarms[0], 720))


@pytest.mark.parametrize("size", [1, 179])
def test_too_short_a_history_fits_nothing(size):
    assert not len(fit(Recipe((SeasonalOptions(), DonutOptions())), block_of(traffic(1)[:, :size]))["keys"])


def test_a_few_hours_of_history_are_enough():
    values = traffic(1, series=20)[:, :600]
    values[0, 500] *= 1.6
    scores = replay(values, 240, refit=120)
    assert not scores.young.any()
    assert np.argwhere(scores.score > 1).tolist() == [[0, 260]]
