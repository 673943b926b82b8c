"""Made-up shares of a capacity, a point a minute. Half of each family run out, and half never do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from oddmeter_models.base.block import Floats, Indices

HOUR, DAY = 60, 1440
HISTORY, SIZE = 14 * DAY, 28 * DAY
MINUTES = np.arange(SIZE)


def wander(rng: Generator, size: float, minutes: float) -> Floats:
    keep = np.exp(-1 / minutes)
    return lfilter([size * np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=SIZE))


def teeth(rng: Generator, period: float, jitter: float, fails_at: int = SIZE) -> Floats:
    """Growth of about 1 in a period, at a rate that wanders. No clean-up comes after `fails_at`."""
    grown = np.cumsum(np.exp(wander(rng, 0.15, 120))) / period
    times = np.arange(rng.uniform(0, period), SIZE, period)
    times = (times + rng.uniform(0, jitter, len(times))).astype(int)
    cleaned = np.zeros(SIZE, int)
    cleaned[times[times < fails_at]] = times[times < fails_at]
    return grown - grown[np.maximum.accumulate(cleaned)]


def daily_sawtooth(rng: Generator, fails_at: int = SIZE) -> Floats:
    return teeth(rng, DAY, 30, fails_at)


def other_sawtooth(rng: Generator, fails_at: int = SIZE) -> Floats:
    period = np.exp(rng.uniform(np.log(2 * HOUR), np.log(7 * DAY)))
    return teeth(rng, period, period / 10, fails_at)


def seasonal(rng: Generator) -> Floats:
    time = MINUTES + rng.integers(7 * DAY)
    day = (0.5 - 0.5 * np.cos(2 * np.pi * time / DAY)) ** rng.uniform(1, 3)
    weekend = np.where(time // DAY % 7 < 5, 1, rng.uniform(0.4, 1))
    return day * weekend * np.exp(wander(rng, 0.05, 600)) + wander(rng, 0.02, 10)


def nightly_job(rng: Generator) -> Floats:
    """Temporary files that grow for up to three hours, and are then deleted."""
    values, length = np.zeros(SIZE + 2 * DAY), int(rng.integers(HOUR // 2, 3 * HOUR))
    for start in range(rng.integers(DAY), SIZE, DAY):
        start += rng.integers(20)
        values[start : start + length] = np.linspace(0, rng.uniform(0.8, 1), length)
    return values[:SIZE]


def steps(rng: Generator) -> Floats:
    """Large files come and go."""
    return rng.random(40)[np.searchsorted(np.sort(rng.integers(SIZE, size=39)), MINUTES)]


SHAPES: dict[str, Callable[..., Floats]] = {
    "Daily sawtooth": daily_sawtooth,
    "Sawtooth of 2 hours to 7 days": other_sawtooth,
    "Daily and weekly season": seasonal,
    "Nightly job": nightly_job,
    "Steps": steps,
}


@dataclass(frozen=True)
class Family:
    values: Floats  # [series, minute]; the limit is 1
    healthy: Floats  # as they would have been without their faults
    onset: Indices  # [series]; when its fault begins, or SIZE
    full: Indices  # [series]; when it first reaches the limit, or SIZE


def family(name: str, count: int, seed: int) -> Family:
    """A fault is growth that uses up the headroom in 3 hours to 5 days, or a clean-up that stops."""
    rng, shape = np.random.default_rng([seed, list(SHAPES).index(name)]), SHAPES[name]
    (values, healthy), onsets = np.empty((2, count, SIZE)), np.full(count, SIZE)
    for series in range(count):
        peak, swing, twin = rng.uniform(0.5, 0.88), rng.uniform(0.05, 0.45), rng.integers(2**32)
        usual, fault = shape(np.random.default_rng(twin)), np.zeros(SIZE)
        scale, onset = swing / usual.max(), int(rng.integers(HISTORY + DAY, SIZE - 7 * DAY))
        if series % 6 == 1 and "awtooth" in name:
            fault = scale * (shape(np.random.default_rng(twin), onset) - usual)
        elif series % 2:
            minutes = np.exp(rng.uniform(np.log(3 * HOUR), np.log(5 * DAY)))
            fault = (1 - peak + swing / 2) * np.maximum(MINUTES - onset, 0) / minutes
        trend = rng.uniform(0, 0.05) * (MINUTES / SIZE - 1)
        healthy[series] = peak - swing + scale * usual + trend + wander(rng, 0.001, 20)
        values[series] = healthy[series] + fault
        onsets[series] = np.argmax(fault > 0) if fault.any() else SIZE
    reached = values >= 1
    full = np.where(reached.any(axis=1), reached.argmax(axis=1), SIZE)
    return Family(np.minimum(values, 1), healthy, onsets, full)
