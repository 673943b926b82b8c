"""The forest as a detector, beyond the laws that all detectors keep."""

from dataclasses import replace

import numpy as np
import pytest

from oddmeter_models.base.block import Block
from oddmeter_models.fitting import fit
from oddmeter_models.options import Policy, Recipe, RrcfOptions
from oddmeter_models.scorer import Scorer

HISTORY = 3000


def block_of(values):
    values = values if values.ndim == 3 else values[:, None]
    return Block(np.arange(len(values), dtype=np.uint64), values, 0, 60)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def replay(values, history=HISTORY, **options):
    """Scores for every point after a fit on the first ones."""
    block = block_of(values)
    recipe = Recipe((RrcfOptions(**options),), block.values.shape[1])
    scorer, now = Scorer(recipe), history * block.step
    scorer.adopt(fit(recipe, block.between(0, now)))
    scorer.score(block.between(now - scorer.warm_up * block.step, now), Policy())
    return scorer.score(block.between(now, block.end), Policy())


def test_more_trees_make_the_score_depend_less_on_chance():
    copies = np.tile(noise(HISTORY + 1), (16, 1))  # each has its own key, and so its own cuts
    copies[:, -1] = 50
    few, many = (replay(copies, trees=trees).score for trees in (1, 30))
    assert 0 < many.std() / many.mean() < few.std() / few.mean() / 2


def test_a_spike_stands_out_more_in_larger_trees():
    values = noise(4, HISTORY + 1)
    values[:, -1] = 12
    small, large = (replay(values, tree_size=size).score for size in (16, 512))
    assert large.mean() > 1.5 * small.mean()


def test_a_shingle_sees_an_ordinary_value_out_of_turn():
    values = np.resize([0.0, 10, 20], HISTORY + 100) + noise(4, HISTORY + 100) / 10
    values[:, HISTORY + 60] += 20
    alone, in_context = (replay(values, shingle=shingle).score[:, 60] for shingle in (1, 8))
    assert in_context.mean() > 10 * alone.mean()


def test_the_score_keeps_growing_with_the_fault():
    values = np.tile(noise(HISTORY + 1), (3, 1))
    values[:, -1] = 10, 30, 100
    scores = replay(values).score[:, 0]
    assert (scores[1:] > 2 * scores[:-1]).all()


@pytest.mark.parametrize("length", [1, 30], ids=["spike", "outage"])
def test_a_huge_fault_does_not_mask_a_small_one_soon_after(length):
    values = noise(4, HISTORY + 200)
    values[:, HISTORY + 10 : HISTORY + 10 + length] = 1e9
    values[:, -1] = 10
    assert (replay(values).score[:, -1] > 1).all()


def test_a_narrow_feature_is_heard_beside_a_wide_one_and_a_missing_one():
    values = noise(2, 4, HISTORY + 50) * np.array([1e9, 1e-6, 1, 0])[:, None]
    values[:, 2, HISTORY:] = np.nan
    values[:, 1, -1] = 2e-5
    scores = replay(values)
    assert (scores.score > 1).tolist() == [[False] * 49 + [True]] * 2
    assert (scores.contribution[:, 1, -1] > 0.9).all()
    assert not scores.contribution[:, 2].any()


def test_a_feature_that_has_never_moved_is_heard_among_noisy_ones():
    values = noise(2, 4, HISTORY + 50)
    values[:, 3] = 0
    values[:, 3, -1] = 1
    scores = replay(values)
    assert (scores.score > 1).tolist() == [[False] * 49 + [True]] * 2
    assert (scores.contribution[:, 3, -1] > 0.9).all()


@pytest.mark.parametrize(
    "pattern", [np.arange(2 * HISTORY), np.arange(2 * HISTORY) % 3], ids=["ramp", "cycle"]
)
def test_rounding_to_the_grid_raises_no_alarm_on_a_very_regular_series(pattern):
    jitter = np.geomspace(1e-3, 0.3, 12)[:, None] * noise(12, 2 * HISTORY)
    assert replay(pattern + jitter).score.max() < 1


