"""Fitting a whole model: each detector, then its calibration."""

from dataclasses import dataclass, replace

import numpy as np

from oddmeter_models.block import Arrays, Block, History, Indices, Keys, zero_filled
from oddmeter_models.calibration import Calibration
from oddmeter_models.detector import Detector, Window
from oddmeter_models.detectors import build_detectors
from oddmeter_models.local import LEVEL_POINTS
from oddmeter_models.options import Policy, Recipe
from oddmeter_models.routine import Routine
from oddmeter_models.table import prefixed, repeated, under

LEAST_POINTS = 180  # an entity with fewer stays young
BATCH_POINTS = 500_000  # bounds the memory of a fit, and keeps its arrays in the CPU's cache


def fit(recipe: Recipe, history: History, previous: Arrays | None = None) -> Arrays:
    """A model, as `keys`, `shared/<detector>/*` and `own/*`, whose first axis follows `keys`."""
    model: Arrays = {"keys": np.empty(0, np.uint64)}
    first = history.take(np.arange(1)) if len(history.keys) else None
    if first is None or first.size < LEAST_POINTS:
        return model
    history = _Learnable(history, recipe)
    detectors = build_detectors(recipe)
    for name, detector in detectors.items():
        before = under(f"shared/{name}", previous or {})
        model |= prefixed(f"shared/{name}", detector.fit_shared(history, before))

    entities, fitted = len(history.keys), 0
    columns: Arrays = {}
    batch = max(BATCH_POINTS // first.values.size, 1)
    for start in range(0, entities, batch):
        block = history.take(np.arange(start, min(start + batch, entities)))
        points = np.count_nonzero(~np.isnan(block.values).all(axis=1), axis=1)
        block = block.take(np.flatnonzero(points >= LEAST_POINTS))
        if len(block.keys):
            own = prefixed("own", _fit_entities(block, recipe, detectors, model))
            for name, array in (own | {"keys": block.keys}).items():
                if name not in columns:
                    columns[name] = np.empty((entities, *array.shape[1:]), array.dtype)
                columns[name][fitted : fitted + len(array)] = array
            fitted += len(block.keys)
    return model | {name: column[:fitted] for name, column in columns.items()}


def lookback(detectors: dict[str, Detector]) -> int:
    return max(LEVEL_POINTS, *(detector.lookback for detector in detectors.values()))


def _fit_entities(block: Block, recipe: Recipe, detectors: dict[str, Detector], model: Arrays) -> Arrays:
    past = Window.without_past(block, lookback(detectors), recipe.timezone)
    rows = np.arange(len(block.keys))
    routine = Routine(recipe)
    columns = routine.fit(past)
    scheduled = routine.scheduled(columns, past)
    columns = prefixed("routine", columns)
    for name, detector in detectors.items():
        shared = under(f"shared/{name}", model)
        own = repeated(detector.blank(), len(rows))
        for column, array in detector.fit(past, shared).items():
            own[column][:] = array
        readings = detector.score(past.newest(detector.replay_steps), shared, own, rows, Policy())
        for index, (reading, channel) in enumerate(zip(readings, detector.channels, strict=True)):
            # A reading that stands alone may blame a feature that has no job, so it keeps every point.
            ignored = scheduled[:, -reading.deviation.shape[1] :] & (channel.role != "alone")
            calibration = Calibration(channel, recipe.step).fit(np.where(ignored, np.nan, reading.deviation))
            columns |= prefixed(f"calibration/{name}/{index}", calibration)
        columns |= prefixed(name, own)
    return columns


@dataclass(frozen=True)
class _Learnable:
    """A history with `missing` applied and known incidents blanked."""

    history: History
    recipe: Recipe

    @property
    def keys(self) -> Keys:
        return self.history.keys

    def take(self, rows: Indices) -> Block:
        block = self.history.take(rows)
        values = block.values
        if self.recipe.missing == "zero":
            values = zero_filled(block)
        if block.incidents is not None:
            values = np.where(block.incidents[:, None], np.nan, values)
        return replace(block, values=values)
