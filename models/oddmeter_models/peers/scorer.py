"""Streaming scores for a watch with peers."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays, Block, Floats, Indices, Keys
from oddmeter_models.base.robust import median, ratio, resolution
from oddmeter_models.base.scores import Scores
from oddmeter_models.base.table import Table, prefixed, under
from oddmeter_models.base.window import Window
from oddmeter_models.constants import POINTS
from oddmeter_models.detectors import combination
from oddmeter_models.detectors.seasonal.baseline import Baseline
from oddmeter_models.episodes import tracked, tracking
from oddmeter_models.episodes.point import Inputs
from oddmeter_models.episodes.tracking import Track
from oddmeter_models.evidence import sampling
from oddmeter_models.options import VOLUME, Policy, Recipe
from oddmeter_models.peers import group
from oddmeter_models.peers.fitting import blank_group, blank_sibling
from oddmeter_models.peers.group import GroupMedians
from oddmeter_models.scorer import Scorer, shift_in

MAJORITY = 3  # the fewest siblings among which one can be the outlier
UNSEEN, YOUNG, LINEAR, LOGARITHMIC = range(4)  # the scale on which a sibling's distances are remembered


class PeerScorer:
    """A Scorer for the groups' medians, and each sibling's distance from its own through the same core."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._medians = recipe, Scorer(recipe)
        self.warm_up = self._medians.warm_up
        self._groups = Table(blank_group(recipe))
        streaming = tracked.blank_state() | {
            "group": np.array(0, np.uint64),
            "scale": np.array(UNSEEN),
            "recent_volume": np.full((1, POINTS), np.nan),
            "until": np.array(0, np.int64),
        }
        self._streaming = list(streaming)
        self._siblings = Table(
            streaming | tracked.blank_model() | blank_sibling() | {"has_inherited": np.array(False)}
        )

    def score(self, block: Block, policy: Policy) -> Scores:
        assert block.groups is not None
        keys, group_of = np.unique(block.groups, return_inverse=True)
        rows, group_rows = self._siblings.admit(block.keys), self._groups.admit(keys)[group_of]
        self._siblings.columns["group"][rows] = block.groups
        self._inherit(rows, group_rows)
        volume = block.auxiliary.get(VOLUME)
        medians = GroupMedians.of(block.values[:, 0], volume, group_of, len(keys))
        together = self._medians.score(medians.block(keys, block.start, block.step), policy)

        window = self._window(block, medians, group_of, rows)
        samplings = under("sampling", self._groups.columns)
        sample = sampling.sample_of(window, self._recipe.statistic, samplings, group_rows)
        transform = group.transform_of(self._groups.columns, group_rows)
        inputs = group.against(medians.median[group_of], window, transform, sample, rows)
        track = self._track(inputs, group_rows, block, policy)
        return _combine(block.values, inputs, track, medians, together, group_of, policy)

    def adopt(self, model: Arrays) -> None:
        self._medians.adopt(model | {"keys": model["group_keys"]})
        group_rows, rows = self._groups.admit(model["group_keys"]), self._siblings.admit(model["keys"])
        for name, column in self._groups.columns.items():
            column[group_rows] = model[f"groups/{name}"]
        columns = self._siblings.columns
        for name, blank in blank_sibling().items():
            columns[name][self._siblings.rows] = blank
            columns[name][rows] = model[f"siblings/{name}"]
        columns["group"][rows], columns["has_inherited"][self._siblings.rows] = model["group_of"], False

    def state(self) -> Arrays:
        own = {name: self._siblings.columns[name][self._siblings.rows] for name in self._streaming}
        return {"keys": self._siblings.keys} | own | prefixed("medians", self._medians.state())

    def restore(self, state: Arrays) -> None:
        self._medians.restore(under("medians", state))
        self._groups.admit(state["medians/keys"])
        rows = self._siblings.admit(state["keys"])
        for name in self._streaming:
            self._siblings.columns[name][rows] = state[name]

    def evict(self, keys: Keys) -> None:
        """A group goes with the last of its siblings."""
        self._siblings.evict(keys)
        empty = np.setdiff1d(self._groups.keys, self._siblings.columns["group"][self._siblings.rows])
        self._groups.evict(empty)
        self._medians.evict(empty)

    def accept(self, keys: Keys) -> None:
        """A group's level is accepted with that of most of its siblings."""
        columns = self._siblings.columns
        rows, chosen = self._siblings.rows, np.isin(self._siblings.keys, keys)
        levels, groups = median(columns["points"][rows]), columns["group"][rows]
        compared = ~np.isnan(levels)
        model, state = tracked.model_of(columns), tracked.state_of(columns)
        some, settings = chosen & compared, tracked.settings_of(self._recipe.step)
        tracking.accept(model, state, rows[some], levels[some], np.ones(some.sum()), settings)
        votes = np.where(chosen, 1, -1 * compared)
        names, group_of = np.unique(groups, return_inverse=True)
        self._medians.accept(names[np.bincount(group_of, votes, len(names)) > 0])

    def clusters(self, keys: Keys) -> Indices:
        return self._medians.clusters(self._siblings.columns["group"][self._siblings.find(keys)])

    def _inherit(self, rows: Indices, group_rows: Indices) -> None:
        """A sibling has its group's thresholds, or its own where those are wider."""
        columns = self._siblings.columns
        new = ~columns["has_inherited"][rows]
        rows, inherited = rows[new], self._groups.columns["thresholds"][group_rows[new]]
        columns["thresholds"][rows] = np.fmax(columns["thresholds"][rows], inherited)
        columns["provisional"][rows] = np.isnan(inherited).all(axis=(1, 2, 3))
        columns["has_inherited"][rows] = True

    def _window(self, block: Block, medians: GroupMedians, group_of: Indices, rows: Indices) -> Window:
        """Without the points at which a sibling is alone."""
        block, columns = block.blinded(medians.count[group_of] < 2), self._siblings.columns
        window = Window.without_past(block, POINTS, self._recipe.timezone)
        if not self._recipe.statistic:
            return window
        volume = group.joint_volume(block.beside(VOLUME), medians.volume[group_of])
        skipped, columns["until"][rows] = (block.start - columns["until"][rows]) // block.step, block.end
        return replace(
            window, volume=shift_in(columns["recent_volume"], rows, skipped, volume[:, None])[:, 0]
        )

    def _track(self, inputs: Inputs, group_rows: Indices, block: Block, policy: Policy) -> Track:
        """A sibling begins at its first point, and again if a fit has put its group on another scale."""
        columns, rows = self._siblings.columns, inputs.rows
        scale = np.where(
            columns["provisional"][rows], YOUNG, np.where(inputs.transform.log, LOGARITHMIC, LINEAR)
        )
        is_new, present = columns["scale"][rows] != scale, ~np.isnan(inputs.values)
        begins = np.where(is_new, np.where(present.any(axis=1), present.argmax(axis=1), block.size), 0)
        floats, masks = np.full((5, *present.shape), np.nan), np.zeros((3, *present.shape), bool)
        track = Track(*floats, *masks)
        for first in np.unique(begins[begins < block.size]).tolist():
            some = np.flatnonzero(begins == first)
            part = inputs.part(some, slice(first, None))
            settings = tracked.settings_of(block.step, block.start + first * block.step, policy)
            new = is_new[some]
            self._begin(part.part(np.flatnonzero(new), slice(1)), group_rows[some[new]], settings.first)
            columns["scale"][rows[some]] = scale[some]
            tracked_part = tracking.track(
                part, tracked.model_of(columns), tracked.state_of(columns), settings
            )
            for whole, array in zip(track, tracked_part, strict=True):
                whole[some, first:] = array
        return track

    def _begin(self, inputs: Inputs, group_rows: Indices, now: int) -> None:
        """At its own offset or, if it is new, as near to its first point as its siblings' offsets reach."""
        columns, rows = self._siblings.columns, inputs.rows
        low, high = self._groups.columns["offsets"][group_rows].T
        distance: Floats = (inputs.transform.forward(inputs.values) - inputs.profile)[:, 0]
        offset = columns["offset"][rows]
        group.begin(columns, rows, np.where(np.isnan(offset), np.clip(distance, low, high), offset), now)


