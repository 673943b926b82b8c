"""ROCKA on a fleet with a week of one-minute points."""

from collections.abc import Iterator

import numpy as np

from benchmarks.speed.measure import Row, cpu_seconds
from oddmeter_models.detectors.donut import rocka

STEP, DAY = 60, 1440
BATCH, FLEET = 1000, 100_000
SHAPES = 5


def rows() -> Iterator[Row]:
    cycles_a_day = 1 + np.arange(BATCH)[:, None] % SHAPES
    values = np.sin(2 * np.pi * cycles_a_day * np.arange(7 * DAY) / DAY)
    values += np.random.default_rng(0).normal(0, 0.2, values.shape)
    sample = values[: rocka.SAMPLE_SIZE]
    centroids = rocka.find_centroids(sample, STEP)

    def assign_fleet() -> None:
        for _ in range(FLEET // BATCH):
            rocka.assign(values, STEP, centroids)

    yield Row(
        f"ROCKA, cluster {len(sample)} series", cpu_seconds(lambda: rocka.find_centroids(sample, STEP)), "s"
    )
    yield Row(f"ROCKA, assign {FLEET:,} series to {len(centroids)} shapes", cpu_seconds(assign_fleet, 1), "s")
