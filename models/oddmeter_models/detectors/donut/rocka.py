"""ROCKA (Li et al., IWQoS 2018): group series by shape, whatever their units, noise or phase.

`find_centroids` clusters a sample of the series; `assign` then places any series of the same time range.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from oddmeter_models.base.block import Floats, Indices

Shapes = NDArray[np.float32]  # [series, point]; each has mean 0 and norm 1, or is all 0

OUTLIER = -1
SAMPLE_SIZE = 300  # series clustered: more finds rarer shapes, at a quadratic cost

SPAN = 7 * 86400  # seconds: the latest week shows the daily and the weekly shape
POINTS = 336  # of a baseline, half an hour each over a week: finer ones cost more and keep more noise
SMOOTHING = 5400  # seconds of moving average: longer removes more noise, and blurs short daily peaks
FLAT_RISE = 0.005  # the k-distance curve is flat where it rises less than this over MIN_MEMBERS series
MIN_RADIUS = 0.005  # a smaller radius would split near-identical shapes by their noise

# The paper's constants.
EXTREME_SHARE = 0.05
MIN_MEMBERS = 4
MAX_RADIUS = 0.05
OUTLIER_DISTANCE = 0.2


def find_centroids(values: Floats, step: int) -> Shapes:
    """The baseline at the centre of each cluster among `values[series, time]`, largest cluster first."""
    shapes = baselines(values[:: max(-(-len(values) // SAMPLE_SIZE), 1)], step)
    shapes = shapes[shapes.any(axis=1)]
    if len(shapes) <= MIN_MEMBERS:
        return shapes[:0]

    distances = sbd(shapes, shapes)
    labels = dbscan(distances, density_radius(distances))
    clusters = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    clusters.sort(key=len, reverse=True)
    return shapes[[rows[np.square(distances[np.ix_(rows, rows)]).sum(axis=1).argmin()] for rows in clusters]]


def assign(values: Floats, step: int, centroids: Shapes) -> Indices:
    """The nearest centroid to each of `values[series, time]`, or OUTLIER where none is near."""
    if not len(centroids):
        return np.full(len(values), OUTLIER)
    distances = sbd(baselines(values, step), centroids)
    return np.where(distances.min(axis=1) <= OUTLIER_DISTANCE, distances.argmin(axis=1), OUTLIER)


def baselines(values: Floats, step: int) -> Shapes:
    """The shape of each series, without its gaps, extremes, noise, level and scale."""
    recent = values[:, -max(SPAN // step, 1) :]
    width = -(-recent.shape[1] // POINTS)
    coarse = _means(recent, width)
    points = coarse.shape[1]

    deviation = np.nan_to_num(np.abs(coarse - _means(coarse, points)))
    extremes = int(EXTREME_SHARE * points)
    limit = np.partition(deviation, points - 1 - extremes, axis=1)[:, [points - 1 - extremes]]
    filled = _interpolate(np.where(deviation > limit, np.nan, coarse))

    window = max(min(SMOOTHING // (width * step), points // 8), 1)
    smooth = ndimage.uniform_filter1d(filled, window, axis=1, mode="nearest")
    level = smooth.mean(axis=1, keepdims=True)
    norm = np.linalg.norm(smooth - level, axis=1, keepdims=True)
    varies = norm > 1e-12 * np.abs(level)  # rounding must not give a constant a shape
    shapes: Shapes = ((smooth - level) / np.where(varies, norm, np.inf)).astype(np.float32)
    return shapes


def sbd(shapes: Shapes, others: Shapes) -> Floats:
    """Shape-based distance, [shape, other]: 1 minus the peak normalised cross-correlation over all shifts."""
    size = fft.next_fast_len(shapes.shape[1] + others.shape[1] - 1, real=True)
    spectra = fft.rfft(shapes, size)
    peaks = [fft.irfft(spectra * other.conj(), size).max(axis=1) for other in fft.rfft(others, size)]
    return np.maximum(1 - np.stack(peaks, axis=1, dtype=np.float64), 0)


def dbscan(distances: Floats, radius: float) -> Indices:
    """Each point's cluster, or OUTLIER (Ester et al., 1996). A border point joins the first near it."""
    from scipy.sparse.csgraph import connected_components  # scoring never needs it

    near = distances <= radius
    core = np.flatnonzero(near.sum(axis=1) >= MIN_MEMBERS)
    count, clusters = connected_components(near[np.ix_(core, core)], directed=False)
    first = np.where(near[:, core], clusters, count).min(axis=1, initial=count)
    return np.where(first < count, first, OUTLIER).astype(np.intp)


def density_radius(distances: Floats) -> float:
    """DBSCAN's radius: the top of the highest flat part of the k-distance curve, up to MAX_RADIUS.

    A flat part is a group of series at one density; the steep parts are the strays between groups.
    """
    curve = np.sort(np.partition(distances, MIN_MEMBERS, axis=1)[:, MIN_MEMBERS])
    bottoms, tops = curve[: 1 - MIN_MEMBERS], curve[MIN_MEMBERS - 1 :]
    flat = tops[(tops - bottoms < FLAT_RISE) & (tops <= MAX_RADIUS)]
    return max(float(flat.max()), MIN_RADIUS) if len(flat) else MAX_RADIUS


def _means(values: Floats, width: int) -> Floats:
    """The mean of the known points in each run of `width`, the last run ending at the last point."""
    series, size = values.shape
    runs = values[:, size % width :].reshape(series, size // width, width)
    means: Floats = np.einsum("srw->sr", runs) / width
    gappy = np.isnan(means)
    with np.errstate(invalid="ignore"):
        means[gappy] = np.nansum(runs[gappy], axis=1) / np.isfinite(runs[gappy]).sum(axis=1)
    return means


def _interpolate(values: Floats) -> Floats:
    """Bridge each run of NaN with a line, or with the nearest point at either end; 0 if none is known."""
    size = values.shape[1]
    missing, at = np.isnan(values), np.arange(size, dtype=np.int16)
    before = np.maximum.accumulate(np.where(missing, -1, at), axis=1)[missing]
    after = np.minimum.accumulate(np.where(missing, size, at)[:, ::-1], axis=1)[:, ::-1][missing]
    before, after = np.where(before < 0, after, before), np.where(after == size, before, after)
    rows, columns = np.nonzero(missing)
    left, right = values[rows, before % size], values[rows, after % size]
    filled = values.copy()
    filled[missing] = np.nan_to_num(left + (right - left) * (columns - before) / (after - before).clip(1))
    return filled
