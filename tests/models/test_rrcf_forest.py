import numpy as np
import pytest
import rrcf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from oddmeter_models.detectors.rrcf import forest as forests
from oddmeter_models.detectors.rrcf.forest import EDGE, MEMORY, TREES_PER_SAMPLE, empty_forest
from oddmeter_models.detectors.rrcf.tree import (
    DIMENSION,
    LEFT_MASS,
    POSITION,
    Tree,
    forget_point,
    insert_point,
)

pytestmark = pytest.mark.filterwarnings("ignore:pkg_resources")


def update(forest, point, seed):
    path = np.empty((forest.leaves.shape[1], 3), np.intp)
    forests.update(forest, np.array(point, np.int32), np.uint64(seed), path)


def grown(points, trees, size):
    forest = empty_forest(trees, size, len(points[0]))
    for point, seed in zip(points, np.random.default_rng(0).integers(2**63, size=len(points)), strict=True):
        update(forest, point, seed)
    return forest


def codisp(forest, point):
    blame = np.empty(len(point))
    return forests.codisp(forest, np.array(point, np.int32), blame), blame


def check_invariants(forest):
    """Each tree holds its reservoir once; every box is tight; every cut parts its children."""
    size = min(forest.seen[0], forest.leaves.shape[1])
    for tree, (cuts, boxes, leaves) in enumerate(zip(forest.cuts, forest.boxes, forest.leaves, strict=True)):
        assert sorted(leaves[:size]) == list(range(size))
        pending = [(0, forest.samples[tree // TREES_PER_SAMPLE, leaves[:size]])]
        while pending:
            node, points = pending.pop()
            if len(points) == 1:
                continue
            assert boxes[node].tolist() == [points.min(axis=0).tolist(), points.max(axis=0).tolist()]
            dimension, position, left_mass = cuts[node]
            assert (left_mass == 0) == (points == points[0]).all()
            if left_mass:
                left, right = points[:left_mass], points[left_mass:]
                assert left[:, dimension].max() <= position < right[:, dimension].min()
                pending += [(node + 1, left), (node + left_mass, right)]


@st.composite
def streams(draw):
    coordinates = draw(
        st.sampled_from(
            [
                st.just(7),
                st.integers(0, 1),
                st.sampled_from([0, 0, 0, 0, 1, -EDGE, EDGE]),
                st.integers(-EDGE, EDGE),
                st.integers(-(10**9), 10**9),
            ]
        )
    )
    point = st.tuples(*[coordinates] * draw(st.integers(1, 4)))
    return draw(st.lists(point, min_size=15, max_size=40))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(streams(), st.integers(2, 10), st.integers(0, 2**32))
def test_invariants_hold_after_every_insert_and_forget(points, size, seed):
    forest = empty_forest(TREES_PER_SAMPLE + 1, size, len(points[0]))
    for time, point in enumerate(points):
        update(forest, point, seed + time)
        check_invariants(forest)
        score, blame = codisp(forest, points[0])
        assert 0 <= score <= size + 1e-9
        assert blame.sum() == pytest.approx(score)


@pytest.mark.parametrize("spread", [0.2, 5, 500])
def test_invariants_hold_at_full_size_after_a_long_stream(spread):
    check_invariants(grown(np.random.default_rng(1).normal(0, spread, (3000, 8)).round(), 12, 256))


def test_a_cut_picks_a_dimension_by_its_range_and_then_a_uniform_position():
    forest = grown([(0, 0), (1, 2), (2, 6)], 4000, 3)
    cuts, counts = np.unique(forest.cuts[:, 0, [DIMENSION, POSITION]], axis=0, return_counts=True)
    assert cuts.tolist() == [[0, 0], [0, 1], *([1, position] for position in range(6))]
    assert stats.chisquare(counts).pvalue > 0.001


def test_duplicates_share_a_leaf_and_displace_others_together():
    forest = grown([(0,)] * 12 + [(50,)] * 3, 1, 16)
    assert forest.cuts[0, 0, LEFT_MASS] == 12
    assert codisp(forest, (50,))[0] == 12 / 4
    assert codisp(forest, (0,))[0] == 3 / 13


def test_anything_new_displaces_all_of_a_constant_forest():
    forest = grown([(3, 3)] * 40, 2, 16)
    assert codisp(forest, (3, 3))[0] == 0
    score, blame = codisp(forest, (3, 4))
    assert (score, blame.tolist()) == (16, [0, 16])


def test_reservoirs_sample_uniformly():
    forest = grown([(time,) for time in range(100)], 2000, 16)
    assert stats.chisquare(np.bincount(forest.samples.ravel(), minlength=100)).pvalue > 0.001


def test_old_points_fade_out_of_the_reservoirs():
    life = MEMORY * 16
    forest = grown([(0,)] * 2 * life + [(1,)] * life, 500, 16)
    assert np.mean(forest.samples == 0) == pytest.approx(np.exp(-1), abs=0.04)


@pytest.mark.parametrize("forgets", [False, True])
def test_codisp_agrees_with_the_rrcf_package(forgets):
    random = np.random.default_rng(2)
    size, trees = 40, 400
    points = np.vstack(
        [random.normal(0, (4, 8, 16), (size - 6, 3)), [(60, 0, 0)] * 2, np.zeros((4, 3))]
    ).round()
    queries = [*random.normal(0, 10, (4, 3)).round(), (0, 0, 0), (60, 0, 0), (58, 3, 0), (0, 0, -300)]

    forest = grown(points, trees, size)
    if forgets:  # reach the same points by replacing others, which must leave no trace
        forest = grown(random.integers(-100, 100, (size, 3)), trees, size)
        path = np.empty((size, 3), np.intp)
        for index in range(trees):
            tree = Tree(*(array[index] for array in forest[:3]), forest.samples[0].copy())
            for slot, point in enumerate(points):
                forget_point(tree, size, slot, path)
                tree.points[slot] = point
                insert_point(tree, size - 1, slot, random.integers(2**63, dtype=np.uint64))
        forest.samples[:] = points

    theirs = np.empty((trees, len(queries)))
    for seed in range(trees):
        oracle = rrcf.RCTree(points, random_state=seed)
        for column, query in enumerate(queries):
            oracle.insert_point(np.array(query, float), "query")
            theirs[seed, column] = oracle.codisp("query")
            oracle.forget_point("query")
    ours = np.array([codisp(forest, query)[0] for query in queries])
    standard_error = theirs.std(axis=0) * np.sqrt(2 / trees)
    np.testing.assert_array_less(np.abs(ours - theirs.mean(axis=0)), 3 * standard_error)
