"""The time until a series reaches a limit, and whether that is a danger.

A limit is reached by a series' peaks, so they are all that is remembered. `seasonality` learns what the
series does anyway, `trend` extrapolates what is left, and `alarm` adds hysteresis to that forecast.
Within these modules a limit is always above: a series that runs down to one is negated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddmeter_models.base.block import Floats, Mask


@dataclass(frozen=True)
class Outlook:
    """What the forecast gives. Each array is [entity, time]."""

    seconds: Floats  # to the limit: 0 at or past it, infinite if not heading there, NaN if unknown
    danger: Mask
    limit: Floats  # NaN if unknown

    @classmethod
    def unknown(cls, entities: int, size: int) -> Self:
        shape = entities, size
        return cls(np.full(shape, np.nan), np.zeros(shape, bool), np.full(shape, np.nan))

    def at(self, times: slice) -> Self:
        """A copy."""
        return type(self)(*(array[:, times].copy() for array in vars(self).values()))
