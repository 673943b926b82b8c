"""Fitting a whole model: the baseline, then each detector and its calibration."""

from dataclasses import dataclass, replace

import numpy as np

from oddmeter_models.base.block import Arrays, Block, History, Indices, Keys, zero_filled
from oddmeter_models.base.clock import zones
from oddmeter_models.base.table import prefixed, repeated, under
from oddmeter_models.base.window import Window
from oddmeter_models.detectors import channels
from oddmeter_models.detectors.contract import Detector
from oddmeter_models.detectors.registry import build_detectors, lookback
from oddmeter_models.detectors.seasonal import baseline
from oddmeter_models.options import Recipe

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


def other_clock(model: Arrays, timezone: str) -> tuple[str, int] | None:
    """The zone, other than the watch's, whose change of clocks most series followed, and how many did."""
    followers = np.bincount(model.get("own/baseline/profile/zone", np.zeros(0, int)).ravel(), minlength=2)[1:]
    return (zones(timezone)[1 + followers.argmax()], int(followers.max())) if followers.any() else None


def _fit_entities(block: Block, recipe: Recipe, detectors: dict[str, Detector], model: Arrays) -> Arrays:
    """The first batch, a random sample since keys are hashes, also sets the baseline's shared arrays."""
    whole, rows = Window.without_past(block, lookback(detectors), recipe.timezone), np.arange(len(block.keys))
    replay = max([1, *(detector.replay_steps for detector in detectors.values())])
    own, group, replayed = baseline.fit(whole, recipe, replay)
    for name, array in prefixed("shared/baseline", group).items():
        model.setdefault(name, array)
    columns = prefixed("baseline", own)
    for name, detector in detectors.items():
        past, base = whole.newest(detector.replay_steps), replayed.at(slice(-detector.replay_steps, None))
        shared, own = under(f"shared/{name}", model), repeated(detector.blank(), len(rows))
        for column, array in detector.fit(past, base, shared).items():
            own[column][:] = array
        readings = detector.read(past, base, shared, own, rows)
        for index, (reading, channel) in enumerate(zip(readings, detector.channels, strict=True)):
            columns |= prefixed(f"channel/{name}/{index}", channels.fit(channel, reading.deviation, past))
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
