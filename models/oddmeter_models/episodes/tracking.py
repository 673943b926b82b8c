"""The loop that takes each point of a series through the evidence, its thresholds and the episodes."""

from typing import NamedTuple

import numpy as np

from oddmeter_models import episodes, evidence
from oddmeter_models.base.block import Floats, Indices, Mask
from oddmeter_models.base.clock import DAY
from oddmeter_models.base.compiled import kernel, uncounted
from oddmeter_models.base.robust import ROUNDING, SMALLEST, middle
from oddmeter_models.calibration.peaks import DOWN, UP
from oddmeter_models.calibration.tail import young_threshold
from oddmeter_models.constants import (
    BLOCKS,
    MINOR_ABRUPT,
    MINOR_SLOW,
    MOST_WIDENING,
    NOISE_PACE,
    POINTS,
    RARE,
    RETURN,
)
from oddmeter_models.episodes import ACCEPTED, Episode
from oddmeter_models.episodes.point import Given, Point, beyond, in_units, level_error, point_error, take
from oddmeter_models.episodes.tracked import Model, Settings, State, column_of, memory_of
from oddmeter_models.evidence import ABRUPT, LEVELS, SCALES, SLOW, STEP, Memory, sampling


class Track(NamedTuple):
    """[series, time] each, in the series' units."""

    expected: Floats
    lower: Floats
    upper: Floats
    level: Floats  # the median of the last points, carried along the profile
    lasting: Floats  # the score of that level; negative when it is low
    frozen: Mask  # `expected` is the baseline of an episode
    accepted: Mask  # at a new level, which the profile has yet to learn
    plain: Mask  # the band is `expected` give or take the noise, with no room for anything else


@kernel
def track(given: Given, model: Model, state: State, settings: Settings) -> Track:
    """Advances `state`."""
    series_count, size = given.values.shape
    floats, masks = np.full((5, series_count, size), np.nan), np.zeros((3, series_count, size), np.bool_)
    out = Track(floats[0], floats[1], floats[2], floats[3], floats[4], masks[0], masks[1], masks[2])
    ordered, spare, limits = np.empty(POINTS + 1), np.empty(BLOCKS + 1), np.empty((SCALES, 2))
    for series, row in enumerate(given.rows):
        _track(
            given,
            series,
            memory_of(state, row, settings, ordered, spare),
            model,
            state,
            settings,
            limits,
            out,
        )
    return out


@kernel
def accept(
    model: Model, state: State, rows: Indices, levels: Floats, factors: Floats, settings: Settings
) -> None:
    """Take `levels` as normal. In the series' units, each is a factor times the old one."""
    ordered, spare = np.empty(POINTS + 1), np.empty(BLOCKS + 1)
    for at, row in enumerate(rows):
        memory = memory_of(state, row, settings, ordered, spare)
        episode, now = state.episode[row], state.newest[row]
        _accept(memory, episode, now, levels[at], factors[at], model.swing[row], settings.step)


@kernel
def refresh(state: State, rows: Indices, settings: Settings) -> None:
    """Take the medians again, after their blocks have been changed."""
    ordered, spare = np.empty(POINTS + 1), np.empty(BLOCKS + 1)
    for row in rows:
        evidence.refresh(memory_of(state, row, settings, ordered, spare), state.newest[row])


