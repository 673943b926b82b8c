"""Donut: the paper's three techniques, sharing, and each option."""

from functools import cache

import numpy as np
import pytest
import torch
from scipy import stats

from oddmeter_models.detectors.donut import detector
from oddmeter_models.detectors.donut.layers import Adam
from oddmeter_models.detectors.donut.network import Network
from oddmeter_models.detectors.donut.windows import Slicer
from oddmeter_models.fitting import fit
from oddmeter_models.options import DonutOptions, Policy, Recipe, SeasonalOptions, default_detectors
from oddmeter_models.scorer import Scorer
from tests.models.replaying import DAY, MONDAY, block_of, replay, traffic
from tests.support.donut import Reference

HISTORY, SIZE = 3000, 3600
TIME = np.arange(SIZE)
TRUTH = 50 + 10 * np.sin(2 * np.pi * TIME / 200)
NOISY = TRUTH + np.random.default_rng(0).normal(0, 0.2, SIZE)
WEIGHTS = "shared/donut/network/-1/q_z_given_x.first.weight"
THRESHOLDS = "own/channel/donut/0/threshold"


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
    imputed, plain = (reconstruction_error(values, (DonutOptions(mcmc=rounds),)) for rounds in (10, 0))
    assert imputed < 0.8 * plain


def test_imputation_replaces_only_the_missing_points():
    windows = np.random.default_rng(0).normal(size=(20, 32)).astype(np.float32)
    missing = windows > 1
    imputed = Network(*paper()).impute(windows, missing)
    assert ((imputed != windows) == missing).all()


def test_the_surprise_is_the_reconstruction_probability_of_the_last_point():
    network = Network(*paper())
    windows = np.random.default_rng(0).normal(size=(5, 32)).astype(np.float32)
    reference, x = Reference(network), torch.from_numpy(windows)
    q = reference.q_z_given_x(x)
    p = reference.p_x_given_z(q.mean + q.stddev * torch.from_numpy(network.z_draws[:, None]))
    surprise = stats.norm.logpdf(0, scale=0.01) - p.log_prob(x)[..., -1].mean(dim=0).detach().numpy()
    np.testing.assert_allclose(network.reconstruct_last(windows)[1], surprise, rtol=1e-4)


@pytest.mark.parametrize("variant", ["paper", "forecast"])
def test_the_gradients_are_those_that_pytorch_finds_for_m_elbo(variant):
    random, network = np.random.default_rng(0), Network(DonutOptions(variant=variant, window=32, latent=3))
    for parameter in network.parameters.values():
        parameter += random.normal(0, 0.1, parameter.shape)
    given = random.normal(size=(50, 32)), random.random((50, 32)) > 0.2, random.normal(size=(50, 3))
    given = [array.astype(np.float32) for array in given]
    network.differentiate(*given)

    reference, (x, alpha, draws) = Reference(network), map(torch.from_numpy, given)
    hidden = (torch.arange(32) == 31) & (variant == "forecast")
    q = reference.q_z_given_x(x * ~hidden)
    z = q.mean + q.stddev * draws
    log_p_x = (alpha * torch.where(hidden, 200, 1) * reference.p_x_given_z(z).log_prob(x)).sum(dim=1)
    log_p_z = torch.distributions.Normal(0, 1).log_prob(z).sum(dim=1)
    (q.log_prob(z).sum(dim=1) - log_p_x - alpha.mean(dim=1) * log_p_z).mean().backward()
    for name, parameter in reference.parameters.items():
        expected = parameter.grad.numpy()
        np.testing.assert_allclose(network.gradients[name], expected, atol=1e-4 * np.abs(expected).max())


def test_a_forecasts_windows_are_squashed_by_arcsinh():
    values = np.sinh(np.linspace(-12, 12, 65))[None]
    values[0, 32] = np.nan
    windows, _ = Slicer(values, np.zeros((1, 1)), np.ones((1, 1)), DonutOptions()).cut(*np.zeros((2, 1), int))
    np.testing.assert_allclose(windows, np.arcsinh(np.nan_to_num(values[:, 1:])), rtol=1e-6)


