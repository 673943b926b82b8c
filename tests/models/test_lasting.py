"""Moderate faults that last are caught, held to their end, and followed by quiet."""

import ast
import inspect

import numpy as np
import pytest

from oddmeter_models import constants
from oddmeter_models.options import SeasonalOptions
from tests.models.replaying import replay, traffic

HOUR, DAY = 60, 1440  # steps
HISTORY = 7 * DAY
TIME = np.arange(9 * DAY)
NIGHT, NOON = HISTORY + 10, HISTORY + 12 * HOUR
SEASONAL = (SeasonalOptions(),)


def during(start, length=3 * HOUR):
    return (start <= TIME) & (start + length > TIME)


def noise(deviation):
    return np.random.default_rng(0).normal(0, deviation, len(TIME))


def errors(share):
    random = np.random.default_rng(0)
    requests = random.poisson(2 + (traffic(9)[0] - 230) ** 2 / 300) + 1
    return random.binomial(requests, share) / requests


FAULTS = {
    "CPU that sticks at 100%": (NOON, np.where(during(NOON), 100, np.maximum(30 + noise(10), 0))),
    "three deviations": (NOON, noise(1) + 3 * during(NOON)),
    "half lost under noise of a tenth": (NOON, (100 + noise(10)) * (1 - during(NOON) / 2)),
    "half lost at night": (NIGHT, traffic(9)[0] ** 2 * (1 - during(NIGHT) / 2)),
    "errors by day, though nights are noisy": (NOON, errors(np.where(during(NOON), 0.1, 0.005))),
    "availability down by a twentieth": (NOON, 0.999 + noise(2e-4) - 0.05 * during(NOON)),
    "across a refit": (8 * DAY - HOUR, traffic(9)[0] * (1 - during(8 * DAY - HOUR) / 2)),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_within_15_steps_and_held(name):
    start, values = FAULTS[name]
    alarms = np.pad(replay(values[None], HISTORY, detectors=SEASONAL, refit=DAY).score[0] > 1, (HISTORY, 0))
    assert alarms[start + 15 : start + 3 * HOUR].mean() > 0.97
    assert not alarms[~during(start, 3 * HOUR + 8)].any()


def test_a_shift_of_a_tenth_in_noisy_traffic_is_nobodys_concern():
    values = (100 + noise(3)) * (1 + during(NOON) / 10)
    assert replay(values[None], HISTORY, detectors=SEASONAL).score.max() < 1
    assert replay(values[None] - 100, HISTORY, detectors=SEASONAL).score.max() > 1, "with no natural zero"


@pytest.mark.parametrize("wander", [0, 0.1], ids=["exact", "wandering"])
@pytest.mark.parametrize("seed", range(3))
def test_a_trend_with_gaps_is_quiet(wander, seed):
    random = np.random.default_rng(seed)
    values = 5e10 + np.cumsum(random.normal(1e6, wander * 1e6, len(TIME)))
    values[during(NOON, 10) | during(NIGHT, 5 * HOUR) | (random.random(len(TIME)) < 0.05)] = np.nan
    assert np.nanmax(replay(values[None], HISTORY, detectors=SEASONAL, refit=DAY).score) < 1


def test_a_trend_may_stop_but_not_speed_up():
    def alarms(speed):
        values = 40 + (TIME + (speed - 1) * np.maximum(TIME - NOON, 0)) / 700 + noise(0.03)
        return replay(values[None], HISTORY, detectors=SEASONAL, refit=DAY).score[0] > 1

    assert not alarms(0).any()
    assert alarms(3)[NOON - HISTORY + 3 * HOUR :].all()


@pytest.mark.parametrize("change", [lambda x: 0 * x, lambda x: x + 500], ids=["zero", "more"])
def test_a_change_for_good_alarms_once_while_the_fits_follow_it(change):
    values = traffic(26)
    values[:, 14 * DAY + 12 * HOUR :] = change(values[:, 14 * DAY + 12 * HOUR :])
    alarms = np.flatnonzero(replay(values, 14 * DAY, detectors=SEASONAL, refit=DAY).score[0] > 1)
    assert alarms.tolist() == list(range(12 * HOUR, DAY + 1))


def test_a_fault_soon_after_a_change_was_accepted_is_held():
    fault = 8 * DAY + 12 * HOUR
    values = traffic(9) * (1 + (TIME >= NIGHT)) * (1 + during(fault))
    score = replay(values, HISTORY, detectors=SEASONAL, refit=DAY).score[0]
    assert (score[during(fault)[HISTORY:]] > 1).all()


def test_a_fault_is_held_while_the_profile_does_not_fit_an_accepted_change():
    values, change, fault = traffic(21, 2), 14 * DAY + 10 * HOUR, 20 * DAY + 18 * HOUR
    values[:, change:] = 1500 * np.random.default_rng(1).normal(1, 0.02, 21 * DAY - change)
    values[:, fault : fault + 3 * HOUR] *= [[2], [0.5]]
    alarms = np.pad(
        replay(values, 14 * DAY, detectors=SEASONAL, refit=DAY).score > 1, ((0, 0), (14 * DAY, 0))
    )
    assert alarms[:, fault : fault + 3 * HOUR].all()
    assert not alarms[:, change + 13 * HOUR : fault].any()
    assert not alarms[:, fault + 3 * HOUR + 10 :].any()


def test_a_blip_does_not_end_the_allowance_for_a_profile_that_does_not_fit():
    values, change, blip = traffic(21), 14 * DAY + 10 * HOUR, 20 * DAY
    values[:, change:] = 1500 * np.random.default_rng(1).normal(1, 0.02, 21 * DAY - change)
    values[:, blip] *= 2
    score = replay(values, 14 * DAY, detectors=SEASONAL, refit=DAY).score[0]
    assert np.flatnonzero(score[2 * DAY :] > 1).tolist() == [blip - 16 * DAY]


def test_a_brief_return_towards_the_old_level_ends_quietly():
    values, change, dip = traffic(18), 14 * DAY + 10 * HOUR, 16 * DAY + 18 * HOUR
    values[:, change:] = 1500 * np.random.default_rng(1).normal(1, 0.02, 18 * DAY - change)
    values[:, dip : dip + 3 * HOUR] /= 2
    score = replay(values, 14 * DAY, detectors=SEASONAL, refit=DAY).score[0]
    assert not (score[dip + 3 * HOUR + 10 - 14 * DAY :] > 1).any()


def test_an_outage_alarms_however_often_a_quiet_error_count_has_had_one():
    random = np.random.default_rng(0)
    values = random.poisson(0.1, len(TIME)).astype(float)
    for start in (DAY + 100, 3 * DAY + 700, 5 * DAY + 1100, NOON):
        values += during(start, HOUR) * random.normal(50, 5, len(TIME))
    score = replay(values[None], HISTORY, detectors=SEASONAL).score[0, NOON - HISTORY :]
    assert (score[8:HOUR] > 1).all()


def test_no_forecast_looks_at_its_own_point():
    values = np.tile(traffic(9)[:, : NOON + 1], (3, 1))
    values[1:, -1] *= 0.3, 3
    scores = replay(values, HISTORY)
    for figure in (scores.expected, scores.lower, scores.upper):
        np.testing.assert_allclose(figure[1:, 0, -1], figure[0, 0, -1], rtol=1e-4)


def test_the_core_has_at_most_40_constants():
    names = [node for node in ast.walk(ast.parse(inspect.getsource(constants))) if isinstance(node, ast.Name)]
    assert len(names) <= 40


def test_a_fault_is_held_in_a_series_too_young_for_any_scale():
    values = 100 + noise(1)[:1000] + 400 * (np.arange(1000) >= 905)
    assert (replay(values[None], 900, detectors=SEASONAL, step=1).score[0, 5:] > 1).all()


def test_a_fault_from_above_the_usual_level_to_below_it_is_held():
    values = traffic(9)[0] * np.interp(TIME, [NOON - 600, NOON - 60], [1, 1.22]) * (1 - during(NOON) * 0.31)
    score = replay(values[None], HISTORY, detectors=SEASONAL).score[0, NOON - HISTORY :]
    assert (score[15 : 3 * HOUR] > 1).all()
