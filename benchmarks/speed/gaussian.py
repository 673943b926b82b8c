"""The Gaussian beside scikit-learn's, looped over entities.

Ours is the whole of `fit` and `Scorer`: a baseline for each feature, two Gaussians and calibration.
`EllipticEnvelope` is scikit-learn's detector, and like ours is robust to incidents in the history.
`LedoitWolf` only shrinks the covariance, and is given a threshold by one pass over the history.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from sklearn.covariance import EllipticEnvelope, LedoitWolf

from benchmarks.speed.measure import Row, cpu_seconds
from oddmeter_models.base.block import Block, Floats, Indices, Keys
from oddmeter_models.base.robust import quantile
from oddmeter_models.detectors.gaussian.density import distances, fit_precision, standardise
from oddmeter_models.detectors.gaussian.detector import LEVEL_RIDGE
from oddmeter_models.fitting import fit
from oddmeter_models.options import GaussianOptions, Policy, Recipe, SeasonalOptions, default_detectors
from oddmeter_models.scorer import Scorer

ENTITIES, FEATURES = 2000, 20
RECIPE, SEASONAL = Recipe((GaussianOptions(),), FEATURES), Recipe((SeasonalOptions(),), FEATURES)
DAY = 1440
HISTORY = 2 * DAY
KINDS = 20  # distinct histories, which the entities take in turn so that memory stays small
FITTED = 100  # entities; the time is scaled from these, and their models are repeated
TICKS = 5
RARE = 0.001
WIDE_ENTITIES = 10


@dataclass(frozen=True)
class _Fleet:
    keys: Keys
    kinds: Floats  # [kind, feature, time]

    def take(self, rows: Indices) -> Block:
        return Block(self.keys[rows], self.kinds[rows % KINDS], 0, RECIPE.step)


def rows() -> Iterator[Row]:
    keys = np.arange(ENTITIES, dtype=np.uint64)
    load = 100 + 30 * np.sin(2 * np.pi * np.arange(HISTORY + DAY) / DAY)
    values = load + np.random.default_rng(0).normal(0, 2, (KINDS, FEATURES, len(load)))
    past = np.ascontiguousarray(values[:, :, :HISTORY])
    tables = [np.ascontiguousarray(kind.T) for kind in past]
    fit(RECIPE, _Fleet(keys[:1], past))  # compiles the kernels

    scorer, model, peers = Scorer(RECIPE), {}, []
    ours = cpu_seconds(lambda: model.update(fit(RECIPE, _Fleet(keys[:FITTED], past))), 1) * ENTITIES / FITTED
    own = {name: array[keys % FITTED] for name, array in model.items() if name.startswith("own/")}
    scorer.adopt(model | own | {"keys": keys})
    shrunk = cpu_seconds(lambda: peers.extend(_shrunk(tables[key % KINDS]) for key in keys), repeats=1)
    robust = cpu_seconds(lambda: EllipticEnvelope(contamination=RARE, random_state=0).fit(tables[0]))
    work = f"Gaussian fit, {ENTITIES:,} entities x {FEATURES} features x 2 days, scaled from {FITTED}"
    yield Row(work, ours, "s", f"EllipticEnvelope (one entity x {ENTITIES:,})", robust * ENTITIES, "3x")
    yield Row(work, ours, "s", "LedoitWolf", shrunk, "1x")
    seasonal = cpu_seconds(lambda: fit(SEASONAL, _Fleet(keys[:FITTED], past)), 1) * ENTITIES / FITTED
    yield Row(
        "The same, less the fit of `seasonal`, which every watch has",
        ours - seasonal,
        "s",
        "LedoitWolf",
        shrunk,
    )
    alone = cpu_seconds(lambda: [_one_gaussian(past) for _ in range(ENTITIES // KINDS)], repeats=1)
    yield Row("The same, one Gaussian and its threshold alone", alone, "s", "LedoitWolf", shrunk, "3x")

    points, clock = values[keys % KINDS, :, HISTORY : HISTORY + 20 * TICKS], count()

    def our_tick() -> None:
        time = next(clock)
        scorer.score(Block(keys, points[:, :, [time]], (HISTORY + time) * RECIPE.step, RECIPE.step), Policy())

    def their_tick() -> list[Floats]:
        newest = points[:, None, :, 0]
        return [peer.mahalanobis(point) / limit for (peer, limit), point in zip(peers, newest, strict=True)]

    for _ in range(scorer.warm_up):
        our_tick()
    ours, theirs = (1000 * cpu_seconds(tick, TICKS) for tick in (our_tick, their_tick))
    yield Row(
        f"Gaussian tick, {ENTITIES:,} entities x {FEATURES} features", ours, "ms", "LedoitWolf", theirs, "20x"
    )


def wide() -> Iterator[Row]:
    """The default for joined watches, with ten times the features, and with gaps to marginalise."""
    for features, missing in ((20, 0.0), (200, 0.0), (200, 0.01), (200, 0.5)):
        yield from _wide(features, missing)


def _wide(features: int, missing: float) -> Iterator[Row]:
    random, recipe = np.random.default_rng(0), Recipe(default_detectors(features), features)
    values = random.normal(100, 2, (WIDE_ENTITIES, features, HISTORY + DAY))
    values[random.random(values.shape) < missing] = np.nan
    block, scorer = Block(np.arange(WIDE_ENTITIES, dtype=np.uint64), values, 0, recipe.step), Scorer(recipe)
    past, times = block.between(0, HISTORY * recipe.step), iter(block.times[HISTORY:].tolist())
    fit(recipe, past.take(np.arange(1)))  # compiles the kernels

    def tick() -> None:
        time = next(times)
        scorer.score(block.between(time, time + recipe.step), Policy())

    work = f"Joined default, {WIDE_ENTITIES} entities x {features} features x 2 days, {missing:.0%} missing"
    yield Row(f"{work}: fit", cpu_seconds(lambda: scorer.adopt(fit(recipe, past)), repeats=1), "s")
    yield Row("The same: tick", 1000 * cpu_seconds(tick, TICKS), "ms")


def _one_gaussian(past: Floats) -> Floats:
    """The work of `_shrunk`, by the functions that the detector is built on."""
    rows = np.arange(len(past))
    z = standardise(past - past.mean(axis=2, keepdims=True), past.std(axis=2))
    distance, _ = distances(z, fit_precision(z, LEVEL_RIDGE, full=True), rows)
    return quantile(distance, 1 - RARE)


def _shrunk(table: Floats) -> tuple[LedoitWolf, float]:
    gaussian = LedoitWolf().fit(table)
    return gaussian, np.quantile(gaussian.mahalanobis(table), 1 - RARE)
