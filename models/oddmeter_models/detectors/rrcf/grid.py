"""The grid of whole numbers that the forest lives on. Its cells follow each feature's noise.

Unscaled, the widest feature would draw nearly every cut.
"""

import numpy as np

from oddmeter_models.base.block import Floats
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.detectors.rrcf.chance import below, mix

CELLS_PER_NOISE = 6.0  # more resolves finer changes, and clips stored points sooner
NOISE_MEMORY = 5000  # residuals: fewer follow a change of noise sooner, and leave old points out of scale
TAIL_WEIGHT = (
    50  # of a residual above the noise: more quietens a spiky feature, and makes the grid less steady
)
LARGEST_EXCESS = 1.0  # in logs; caps the pull of one residual, so that an outage leaves the grid as it was
FARTHEST = 1e9  # cells; keeps a coordinate within 32 bits

LOG_NOISE, MOVES, STILL = range(3)  # STILL counts the points before the first move


@uncounted
def cell_width(noise: Floats, residual: float, rounding: float) -> float:
    """The width before this residual, which then advances `noise[3]`.

    The noise is a high running expectile of the residuals' logarithm. Those no larger than `rounding` are
    left out, so a sparse count is measured by the size of its events.
    """
    moved = abs(residual) > rounding
    if not noise[MOVES]:
        if not moved:
            noise[STILL] += not np.isnan(residual)
            return np.inf
        # A first move has no scale to be judged by: the longer the stillness, the larger it counts.
        noise[LOG_NOISE], noise[MOVES] = np.log(abs(residual)), 1
        return float(abs(residual) / CELLS_PER_NOISE / np.sqrt(1 + noise[STILL]))
    width = float(np.exp(noise[LOG_NOISE]) / CELLS_PER_NOISE)
    if moved:
        noise[MOVES] = min(noise[MOVES] + 1, NOISE_MEMORY)
        excess = min(np.log(abs(residual)) - noise[LOG_NOISE], LARGEST_EXCESS)
        noise[LOG_NOISE] += excess * min((TAIL_WEIGHT if excess > 0 else 1) / noise[MOVES], 1)
    return width


@uncounted
def coordinate(cells: float, seed: np.uint64) -> float:
    """A point of the grid near `cells`. A missing value counts as being at the level.

    Without the dither, a regular series would fill a single cell, and rounding into the next would alarm.
    """
    dither = (below(2**16, seed) - below(2**16, mix(seed, 0))) / 2**15  # triangular, within two cells
    return float(np.rint(dither + (0.0 if np.isnan(cells) else min(max(cells, -FARTHEST), FARTHEST))))