def test_the_optimiser_is_pytorchs_adam_on_a_clipped_gradient():
    ours, theirs = np.zeros(40, np.float32), torch.zeros(40, requires_grad=True)
    our_adam, their_adam = Adam(ours), torch.optim.Adam([theirs], 0.01)
    for gradient in np.random.default_rng(0).standard_t(2, (30, 40)).astype(np.float32):
        our_adam.step(gradient, 0.01)
        theirs.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_([theirs], 10)
        their_adam.step()
    np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=1e-5)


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


@pytest.mark.parametrize(("days", "later"), [(2, 7), (3, 0)], ids=["a week later", "more history"])
def test_a_refit_with_something_to_teach_goes_on_from_the_previous_network(days, later):
    recipe = Recipe((DonutOptions(),))
    first = fit(recipe, block_of(traffic(2)))
    history = block_of(traffic(days, seed=1), MONDAY + later * DAY)
    continued, fresh = fit(recipe, history, first)[WEIGHTS], fit(recipe, history)[WEIGHTS]
    assert 0 < np.abs(continued - first[WEIGHTS]).mean() < np.abs(fresh - first[WEIGHTS]).mean()


@pytest.mark.parametrize("sharing", ["cluster", "series"])
def test_the_next_days_refit_keeps_the_networks_and_calibrates_anew(sharing):
    recipe = Recipe((DonutOptions(sharing=sharing, training_steps=10),))
    first = fit(recipe, fleet().between(MONDAY, MONDAY + 3 * DAY))
    second = fit(recipe, fleet().between(MONDAY + DAY, MONDAY + 4 * DAY), first)
    for name in (WEIGHTS, "own/donut/network"):
        np.testing.assert_array_equal(second[name], first[name])
    assert (second[THRESHOLDS] != first[THRESHOLDS]).any()


def test_a_new_series_gets_a_network_of_its_own_and_the_others_keep_theirs():
    recipe = Recipe((DonutOptions(sharing="series", training_steps=10),))
    first = fit(recipe, fleet().take(np.arange(1, 13)).between(MONDAY, MONDAY + 3 * DAY))
    second = fit(recipe, fleet().between(MONDAY + DAY, MONDAY + 4 * DAY), first)
    assert second["own/donut/network"][:, 0].tolist() == list(range(13))
    for index in range(12):
        np.testing.assert_array_equal(
            *(model[WEIGHTS.replace("-1", str(at))] for model, at in ((first, index), (second, index + 1)))
        )


def test_a_kept_network_raises_no_false_alarms_on_a_shape_that_it_never_saw():
    time, recipe = np.arange(7 * 1440), Recipe(default_detectors(1))
    values = np.random.default_rng(0).normal(50, 0.2, (3, len(time)))
    values[1:] += 10 * (time % 7 < 3) * (time > 4 * 1440)
    values[2, : 4 * 1440] = np.nan
    block, scorer = block_of(values), Scorer(recipe)
    first = fit(recipe, block.take(np.arange(2)).between(MONDAY, MONDAY + 4 * DAY))
    second = fit(recipe, block.between(MONDAY + 3 * DAY, MONDAY + 6 * DAY), first)
    np.testing.assert_array_equal(second[WEIGHTS], first[WEIGHTS])
    scorer.adopt(second)
    scores = scorer.score(block.between(MONDAY + 6 * DAY, block.end), Policy())
    assert np.nanmax(scores.by_detector["donut"][:, scorer.warm_up :], axis=1).max() < 1


def test_calibrating_on_candidates_gives_nearly_the_thresholds_of_all_points(monkeypatch):
    random, time = np.random.default_rng(0), np.arange(4 * 1440)
    noise = random.standard_t(3, (4, len(time)))
    rate = np.convolve(noise[0], np.ones(5), "same")
    shapes = [
        rate,
        noise[1],
        50 * (time % 7 < 3) + noise[2],
        lose(30 * np.sin(time / 6) + noise[3], 0.02, ...),
    ]
    recipe, history = Recipe((DonutOptions(),)), block_of(100 + np.array(shapes))
    model = fit(recipe, history)
    monkeypatch.setattr(detector, "candidates", lambda *given: given[-1])
    shares = model[THRESHOLDS] / fit(recipe, history, model)[THRESHOLDS]
    assert 0.9 < shares.mean(axis=2).min() < 1
