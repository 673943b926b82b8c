"""The Gaussian itself, over standardised features of which any may be missing.

log p(z) = constant - d²/2, where d² = z'Pz is the squared Mahalanobis distance and P the precision
matrix. So "p(z) < epsilon" is a threshold on d, and the constant is never needed.
"""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Floats, Indices
from oddmeter_models.base.compiled import kernel

Singles = NDArray[np.float32]

FARTHEST = 1e6  # in units; a constant that moves would otherwise be infinitely far away
CLIP = 2.0  # in units; the most that one point of a past incident may weigh in a covariance
LEAST_VARIANCE = 0.1  # about that of Gaussian noise, so a feature that mostly stands still cannot dominate
SAMPLES_PER_FEATURE = 10  # with fewer, correlations are mostly noise and are shrunk away


@kernel
def compress(z: float) -> float:
    """Linear up to one unit and a square root beyond, so that one spiky feature counts for less."""
    size = np.minimum(abs(z), FARTHEST)
    return float(np.copysign(2 * np.sqrt(size) - 1 if size > 1 else size, z))


def expand(z: Floats) -> Floats:
    return np.where(np.abs(z) > 1, np.copysign(((np.abs(z) + 1) / 2) ** 2, z), z)


@kernel
def standardise(values: Floats, units: Floats) -> Singles:
    """Centred `values` [entity, feature, time], compressed, in their features' `units`."""
    z = np.empty(values.shape, np.float32)
    for entity in range(values.shape[0]):
        for feature in range(values.shape[1]):
            scale = 1 / units[entity, feature]
            for time in range(values.shape[2]):
                z[entity, feature, time] = compress(values[entity, feature, time] * scale)
    return z


def fit_precision(z: Singles, ridge: float, *, full: bool) -> Singles:
    """[entity, feature, feature], from centred samples [entity, feature, time].

    `ridge` is added to every variance, which keeps duplicate features invertible.
    """
    features = z.shape[1]
    diagonal, missing = np.eye(features, dtype=bool), np.isnan(z)
    counts = np.maximum(z.shape[2] - np.count_nonzero(missing, axis=2), 1)
    known = np.where(missing, 0, np.clip(z, -CLIP, CLIP))
    # Dividing each entry by its own count of pairs could give a matrix that is not positive definite.
    covariance = known @ known.mT / np.sqrt(counts[:, :, None] * counts[:, None, :])
    trust = full * np.minimum(counts.max(axis=1) / (SAMPLES_PER_FEATURE * features), 1)
    variances = np.maximum(covariance + ridge, LEAST_VARIANCE)
    return np.linalg.inv(np.where(diagonal, variances, trust[:, None, None] * covariance)).astype(np.float32)


@kernel
def distances(z: Singles, precisions: Singles, rows: Indices) -> tuple[Floats, Singles]:
    """The distance d of each point [entity, time], and its pull Pz [entity, feature, time].

    Missing features are marginalised. A point with no features at all is at a distance of NaN.
    """
    entities, features, size = z.shape
    squares, pulls = np.zeros((entities, size)), np.zeros_like(z)
    points, absent = np.empty((features, size), np.float32), np.empty(size, np.int32)
    for entity, row in enumerate(rows):
        absent[:] = 0
        for feature in range(features):
            for time in range(size):
                points[feature, time] = z[entity, feature, time]
                absent[time] += np.isnan(points[feature, time])
        for time in range(size):
            if 0 < absent[time] < features:
                _impute(points[:, time], precisions[row])
        # Time is the innermost loop, so that a long history is worked through in vectors.
        for feature in range(features):
            for other in range(features):
                weight = precisions[row, feature, other]
                for time in range(size):
                    pulls[entity, feature, time] += weight * points[other, time]
            for time in range(size):
                squares[entity, time] += points[feature, time] * pulls[entity, feature, time]
    return np.sqrt(np.abs(squares)), pulls


@kernel
def _impute(point: Singles, precision: Singles) -> None:
    """Give missing features their mean given the rest: d is then that of the marginal distribution."""
    missing = np.flatnonzero(np.isnan(point))
    point[missing] = 0
    system, pull = np.empty((len(missing), len(missing))), np.zeros(len(missing))
    for at, feature in enumerate(missing):
        for column, other in enumerate(missing):
            system[at, column] = precision[feature, other]
        for known, value in enumerate(point):
            pull[at] -= precision[feature, known] * value
    point[missing] = np.linalg.solve(system, pull)
