"""Fitting a watch with peers, from every sibling in its history, however briefly it lived.

The groups' medians get an ordinary model, whose rows follow `group_keys`. Beside it, `groups/*` says how far
siblings stray from that median, and `siblings/*`, which follows `keys`, how each has differed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from oddmeter_models import fitting
from oddmeter_models.base.block import Arrays, Block, Floats, History, Indices, Keys, Mask, locate
from oddmeter_models.base.robust import LARGEST, known, median, quantile, quantiles
from oddmeter_models.base.table import prefixed, repeated, under
from oddmeter_models.base.window import Window
from oddmeter_models.calibration import habits, scales
from oddmeter_models.calibration.peaks import HOURS, whole_weeks
from oddmeter_models.constants import MOST, POINTS, SIBLINGS
from oddmeter_models.detectors.seasonal.baseline import SURE_AFTER
from oddmeter_models.episodes import gathering, tracked
from oddmeter_models.evidence import sampling
from oddmeter_models.fitting import BATCH_POINTS, LEAST_POINTS, Map
from oddmeter_models.forecast.transform import Transform
from oddmeter_models.options import VOLUME, Recipe
from oddmeter_models.peers import group
from oddmeter_models.peers.group import Consensus


def blank_group(recipe: Recipe) -> Arrays:
    return prefixed("sampling", sampling.blank(recipe.statistic)) | {
        "log": np.array(False),
        "unit": np.array(1.0),
        "high": np.array(0.0),
        "thresholds": tracked.blank_model()["thresholds"],
        "offsets": np.full(2, np.nan),  # the range in which those of most siblings lie
    }


def blank_sibling() -> Arrays:
    return {
        "offset": np.array(np.nan),  # its usual distance from the median
        "home": np.array(0.0),  # the same, once it has kept to it for days
        "thresholds": tracked.blank_model()["thresholds"],
    }


def fit(
    recipe: Recipe, history: History, groups: Keys, present: Mask, previous: Arrays | None, map: Map = map
) -> Arrays:
    """`groups` and `present` follow `history.keys`. Siblings that have departed only teach their group."""
    families = _Families(history, groups, np.unique(groups[present]))
    if previous and "group_keys" in previous:
        previous = previous | {"keys": previous["group_keys"]}
    model = fitting.fit(recipe, families, previous, map)
    if not len(keys := model["keys"]):
        return model
    own = repeated(blank_group(recipe), len(keys))
    for name in ("log", "unit", "high"):
        own[name][:] = model[f"own/baseline/profile/{name}"][:, 0]
    kept = present & np.isin(groups, keys)
    siblings = repeated(blank_sibling(), int(kept.sum()))
    for row, key in enumerate(keys):
        shared = {name: array[row : row + 1] for name, array in own.items()}
        _fit_group(recipe, families, key, shared, history.keys[kept], siblings)
    model |= {"keys": history.keys[kept], "group_of": groups[kept], "group_keys": keys}
    return model | prefixed("groups", own) | prefixed("siblings", siblings)


@dataclass(frozen=True)
class _Families:
    """The History of the groups' medians."""

    history: History
    groups: Keys
    keys: Keys

    def take(self, rows: Indices) -> Block:
        medians = []
        for key in self.keys[rows]:
            lanes = self.lanes(key)
            medians.append(_consensus(lanes).block(key[None], lanes.start, lanes.step).stacked([VOLUME]))
        return Block.unstacked(self.keys[rows], np.concatenate(medians), lanes.start, lanes.step, [VOLUME])

    def lanes(self, key: np.uint64) -> Block:
        """A group's points in as few rows as will hold them."""
        lanes = None
        for block in self.members(key):
            lanes = lanes or _Lanes((2, block.size))
            for points in block.stacked([VOLUME]):
                lanes.add(points, ~np.isnan(points[0]))
        assert lanes
        stack = lanes.filled()
        return Block.unstacked(
            np.arange(len(stack), dtype=np.uint64), stack, block.start, block.step, [VOLUME]
        )

    def members(self, key: np.uint64) -> Iterator[Block]:
        """A few at a time, without their known incidents."""
        rows, batch = np.flatnonzero(self.groups == key), 1
        while len(rows):
            block, rows = self.history.take(rows[:batch]), rows[batch:]
            batch = max(BATCH_POINTS // block.size, 1)
            yield block.blinded(block.incidents)


class _Lanes:
    """At each time, the first few of the siblings that were there: a random sample, as keys are hashes."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._lanes = np.empty((SIBLINGS, *shape))  # time is the last axis
        self._count = np.zeros(shape[-1], np.intp)

    def add(self, values: Floats, present: Mask) -> None:
        times = np.flatnonzero(present & (self._count < SIBLINGS))
        self._lanes[self._count[times], ..., times] = np.moveaxis(values[..., times], -1, 0)
        self._count[times] += 1

    def filled(self) -> Floats:
        lanes = self._lanes[: max(self._count.max(), 1)]
        for at, lane in enumerate(lanes):
            lane[..., self._count <= at] = np.nan
        return lanes


def _consensus(lanes: Block) -> Consensus:
    return Consensus.of(lanes.values[:, 0], lanes.beside(VOLUME), np.zeros(len(lanes.keys), np.intp), 1)


def _fit_group(
    recipe: Recipe, families: _Families, key: np.uint64, own: Arrays, keys: Keys, siblings: Arrays
) -> None:
    """Fills in `own`, which has one row, and the rows that its members have among `siblings`."""
    lanes = families.lanes(key)
    past, consensus = Window.without_past(lanes, POINTS, recipe.timezone), _consensus(lanes)
    if recipe.statistic:
        laws = repeated(sampling.blank(recipe.statistic), len(lanes.keys))
        sampling.fit(past, recipe.statistic, laws)
        points = known(past.series)
        for name, array in laws.items():
            own[f"sampling/{name}"][0] = median(array[2 * points >= points.max()], axis=0)
    first = np.zeros(1, np.intp)
    transform, is_alone = group.transform_of(own, first), consensus.count < 2
    sample = sampling.sample_of(past, recipe.statistic, under("sampling", own), first.repeat(len(lanes.keys)))
    still = habits.standing_still(past.series[:1], past.hours, first)
    traits = scales.Traits(transform.log, still, np.zeros((1, HOURS), bool), sample.is_continuous[:1])

    def thresholds(peaks: Floats) -> Floats:
        return np.minimum(scales.fit(peaks[:1], peaks[1:], traits, recipe.step).thresholds, LARGEST)

    pooled, offsets = None, []
    for block in families.members(key):
        block = block.blinded(np.broadcast_to(is_alone, (len(block.keys), block.size)))
        for at, row in enumerate(locate(block.keys, keys).tolist()):
            if not len(times := np.flatnonzero(~np.isnan(block.values[at, 0]))):
                continue
            life = slice(times[0], times[-1] + 1)
            peaks, offset = _stray(recipe, block.take(first + at), life, past, consensus, transform, own)
            pooled = pooled or _Lanes(peaks.shape)
            pooled.add(peaks, known(peaks.reshape(-1, peaks.shape[-1]), axis=0) > 0)
            if len(times) >= LEAST_POINTS:
                offsets.append(offset)
                if row >= 0:
                    siblings["offset"][row] = offset
            if row >= 0 and len(times) * recipe.step >= SURE_AFTER:
                siblings["home"][row], siblings["thresholds"][row] = offset, thresholds(peaks)[0]
    if pooled:
        own["thresholds"][:] = thresholds(quantile(pooled.filled(), MOST, axis=0))
        own["offsets"][0] = np.nan_to_num(list(quantiles(np.array(offsets), (1 - MOST, MOST))))


def _stray(
    recipe: Recipe,
    sibling: Block,
    life: slice,
    past: Window,
    consensus: Consensus,
    transform: Transform,
    own: Arrays,
) -> tuple[Floats, float]:
    """Both kinds of peaks [2, scale, side, hour] of a sibling's distance to the median, and its offset."""
    start, row = int(past.times[life.start]), np.zeros(1, np.intp)
    lived = sibling.between(start, sibling.start + life.stop * sibling.step)
    volume = group.joint_volume(lived.beside(VOLUME), consensus.volume[:, life])
    window = Window.without_past(replace(lived, auxiliary={VOLUME: volume}), POINTS, recipe.timezone)
    sample = sampling.sample_of(window, recipe.statistic, under("sampling", own), row)
    given = group.against(consensus.median[:, life], window, transform, sample, row)
    given = given._replace(hours=np.ascontiguousarray(past.hours[:, life]))
    offset = float(median(transform.forward(given.values) - given.profile)[0])
    state, settings = repeated(tracked.blank_state(), 1), tracked.settings_of(recipe.step, start)
    group.begin(state, row, np.array([offset]), settings.first)
    return np.concatenate(gathering.peaks_of(given, state, settings, whole_weeks(past.hours))), offset
