"""Donut's scoring, against the paper's recipe written plainly in torch, and what it adds to a fit."""

from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.speed.measure import Row, cpu_seconds
from oddmeter_models.base.block import Arrays, Block
from oddmeter_models.detectors.donut.network import Network
from oddmeter_models.fitting import fit
from oddmeter_models.options import DonutOptions, Policy, Recipe, SeasonalOptions, default_detectors
from oddmeter_models.scorer import Scorer
from tests.support.donut import Reference

SERIES, HISTORY, SCORED, MISSING = 200, 2880, 2880, 0.01
DAY, SMALL = 1440, 5
PLAIN_POINTS, PLAIN_BATCH = 192, 16


def fleet(size: int) -> Block:
    random, time = np.random.default_rng(0), np.arange(size)
    phase, speed = random.uniform(0, 6, (SERIES, 1)), random.integers(1, 4, (SERIES, 1))
    values = (
        100 + 40 * np.sin(speed * time * 2 * np.pi / 1440 + phase) + random.normal(size=(SERIES, len(time)))
    )
    values[random.random(values.shape) < MISSING] = np.nan
    return Block(np.arange(SERIES, dtype=np.uint64), values[:, None], 0, 60)


def ours(block: Block, options: DonutOptions) -> float:
    """Points a CPU-second, from values to calibrated scores."""
    recipe = Recipe((options,))
    model = fit(recipe, block.between(0, HISTORY * 60))
    future = block.between(HISTORY * 60, block.end)

    def score() -> None:
        scorer = Scorer(recipe)
        scorer.adopt(model)
        scorer.score(future, Policy())

    return future.values.size / cpu_seconds(score)


@torch.no_grad()
def plain(series: np.ndarray) -> float:
    """Points a CPU-second: ten rounds of MCMC, then 1,024 draws of z, each decoded in full."""
    options = DonutOptions(variant="paper")
    network = Reference(Network(options))
    standard = torch.tensor((series - np.nanmean(series)) / np.nanstd(series), dtype=torch.float32)

    def score() -> None:
        for windows in standard.unfold(0, options.window, 1)[:PLAIN_POINTS].split(PLAIN_BATCH):
            x = windows.nan_to_num()
            for _ in range(options.mcmc):
                redrawn = network.p_x_given_z(network.q_z_given_x(x).sample()).sample()
                x = torch.where(windows.isnan(), redrawn, x)
            z = network.q_z_given_x(x).sample((options.samples,))
            network.p_x_given_z(z).log_prob(x)[..., -1].mean(dim=0)

    return PLAIN_POINTS / cpu_seconds(score)


def added(block: Block, previous: Arrays | None = None, repeats: int = 1) -> float:
    """The CPU-seconds by which a default fit exceeds one of `seasonal` alone."""
    default, seasonal = Recipe(default_detectors(1)), Recipe((SeasonalOptions(),))
    whole = cpu_seconds(lambda: fit(default, block, previous), repeats)
    return whole - cpu_seconds(lambda: fit(seasonal, block), repeats)


def rows() -> Iterator[Row]:
    block = fleet(HISTORY + SCORED)
    yield Row(
        "Donut scoring, 1% of points missing, MCMC on",
        ours(block, DonutOptions()),
        "points/s",
        "plain torch, 1,024 samples",
        plain(block.values[0, 0]),
        "300,000 points/s; 20x",
    )
    block = fleet(14 * DAY)
    small = block.take(np.arange(SMALL))
    yield Row(
        f"Donut's part of a first fit, {SMALL} series x 14 days", added(small, repeats=3), "s", target="0.3 s"
    )
    yield Row(f"The same, {SERIES} series", added(block), "s")
    each = 1000 * added(block, fit(Recipe(default_detectors(1)), block)) / SERIES
    yield Row("The same for each series, once the networks are trained", each, "ms", target="4 ms")
