"""The Gaussian's arithmetic, against SciPy."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from oddmeter_models.detectors.gaussian.density import compress, distances, expand, fit_precision

FEATURES = 6
ONLY = np.array([0])


def correlated(size, seed=0):
    """[feature, time], with variances that need neither clipping nor a floor."""
    mixing = np.random.default_rng(0).normal(size=(FEATURES, FEATURES))
    mixing *= 0.35 / np.linalg.norm(mixing, axis=1, keepdims=True)
    return (mixing @ np.random.default_rng(seed).normal(size=(FEATURES, size))).astype(np.float32)


def scipy_distance(point, covariance):
    """From the density of the features that are present."""
    present = ~np.isnan(point)
    gaussian = multivariate_normal(cov=covariance[np.ix_(present, present)])
    return np.sqrt(2 * (gaussian.logpdf(0 * point[present]) - gaussian.logpdf(point[present])))


@pytest.mark.parametrize("missing", [0, 0.4], ids=["complete", "marginalised"])
@pytest.mark.parametrize("full", [True, False], ids=["full", "independent"])
def test_the_fitted_density_is_scipys(full, missing):
    past, points = correlated(2000), 3 * correlated(50, seed=1)
    points[1:][np.random.default_rng(2).random(points[1:].shape) < missing] = np.nan
    covariance = past.astype(float) @ past.T / 2000 + 0.01 * np.eye(FEATURES)
    covariance = covariance if full else np.diag(np.diag(covariance))

    distance, pull = distances(points[None], fit_precision(past[None], 0.01, full=full), ONLY)

    np.testing.assert_allclose(distance[0], [scipy_distance(x, covariance) for x in points.T], rtol=1e-3)
    np.testing.assert_allclose(np.nansum(points * pull[0], axis=0), distance[0] ** 2, rtol=1e-3)


def test_a_point_with_no_features_has_no_distance():
    precision = fit_precision(correlated(100)[None], 0.01, full=True)
    distance, _ = distances(np.full((1, FEATURES, 1), np.nan, np.float32), precision, ONLY)
    assert np.isnan(distance).all()


@pytest.mark.parametrize("size", [2, 1000])
def test_constant_duplicate_and_missing_features_leave_a_positive_definite_precision(size):
    past = correlated(size)
    past[0], past[1], past[2] = 0, past[3], np.nan
    past[4, ::2] = past[5, 1::2] = np.nan
    assert np.linalg.eigvalsh(fit_precision(past[None], 0.003, full=True)).min() > 0


def test_taming_keeps_small_values_and_can_be_undone():
    assert [compress(z) for z in (-9.0, -0.5, 1.0, 4.0)] == [-5, -0.5, 1, 3]
    assert [expand(compress(z)) for z in (-9.0, -0.5, 100.0)] == [-9, -0.5, 100]
