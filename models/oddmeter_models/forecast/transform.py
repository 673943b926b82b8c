"""A variance-stabilising transform: logarithmic where noise and faults grow with the level."""

from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Floats, Indices, Mask
from oddmeter_models.base.compiled import kernel, uncounted

FARTHEST = 1e150  # far from overflow even when squared


class Transform(NamedTuple):
    """y = (x - centre) / scale, and then log(1 + y) if `log`. Each is [series].

    >>> Transform(np.zeros(1), np.ones(1), np.array([True]), np.ones(1)).forward(np.array([[0, np.e - 1]]))
    array([[0., 1.]])
    """

    centre: Floats
    scale: Floats
    log: Mask
    high: Floats  # transformed; what the series is under most of the time

    def forward(self, values: Floats) -> Floats:
        return _each(self, values, False)

    def inverse(self, values: Floats) -> Floats:
        return _each(self, values, True)

    def gain(self, levels: Floats) -> Floats:
        return _gains(self, levels)

    def take(self, rows: Indices) -> "Transform":
        return Transform(self.centre[rows], self.scale[rows], self.log[rows], self.high[rows])


@uncounted
def forward(transform: Transform, series: int, value: float) -> float:
    scaled = (value - transform.centre[series]) / transform.scale[series]
    scaled = np.copysign(FARTHEST, scaled) if abs(scaled) > FARTHEST else scaled
    return float(np.log(1 + scaled) if transform.log[series] and scaled > 0 else scaled)


@uncounted
def inverse(transform: Transform, series: int, value: float) -> float:
    scaled = np.exp(value) - 1 if transform.log[series] and value > 0 else value
    return float(transform.centre[series] + transform.scale[series] * scaled)


@uncounted
def gain(transform: Transform, series: int, level: float, profile: float) -> float:
    """What a point's noise is measured in, at a `level` from its `profile`.

    The calibration knows the noise of each hour. Above the profile, or in a job, it grows in proportion.
    """
    above = max(level, 0) + max(profile - transform.high[series], 0)
    return float(transform.scale[series] * (np.exp(max(0.0, above)) if transform.log[series] else 1))


@kernel
def _gains(transform: Transform, levels: Floats) -> Floats:
    return np.array([gain(transform, series, levels[series], 0.0) for series in range(len(levels))])


@kernel
def _each(transform: Transform, values: Floats, back: bool) -> Floats:
    result = np.empty(values.shape)
    for series in range(len(values)):
        for time in range(values.shape[1]):
            value = values[series, time]
            result[series, time] = (
                inverse(transform, series, value) if back else forward(transform, series, value)
            )
    return result
