"""Streaming forecasts of a limit, for the entities of one watch."""

from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Arrays, Block, Floats, Indices, Keys, Mask
from oddmeter_models.base.clock import HOUR
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.table import Table, repeated
from oddmeter_models.limits import Outlook, alarm, seasonality, trend
from oddmeter_models.limits.constants import BLOCKS, CONFIRM, HOURS, NOISE_POINTS
from oddmeter_models.limits.state import (
    SIGNS,
    Peaks,
    Side,
    State,
    Stats,
    blank,
    block_seconds,
    note,
    state_of,
)


class _Settings(NamedTuple):
    start: int
    step: int
    width: int  # of a block
    sign: float
    within: int


class _Scratch(NamedTuple):
    hourly: Floats  # one series' hours, less its profile
    spare: Floats


class Forecaster:
    """Any split of time into blocks gives the same outlook.

    >>> days_left = np.arange(30, 20, -1 / 24)[None, None]
    >>> block = Block(np.zeros(1, np.uint64), days_left, start=3600, step=3600)
    >>> outlook = Forecaster("below").advance(block, limit=0, within=21 * 86400)
    >>> round(outlook.seconds[0, -1] / 86400), outlook.danger[0, [-48, -1]].tolist()
    (20, [False, True])
    """

    def __init__(self, side: Side) -> None:
        self.side = side
        self._table = Table(blank())

    def advance(self, block: Block, limit: float | Floats, within: int) -> Outlook:
        """For the block's first feature. `limit` is a number or [entity, time].

        Points that were seen before change nothing, and get the outlook that stands.
        """
        rows = self._table.admit(block.keys)
        outlook = Outlook.unknown(len(rows), block.size)
        outlook.limit[:] = limit
        blind = np.zeros(outlook.danger.shape, bool) if block.blind is None else block.blind
        step = int(block.step)
        _advance(
            np.ascontiguousarray(block.values[:, 0]),
            np.ascontiguousarray(blind),
            rows,
            state_of(self._table.columns),
            _Settings(int(block.start), step, block_seconds(step), SIGNS[self.side], int(within)),
            outlook.limit,
            outlook.seconds,
            outlook.danger,
        )
        return outlook

    def recall(self, past: Arrays) -> None:
        """Learn what `summarise` knows of the time before these entities were first seen here."""
        rows, columns = self._table.admit(past["keys"]), self._table.columns
        new = np.isnan(state_of(columns).stats["born"][rows])
        for name, column in columns.items():
            column[rows[new]] = past[name][new]
        _fill_in(state_of(columns), rows, state_of(past))

    def evict(self, keys: Keys) -> None:
        self._table.evict(keys)

    def state(self) -> Arrays:
        rows = self._table.rows
        return {"keys": self._table.keys} | {name: array[rows] for name, array in self._table.columns.items()}

    def restore(self, state: Arrays) -> None:
        """Continue from `state()`. What was recalled before is kept."""
        recalled, self._table = self.state(), Table(blank())
        self.recall(state)
        self.recall(recalled)


