"""What holds for every detector, alone and in the default combinations, at shipped defaults."""

from dataclasses import fields, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from pydantic import TypeAdapter
from safetensors.numpy import load, save

from oddmeter_models.base.block import Block
from oddmeter_models.detectors.registry import DETECTORS
from oddmeter_models.fitting import fit
from oddmeter_models.options import DetectorOptions, Policy, Recipe, default_detectors
from oddmeter_models.scorer import Scorer

STEP, DAY = 60, 1440
START = 1_700_000_040
HISTORY, SIZE = 4 * DAY, 2000
NOW = START + HISTORY * STEP
WAVES = 5  # the first entities; a sparse count and a constant follow
SPARSE, CONSTANT = WAVES, WAVES + 1
KEYS = np.random.default_rng(0).integers(2**64, size=WAVES + 2, dtype=np.uint64)
SPIKE, FAULT = 1500, 60.0  # when, and by how much; the waves' noise is 1
FEATURES = 3

NAMES = ("seasonal", *DETECTORS)
ALONE = {name: (TypeAdapter(DetectorOptions).validate_python({"type": name}),) for name in NAMES}
RECIPES = {name: Recipe(detectors) for name, detectors in ALONE.items()} | {
    "default": Recipe(default_detectors(1)),
    "default-joined": Recipe(default_detectors(FEATURES), FEATURES),
    "gaussian-joined": Recipe(ALONE["gaussian"], FEATURES),
    "rrcf-joined": Recipe(ALONE["rrcf"], FEATURES),
}