@uncounted
def _track(
    given: Given,
    series: int,
    memory: Memory,
    model: Model,
    state: State,
    settings: Settings,
    limits: Floats,  # [scale, side]
    out: Track,
) -> None:
    row, hours = given.rows[series], given.hours[given.zones[series]]
    episode, count = state.episode[row], evidence.resume(memory, state.newest[row], settings.first)
    for time, hour in enumerate(hours):
        now, unit = settings.first + time, given.transform.unit[series]
        is_counted = sampling.is_counted(given.sample, series, time)
        first_move = 0.0 if is_counted else settings.first_move / unit
        column = column_of(model, row, hour)
        _set_limits(limits, model, state, row, column, first_move, settings.sensitivity)
        point, count = take(given, series, time, now, memory, count, episode, limits[SLOW, UP])
        rounding = (ROUNDING * abs(point.expected) / unit + SMALLEST) / settings.sensitivity
        for scale in range(SCALES):
            for side in (DOWN, UP):
                limits[scale, side] = rounding if limits[scale, side] < rounding else limits[scale, side]
        under, over = point.gain * limits[STEP, DOWN], point.gain * limits[STEP, UP]
        chance, is_sampled = 0.0, False
        if is_counted:
            down, up = point_error(given, point, -1.0), point_error(given, point, 1.0)
            chance, widening = up if point.excess > 0 else down, state.noise[row] / settings.sensitivity
            is_sampled = widening * max(down, up) > min(under, over)
            under, over = np.hypot(under, widening * down), np.hypot(over, widening * up)
        frozen, noise = episodes.is_open(episode), min(under, over)
        out.expected[series, time], out.frozen[series, time] = point.expected, frozen
        out.lower[series, time], out.upper[series, time] = point.least - under, point.most + over
        out.accepted[series, time] = episode.phase == ACCEPTED
        out.plain[series, time] = not frozen and not is_sampled and point.most - point.least < noise
        if np.isnan(given.values[series, time]):
            continue

        level, spike = (
            middle(memory.ordered, count),
            abs(point.excess) / (over if point.excess > 0 else under),
        )
        shown = out.level[series, time] = in_units(given, point, level)
        if frozen:
            score = _hold(point, level, shown, memory, episode, model, row, settings)
            # The median lags behind a recovery.
            is_back = evidence.has_leapt(memory, count, now, episode.side, episode.baseline)
            if is_back:  # though perhaps not to the baseline, where the profile does not fit
                episode.tolerance = max(episode.tolerance, episode.misfit)
            out.lasting[series, time] = episode.side * (min(score, spike) if is_back else score)
            continue
        score = out.lasting[series, time] = _watch(
            given, point, level, count, memory, limits, model, state, settings
        )
        if spike > 1 and not abs(score) > 1 and (np.isnan(score) or episode.misfit):
            away = (shown - point.least) / under if point.excess < 0 else (shown - point.most) / over
            least = model.thresholds[row, ABRUPT, int(away > 0), column] / settings.sensitivity
            is_leap = away * np.sign(point.excess) > 1 and not abs(level - point.centre) < least
            if is_leap and _follows_spikes(point, level, away, memory, episode):
                score = out.lasting[series, time] = away
        _note_point(point, spike, chance, state, row, settings)
        if abs(score) > 1:
            expected = out.expected[series, time] = in_units(given, point, episode.baseline)
            out.lower[series, time] = min(point.least, expected) - under
            out.upper[series, time] = max(point.most, expected) + over
            out.frozen[series, time] = True
            continue
        evidence.learn(memory, now, level)
        if episode.phase == ACCEPTED:
            episodes.measure_misfit(episode, now, level, DAY / settings.step)
        if spike > 1:
            episodes.leave(episode, point.centre, now + settings.patience)
        elif not np.isnan(episode.former):
            is_near = 2 * abs(in_units(given, point, episode.former) - shown) <= noise
            if is_near and not 2 * abs(level - episode.former) > limits[ABRUPT, UP]:
                if episode.superseded:
                    evidence.rewrite(memory, 0, now, level)
                episodes.come_back(episode)
    state.newest[row] = settings.first + len(hours) - 1


@uncounted
def _watch(
    given: Given,
    point: Point,
    level: float,
    count: int,
    memory: Memory,
    limits: Floats,
    model: Model,
    state: State,
    settings: Settings,
) -> float:
    """The signed score of the `level` at its worst scale. Beyond 1, an episode begins."""
    now, row = point.now, given.rows[point.series]
    episode, score, baseline, threshold = state.episode[row], np.nan, np.nan, np.nan
    for scale in LEVELS:
        moved, reference = evidence.shift(memory, scale, level, count)
        away, start = evidence.departure(moved, level, reference, model.home[row], episode.former)
        limit, chance = limits[scale, int(moved > 0)], level_error(given, point, reference, moved)
        if chance > 0:
            minor = (MINOR_ABRUPT if scale == ABRUPT else MINOR_SLOW) * given.transform.log[point.series]
            least = min(minor, MOST_WIDENING * chance) / settings.sensitivity
            limit = np.maximum(np.hypot(limit, chance / settings.sensitivity), least)
        if not away > limit:
            _note(state, row, scale, beyond(moved, chance / 2))
        else:
            # A burst that is over by the time that the median shows it begins no episode.
            newest = memory.points[now % POINTS]
            away = min(away, max(2 * np.sign(moved) * (newest - start), 0))
        if not np.isnan(away / limit) and not away / limit <= abs(score):
            # Where only a part of the move counts, that part must have gone for it to be over.
            threshold = max(limit - abs(reference - start), RETURN * limit)
            score, baseline = np.copysign(away / limit, moved), start
    if abs(score) > 1:
        episodes.begin(episode, now, np.sign(score), baseline, threshold)
    return float(score)


