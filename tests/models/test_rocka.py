import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from oddmeter_models.detectors.donut import rocka

STEP = 300
DAY = 86400 // STEP
PHASE = np.arange(8 * DAY) / DAY
SHAPES = {
    "wave": np.sin(2 * np.pi * PHASE),
    "three shifts": np.sin(6 * np.pi * PHASE),
    "weekdays": np.where(PHASE % 7 < 5, 1.0, -1.0),
}


def fleet(counts, seed=0):
    """Series of each shape in their own units, with noise, and up to an hour out of phase."""
    random = np.random.default_rng(seed)
    kinds = np.repeat(np.arange(len(counts)), counts)
    shapes = list(SHAPES.values())
    values = np.array([np.roll(shapes[kind], random.integers(12)) for kind in kinds])
    values += random.normal(0, 0.2, values.shape)
    scale, offset = 10 ** random.uniform(-3, 6, (2, len(kinds), 1))
    return values * scale + offset, kinds


def clusters(values, step=STEP):
    return rocka.assign(values, step, rocka.find_centroids(values, step))


def test_clusters_follow_shape_and_the_largest_comes_first():
    values, kinds = fleet([8, 20, 12])
    np.testing.assert_array_equal(clusters(values), np.array([2, 0, 1])[kinds])


def test_series_outside_the_sample_join_their_shape():
    centroids = rocka.find_centroids(fleet([20, 12, 8])[0], STEP)
    values, kinds = fleet([5, 5, 5], seed=1)
    np.testing.assert_array_equal(rocka.assign(values, STEP, centroids), kinds)


def test_a_large_fleet_is_clustered_from_a_sample():
    values, kinds = fleet([400, 200, 50])
    np.testing.assert_array_equal(clusters(values), kinds)


def test_gaps_and_spikes_do_not_change_the_cluster():
    values, kinds = fleet([12, 8])
    random = np.random.default_rng(2)
    values[::2, random.integers(values.shape[1], size=10)] *= 1000
    values[random.random(values.shape) < 0.3] = np.nan
    values[::3, 900:930] = np.nan
    np.testing.assert_array_equal(clusters(values), kinds)


def test_noise_constants_empty_series_and_rare_shapes_are_outliers():
    values, _ = fleet([10, 1])
    noise = np.random.default_rng(3).normal(size=(6, len(PHASE)))
    constant = np.where(noise > 1, np.nan, 0.1)
    found = clusters(np.vstack([values, noise, constant, np.full_like(noise, np.nan)]))
    assert found.tolist() == [0] * 10 + [rocka.OUTLIER] * 19


@pytest.mark.parametrize("count", [1, 2, 4])
def test_too_few_series_are_all_outliers(count):
    assert clusters(fleet([count])[0]).tolist() == [rocka.OUTLIER] * count


def test_a_few_hours_of_history_are_enough():
    ramp, noise = np.linspace(0, 1, 180), np.random.default_rng(4).normal(0, 0.05, (14, 180))
    found = clusters(np.array([ramp] * 8 + [np.sin(20 * ramp)] * 6) + noise, step=60)
    assert found.tolist() == [0] * 8 + [1] * 6


@pytest.mark.parametrize("size", [1, 2, 9])
def test_a_handful_of_points_is_no_error(size):
    assert len(clusters(fleet([6])[0][:, :size])) == 6


def test_identical_series_form_one_cluster():
    assert clusters(np.tile(SHAPES["wave"], (6, 1))).tolist() == [0] * 6


def test_sbd_is_one_minus_the_peak_of_the_direct_cross_correlation():
    shapes = rocka.baselines(fleet([2, 2, 2])[0], STEP)
    direct = [[1 - np.correlate(a, b, "full").max() for b in shapes[:4]] for a in shapes]
    np.testing.assert_allclose(rocka.sbd(shapes, shapes[:4]), direct, atol=1e-5)


def test_the_centroid_is_the_member_nearest_to_the_rest():
    lean = np.array([-2, -1, 0, 1, 2])[:, None] * 0.02
    values = SHAPES["wave"] + lean * SHAPES["weekdays"]
    np.testing.assert_array_equal(rocka.find_centroids(values, STEP), rocka.baselines(values, STEP)[[2]])


@pytest.mark.parametrize(
    ("k_distances", "radius"),
    [
        ([0.01] * 6 + [0.02] * 6 + [0.035, 0.048, 0.4], 0.02),
        ([0.01] * 6 + [0.3] * 6, 0.01),
        ([0.02, 0.04, 0.1, 0.2, 0.5, 0.9], rocka.MAX_RADIUS),
    ],
)
def test_the_radius_is_the_highest_flat_part_under_the_cap(k_distances, radius):
    distances = np.array(k_distances)[:, None] * (1 - np.eye(len(k_distances)))
    assert rocka.density_radius(distances) == radius


@pytest.mark.parametrize("radius", [0.001, 0.04, 0.06, 0.08, 2])
def test_dbscan_labels_points_as_scikit_learn_does(radius):
    points = np.random.default_rng(0).random((300, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    theirs = DBSCAN(radius, min_samples=rocka.MIN_MEMBERS, metric="precomputed").fit_predict(distances)
    np.testing.assert_array_equal(rocka.dbscan(distances, radius), theirs)