pytestmark = [
    pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
fitted_or_young = pytest.mark.parametrize("fitted", [True, False], ids=["fitted", "young"])


def timeline(recipe):
    """History and future of every entity, with no gaps and no faults."""
    random = np.random.default_rng(1)
    shape = (len(KEYS), recipe.features, HISTORY + SIZE)
    phase = np.arange(shape[2]) / DAY + random.uniform(0, 0.05, (*shape[:2], 1))
    values = 100 + 20 * np.sin(2 * np.pi * phase) + random.normal(size=shape)
    values[SPARSE], values[CONSTANT] = random.poisson(0.02, shape[1:]), 0.1
    return Block(KEYS, values, START, STEP)


def clean(recipe):
    return timeline(recipe).between(NOW, NOW + SIZE * STEP)


def spiked(recipe, fault=FAULT):
    block = clean(recipe)
    block.values[:WAVES, -1, SPIKE] += fault
    return block


def eventful(recipe):
    """400 points with spikes, an outage and its end, scattered and long gaps, and a late starter."""
    block = clean(recipe).between(NOW, NOW + 400 * STEP)
    values = block.values
    values[np.random.default_rng(2).random(values.shape) < 0.02] = np.nan
    values[0, -1, [150, 300]] += FAULT, -FAULT
    values[1, :, 180:260] = 0
    values[2, :, 100:250] = np.nan
    values[3, :, :120] = np.nan
    values[CONSTANT, :, 350] = 5
    return block


def rescaled(block):
    return replace(block, values=block.values * 3e-7)


@cache
def model_of(recipe):
    return fit(recipe, timeline(recipe).between(START, NOW))


def scorer_of(recipe, fitted=True):
    scorer = Scorer(recipe)
    if fitted:
        scorer.adopt(model_of(replace(recipe, missing="gap")))  # the history has no gaps
    return scorer


def score(recipe, block, fitted=True, **policy):
    return scorer_of(recipe, fitted).score(block, Policy(**policy))


def outputs(scores):
    """Every output that has a time axis, as one [entity, output, time] array."""
    arrays = [
        getattr(scores, field.name) for field in fields(scores) if field.name not in ("young", "by_detector")
    ]
    arrays += scores.by_detector.values()
    return np.concatenate([array.reshape(len(array), -1, array.shape[-1]) for array in arrays], axis=1)


def assert_same(actual, expected):
    """Up to single precision, in which a network's sums depend on the shape of its batch."""
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def steps(block, first, end):
    return block.between(block.start + first * STEP, block.start + end * STEP)


@fitted_or_young
def test_any_split_of_the_input_gives_the_same_scores(recipe, fitted):
    block, scorer = eventful(recipe), scorer_of(recipe, fitted)
    edges = [0, 1, 2, 37, *range(145, 155), 181, 259, 260, 261, 400]
    parts = [outputs(scorer.score(steps(block, *span), Policy())) for span in pairwise(edges)]
    assert_same(np.concatenate(parts, axis=2), outputs(score(recipe, block, fitted)))


@fitted_or_young
def test_time_left_out_is_the_same_as_a_gap(recipe, fitted):
    block, scorer = eventful(recipe), scorer_of(recipe, fitted)
    block.values[:, :, 200:205] = np.nan
    scorer.score(steps(block, 0, 200), Policy())
    after = scorer.score(steps(block, 205, 400), Policy())
    assert_same(outputs(after), outputs(score(recipe, block, fitted))[:, :, 205:])


@fitted_or_young
def test_later_points_never_change_earlier_scores(recipe, fitted):
    block, changed = eventful(recipe), eventful(recipe)
    changed.values[:, :, 200:] = 1e6
    before, after = (outputs(score(recipe, each, fitted))[:, :, :200] for each in (block, changed))
    assert_same(after, before)


@fitted_or_young
def test_entities_do_not_affect_each_other(recipe, fitted):
    block, rows = eventful(recipe), np.array([CONSTANT, 2, 0])
    assert_same(outputs(score(recipe, block.take(rows), fitted)), outputs(score(recipe, block, fitted))[rows])


@fitted_or_young
def test_save_load_and_continue_equals_an_unbroken_run(recipe, fitted):
    block, unbroken, restarted = eventful(recipe), scorer_of(recipe, fitted), Scorer(recipe)
    unbroken.score(steps(block, 0, 200), Policy())
    if fitted:
        restarted.adopt(load(save(model_of(recipe))))
    restarted.restore(load(save(unbroken.state())))
    rest = steps(block, 200, 400)
    np.testing.assert_array_equal(*(outputs(each.score(rest, Policy())) for each in (restarted, unbroken)))


def test_scoring_changes_neither_its_input_nor_the_model(recipe):
    block, model = eventful(recipe), save(model_of(recipe))
    score(recipe, block)
    np.testing.assert_array_equal(block.values, eventful(recipe).values)
    assert save(model_of(recipe)) == model


def test_an_evicted_entity_leaves_no_trace(recipe):
    block, scorer = eventful(recipe), scorer_of(recipe, fitted=False)
    scorer.score(block, Policy())
    scorer.evict(KEYS)
    assert_same(outputs(scorer.score(block, Policy())), outputs(score(recipe, block, fitted=False)))


@fitted_or_young
def test_scale_does_not_matter(recipe, fitted):
    scorer = Scorer(recipe)
    if fitted:
        scorer.adopt(fit(recipe, rescaled(timeline(recipe).between(START, NOW))))
    block = eventful(recipe)
    trains = fitted and any(options.type == "donut" for options in recipe.detectors)
    tolerance = 0.1 if trains else 1e-3  # training a network amplifies rounding errors
    actual, expected = scorer.score(rescaled(block), Policy()), score(recipe, block, fitted)
    np.testing.assert_allclose(actual.score, expected.score, rtol=tolerance, atol=tolerance)


def test_an_offset_can_matter_but_hides_no_spike(recipe):
    """A series that is never negative has a natural zero, and all but the forest judge it in logarithms."""
    block = timeline(recipe).take(np.arange(1))
    block.values[0, -1, HISTORY + 299] += FAULT
    signed, span = replace(block, values=block.values - 100), (HISTORY, HISTORY + 300)
    scores = []
    for each in (block, signed):
        scorer = Scorer(recipe)
        scorer.adopt(fit(recipe, steps(each, 0, HISTORY)))
        scores.append(scorer.score(steps(each, *span), Policy()).score[0])
        assert np.flatnonzero(scores[-1] > 1).tolist() == [299]
    if recipe.detectors != ALONE["rrcf"]:
        assert not np.allclose(*scores, rtol=0.05, atol=0.01, equal_nan=True)


def test_a_constant_scores_finitely_and_alarms_only_when_it_moves(recipe):
    block = steps(clean(recipe), 0, 300)
    block.values[CONSTANT, -1, -1] = 0.2
    scores = score(recipe, block).score[CONSTANT, -100:]
    assert np.isfinite(scores).all()
    assert np.flatnonzero(scores > 1).tolist() == [99]


@fitted_or_young
def test_scores_are_finite_and_not_negative_and_unknown_in_a_gap(recipe, fitted):
    block = eventful(recipe)
    scores = score(recipe, block, fitted).score
    assert np.isnan(scores[np.isnan(block.values).all(axis=1)]).all()
    known = scores[~np.isnan(scores)]
    assert ((known >= 0) & np.isfinite(known)).all()


@fitted_or_young
def test_a_clean_sine_never_alarms(recipe, fitted):
    assert not (score(recipe, clean(recipe), fitted).score[:WAVES] > 1).any()


@pytest.mark.parametrize("fault", [FAULT, -FAULT, 1e4])
def test_a_spike_peaks_at_exactly_its_timestamp(recipe, fault):
    scores = score(recipe, spiked(recipe, fault)).score[:WAVES]
    assert (scores[:, SPIKE] > 1).all()
    assert (scores[:, SPIKE] > np.nanmax(np.delete(scores, SPIKE, axis=1), axis=1)).all()


def test_contributions_sum_to_one_and_name_the_faulty_feature(recipe):
    scores = score(recipe, spiked(recipe))
    assert_same(scores.contribution.sum(axis=1)[~np.isnan(scores.score)], 1)
    assert (scores.contribution[:WAVES, -1, SPIKE] > 0.8).all()


@fitted_or_young
@pytest.mark.parametrize(
    "policy",
    [{}, {"direction": "up"}, {"direction": "down"}, {"sensitivity": 5}, {"min_absolute": 70}],
    ids=str,
)
def test_a_value_outside_its_band_alarms_and_one_inside_only_in_a_lasting_episode(recipe, fitted, policy):
    scores = score(recipe, eventful(recipe), fitted, **policy)
    value, lower, upper = scores.value[:, 0], scores.lower[:, 0], scores.upper[:, 0]
    banded = ~(np.isnan(lower) & np.isnan(upper))
    outside, alarms = (value < lower) | (value > upper), scores.score > 1
    assert alarms[outside].all()
    if "sensitivity" not in policy:  # which makes episodes of shifts that stay inside the band
        assert outside[alarms & banded].all()


@fitted_or_young
def test_figures_make_sense_to_a_person(recipe, fitted):
    scores = score(recipe, eventful(recipe), fitted)
    assert np.nanmax(scores.score) <= 100
    assert not (scores.lower < 0).any()
    assert not ((scores.expected < scores.lower) | (scores.expected > scores.upper)).any()
    width = scores.upper - scores.lower
    assert not ((width > 0) & (width < 1e-3)).any()


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_direction_ignores_the_other_side(recipe, direction, sign):
    watched, ignored = (
        score(recipe, spiked(recipe, side * FAULT), direction=direction) for side in (sign, -sign)
    )
    assert (watched.score[:WAVES, SPIKE] > 1).all()
    assert not (ignored.score[:WAVES] > 1).any()


def test_sensitivity_multiplies_every_score_while_it_changes_no_alarm(recipe):
    block = steps(spiked(recipe), 0, SPIKE + 1).take(np.arange(WAVES))
    half, whole = (score(recipe, block, sensitivity=each).score for each in (0.5, 1))
    np.testing.assert_allclose(half, whole / 2, rtol=0.1, atol=0.02)  # an edge's room stays as it is


@pytest.mark.parametrize(
    ("floor", "alarms"),
    [
        ({"min_absolute": 30}, True),
        ({"min_absolute": 100}, False),
        ({"min_relative": 0.3}, True),
        ({"min_relative": 1.0}, False),
    ],
    ids=str,
)
def test_min_deviation_silences_only_smaller_faults(recipe, floor, alarms):
    assert (score(recipe, spiked(recipe), **floor).score[:WAVES, SPIKE] > 1).tolist() == [alarms] * WAVES


def test_missing_zero_alarms_at_the_onset_of_a_gap(recipe):
    block = steps(clean(recipe), 0, 300)
    block.values[:WAVES, :, 280:] = np.nan
    scores = score(replace(recipe, missing="zero"), block)
    assert (scores.value[:WAVES, :, 280:] == 0).all()
    assert (scores.score[:WAVES] > 1).argmax(axis=1).tolist() == [280] * WAVES


def test_missing_gap_resumes_with_no_alarm(recipe):
    block = steps(clean(recipe), 0, 300)
    block.values[0, :, 200:210] = np.nan
    scores = score(recipe, block).score[:WAVES]
    assert np.isfinite(scores[:, 210:]).all()
    assert not (scores > 1).any()
