"""The points to score, with the few that came before them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from propcache import cached_property

from oddmeter_models.base.block import Block, Floats, Keys
from oddmeter_models.base.clock import HOUR, WEEK, Clocks, clocks
from oddmeter_models.base.robust import rolling_median
from oddmeter_models.constants import POINTS
from oddmeter_models.options import VOLUME


@dataclass(frozen=True)
class Window:
    keys: Keys  # [entity]
    padded: Floats  # [entity, feature, lead + time]
    lead: int
    times: NDArray[np.int64]  # [time], Unix seconds
    step: int
    timezone: str
    volume: Floats | None = None  # [entity, lead + time]

    @classmethod
    def without_past(cls, block: Block, lead: int, timezone: str) -> "Window":
        padded = np.pad(block.values, ((0, 0), (0, 0), (lead, 0)), constant_values=np.nan)
        if (volume := block.auxiliary.get(VOLUME)) is not None:
            volume = np.pad(volume, ((0, 0), (lead, 0)), constant_values=np.nan)
        return cls(block.keys, padded, lead, block.times, block.step, timezone, volume)

    def newest(self, steps: int) -> "Window":
        if steps >= len(self.times):
            return self
        kept = slice(-steps - self.lead, None)
        volume = None if self.volume is None else self.volume[:, kept]
        return replace(self, padded=self.padded[:, :, kept], times=self.times[-steps:], volume=volume)

    @property
    def values(self) -> Floats:
        """[entity, feature, time]"""
        return self.padded[:, :, self.lead :]

    @cached_property
    def series(self) -> Floats:
        """[series, time]: every feature of every entity is one series."""
        return np.ascontiguousarray(self.values).reshape(-1, len(self.times))

    @cached_property
    def clocks(self) -> Clocks:
        """Counted from the last Monday at midnight before the window."""
        seconds = clocks(self.times, self.timezone)
        since_monday: Clocks = seconds - seconds.min() // WEEK * WEEK
        return since_monday

    @cached_property
    def hours(self) -> NDArray[np.int64]:
        """[zone, time]"""
        return self.clocks // HOUR

    @cached_property
    def jumps(self) -> Floats:
        """[series, time]: each point less its `level`."""
        return self.series - self.level.reshape(self.series.shape)

    @cached_property
    def level(self) -> Floats:
        """[entity, feature, time]: the median of the points just before each point."""
        return rolling_median(self.padded[:, :, self.lead - POINTS :], POINTS)
