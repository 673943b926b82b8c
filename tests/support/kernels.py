"""Compiles the detectors' kernels into numba's cache, by fitting and scoring a little noise with each."""

import numpy as np

from oddmeter_models.base.block import Block
from oddmeter_models.fitting import fit
from oddmeter_models.options import (
    DonutOptions,
    GaussianOptions,
    Policy,
    Recipe,
    RrcfOptions,
    SeasonalOptions,
)
from oddmeter_models.scorer import Scorer

if __name__ == "__main__":
    recipe = Recipe((SeasonalOptions(), DonutOptions(), GaussianOptions(), RrcfOptions()))
    values = np.random.default_rng(0).normal(100, 1, (3, 1, 5000))
    block, now = Block(np.arange(3, dtype=np.uint64), values, 0, 60), 4900 * 60
    scorer = Scorer(recipe)
    scorer.score(block.between(now - 6000, now), Policy())
    scorer.adopt(fit(recipe, block.between(0, now)))
    scorer.score(block.between(now, block.end), Policy())
