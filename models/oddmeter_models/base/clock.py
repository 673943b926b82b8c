"""Wall clocks: that of the watch, and others whose summer time a series may turn out to follow."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.options import Spans

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY

Clocks = NDArray[np.int64]  # [zone, time]; seconds on each wall clock, counted from a Monday at midnight

# One zone for each set of dates on which much of the world changes its clocks. A model stores an index.
OTHER_ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Australia/Sydney")

_EPOCH_AFTER_MONDAY = 3 * DAY
QUARTER = 900  # of an hour; clocks change only on one


def zones(timezone: str) -> tuple[str, ...]:
    return (timezone, *OTHER_ZONES)


def clocks(times: NDArray[np.int64], timezone: str) -> Clocks:
    """Unix times on the clock of each of `zones`.

    >>> clocks(np.array([0]), "Asia/Tokyo")[0] % DAY // HOUR
    array([9])
    """
    days, day_of = np.unique(times - times % DAY, return_inverse=True)
    offsets = _offsets(days, timezone)[day_of]
    changing = (_offsets(days + DAY, timezone)[day_of] != offsets).any(axis=1)
    quarters, quarter_of = np.unique(times[changing] // QUARTER * QUARTER, return_inverse=True)
    offsets[changing] = _offsets(quarters, timezone)[quarter_of]
    return np.ascontiguousarray(times + offsets.T + _EPOCH_AFTER_MONDAY)


def within(spans: Spans, times: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which times lie at the start of a span or later, but before its end."""
    inside = np.zeros(len(times), bool)
    for start, end in spans:
        inside |= (times >= start) & (times < end)
    return inside


def _offsets(times: NDArray[np.int64], timezone: str) -> NDArray[np.int64]:
    """[time, zone]"""
    names = zones(timezone)
    moments = (datetime.fromtimestamp(time, ZoneInfo(name)) for time in times.tolist() for name in names)
    seconds = [(moment.utcoffset() or timedelta()).total_seconds() for moment in moments]
    return np.array(seconds, np.int64).reshape(len(times), len(names))
