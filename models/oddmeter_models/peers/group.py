"""A group of siblings as one series, their median, and a sibling as its distance from that."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddmeter_models.base.block import Arrays, Block, Floats, Indices, Keys
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.robust import insert
from oddmeter_models.base.window import Window
from oddmeter_models.episodes import tracked
from oddmeter_models.episodes.point import Inputs
from oddmeter_models.evidence.sampling import Sample
from oddmeter_models.forecast.transform import Transform
from oddmeter_models.options import VOLUME

MEDIAN_EFFICIENCY = 2 / np.pi  # against a mean, of three or more
FEW = 32  # values are sorted by insertion, which allocates nothing


@dataclass(frozen=True)
class GroupMedians:
    """[group, time] each."""

    median: Floats
    count: Floats  # of the siblings that have a point
    volume: Floats  # the events that the median is worth

    @classmethod
    def of(cls, values: Floats, volume: Floats | None, group_of: Indices, groups: int) -> Self:
        """From `values` and `volume` [sibling, time]."""
        order = np.argsort(group_of, kind="stable")
        borders = np.searchsorted(group_of[order], np.arange(groups + 1))
        low, high, count = _middles(values[order], borders)
        if volume is None:
            return cls((low + high) / 2, count, np.full(count.shape, np.nan))
        typical = _middles(np.where(np.isnan(values), np.nan, volume)[order], borders)[0]
        return cls((low + high) / 2, count, typical * count * np.where(count > 2, MEDIAN_EFFICIENCY, 1))

    def block(self, keys: Keys, start: int, step: int) -> Block:
        return Block(keys, self.median[:, None], start, step, auxiliary={VOLUME: self.volume})


def transform_of(fitted: Arrays, rows: Indices) -> Transform:
    """Logarithms where the group has them. Otherwise the series' units, which no new fit changes."""
    log, scale, high = (fitted[name][rows] for name in ("log", "scale", "high"))
    return Transform(np.zeros(len(rows)), np.where(log, scale, 1), log, high)


def against(median: Floats, window: Window, transform: Transform, sample: Sample, rows: Indices) -> Inputs:
    """The siblings of a window, with their group's `median` [series, time] for a forecast."""
    exact, resets = np.zeros(median.shape), np.zeros(median.shape, bool)
    profile, zones = transform.forward(np.ascontiguousarray(median)), np.zeros(len(rows), np.intp)
    return Inputs(window.series, transform, profile, exact, exact, resets, window.hours, zones, rows, sample)


def joint_volume(sibling: Floats, median: Floats) -> Floats:
    """Of the distance between the two, which has the sampling errors of both."""
    return 1 / (1 / np.maximum(sibling, 1) + 1 / np.maximum(median, 1))


def begin(state: Arrays, rows: Indices, levels: Floats, now: int) -> None:
    """Remember these siblings as always having been at `levels`, so a first point is judged in full."""
    for name, blank in tracked.blank_state().items():
        state[name][rows] = levels[:, None] if name in ("points", "blocks", "medians") else blank
    state["newest"][rows] = now - 1


@kernel
def _middles(values: Floats, borders: Indices) -> Floats:
    """[3, group, time]: the two middle values of the rows between the borders, and how many are known."""
    result = np.full((3, len(borders) - 1, values.shape[1]), np.nan)
    known = np.empty(len(values))
    for group in range(len(borders) - 1):
        for time in range(values.shape[1]):
            count = 0
            for row in range(borders[group], borders[group + 1]):
                known[count] = values[row, time]
                count += not np.isnan(values[row, time])
            result[2, group, time] = count
            if count > FEW:
                known[:count].sort()
            else:
                for at in range(1, count):
                    insert(known, at, known[at])
            if count:
                result[0, group, time], result[1, group, time] = known[(count - 1) // 2], known[count // 2]
    return result
