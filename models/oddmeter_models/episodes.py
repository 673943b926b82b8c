"""Stage 4, the episodes: one state machine for each series.

    normal ----evidence----> alarmed <----> recovering ----> normal
                                `----settled----> accepted ----back where it was----> normal

While a series is alarmed or recovering its baseline is frozen, and nothing that it does is learnt.
Levels are residuals from the profile, and times are counted in steps.
"""

from typing import Any

import numpy as np

from oddmeter_models.block import Floats
from oddmeter_models.compiled import uncounted
from oddmeter_models.constants import DRIFT, POINTS, RARE, RELEASE, RELEASE_STEPS
from oddmeter_models.table import blank_record

NORMAL, ALARMED, RECOVERING, ACCEPTED = 0.0, 1.0, 2.0, 3.0

EPISODE = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("phase", "side", "onset", "baseline", "quick_threshold", "slow_threshold", "calm"),
            *("former", "former_until", "misfit"),  # a level that was left: a return to it is no fault
            *("weight", "age", "expected", "excess"),  # the running means of a regression, and its moments
            *("age_age", "age_expected", "expected_expected", "age_excess", "expected_excess"),
        )
    ]
)
Episode = Any  # a record of EPISODE


def blank() -> Floats:
    return blank_record(EPISODE, phase=NORMAL, misfit=0)


@uncounted
def is_open(episode: Episode) -> bool:
    return bool(episode.phase == ALARMED or episode.phase == RECOVERING)


@uncounted
def begin(episode: Episode, now: int, side: float, baseline: float, quick: float, slow: float) -> None:
    episode.phase, episode.side, episode.onset, episode.baseline = ALARMED, side, now, baseline
    episode.quick_threshold, episode.slow_threshold = quick, slow if slow > quick else quick
    episode.weight = episode.age = episode.expected = episode.excess = 0
    episode.age_age = episode.age_expected = episode.expected_expected = 0
    episode.age_excess = episode.expected_excess = episode.calm = 0


@uncounted
def tolerance(episode: Episode, now: int) -> float:
    """How close to its baseline the level must come for the episode to end."""
    stale = min((now - episode.onset) / RELEASE_STEPS, 1)
    return float(RELEASE * ((1 - stale) * episode.quick_threshold + stale * episode.slow_threshold))


@uncounted
def distance(episode: Episode, now: int, level: float) -> float:
    return float(max(episode.side * (level - episode.baseline) / tolerance(episode, now), 0))


@uncounted
def hold(episode: Episode, now: int, level: float) -> float:
    """The score of an open episode, which ends once that has been under 1 for half a median's points."""
    score = distance(episode, now, level)
    episode.calm = 0 if score > 1 else episode.calm + 1
    episode.phase = ALARMED if score > 1 else RECOVERING
    if episode.calm > POINTS // 2:
        episode.phase = ACCEPTED if episode.misfit else NORMAL
    return score


@uncounted
def has_settled(episode: Episode, now: int, expected: float, excess: float, patience: int) -> bool:
    """Whether an episode is older than `patience` and no longer drifts. The values are in the series' units.

    The excess is regressed on time and on the expected value. The second term takes up a daily swing, as when
    traffic has doubled or stopped, so the first is left with the drift, as of a leak.
    """
    age, keep = now - episode.onset, 1 - 1 / (patience + 1)
    episode.weight = keep * episode.weight + 1
    a, e, x = age - episode.age, expected - episode.expected, excess - episode.excess
    episode.age += a / episode.weight
    episode.expected += e / episode.weight
    episode.excess += x / episode.weight
    rest = 1 - 1 / episode.weight
    episode.age_age = keep * episode.age_age + rest * a * a
    episode.age_expected = keep * episode.age_expected + rest * a * e
    episode.expected_expected = keep * episode.expected_expected + rest * e * e
    episode.age_excess = keep * episode.age_excess + rest * a * x
    episode.expected_excess = keep * episode.expected_excess + rest * e * x
    if age + POINTS // 2 < patience:  # the median saw the onset that much late
        return False
    # The ridge keeps half a day's rise of the profile from being mistaken for a slope, or the reverse.
    variance = (1 + RARE) * episode.expected_expected
    swing = episode.age_expected / variance if variance else 0
    rise = episode.age_excess - swing * episode.expected_excess
    slope = rise / (episode.age_age - swing * episode.age_expected)
    return not slope * age / excess > DRIFT


@uncounted
def accept(episode: Episode, until: int, misfit: float) -> None:
    """`misfit` is how wrong the profile may be at the new level, `until` the fits have learnt its shape."""
    episode.former = episode.baseline if is_open(episode) else episode.former
    episode.phase, episode.former_until, episode.misfit = ACCEPTED, until, max(misfit, episode.misfit)


@uncounted
def forget_former(episode: Episode) -> None:
    episode.former, episode.former_until, episode.misfit = np.nan, np.nan, 0
    episode.phase = NORMAL if episode.phase == ACCEPTED else episode.phase
