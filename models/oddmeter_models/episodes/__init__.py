"""Stage 4, the episodes: one state machine for each series.

    normal ----evidence----> alarmed <----> recovering ----> normal
                                `----settled----> accepted ----back where it was----> normal

While a series is alarmed or recovering its baseline is frozen, and nothing that it does is learnt.
Levels are residuals from the profile, and times are counted in steps.
"""

from typing import Any

import numpy as np

from oddmeter_models.base.block import Floats
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.base.table import blank_record
from oddmeter_models.constants import DRIFT, POINTS, RARE, RECENT_DAYS, RELEASE, SIZE_RATIO

NORMAL, ALARMED, RECOVERING, ACCEPTED = 0.0, 1.0, 2.0, 3.0

EPISODE = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("phase", "side", "onset", "baseline", "tolerance", "calm", "lowest", "highest"),
            *("former", "former_until"),  # a level that was left: a return to it is no fault
            "superseded",  # 1 if an accepted level took the place of that one, and 0 if spikes left it
            *("misfit", "misfit_until"),  # how wrong the profile may be at a new level
            *("weight", "age", "expected", "excess"),  # the running means of a regression, and its moments
            *("age_age", "age_expected", "expected_expected", "age_excess", "expected_excess"),
        )
    ]
)
Episode = Any  # a record of EPISODE


def blank() -> Floats:
    return blank_record(EPISODE, phase=NORMAL, misfit=0, superseded=0)


@uncounted
def is_open(episode: Episode) -> bool:
    return bool(episode.phase == ALARMED or episode.phase == RECOVERING)


@uncounted
def begin(episode: Episode, now: int, side: float, baseline: float, threshold: float) -> None:
    """It ends when the level is back within `tolerance` of the `baseline`."""
    episode.phase, episode.side, episode.onset, episode.baseline = ALARMED, side, now, baseline
    episode.tolerance, episode.lowest, episode.highest = RELEASE * threshold, np.nan, np.nan
    episode.weight = episode.age = episode.expected = episode.excess = 0
    episode.age_age = episode.age_expected = episode.expected_expected = 0
    episode.age_excess = episode.expected_excess = episode.calm = 0


@uncounted
def distance(episode: Episode, level: float) -> float:
    return float(max(episode.side * (level - episode.baseline) / episode.tolerance, 0))


@uncounted
def hold(episode: Episode, now: int, level: float) -> float:
    """The score of an open episode, which ends once that has been under 1 for half a median's points."""
    score = distance(episode, level)
    if now > episode.onset + POINTS:
        episode.lowest, episode.highest = np.fmin(episode.lowest, level), np.fmax(episode.highest, level)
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
    cycle = episode.age_expected / variance if variance else 0
    rise = episode.age_excess - cycle * episode.expected_excess
    slope = rise / (episode.age_age - cycle * episode.age_expected)
    return not slope * age / excess > DRIFT


@uncounted
def accept(episode: Episode, now: int, day: float, misfit: float) -> None:
    """`misfit` is the most by which the profile can be wrong at the new level. `day` is in steps."""
    if is_open(episode):
        # The episode shows how wrong it really is, for a part of the day.
        seen = (episode.highest - episode.lowest) * SIZE_RATIO * max(day / (now - episode.onset), 1)
        episode.former, misfit = episode.baseline, np.fmin(misfit, seen)
    episode.superseded = 1
    episode.phase, episode.misfit = ACCEPTED, np.fmax(misfit, episode.misfit)
    episode.onset, episode.lowest, episode.highest = now, np.nan, np.nan
    # A fit's level follows once most of its days are new, and its shapes once they all are.
    episode.former_until = now + (RECENT_DAYS // 2 + 2) * day
    episode.misfit_until = now + (RECENT_DAYS + 2) * day


@uncounted
def measure_misfit(episode: Episode, now: int, level: float, day: float) -> None:
    """Each whole day at an accepted level shows how wrong the profile still is."""
    episode.lowest, episode.highest = np.fmin(episode.lowest, level), np.fmax(episode.highest, level)
    if now >= episode.onset + day:
        episode.misfit = np.fmin(episode.misfit, SIZE_RATIO * (episode.highest - episode.lowest))
        episode.onset, episode.lowest, episode.highest = now, np.nan, np.nan


@uncounted
def leave(episode: Episode, level: float, until: int) -> None:
    """A spike has left this level, and the median may follow it. Coming back is then no second fault."""
    if np.isnan(episode.former):
        episode.former, episode.former_until, episode.superseded = level, until, 0


@uncounted
def come_back(episode: Episode) -> None:
    """To the former level. If an accepted change is undone by that, the profile fits again."""
    episode.former, episode.former_until = np.nan, np.nan
    if episode.superseded:
        forget(episode, np.inf)


@uncounted
def forget(episode: Episode, now: float) -> None:
    """Drop what has expired by `now`."""
    if now > episode.former_until:
        episode.former, episode.former_until = np.nan, np.nan
    if now > episode.misfit_until:
        episode.misfit, episode.misfit_until = 0, np.nan
        episode.phase = NORMAL if episode.phase == ACCEPTED else episode.phase