def test_a_young_series_is_scored_within_the_hour():
    values = noise(4, 60)
    values[:, 50] = 40
    scores = Scorer(Recipe((RrcfOptions(),))).score(block_of(values), Policy()).score
    assert np.argwhere(scores > 1).tolist() == [[entity, 50] for entity in range(4)]


@pytest.mark.parametrize("size", [5e-324, 1e-300, 1e300])
def test_extreme_magnitudes_score_finitely(size):
    values = noise(1, HISTORY + 50) * size
    values[:, HISTORY + 10] = 1e305
    assert np.isfinite(replay(values).score).all()


@pytest.mark.parametrize("features", [1, 10])
def test_memory_is_as_predicted_and_within_200_kb_a_series(features):
    options = RrcfOptions()
    model = fit(Recipe((options,), features), block_of(noise(1, features, 200)))
    used = sum(array.nbytes for name, array in model.items() if "rrcf" in name)
    assert used == pytest.approx(options.bytes_for(features), rel=0.02)
    assert used <= 200_000 * features


def test_too_many_dimensions_are_refused():
    with pytest.raises(ValueError, match="lower `shingle`"):
        Scorer(Recipe((RrcfOptions(shingle=64),), features=600))


DAY = 86400
SMALL = Recipe((RrcfOptions(trees=4),))
SEEN, THRESHOLD = "rrcf/seen", "channel/rrcf/0/threshold"


def refitted(block, second=None):
    """The state before and after a refit, when a day was fitted and the rest scored; and both models."""
    first, scorer = fit(SMALL, block.between(0, DAY).take(np.arange(2))), Scorer(SMALL)
    scorer.adopt(first)
    scorer.score(block.between(DAY, block.end), Policy())
    before, model = scorer.state(), fit(SMALL, second or block, first)
    scorer.adopt(model)
    return before, scorer.state(), first, model


def test_a_refit_leaves_the_forest_growing_and_replays_only_new_series():
    block = block_of(noise(3, 3 * 1440))
    before, after, first, second = refitted(block, block.between(2 * DAY, block.end))
    for name in ("rrcf/cuts", "rrcf/noise", SEEN):
        np.testing.assert_array_equal(after[name][:2], before[name][:2])
        np.testing.assert_array_equal(second[f"own/{name}"][:2], first[f"own/{name}"])
    assert after[SEEN][2] == second[f"own/{SEEN}"][2] < before[SEEN][2]


def test_a_refit_takes_thresholds_from_the_peaks_since_but_not_from_known_incidents():
    values = noise(2, 4 * 1440)
    incidents = np.broadcast_to((np.arange(4 * 1440) % 120 == 0) & (np.arange(4 * 1440) > 1440), values.shape)
    block = block_of(values + 100 * incidents)
    before, untold, *_ = refitted(block)
    told = refitted(block, replace(block, incidents=incidents))[1]
    assert untold[THRESHOLD].mean() > 3 * before[THRESHOLD].mean()
    assert told[THRESHOLD].mean() < 1.2 * before[THRESHOLD].mean()


@pytest.mark.parametrize("start", [-DAY, 14 * DAY], ids=["reaches further back", "is a fortnight on"])
def test_a_history_is_replayed_again_if_it(start):
    history = replace(block_of(noise(2, 1000)), start=start)
    before, after, _, second = refitted(block_of(noise(2, 2000)), history)
    assert after[SEEN].tolist() == second[f"own/{SEEN}"].tolist() != before[SEEN].tolist()
    assert 990 < after[SEEN].min() <= 1000


def test_the_model_keeps_up_with_a_history_that_grows():
    recipe, block = Recipe((RrcfOptions(trees=2),)), block_of(noise(2, 2000))
    first = fit(recipe, block.between(block.start, block.start + 200 * 60))
    assert fit(recipe, block, first)[f"own/{SEEN}"].min() > 1900


def test_an_incident_that_has_left_the_history_does_not_return_to_the_thresholds():
    values, time = noise(2, 4 * 1440), np.arange(4 * 1440)
    block = block_of(values + 100 * ((time % 120 == 0) & (time > 1440) & (time < 2700)))
    before, after, *_ = refitted(block, block.between(block.end - DAY, block.end))
    assert after[THRESHOLD].mean() < 1.5 * before[THRESHOLD].mean()
