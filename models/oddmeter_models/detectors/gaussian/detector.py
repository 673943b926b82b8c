"""The Gaussian detector: one Gaussian over the features' errors, and one over their levels."""

import numpy as np

from oddmeter_models.base.block import Arrays, Floats, Indices
from oddmeter_models.base.clock import WEEK
from oddmeter_models.base.robust import known, median, quantile, resolution
from oddmeter_models.base.window import Window
from oddmeter_models.detectors.combination import LARGEST_SCORE
from oddmeter_models.detectors.contract import Channel, Detector, Reading
from oddmeter_models.detectors.gaussian.density import Singles, distances, fit_precision, standardise, untamed
from oddmeter_models.detectors.seasonal.baseline import SURE_AFTER, Baseline
from oddmeter_models.options import GaussianOptions, Recipe

ERROR_MARGIN, LEVEL_MARGIN = 3.3, 5.0
ERROR_RIDGE = 0.2  # large, because an incident tends to move correlated features together
LEVEL_RIDGE = 0.003  # small, so that a broken correlation stands out
USUAL = 0.99  # the quantile of a feature's distance from its profile that is one unit
RESTLESS = 0.999  # the quantile of its errors that takes the place of a narrower band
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
        picks = np.random.default_rng(0).permutation(len(past.times))[
            :SAMPLE_POINTS
        ]  # a stride could miss a job
        sample = baseline.at(np.sort(picks))
        errors = UNIT * np.fmax(quantile(np.abs(_errors(baseline)), RESTLESS), 1)
        band = median(sample.upper - sample.lower) / 2
        levels = np.fmax(quantile(np.abs(sample.value - sample.profile), USUAL), UNIT * band)
        # A constant has no relation to break; its errors show when it moves.
        levels[~(levels > 4 * resolution(median(sample.value)))] = np.inf
        # Nor can a level be judged before its daily cycle is known.
        levels[known(baseline.value) * past.step < SURE_AFTER] = np.inf
        units = np.stack([errors, levels], axis=1)
        precisions, medians = [], []
        for z, ridge in zip(_standardised(sample, units), (ERROR_RIDGE, LEVEL_RIDGE), strict=True):
            precisions.append(fit_precision(np.where(sample.alarmed, np.nan, z), ridge, full=self._full))
            medians.append(np.nan_to_num(median(distances(z, precisions[-1], rows)[0])))
        return {"unit": units, "precision": np.stack(precisions, axis=1), "median": np.stack(medians, axis=1)}

    def read(
        self, window: Window, baseline: Baseline, shared: Arrays, own: Arrays, rows: Indices
    ) -> tuple[Reading, ...]:
        units, medians = own["unit"][rows], own["median"][rows, :, None, None]
        errors, levels = _standardised(baseline, units)
        precisions = own["precision"].reshape(-1, *own["precision"].shape[2:])
        distance, pull = distances(errors, precisions, 2 * rows + ERRORS)
        beyond = np.maximum(distance[:, None] - medians[:, ERRORS], 0)
        sudden = Reading(beyond, baseline.expected, np.maximum(errors * pull, 0, dtype=float) ** 2)

        distance, pull = distances(levels, precisions, 2 * rows + LEVELS)
        # Each feature's mean given the others, and the part of d² that would go without it.
        variance = 1 / np.diagonal(precisions, axis1=1, axis2=2)[2 * rows + LEVELS, :, None].astype(float)
        unit = np.nan_to_num(units[:, LEVELS, :, None], posinf=0)
        expected = baseline.profile + unit * untamed(levels - pull * variance)
        share = np.where(np.isnan(levels), np.nan, (pull**2 * variance) ** SHARPNESS)
        return sudden, Reading(distance[:, None] - medians[:, LEVELS], expected, share)


def _errors(baseline: Baseline) -> Floats:
    return np.clip(baseline.spike / baseline.sensitivity, -LARGEST_SCORE, LARGEST_SCORE)


def _standardised(baseline: Baseline, units: Floats) -> tuple[Singles, Singles]:
    levels = np.where(baseline.adrift, np.nan, baseline.value - baseline.profile)
    return standardise(_errors(baseline), units[:, ERRORS]), standardise(levels, units[:, LEVELS])
