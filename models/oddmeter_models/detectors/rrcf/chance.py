"""Random numbers that need no state, so that a result depends on neither batching nor restarts."""

import numpy as np

from oddmeter_models.base.compiled import kernel


@kernel
def mix(seed: np.uint64, number: int) -> np.uint64:
    """An independent seed for each number, by SplitMix64."""
    bits = np.uint64(seed) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def below(limit: int, seed: np.uint64) -> int:
    """A uniform whole number from 0 to `limit` - 1."""
    return int(np.int64((seed >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))
