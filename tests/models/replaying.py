"""Fit and score plain arrays, the way the pipeline does."""

from dataclasses import fields

import numpy as np

from oddmeter_models.base.block import Block
from oddmeter_models.base.scores import Scores
from oddmeter_models.fitting import fit
from oddmeter_models.options import Policy, Recipe, default_detectors
from oddmeter_models.scorer import Scorer

MINUTE, HOUR, DAY = 60, 3600, 86400
MONDAY = 1_767_571_200


def block_of(values, start=MONDAY, step=MINUTE, incidents=None):
    """`values` is [series, time]."""
    return Block(np.arange(len(values), dtype=np.uint64), values[:, None], start, step, incidents)


def replay(values, history, *, detectors=None, refit=None, policy=None, timezone="UTC", **grid):
    """The scores after the first `history` steps, with a new model every `refit` steps."""
    block = block_of(values, **grid)
    recipe, policy = Recipe(detectors or default_detectors(1), 1, block.step, timezone), policy or Policy()
    scorer, model, parts, refit = Scorer(recipe), None, [], refit or block.size
    for now in block.times[history::refit].tolist():
        model = fit(recipe, block.between(now - history * block.step, now), model)
        scorer.adopt(model)
        if not parts:
            scorer.score(block.between(now - scorer.warm_up * block.step, now), policy)
        parts.append(scorer.score(block.between(now, now + refit * block.step), policy))
    timed = [field.name for field in fields(Scores) if field.name not in ("by_detector", "young")]
    joined = {name: np.concatenate([getattr(part, name) for part in parts], axis=-1) for name in timed}
    return Scores(**joined, by_detector={}, young=parts[-1].young)


def traffic(days, series=1, seed=0):
    """[series, minute]: between 250 at midnight and 750 at noon, with a noise of 2%."""
    days = np.arange(days * DAY // MINUTE) * MINUTE / DAY
    noise = np.random.default_rng(seed).normal(1, 0.02, (series, len(days)))
    return (500 - 250 * np.cos(2 * np.pi * days)) * noise
