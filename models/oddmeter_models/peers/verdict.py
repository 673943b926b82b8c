"""A sibling's score and band, from its distance to its group's median and from that median's own score."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Floats, Indices
from oddmeter_models.base.robust import ratio, resolution
from oddmeter_models.base.scores import Scores
from oddmeter_models.detectors import combination
from oddmeter_models.detectors.seasonal.baseline import Baseline
from oddmeter_models.episodes.point import Inputs
from oddmeter_models.episodes.tracking import Track
from oddmeter_models.options import Policy
from oddmeter_models.peers.group import Consensus

MAJORITY = 3  # the fewest siblings among which one can be the odd one


def of_siblings(
    values: Floats,
    inputs: Inputs,
    track: Track,
    consensus: Consensus,
    together: Scores,
    group_of: Indices,
    policy: Policy,
) -> Scores:
    """`values` are [sibling, 1, time], and `together` are the scores of the medians."""
    value, median = values[:, 0], consensus.median[group_of]
    usual, lower, upper = (each[group_of, 0] for each in (together.expected, together.lower, together.upper))
    by_peers = _baseline(value, median, track, policy)

    # By its group's history, a sibling is expected at its usual distance, with the room of both.
    transform = inputs.transform
    offset = np.nan_to_num(transform.forward(track.expected) - inputs.profile)
    expected = np.where(offset == 0, usual, transform.inverse(transform.forward(usual) + offset))
    under, over = (
        np.fmax(room, resolution(usual))
        for room in (track.expected - track.lower, track.upper - track.expected)
    )
    band = expected - (usual - lower) - under, expected + (upper - usual) + over
    alone = Track(expected, *band, value, np.full(value.shape, np.nan), *track[5:])
    by_history = _baseline(value, median, alone, policy)

    # When the median moves, those that differ from it by staying where they were are not to blame.
    has_moved = together.score[group_of] > 1
    stayed = has_moved & by_peers.alarmed[:, 0] & (2 * ratio(value - expected, median - usual) < 1)
    shares = ~np.isnan(value) & ~stayed
    peers, history = (combination.of_baseline(each, policy, 0) for each in (by_peers, by_history))
    is_compared = shares & (consensus.count[group_of] >= MAJORITY) & ~np.isnan(peers.score)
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


def _baseline(value: Floats, median: Floats, track: Track, policy: Policy) -> Baseline:
    floats = value, track.expected, track.lower, track.upper, track.level, track.lasting
    masks, signed = (
        (track.frozen, track.accepted, track.noise_only),
        (value < 0) | (median < 0) | (track.expected < 0),
    )
    arrays: tuple[NDArray[Any], ...] = (*floats, *masks, median, signed)
    return Baseline(policy.sensitivity, *(each[:, None] for each in arrays))