def summarise(block: Block, side: Side) -> Arrays:
    """A history as state for `Forecaster.recall`, so that a new watch knows its series' seasons at once.

    An entity without a point is left out.
    """
    block = block.take(np.flatnonzero(~np.isnan(block.values[:, 0]).all(axis=1)))
    values, times, width = SIGNS[side] * block.values[:, 0], block.times, block_seconds(block.step)
    columns = repeated(blank(), len(values))
    state, present = state_of(columns), ~np.isnan(values)
    last = block.size - 1 - present[:, ::-1].argmax(axis=1)
    origin, stats = values[np.arange(len(values)), last], state.stats
    state.blocks[:] = _peaks(values, times // width, BLOCKS + 1) - origin[:, None]
    state.hours[:] = _peaks(values, times // HOUR, HOURS + 1) - origin[:, None]
    stats["origin"], stats["last"], stats["until"] = origin, 0, block.end
    stats["born"] = times[present.argmax(axis=1)]
    stats["block"], stats["hour"] = times[-1] // width, times[-1] // HOUR
    return {"keys": block.keys} | columns


def _peaks(values: Floats, slot_of: Indices, count: int) -> Floats:
    """Of the newest `count` slots. An empty one repeats the one before."""
    starts, newest = np.flatnonzero(np.diff(slot_of, prepend=-1)), slot_of[-1]
    peaks = np.full((len(values), max(newest - slot_of[0] + 1, count)), np.nan)
    peaks[:, slot_of[starts] - newest - 1] = np.fmax.reduceat(values, starts, axis=1)
    seen = np.maximum.accumulate(np.where(np.isnan(peaks), 0, np.arange(peaks.shape[1])), axis=1)
    return np.take_along_axis(peaks, seen[:, -count:], axis=1)


@kernel
def _fill_in(state: State, rows: Indices, past: State) -> None:
    """Give each of `rows` what its row of `past` knows of the time before it was born."""
    for entity, row in enumerate(rows):
        stats, old = state.stats[row], past.stats[entity]
        if old.born < stats.born:
            offset = old.origin - stats.origin
            _fill(state.blocks[row], past.blocks[entity], int(stats.block - old.block), offset)
            _fill(state.hours[row], past.hours[entity], int(stats.hour - old.hour), offset)
            stats.born, stats.learnt, stats.due = old.born, np.nan, np.nan


@uncounted
def _fill(peaks: Peaks, old: Peaks, lag: int, offset: float) -> None:
    for at in range(max(-lag, 0), len(peaks)):
        if np.isnan(peaks[at]):
            peaks[at] = old[min(at + lag, len(old) - 1)] + offset


@kernel
def _advance(
    values: Floats,
    blind: Mask,
    rows: Indices,
    state: State,
    settings: _Settings,
    limits: Floats,  # [entity, time], as are the two results; a brief gap in it is filled
    seconds: Floats,
    in_danger: Mask,
) -> None:
    step, sign = settings.step, settings.sign
    patience = max(CONFIRM, 2 * step)
    scratch = _Scratch(np.empty(HOURS), np.empty(BLOCKS + 1))
    for entity, row in enumerate(rows):
        stats, is_adjusted = state.stats[row], False
        for time in range(values.shape[1]):
            now, value = settings.start + time * step, sign * values[entity, time]
            is_new = now >= stats.until
            if is_new:
                waited = 0 if blind[entity, time] else step
                _follow_limit(stats, sign * limits[entity, time], waited)
                stats.until, stats.silent = now + step, stats.silent + waited
                if not np.isnan(value):
                    is_adjusted = _take(state, row, now, value, settings.width, is_adjusted, scratch)
            if max(stats.silent, stats.limit_silent) > patience:
                alarm.end(stats)
                continue
            limit = stats.limit - stats.origin
            left = 0.0 if stats.last >= limit else np.maximum(stats.due - now, step)
            if is_new and not np.isnan(value):
                alarm.judge(stats, now, left, limit - stats.last, limit, settings.within)
            limits[entity, time], seconds[entity, time] = sign * stats.limit, left
            in_danger[entity, time] = stats.danger > 0


@uncounted
def _follow_limit(stats: Stats, limit: float, waited: int) -> None:
    """A limit that keeps moving one way, as the clock does, counts as the series moving the other way."""
    if np.isnan(limit):
        stats.limit_silent += waited
        return
    change, before = limit - stats.limit, stats.limit_change
    if change * before > 0:
        stats.origin += change if abs(change) < abs(before) else before
    stats.limit, stats.limit_change, stats.limit_silent = limit, change, 0


@uncounted
def _take(
    state: State, row: int, now: int, value: float, width: int, is_adjusted: bool, scratch: _Scratch
) -> bool:
    """Note a point, and forecast if it begins a block. Tells whether `scratch` now has this row's hours."""
    stats, blocks, hours = state.stats[row], state.blocks[row], state.hours[row]
    if np.isnan(stats.born):
        stats.origin, stats.born = value, now
    level, block, hour = value - stats.origin, now // width, now // HOUR
    is_due = block != stats.block or hour != stats.hour or np.isnan(stats.due)
    note(blocks, block - int(stats.block), stats.last, level)
    note(hours, hour - int(stats.hour), stats.last, level)
    _note_noise(stats, level - stats.last)
    stats.last, stats.silent, stats.block, stats.hour = level, 0, block, hour
    if not is_due:
        return is_adjusted
    profile, limit = state.profile[row], stats.limit - stats.origin
    if stats.learnt != hour:
        seasonality.learn(stats, hours, profile, scratch.hourly, scratch.spare)
    elif not is_adjusted:
        seasonality.adjust(hours, hour, HOUR, profile, scratch.hourly)
    trend.forecast(stats, blocks, scratch.hourly, profile, limit, width, scratch.spare)
    return True


@uncounted
def _note_noise(stats: Stats, change: float) -> None:
    """Half the mean second difference: about the standard deviation, whatever the slope."""
    bend = abs(change - stats.change)
    if not np.isnan(bend):
        stats.noise += (bend / 2 - stats.noise) / NOISE_POINTS
    stats.change = change
