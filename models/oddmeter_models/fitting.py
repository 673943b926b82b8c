"""Fitting a whole model: the baseline, then each detector and its calibration."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from oddmeter_models.base.block import Arrays, Block, History, Indices, Keys, Mask, locate, zero_filled
from oddmeter_models.base.clock import zones
from oddmeter_models.base.table import prefixed, repeated, under
from oddmeter_models.base.window import Window
from oddmeter_models.detectors import channels, online
from oddmeter_models.detectors.contract import Detector
from oddmeter_models.detectors.registry import build_detectors, lookback
from oddmeter_models.detectors.seasonal import baseline
from oddmeter_models.detectors.seasonal.baseline import Baseline
from oddmeter_models.options import Recipe

LEAST_POINTS = 180  # an entity with fewer stays young
BATCH_POINTS = 500_000  # bounds the memory of a fit, and keeps its arrays in the CPU's cache
LEAST_COST = 1000  # in points: however short a series, its fit has arrays that span a week

# The builtin `map`, or an executor's. It is given functions that may run in several threads at once.
Map = Callable[[Callable[[Any], Arrays], Iterable[Any]], Iterable[Arrays]]


def fit(recipe: Recipe, history: History, previous: Arrays | None = None, map: Map = map) -> Arrays:
    """A model, as `keys`, `shared/<detector>/*` and `own/*`, whose first axis follows `keys`.

    It goes on from the `previous` model, of which it reads only what `is_carried`.
    """
    nothing: Arrays = {"keys": np.empty(0, np.uint64)}
    first = history.take(np.arange(1)) if len(history.keys) else None
    if first is None or first.size < LEAST_POINTS:
        return nothing
    history, previous = _Learnable(history, recipe), nothing | (previous or {})
    shared = _fit_shared(recipe, history, previous)
    entities, size = (
        len(history.keys),
        max(BATCH_POINTS // (recipe.features * max(first.size, LEAST_COST)), 1),
    )
    batches = np.array_split(np.arange(entities), -(-entities // size))
    parts = map(partial(_fit_batch, recipe, history, shared, previous), batches)
    return nothing | shared | _merge(parts, entities)


def is_carried(name: str) -> bool:
    """Whether a fit reads this array of the previous model."""
    return not name.startswith("own/baseline/")


def other_clock(model: Arrays, timezone: str) -> tuple[str, int] | None:
    """The zone, other than the watch's, whose change of clocks most series followed, and how many did."""
    followers = np.bincount(model.get("own/baseline/profile/zone", np.zeros(0, int)).ravel(), minlength=2)[1:]
    return (zones(timezone)[1 + followers.argmax()], int(followers.max())) if followers.any() else None


def most_shifted(model: Arrays, count: int) -> Arrays:
    """The model of the `count` entities whose levels shifted the most in their history.

    Each day of the week has its share, so that one outage of the whole fleet does not decide who they are.
    """
    shifts = model["own/baseline/largest_shift"].max(axis=1)
    ranks = np.argsort(np.argsort(-shifts, axis=0, kind="stable"), axis=0)
    best = np.where(shifts > 0, ranks, len(shifts)).min(axis=1)
    rows = np.sort(np.lexsort((-shifts.max(axis=1), best))[:count])
    return {
        name: array[rows] if name == "keys" or name.startswith("own/") else array
        for name, array in model.items()
    }


def _fit_shared(recipe: Recipe, history: History, previous: Arrays) -> Arrays:
    shared: Arrays = {}
    for name, detector in build_detectors(recipe).items():
        shared |= prefixed(f"shared/{name}", detector.fit_shared(history, under(f"shared/{name}", previous)))
    return shared


def _fit_batch(recipe: Recipe, history: History, shared: Arrays, previous: Arrays, rows: Indices) -> Arrays:
    """The part of a model for these rows. Detectors keep caches, so each batch has its own."""
    block, detectors = history.take(rows), build_detectors(recipe)
    is_enough = np.count_nonzero(~np.isnan(block.values).all(axis=1), axis=1) >= LEAST_POINTS
    if not is_enough.any():
        return {}
    if not is_enough.all():
        block = block.take(np.flatnonzero(is_enough))
    whole = Window.without_past(block, lookback(detectors), recipe.timezone)
    before = locate(block.keys, previous["keys"])
    pasts = {
        name: _to_replay(name, detector, whole, previous, before) for name, detector in detectors.items()
    }
    own, suggested, replayed = baseline.fit(
        whole, recipe, max([1, *(len(past.times) for past, _ in pasts.values())])
    )
    columns = prefixed("baseline", own)
    for name, detector in detectors.items():
        past, carried = pasts[name]
        learnt = _rows_of(under(f"own/{name}", previous), before, detector.blank())
        base = replayed.at(slice(-len(past.times), None))
        fitted = _fit_detector(name, detector, past, base, under(f"shared/{name}", shared), learnt)
        if carried.any():
            for column, array in fitted.items():
                array[carried] = previous[f"own/{column}"][before[carried]]
        if detector.is_online:
            incidents = online.incident_hours(block, recipe.timezone)
            fitted[f"channel/{name}/0/incident"][before >= 0] = incidents[before >= 0]
        columns |= fitted
    return {"keys": block.keys} | prefixed("own", columns) | prefixed("shared/baseline", suggested)


def _to_replay(
    name: str, detector: Detector, whole: Window, previous: Arrays, before: Indices
) -> tuple[Window, Mask]:
    """A detector's part of the history, and the entities left out of it as they carry on from `previous`."""
    past, carried = whole.newest(detector.replay_steps), np.zeros(len(before), bool)
    if detector.is_online and (known := before >= 0).any():
        carried = known & online.carries_on(under(f"own/channel/{name}/0", previous), before, past)
        past = past.newest(1) if carried.all() else past
        past = replace(past, padded=np.where(carried[:, None, None], np.nan, past.padded))
    return past, carried


def _fit_detector(
    name: str, detector: Detector, past: Window, base: Baseline, shared: Arrays, previous: Arrays
) -> Arrays:
    own = repeated(detector.blank(), len(past.keys))
    for column, array in detector.fit(past, base, shared, previous).items():
        own[column][:] = array
    columns, deviations = prefixed(name, own), detector.replay(past, base, shared, own)
    for index, (deviation, channel) in enumerate(zip(deviations, detector.channels, strict=True)):
        columns |= prefixed(f"channel/{name}/{index}", channels.fit(channel, deviation, past))
    return columns


def _rows_of(columns: Arrays, rows: Indices, blank: Arrays) -> Arrays:
    """A copy of these rows, which is `blank` for a row of -1."""
    taken, known = repeated(blank, len(rows)), rows >= 0
    if known.any():
        for name, column in taken.items():
            column[known] = columns[name][rows[known]]
    return taken


def _merge(parts: Iterable[Arrays], entities: int) -> Arrays:
    """The first part, a random sample since keys are hashes, sets the baseline's shared arrays."""
    shared: Arrays = {}
    columns: Arrays = {}
    fitted = 0
    for part in filter(None, parts):
        for name, array in part.items():
            if name.startswith("shared/"):
                shared.setdefault(name, array)
                continue
            if name not in columns:
                columns[name] = np.empty((entities, *array.shape[1:]), array.dtype)
            columns[name][fitted : fitted + len(array)] = array
        fitted += len(part["keys"])
    return shared | {name: column[:fitted] for name, column in columns.items()}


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
