"""Stage 2, the evidence: how far a series has moved, at several time scales.

The residuals from the profile are kept as the last 15 points and, further back, as one median for each
block of 15. A brief spike never reaches a median, so thresholds at the longer scales can be tight. This is
the idea of Elastic's multi-bucket anomalies, with medians in place of means.

| Scale | What is compared | With |
|---|---|---|
| STEP | the point | the median of the 15 before it |
| ABRUPT | the median of the last 15 | the half hour before them |
| GRADUAL | the same | two hours that ended 75 steps ago |
| SLOW | the same | the last 12 hours |

The times are those of a one-minute step.
"""

from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Floats
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.base.robust import exchange, insert, middle
from oddmeter_models.constants import BLOCKS, GRADUAL_FROM, GRADUAL_TO, POINTS, REPEATS, RETURN

SCALES = 4
ABRUPT, GRADUAL, SLOW, STEP = range(SCALES)
LEVELS = ABRUPT, GRADUAL, SLOW
AGES = (2, 3), (GRADUAL_FROM, GRADUAL_TO), (2, BLOCKS - 1)  # the youngest and the oldest block of each


class Residuals(NamedTuple):
    """One series' residuals. In the two rings, a point or a block has the place that its time gives it."""

    points: Floats
    blocks: Floats
    medians: Floats  # of the blocks, for each of AGES
    block: int  # steps
    ordered: Floats  # the known points, ascending
    spare: Floats


def block_steps(step: int) -> int:
    """A step under a minute does not make the long scales short."""
    return max(POINTS, POINTS * 60 // step)


def reach(step: int) -> Floats:
    """[scale]: how many steps back the evidence looks."""
    return np.array([*((oldest + 1) * block_steps(step) for _, oldest in AGES), POINTS], float)


@uncounted
def resume(residuals: Residuals, newest: int, first: int) -> int:
    """Forget what lies between the `newest` point and the `first` to come. Gives the count of known points.

    That is a gap or, after a fit, time to be gone over again.
    """
    if first > newest + 1:
        _overwrite(residuals.points, newest + 1, first - 1, np.nan)
        following = newest // residuals.block + 1
        for block in range(following, min((first - 1) // residuals.block + 1, following + BLOCKS)):
            turn(residuals, block * residuals.block)
    elif first <= newest:
        _overwrite(residuals.points, 0, POINTS, np.nan)
        rewrite(residuals, first, newest, np.nan)
        refresh(residuals, first)
    count = 0
    for point in residuals.points:
        count = insert(residuals.ordered, count, point)
    return count


@uncounted
def turn(residuals: Residuals, now: int) -> None:
    """Begin a new block, if it is time to."""
    if now % residuals.block == 0:
        learn(residuals, now, np.nan)
        refresh(residuals, now)


@uncounted
def add(residuals: Residuals, count: int, now: int, residual: float) -> int:
    count = exchange(residuals.ordered, count, residuals.points[now % POINTS], residual)
    residuals.points[now % POINTS] = residual
    return count


@uncounted
def learn(residuals: Residuals, now: int, level: float) -> None:
    residuals.blocks[now // residuals.block % BLOCKS] = level


@uncounted
def rewrite(residuals: Residuals, since: int, now: int, level: float) -> None:
    """Remember the time `since` then as having been at `level`."""
    _overwrite(residuals.blocks, since // residuals.block, now // residuals.block, level)
    refresh(residuals, now)


@uncounted
def reset(residuals: Residuals, level: float) -> None:
    _overwrite(residuals.points, 0, POINTS, np.nan)
    _overwrite(residuals.blocks, 0, BLOCKS, np.nan)
    _overwrite(residuals.medians, 0, SCALES, np.nan)
    residuals.medians[SLOW] = level


@uncounted
def refresh(residuals: Residuals, now: int) -> None:
    """Take the medians of the blocks. That of SLOW outlasts a gap."""
    block = now // residuals.block
    for scale in LEVELS:
        youngest, oldest = AGES[scale]
        count = 0
        for age in range(youngest, oldest + 1):
            residuals.spare[count] = residuals.blocks[(block - age) % BLOCKS]
            count += not np.isnan(residuals.spare[count])
        if count:
            lower = _nth(residuals.spare, count, (count - 1) // 2, np.fmin(residuals.medians[scale], np.inf))
            residuals.medians[scale] = (lower + _nth(residuals.spare, count, count // 2, lower)) / 2
        elif scale != SLOW:
            residuals.medians[scale] = np.nan


@uncounted
def shift(residuals: Residuals, scale: int, level: float, count: int) -> tuple[float, float]:
    """How far the `level` of `count` points has moved at a scale, or NaN, and from where."""
    reference = residuals.medians[scale]
    return (level - reference) * np.sqrt(count / POINTS), reference


@uncounted
def departure(
    moved: float, level: float, reference: float, usual_level: float, former: float
) -> tuple[float, float]:
    """The part of a move that is no return to the usual level or a `former` one, and where it starts."""
    side = np.copysign(1.0, moved)
    start = side * np.fmax(side * reference, np.fmax(side * usual_level, side * former))
    return np.maximum(np.minimum(abs(moved), side * (level - start) / RETURN), 0), start


@uncounted
def farthest(residuals: Residuals, now: int, side: float) -> float:
    """The one of the newest few points that is farthest to a `side`."""
    reach = np.nan
    for age in range(REPEATS):
        reach = np.fmax(reach, side * residuals.points[(now - age) % POINTS])
    return side * reach


@uncounted
def has_jumped(residuals: Residuals, count: int, now: int, side: float, goal: float) -> bool:
    """Whether the newest point has left the others on their `side`, and come over halfway to `goal`."""
    if count <= REPEATS:
        return False
    nearest = residuals.ordered[REPEATS - 1 if side > 0 else count - REPEATS]
    leap = side * (nearest - residuals.points[now % POINTS])
    return bool(2 * leap > side * (middle(residuals.ordered, count) - goal))


@uncounted
def undoes_a_jump(residuals: Residuals, now: int, jump: float) -> bool:
    """Whether the remembered blocks have jumped the other way, by most of this `jump`."""
    newest = now // residuals.block
    for block in range(newest - BLOCKS + 2, newest):
        if (residuals.blocks[(block - 1) % BLOCKS] - residuals.blocks[block % BLOCKS]) / jump > RETURN:
            return True
    return False


@uncounted
def _nth(values: Floats, count: int, rank: int, guess: float) -> float:
    """Of `values[:count]`, walking there from a `guess`. A median is rarely two places from the last one."""
    while True:
        under = up_to = 0
        for at in range(count):
            under, up_to = under + (values[at] < guess), up_to + (values[at] <= guess)
        if under <= rank < up_to:
            return guess
        side, nearest = 1.0 if up_to <= rank else -1.0, np.inf
        for at in range(count):
            nearest = min(nearest, side * values[at] if side * values[at] > side * guess else np.inf)
        guess = side * nearest


@uncounted
def _overwrite(ring: Floats, first: int, last: int, value: float) -> None:
    for at in range(max(first, last - len(ring) + 1), last + 1):
        ring[at % len(ring)] = value