@uncounted
def _follows_spikes(point: Point, level: float, away: float, memory: Memory, episode: Episode) -> bool:
    """Begins an episode for a median that has leapt `away` bands, where no scale can judge it yet.

    That is in a young series, and in one whose profile may not fit the level that was accepted.
    """
    jump = level - point.centre
    if evidence.undoes_a_jump(memory, point.now, jump):
        return False
    threshold = max(jump / away, min(RETURN * abs(jump), episode.misfit))
    episodes.begin(episode, point.now, np.sign(away), point.centre, threshold)
    return True


@uncounted
def _hold(
    point: Point,
    level: float,
    shown: float,
    memory: Memory,
    episode: Episode,
    model: Model,
    row: int,
    settings: Settings,
) -> float:
    """The score of an open episode, which may end or be accepted. `shown` is `level` in the series' units."""
    now = point.now
    score = episodes.hold(episode, now, level)
    score = min(score, episodes.distance(episode, evidence.farthest(memory, now, episode.side)))
    if not episodes.is_open(episode) and model.unsure[row]:  # it cannot know where it should be by now
        evidence.rewrite(memory, 0, now, level)
    elif not episodes.is_open(episode):
        room = episode.tolerance
        back = min(max(level, episode.baseline - room), episode.baseline + room)
        since = int(episode.onset) - POINTS
        evidence.rewrite(memory, since, now, episode.baseline)
        evidence.rewrite(memory, max(since, now - evidence.AGES[ABRUPT][1] * memory.block), now, back)
    elif episodes.has_settled(episode, now, point.expected, shown - point.expected, settings.patience):
        _accept(memory, episode, now, level, shown / point.expected, model.swing[row], settings.step)
    return score


@uncounted
def _accept(
    memory: Memory, episode: Episode, now: int, level: float, factor: float, swing: float, step: int
) -> None:
    """A series that has changed by a `factor` may no longer have the `swing` of its profile."""
    episodes.accept(episode, now, DAY / step, np.minimum(abs(factor - 1), 1) * swing)
    evidence.rewrite(memory, 0, now, level)


@uncounted
def _set_limits(
    limits: Floats, model: Model, state: State, row: int, column: int, first_move: float, sensitivity: float
) -> None:
    for scale in range(SCALES):
        young = np.nan
        if model.unsure[row]:
            largest = state.largest[row, scale]
            # A median has had few independent readings, so until it is fitted it gets a point's threshold.
            if largest and np.isnan(model.thresholds[row, scale, DOWN, column]):
                largest = max(largest, state.largest[row, STEP])
            young = young_threshold(largest, state.readings[row, scale])
        for side in (DOWN, UP):
            limit = np.fmax(model.thresholds[row, scale, side, column], young)
            if scale == STEP:
                limit = (first_move if model.unsure[row] and limit == 0 else limit) * state.noise[row]
            elif limit < state.episode[row].misfit:
                limit = state.episode[row].misfit
            limits[scale, side] = limit / sensitivity


@uncounted
def _note_point(
    point: Point, spike: float, chance: float, state: State, row: int, settings: Settings
) -> None:
    """Noise that has grown widens the band, while more than a rare point comes halfway to its edge."""
    if not spike > 1:
        _note(state, row, STEP, beyond(point.excess, chance / 2) / point.gain)
    if not np.isnan(spike):
        is_loud = 2 * spike > settings.sensitivity
        state.noise[row] = max(state.noise[row] * (1 + NOISE_PACE * (is_loud - RARE)), 1)


@uncounted
def _note(state: State, row: int, scale: int, moved: float) -> None:
    if not np.isnan(moved):
        state.largest[row, scale] = max(state.largest[row, scale], abs(moved))
        state.readings[row, scale] += 1
