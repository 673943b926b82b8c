"""What is kept of each series. Levels are relative to `origin`, so that single precision is enough."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.base.table import blank_record, records
from oddmeter_models.limits.constants import BLOCK, BLOCKS, HOURS

Side = Literal["above", "below"]
SIGNS = {"above": 1.0, "below": -1.0}

STATS = np.dtype(
    [
        (name, np.float64)
        for name in (
            *(
                "origin",
                "last",
                "change",
                "noise",
                "silent",
                "until",
            ),  # `until` is the time after the newest point
            *("born", "block", "hour"),  # `block` and `hour` are those in progress
            *("limit", "limit_change", "limit_silent"),
            *("learnt", "drawdown", "steepest", "trough", "fell", "lowest"),  # see `seasonality.learn`
            *("due", "trusted", "segment", "level", "ripple"),  # see `trend.forecast`
            *("danger", "since", "cleaned", "worst", "closest", "last_segment"),  # see `alarm.judge`
        )
    ]
)
Stats = Any  # a record of STATS
Peaks = NDArray[np.float32]  # oldest first, and NaN before the series began; the last is in progress


class State(NamedTuple):
    stats: NDArray[Any]  # [row]
    blocks: Peaks  # [row, BLOCKS + 1]
    hours: Peaks  # [row, HOURS + 1]
    profile: NDArray[np.float32]  # [row, hour of the day in UTC]


def blank() -> Arrays:
    return {
        "stats": blank_record(
            STATS, danger=0, noise=0, silent=np.inf, limit_silent=np.inf, until=0, block=0, hour=0
        ),
        "blocks": np.full(BLOCKS + 1, np.nan, np.float32),
        "hours": np.full(HOURS + 1, np.nan, np.float32),
        "profile": np.zeros(24, np.float32),
    }


def state_of(columns: Arrays) -> State:
    return State(records(columns["stats"], STATS), *(columns[name] for name in State._fields[1:]))


def block_seconds(step: int) -> int:
    return -(-BLOCK // step) * step


@uncounted
def note(peaks: Peaks, passed: int, last: float, level: float) -> None:
    """Add a point, `passed` slots after the `last`. A series stands still in a gap."""
    size = len(peaks)
    if passed > 0:
        for at in range(size - 1):
            peaks[at] = peaks[at + passed] if at + passed < size else last
        peaks[size - 1] = level
    elif not level <= peaks[size - 1]:
        peaks[size - 1] = level
