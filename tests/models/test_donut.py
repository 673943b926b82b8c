"""Donut: the paper's three techniques, sharing, and each option."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy import stats

from oddmeter_models.detectors.donut.network import Network
from oddmeter_models.fitting import fit
from oddmeter_models.options import DonutOptions, Recipe, SeasonalOptions
from oddmeter_models.scorer import Scorer
from tests.models.replaying import block_of, replay

HISTORY, SIZE = 3000, 3600
TIME = np.arange(SIZE)
TRUTH = 50 + 10 * np.sin(2 * np.pi * TIME / 200)
NOISY = TRUTH + np.random.default_rng(0).normal(0, 0.2, SIZE)


def paper(**changes):
    small = {"window": 32, "hidden": 32, "latent": 3, "training_steps": 1200, "samples": 16}
    return (DonutOptions(variant="paper", **small | changes),)


def lose(values, share, part):
    values = values.copy()
    values[part][np.random.default_rng(1).random(len(values[part])) < share] = np.nan
    return values


def reconstruction_error(values, detectors, **grid):
    expected = replay(values[None], HISTORY, detectors=detectors, **grid).expected[0, 0]
    return np.nanmean(np.abs(expected - TRUTH[HISTORY:]))


def test_m_elbo_keeps_known_incidents_from_spoiling_the_reconstruction():
    incidents = (TIME < HISTORY - 200) & (TIME % 47 < 8)
    values, grid = np.where(incidents, 500, NOISY), {"incidents": incidents[None]}
    modified, plain = (reconstruction_error(values, paper(m_elbo=on), **grid) for on in (True, False))
    assert modified < 0.7 * plain


def test_injection_teaches_a_complete_history_to_reconstruct_across_gaps():
    values = lose(NOISY, 0.1, slice(HISTORY, None))
    injected, plain = (reconstruction_error(values, paper(mcmc=0, injection=rate)) for rate in (0.1, 0))
    assert injected < 0.7 * plain


def test_mcmc_imputation_removes_the_bias_that_missing_points_bring():
    values = lose(NOISY, 0.25, slice(HISTORY, None))
    assert reconstruction_error(values, paper()) < 0.5 * reconstruction_error(values, paper(mcmc=0))


def test_mcmc_imputation_helps_the_default_forecast_too():
    values = lose(NOISY, 0.25, slice(HISTORY, None))
    imputed, plain = (
        reconstruction_error(values, (DonutOptions(training_steps=300, mcmc=rounds),)) for rounds in (10, 0)
    )
    assert imputed < 0.8 * plain


def test_imputation_replaces_only_the_missing_points():
    windows = np.random.default_rng(0).normal(size=(20, 32)).astype(np.float32)
    missing = windows > 1
    imputed = Network(*paper()).impute(windows, missing)
    assert ((imputed != windows) == missing).all()


def test_the_surprise_is_the_reconstruction_probability_of_the_last_point():
    network = Network(*paper())
    windows = np.random.default_rng(0).normal(size=(5, 32)).astype(np.float32)
    with torch.no_grad():
        z_mean, z_deviation = network.q_z_given_x(torch.from_numpy(windows))
        mean, deviation = network.p_x_given_z(z_mean + z_deviation * network._z_draws[:, None])
    probability = stats.norm.logpdf(windows[:, -1], mean[..., -1], deviation[..., -1]).mean(axis=0)
    highest = stats.norm.logpdf(0, scale=0.01)
    np.testing.assert_allclose(network.reconstruct_last(windows)[2], highest - probability, rtol=1e-4)


def test_the_paper_variant_catches_a_spike_and_has_no_band():
    scores = replay((NOISY + 8 * (TIME == HISTORY + 300))[None], HISTORY, detectors=paper())
    assert scores.score[0].argmax() == 300
    assert scores.score[0, 300] > 1 > scores.score[0, :300].max()
    assert np.isnan(scores.upper).all()


def test_the_paper_variant_starts_from_the_papers_sizes():
    options = DonutOptions(variant="paper", hidden=50)
    assert (options.window, options.hidden, options.samples, options.sharing) == (120, 50, 1024, "series")


def test_donut_sees_a_break_in_a_rhythm_that_the_profile_cannot():
    rhythm = 50 + 10 * (TIME % 7 < 3) + np.random.default_rng(0).normal(0, 0.2, SIZE)
    beat = HISTORY + 301 - HISTORY % 7
    rhythm[beat] -= 10
    default, profile = (
        replay(rhythm[None], HISTORY, detectors=detectors).score[0]
        for detectors in (None, (SeasonalOptions(),))
    )
    assert default[beat - HISTORY] > 1 > default[: beat - HISTORY].max()
    assert profile.max() < 1


def test_a_long_gap_in_a_cycle_raises_no_alarm_when_it_resumes():
    values = np.tile(50 + 30 * np.sin(2 * np.pi * TIME / 40), (8, 1)) + np.random.default_rng(0).normal(
        size=(8, SIZE)
    )
    for series in range(8):
        values[series, HISTORY + 100 : HISTORY + 200 + 5 * series] = np.nan
    assert np.nanmax(replay(values, HISTORY).score) < 1


@pytest.mark.parametrize(
    "change", [{"window": 24}, {"hidden": 16}, {"latent": 2}, {"training_steps": 30}, {"samples": 8}], ids=str
)
def test_each_size_changes_the_forecast(change):
    one, other = (
        replay(NOISY[None], HISTORY, detectors=(DonutOptions(**{"training_steps": 20} | given),)).expected
        for given in ({}, change)
    )
    assert np.abs(one - other).max() > 1e-3


@cache
def fleet():
    """Six series of one shape, six of another, and one like no other."""
    random, day = np.random.default_rng(0), 2 * np.pi * np.arange(4 * 1440) / 1440
    shapes = [np.sin(day)] * 6 + [np.sin(3 * day) ** 3] * 6 + [random.normal(size=len(day)).cumsum() / 30]
    return block_of(random.uniform(1, 1000, (13, 1)) * (shapes + random.normal(3, 0.03, (13, len(day)))))


def shared_by(sharing):
    recipe = Recipe((DonutOptions(sharing=sharing, training_steps=10),))
    model, scorer = fit(recipe, fleet()), Scorer(recipe)
    scorer.adopt(model)
    return model["own/donut/network"][:, 0].tolist(), scorer.clusters(fleet().keys).tolist()


def test_series_of_one_shape_share_a_network_and_outliers_are_pooled():
    networks, clusters = shared_by("cluster")
    assert networks == clusters
    assert clusters in ([0] * 6 + [1] * 6 + [-1], [1] * 6 + [0] * 6 + [-1])


@pytest.mark.parametrize(("sharing", "count"), [("watch", 1), ("series", 13)])
def test_sharing_sets_the_number_of_networks(sharing, count):
    networks, clusters = shared_by(sharing)
    assert len(set(networks)) == count
    assert set(clusters) == {-1}


def test_a_refit_goes_on_from_the_previous_network():
    recipe, history = Recipe((DonutOptions(training_steps=200),)), block_of(NOISY[None])
    first = fit(recipe, history)
    moved = replace(history, values=history.values[..., 100:])
    weights = "shared/donut/network/-1/q_z_given_x.first.weight"
    continued, fresh = fit(recipe, moved, first)[weights], fit(recipe, moved)[weights]
    assert 0 < np.abs(continued - first[weights]).mean() < np.abs(fresh - first[weights]).mean()