def _combine(
    values: Floats,
    inputs: Inputs,
    track: Track,
    medians: GroupMedians,
    together: Scores,
    group_of: Indices,
    policy: Policy,
) -> Scores:
    """A sibling's score and band, from its distance to its group's median and from that median's own score.

    `values` are [sibling, 1, time], and `together` are the scores of the medians.
    """
    value, centre = values[:, 0], medians.median[group_of]
    usual, lower, upper = (each[group_of, 0] for each in (together.expected, together.lower, together.upper))
    by_peers = _baseline(value, centre, track, policy)

    # By its group's history, a sibling is expected at its usual distance, with the bands of both.
    transform = inputs.transform
    offset = np.nan_to_num(transform.forward(track.expected) - inputs.profile)
    expected = np.where(offset == 0, usual, transform.inverse(transform.forward(usual) + offset))
    under, over = (
        np.fmax(width, resolution(usual))
        for width in (track.expected - track.lower, track.upper - track.expected)
    )
    band = expected - (usual - lower) - under, expected + (upper - usual) + over
    alone = Track(expected, *band, value, np.full(value.shape, np.nan), *track[5:])
    by_history = _baseline(value, centre, alone, policy)

    # When the median moves, those that differ from it by staying where they were are not to blame.
    has_moved = together.score[group_of] > 1
    stayed = has_moved & by_peers.alarmed[:, 0] & (2 * ratio(value - expected, centre - usual) < 1)
    shares = ~np.isnan(value) & ~stayed
    peers, history = (combination.of_baseline(each, policy, 0) for each in (by_peers, by_history))
    is_compared = shares & (medians.count[group_of] >= MAJORITY) & ~np.isnan(peers.score)
    shows_peers = is_compared & ~has_moved
    by_detector = {
        name: np.where(shares, score[group_of], np.nan) for name, score in together.by_detector.items()
    }
    by_detector["peers"] = np.where(is_compared, peers.score, np.nan)
    score = np.fmax(np.where(shares, together.score[group_of], np.nan), by_detector["peers"])
    shown = {
        name: np.where(shows_peers[:, None], getattr(peers, name), getattr(history, name))
        for name in ("expected", "lower", "upper")
    }
    # One that stayed has a score even on a side that `direction` leaves without a band.
    own = np.where(shows_peers, np.nan, np.where(stayed, np.fmax(history.score, 0), history.score))
    verdict = replace(history, score=np.fmax(score, own), **shown)
    return combination.scores_of([verdict], by_peers, policy, by_detector, together.young[group_of])


def _baseline(value: Floats, centre: Floats, track: Track, policy: Policy) -> Baseline:
    floats = value, track.expected, track.lower, track.upper, track.level, track.lasting
    masks, signed = (
        (track.frozen, track.accepted, track.noise_only),
        (value < 0) | (centre < 0) | (track.expected < 0),
    )
    arrays: tuple[NDArray[Any], ...] = (*floats, *masks, centre, signed)
    return Baseline(policy.sensitivity, *(each[:, None] for each in arrays))
