"""What the forecast of a limit gives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddmeter_models.base.block import Floats, Mask


@dataclass(frozen=True)
class Outlook:
    """Each array is [entity, time]."""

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
