"""Wall clocks: that of the watch, and others whose summer time a series may turn out to follow."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY

Clocks = NDArray[np.int64]  # [zone, time]; seconds on each wall clock, counted from a Monday at midnight

# One zone for each set of dates on which much of the world changes its clocks. A model stores an index.
OTHER_ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Australia/Sydney")

_EPOCH_AFTER_MONDAY = 3 * DAY
_OFFSET_CHANGES_EVERY = 900  # clocks change only on a quarter of an hour


def zones(timezone: str) -> tuple[str, ...]:
    return (timezone, *OTHER_ZONES)


def clocks(times: NDArray[np.int64], timezone: str) -> Clocks:
    """Unix times on the clock of each of `zones`.

    >>> clocks(np.array([0]), "Asia/Tokyo")[0] % DAY // HOUR
    array([9])
    """
    quarters, quarter_of = np.unique(times - times % _OFFSET_CHANGES_EVERY, return_inverse=True)
    offsets = np.array([_offsets(quarter, timezone) for quarter in quarters.tolist()], np.int64)
    offsets = offsets.reshape(len(quarters), len(zones(timezone)))
    return np.ascontiguousarray(times + offsets[quarter_of].T + _EPOCH_AFTER_MONDAY)


@lru_cache(maxsize=2**14)
def _offsets(time: int, timezone: str) -> tuple[int, ...]:
    offsets = (datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset() for zone in zones(timezone))
    return tuple(int(offset.total_seconds()) if offset else 0 for offset in offsets)
