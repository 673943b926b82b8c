"""The forest as a detector: what it is fed, and how CoDisp becomes a deviation."""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays, Floats, Indices, Keys
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.robust import resolution
from oddmeter_models.base.window import Window
from oddmeter_models.detectors.contract import Channel, Detector, Reading
from oddmeter_models.detectors.rrcf.chance import mix
from oddmeter_models.detectors.rrcf.forest import Forest, codisp, empty_forest, tree_size, update
from oddmeter_models.detectors.rrcf.grid import cell_width, coordinate
from oddmeter_models.detectors.seasonal.baseline import Baseline
from oddmeter_models.options import Recipe, RrcfOptions

LEAST_SIZE = 8  # in smaller trees every point is isolated at once

# Noise in many features averages out, so their peaks vary less than one feature's and need less margin.
JOINT_MARGIN, LONE_MARGIN = 2.0, 3.3


class Rrcf(Detector):
    """Each point of the forest is a shingle of residuals from the recent level, in units of their noise."""

    streaming = (*Forest._fields, "noise")
    replay_steps = 7 * 1440  # more steadies the threshold; a first fit costs in proportion

    def __init__(self, recipe: Recipe, options: RrcfOptions) -> None:
        super().__init__(recipe)
        self.options = options
        self.channels = (Channel("online", JOINT_MARGIN + (LONE_MARGIN - JOINT_MARGIN) / recipe.features),)
        self.lookback = options.shingle - 1

    def blank(self) -> Arrays:
        options, features = self.options, self.recipe.features
        forest = empty_forest(options.trees, options.tree_size, options.shingle * features)
        return forest._asdict() | {"noise": np.zeros((features, 3))}

    def fit(self, past: Window, baseline: Baseline, shared: Arrays, previous: Arrays) -> Arrays:
        """Nothing: the forest grows while calibration replays the history."""
        return {}

    def read(
        self, window: Window, baseline: Baseline, shared: Arrays, own: Arrays, rows: Indices
    ) -> tuple[Reading, ...]:
        forests = Forest(*(own[name] for name in Forest._fields))
        values = np.ascontiguousarray(window.padded[:, :, window.lead - self.lookback :])
        level = window.level
        parts = np.full(level.shape, np.nan)
        _stream(
            forests, own["noise"], rows, window.keys, window.times, values, level, resolution(level), parts
        )
        deviation = np.where(np.isnan(parts).all(axis=1), np.nan, np.nansum(parts, axis=1))
        return (Reading(deviation[:, None], level, parts),)


@kernel
def _stream(
    forests: Forest,  # with a first axis of rows
    noises: Floats,  # [row, feature, 3]
    rows: Indices,  # [entity]
    keys: Keys,  # [entity]
    times: NDArray[np.int64],  # [time]
    values: Floats,  # [entity, feature, shingle - 1 + time]
    level: Floats,  # [entity, feature, time]
    rounding: Floats,  # [entity, feature, time]; a residual this small is no noise
    parts: Floats,  # [entity, feature, time]; set to each known feature's part of the deviation
) -> None:
    entities, features, size = level.shape
    shingle = values.shape[2] - size + 1
    point = np.empty(shingle * features, np.int32)  # [age, feature], so the newest values come first
    blame, residuals = np.empty(features), np.empty(features)
    path = np.empty((forests.leaves.shape[2], 3), np.intp)
    for entity in range(entities):
        row = rows[entity]
        forest = Forest(
            forests.cuts[row],
            forests.boxes[row],
            forests.leaves[row],
            forests.samples[row],
            forests.seen[row],
        )
        for time in range(size):
            newest, known = time + shingle - 1, 0
            seed = mix(keys[entity], times[time])
            for feature in range(features):
                centre = level[entity, feature, time]
                residual = residuals[feature] = values[entity, feature, newest] - centre
                known += not np.isnan(residual)
                cell = cell_width(noises[row, feature], residual, rounding[entity, feature, time])
                for age in range(shingle):
                    cells = (values[entity, feature, newest - age] - centre) / cell
                    dimension = age * features + feature
                    point[dimension] = coordinate(cells, mix(~seed, dimension))
            if not known:
                continue
            if tree_size(forest) >= LEAST_SIZE:
                # CoDisp levels off at the size of a tree, but its odds keep growing with the fault.
                undisplaced = tree_size(forest) + 1 - codisp(forest, point, blame)
                for feature in range(features):
                    if not np.isnan(residuals[feature]):
                        parts[entity, feature, time] = blame[feature] / undisplaced
            update(forest, point, seed, path)
