"""Streaming forecasts of a limit, for the entities of one watch."""

from typing import NamedTuple

import numpy as np

from oddmeter_models.base.block import Arrays, Block, Floats, Indices, Keys, Mask
from oddmeter_models.base.clock import HOUR
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.table import Table
from oddmeter_models.limits import climbs, danger, habits, history
from oddmeter_models.limits.constants import BLOCKS, CONFIRM, HOURS
from oddmeter_models.limits.outlook import Outlook
from oddmeter_models.limits.state import SIGNS, Course, Side, State, blank, block_seconds, note, state_of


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
        """Learn what `history.summarise` knows of the time before these entities were first seen here."""
        rows, columns = self._table.admit(past["keys"]), self._table.columns
        new = np.isnan(state_of(columns).course["born"][rows])
        for name, column in columns.items():
            column[rows[new]] = past[name][new]
        history.fill_in(state_of(columns), rows, state_of(past))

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
        course, is_adjusted = state.course[row], False
        for time in range(values.shape[1]):
            now, value = settings.start + time * step, sign * values[entity, time]
            is_new = now >= course.until
            if is_new:
                waited = 0 if blind[entity, time] else step
                _follow_limit(course, sign * limits[entity, time], waited)
                course.until, course.silent = now + step, course.silent + waited
                if not np.isnan(value):
                    is_adjusted = _take(state, row, now, value, settings.width, is_adjusted, scratch)
            if max(course.silent, course.limit_silent) > patience:
                danger.end(course)
                continue
            limit = course.limit - course.origin
            left = 0.0 if course.last >= limit else np.maximum(course.due - now, step)
            if is_new and not np.isnan(value):
                danger.judge(course, now, left, limit - course.last, limit, settings.within)
            limits[entity, time], seconds[entity, time] = sign * course.limit, left
            in_danger[entity, time] = course.danger > 0


@uncounted
def _follow_limit(course: Course, limit: float, waited: int) -> None:
    """A limit that keeps moving one way, as the clock does, counts as the series moving the other way."""
    if np.isnan(limit):
        course.limit_silent += waited
        return
    change, before = limit - course.limit, course.limit_change
    if change * before > 0:
        course.origin += change if abs(change) < abs(before) else before
    course.limit, course.limit_change, course.limit_silent = limit, change, 0


@uncounted
def _take(
    state: State, row: int, now: int, value: float, width: int, is_adjusted: bool, scratch: _Scratch
) -> bool:
    """Note a point, and forecast if it begins a block. Tells whether `scratch` now has this row's hours."""
    course, blocks, hours = state.course[row], state.blocks[row], state.hours[row]
    if np.isnan(course.born):
        course.origin, course.born = value, now
    level, block, hour = value - course.origin, now // width, now // HOUR
    is_due = block != course.block or hour != course.hour or np.isnan(course.due)
    note(blocks, block - int(course.block), course.last, level)
    note(hours, hour - int(course.hour), course.last, level)
    course.last, course.silent, course.block, course.hour = level, 0, block, hour
    if not is_due:
        return is_adjusted
    profile, limit = state.profile[row], course.limit - course.origin
    if course.learnt != hour:
        habits.learn(course, hours, profile, scratch.hourly, scratch.spare)
    elif not is_adjusted:
        habits.adjust(hours, hour, HOUR, profile, scratch.hourly)
    climbs.forecast(course, blocks, scratch.hourly, profile, limit, width, scratch.spare)
    return True
