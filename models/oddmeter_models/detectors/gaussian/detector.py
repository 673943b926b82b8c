"""The Gaussian detector: one Gaussian over the features' errors, and one over their levels."""

from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Arrays, Floats, Indices
from oddmeter_models.base.clock import WEEK
from oddmeter_models.base.robust import known, median, quantile, resolution
from oddmeter_models.base.window import Window
from oddmeter_models.detectors.combination import LARGEST_SCORE
from oddmeter_models.detectors.contract import Channel, Detector, Reading
from oddmeter_models.detectors.gaussian.density import Singles, distances, expand, fit_precision, standardise
from oddmeter_models.detectors.seasonal.baseline import PROVISIONAL_FOR, Baseline
from oddmeter_models.options import GaussianOptions, Recipe

ERROR_MARGIN, LEVEL_MARGIN = 3.3, 5.0
ERROR_RIDGE = 0.2  # large, because an incident tends to move correlated features together
LEVEL_RIDGE = 0.003  # small, so that a broken correlation stands out
USUAL = 0.99  # the quantile of a feature's distance from its profile that is one unit
EXTREME = 0.999  # the quantile of its errors that takes the place of a narrower band
UNIT = 0.4  # of a band; about that quantile of Gaussian noise
SAMPLE_POINTS = 2048  # enough for the covariance of 200 features
SHARPNESS = 4  # a faulty feature makes its neighbours look wrong too; this keeps the blame off them

ERRORS, LEVELS = range(2)


class Gaussian(Detector):
    """Each reading is a distance less its median, which keeps a fault visible among many features."""

    def __init__(self, recipe: Recipe, options: GaussianOptions) -> None:
        super().__init__(recipe)
        self._full = options.covariance == "full"
        self.channels = Channel("spike", ERROR_MARGIN), Channel("level", LEVEL_MARGIN)
        self.replay_steps = 2 * WEEK // recipe.step

    def blank(self) -> Arrays:
        features = self.recipe.features
        return {
            "unit": np.full((2, features), np.inf),
            "precision": np.tile(np.eye(features, dtype=np.float32), (2, 1, 1)),
            "median": np.zeros(2),
        }

    def fit(self, past: Window, baseline: Baseline, shared: Arrays, previous: Arrays) -> Arrays:
        rows = np.arange(len(past.keys))
        shuffled = np.random.default_rng(0).permutation(len(past.times))  # a stride could miss a job
        sample = baseline.at(np.sort(shuffled[:SAMPLE_POINTS]))
        errors = UNIT * np.fmax(quantile(np.abs(_errors(baseline)), EXTREME), 1)
        band = median(sample.upper - sample.lower) / 2
        levels = np.fmax(quantile(np.abs(sample.value - sample.profile), USUAL), UNIT * band)
        # A constant has no relation to break; its errors show when it moves.
        levels[~(levels > 4 * resolution(median(sample.value)))] = np.inf
        # Nor can a level be judged before its daily cycle is known.
        levels[known(baseline.value) * past.step < PROVISIONAL_FOR] = np.inf
        units = np.stack([errors, levels], axis=1)
        precisions, medians = [], []
        for z, ridge in zip(_standardised(sample, units), (ERROR_RIDGE, LEVEL_RIDGE), strict=True):
            precisions.append(fit_precision(np.where(sample.alarmed, np.nan, z), ridge, full=self._full))
            medians.append(np.nan_to_num(median(distances(z, precisions[-1], rows)[0])))
        return {"unit": units, "precision": np.stack(precisions, axis=1), "median": np.stack(medians, axis=1)}

    def read(
        self, window: Window, baseline: Baseline, shared: Arrays, own: Arrays, rows: Indices
    ) -> tuple[Reading, ...]:
        errors, levels = _measure(baseline, own, rows)
        blame = np.maximum(errors.z * errors.pull, 0, dtype=float) ** 2
        # Each feature's mean given the others, and the part of d² that would go without it.
        variance = 1 / np.diagonal(own["precision"], axis1=2, axis2=3)[rows, LEVELS, :, None].astype(float)
        unit = np.nan_to_num(own["unit"][rows, LEVELS, :, None], posinf=0)
        expected = baseline.profile + unit * expand(levels.z - levels.pull * variance)
        share = np.where(np.isnan(levels.z), np.nan, (levels.pull**2 * variance) ** SHARPNESS)
        return Reading(errors.deviation, baseline.expected, blame), Reading(levels.deviation, expected, share)

    def replay(self, past: Window, baseline: Baseline, shared: Arrays, own: Arrays) -> tuple[Floats, ...]:
        return tuple(each.deviation for each in _measure(baseline, own, np.arange(len(past.keys))))


class _Distance(NamedTuple):
    z: Singles  # [entity, feature, time]
    pull: Singles  # the same
    deviation: Floats  # [entity, 1, time]


def _measure(baseline: Baseline, own: Arrays, rows: Indices) -> list[_Distance]:
    """By the Gaussian of the errors, and by that of the levels."""
    precisions, found = own["precision"].reshape(-1, *own["precision"].shape[2:]), []
    for which, z in enumerate(_standardised(baseline, own["unit"][rows])):
        distance, pull = distances(z, precisions, 2 * rows + which)
        beyond = (distance - own["median"][rows, which, None])[:, None]
        found.append(_Distance(z, pull, np.maximum(beyond, 0) if which == ERRORS else beyond))
    return found


def _errors(baseline: Baseline) -> Floats:
    return np.clip(baseline.spike / baseline.sensitivity, -LARGEST_SCORE, LARGEST_SCORE)


def _standardised(baseline: Baseline, units: Floats) -> tuple[Singles, Singles]:
    levels = np.where(baseline.nonstationary, np.nan, baseline.value - baseline.profile)
    # One layout, or the kernel would be compiled again in the middle of a tick.
    errors, levels, units = map(np.ascontiguousarray, (_errors(baseline), levels, units.swapaxes(0, 1)))
    return standardise(errors, units[ERRORS]), standardise(levels, units[LEVELS])
