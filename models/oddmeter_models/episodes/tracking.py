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
    YOUNG_READINGS,
)
from oddmeter_models.episodes import ACCEPTED, Episode
from oddmeter_models.episodes.point import Inputs, Point, beyond, in_units, level_error, point_error, take
from oddmeter_models.episodes.tracked import (
    CONFIRMED,
    LATEST,
    WAITING,
    Model,
    Settings,
    State,
    column_of,
    residuals_of,
)
from oddmeter_models.evidence import ABRUPT, LEVELS, SCALES, SLOW, STEP, Residuals, sampling


class Track(NamedTuple):
    """[series, time] each, in the series' units."""

    expected: Floats
    lower: Floats
    upper: Floats
    level: Floats  # the median of the last points, carried along the profile
    lasting: Floats  # the score of that level; negative when it is low
    frozen: Mask  # `expected` is the baseline of an episode
    accepted: Mask  # at a new level, which the profile has yet to learn
    noise_only: Mask  # the band is `expected` give or take the noise, with no other allowance


class Band(NamedTuple):
    """How far noise may take a point beyond the range that there is a reason for, in the series' units."""

    under: float
    over: float
    chance: float  # the sampling error, on the side that the point is on
    is_sampled: bool  # sampling error outweighs the series' own noise


@kernel
def track(inputs: Inputs, model: Model, state: State, settings: Settings) -> Track:
    """Advances `state`."""
    series_count, size = inputs.values.shape
    floats, masks = np.full((5, series_count, size), np.nan), np.zeros((3, series_count, size), np.bool_)
    out = Track(floats[0], floats[1], floats[2], floats[3], floats[4], masks[0], masks[1], masks[2])
    ordered, spare, thresholds = np.empty(POINTS + 1), np.empty(BLOCKS + 1), np.empty((SCALES, 2))
    for series, row in enumerate(inputs.rows):
        residuals = residuals_of(state, row, settings, ordered, spare)
        _track(inputs, series, residuals, model, state, settings, thresholds, out)
    return out


@kernel
def accept(
    model: Model, state: State, rows: Indices, levels: Floats, factors: Floats, settings: Settings
) -> None:
    """Take `levels` as normal. In the series' units, each is a factor times the old one."""
    ordered, spare = np.empty(POINTS + 1), np.empty(BLOCKS + 1)
    for at, row in enumerate(rows):
        residuals = residuals_of(state, row, settings, ordered, spare)
        episode, now = state.episode[row], state.newest[row]
        _accept(residuals, episode, now, levels[at], factors[at], model.amplitude[row], settings.step)


@kernel
def refresh(state: State, rows: Indices, settings: Settings) -> None:
    """Take the medians again, after their blocks have been changed."""
    ordered, spare = np.empty(POINTS + 1), np.empty(BLOCKS + 1)
    for row in rows:
        evidence.refresh(residuals_of(state, row, settings, ordered, spare), state.newest[row])


@uncounted
def _track(
    inputs: Inputs,
    series: int,
    residuals: Residuals,
    model: Model,
    state: State,
    settings: Settings,
    thresholds: Floats,  # [scale, side]
    out: Track,
) -> None:
    row, hours = inputs.rows[series], inputs.hours[inputs.zones[series]]
    episode, count = state.episode[row], evidence.resume(residuals, state.newest[row], settings.first)
    for time, hour in enumerate(hours):
        now, column = settings.first + time, column_of(model, row, hour)
        is_counted = sampling.is_counted(inputs.sample, series, time)
        first_move = 0.0 if is_counted else settings.first_move / inputs.transform.scale[series]
        _set_thresholds(thresholds, model, state, row, column, first_move, settings.sensitivity)
        point, count = take(inputs, series, time, now, residuals, count, episode, thresholds[SLOW, UP])
        band = _band(inputs, point, thresholds, state.noise[row], settings.sensitivity)
        frozen, noise = episodes.is_open(episode), min(band.under, band.over)
        _write_band(out, point, band, point.expected, frozen)
        out.accepted[series, time] = episode.phase == ACCEPTED
        out.noise_only[series, time] = not frozen and not band.is_sampled and point.most - point.least < noise
        if np.isnan(inputs.values[series, time]):
            continue

        level = middle(residuals.ordered, count)
        spike = abs(point.excess) / (band.over if point.excess > 0 else band.under)
        median = out.level[series, time] = in_units(inputs, point, level)
        if frozen:
            score = _hold(point, level, median, residuals, episode, model, row, settings)
            # The median lags behind a recovery.
            is_back = evidence.has_jumped(residuals, count, now, episode.side, episode.baseline)
            if is_back:  # though perhaps not to the baseline, where the profile does not fit
                episode.tolerance = max(episode.tolerance, episode.misfit)
            out.lasting[series, time] = episode.side * (min(score, spike) if is_back else score)
            continue

        score = _score_level(inputs, point, level, count, residuals, thresholds, model, state, settings)
        if spike > 1 and not abs(score) > 1 and (np.isnan(score) or episode.misfit):
            away = (
                (median - point.least) / band.under if point.excess < 0 else (median - point.most) / band.over
            )
            least = model.thresholds[row, ABRUPT, int(away > 0), column] / settings.sensitivity
            is_jump = away * np.sign(point.excess) > 1 and not abs(level - point.centre) < least
            if is_jump and _begin_at_jump(point, level, away, residuals, episode):
                score = away
        out.lasting[series, time] = score
        _note_point(point, spike, band.chance, state, row, settings)
        if abs(score) > 1:
            _write_band(out, point, band, in_units(inputs, point, episode.baseline), True)
            _drop_unconfirmed(state, row)
            continue

        evidence.learn(residuals, now, level)
        if episode.phase == ACCEPTED:
            episodes.measure_misfit(episode, now, level, DAY / settings.step)
        if spike > 1:
            episodes.leave(episode, point.centre, now + settings.patience)
        elif not np.isnan(episode.former):
            is_near = 2 * abs(in_units(inputs, point, episode.former) - median) <= noise
            if is_near and not 2 * abs(level - episode.former) > thresholds[ABRUPT, UP]:
                if episode.superseded:
                    evidence.rewrite(residuals, 0, now, level)
                episodes.come_back(episode)
    state.newest[row] = settings.first + len(hours) - 1


@uncounted
def _band(inputs: Inputs, point: Point, thresholds: Floats, noise: float, sensitivity: float) -> Band:
    """Also raises `thresholds` to the point's rounding error."""
    rounding = (
        ROUNDING * abs(point.expected) / inputs.transform.scale[point.series] + SMALLEST
    ) / sensitivity
    for scale in range(SCALES):
        for side in (DOWN, UP):
            if thresholds[scale, side] < rounding:
                thresholds[scale, side] = rounding
    under, over = point.gain * thresholds[STEP, DOWN], point.gain * thresholds[STEP, UP]
    if not sampling.is_counted(inputs.sample, point.series, point.time):
        return Band(under, over, 0.0, False)
    down, up, widening = (
        point_error(inputs, point, -1.0),
        point_error(inputs, point, 1.0),
        noise / sensitivity,
    )
    chance, is_sampled = up if point.excess > 0 else down, widening * max(down, up) > min(under, over)
    return Band(np.hypot(under, widening * down), np.hypot(over, widening * up), chance, is_sampled)


@uncounted
def _write_band(out: Track, point: Point, band: Band, expected: float, frozen: bool) -> None:
    series, time = point.series, point.time
    out.expected[series, time], out.frozen[series, time] = expected, frozen
    out.lower[series, time] = min(point.least, expected) - band.under
    out.upper[series, time] = max(point.most, expected) + band.over


@uncounted
def _score_level(
    inputs: Inputs,
    point: Point,
    level: float,
    count: int,
    residuals: Residuals,
    thresholds: Floats,
    model: Model,
    state: State,
    settings: Settings,
) -> float:
    """The signed score of the `level` at its worst scale. Beyond 1, an episode begins."""
    now, row = point.now, inputs.rows[point.series]
    episode, score, baseline, threshold = state.episode[row], np.nan, np.nan, np.nan
    for scale in LEVELS:
        moved, reference = evidence.shift(residuals, scale, level, count)
        away, start = evidence.departure(moved, level, reference, model.usual_level[row], episode.former)
        limit, chance = thresholds[scale, int(moved > 0)], level_error(inputs, point, reference, moved)
        if chance > 0:
            minor = (MINOR_ABRUPT if scale == ABRUPT else MINOR_SLOW) * inputs.transform.log[point.series]
            least = min(minor, MOST_WIDENING * chance) / settings.sensitivity
            limit = np.maximum(np.hypot(limit, chance / settings.sensitivity), least)
        if not away > limit:
            _note(state, row, scale, beyond(moved, chance / 2))
        else:
            # A burst that is over by the time that the median shows it begins no episode.
            newest = residuals.points[now % POINTS]
            away = min(away, max(2 * np.sign(moved) * (newest - start), 0))
        if not np.isnan(away / limit) and not away / limit <= abs(score):
            # Where only a part of the move counts, that part must have gone for it to be over.
            threshold = max(limit - abs(reference - start), RETURN * limit)
            score, baseline = np.copysign(away / limit, moved), start
    if abs(score) > 1:
        episodes.begin(episode, now, np.sign(score), baseline, threshold)
    return float(score)


@uncounted
def _begin_at_jump(point: Point, level: float, away: float, residuals: Residuals, episode: Episode) -> bool:
    """Begins an episode for a median that has leapt `away` bands, where no scale can judge it yet.

    That is in a young series, and in one whose profile may not fit the level that was accepted.
    """
    jump = level - point.centre
    if evidence.undoes_a_jump(residuals, point.now, jump):
        return False
    threshold = max(jump / away, min(RETURN * abs(jump), episode.misfit))
    episodes.begin(episode, point.now, np.sign(away), point.centre, threshold)
    return True


@uncounted
def _hold(
    point: Point,
    level: float,
    median: float,
    residuals: Residuals,
    episode: Episode,
    model: Model,
    row: int,
    settings: Settings,
) -> float:
    """The score of an open episode, which may end or be accepted. `median` is `level`, untransformed."""
    now = point.now
    score = episodes.hold(episode, now, level)
    score = min(score, episodes.distance(episode, evidence.farthest(residuals, now, episode.side)))
    if not episodes.is_open(episode) and model.provisional[row]:  # it cannot know where it should be by now
        evidence.rewrite(residuals, 0, now, level)
    elif not episodes.is_open(episode):
        allowance = episode.tolerance
        back = min(max(level, episode.baseline - allowance), episode.baseline + allowance)
        since = int(episode.onset) - POINTS
        evidence.rewrite(residuals, since, now, episode.baseline)
        evidence.rewrite(residuals, max(since, now - evidence.AGES[ABRUPT][1] * residuals.block), now, back)
    elif episodes.has_settled(episode, now, point.expected, median - point.expected, settings.patience):
        _accept(residuals, episode, now, level, median / point.expected, model.amplitude[row], settings.step)
    return score


@uncounted
def _accept(
    residuals: Residuals, episode: Episode, now: int, level: float, factor: float, amplitude: float, step: int
) -> None:
    """A series that has changed by a `factor` may no longer have the `amplitude` of its profile."""
    episodes.accept(episode, now, DAY / step, np.minimum(abs(factor - 1), 1) * amplitude)
    evidence.rewrite(residuals, 0, now, level)


@uncounted
def _set_thresholds(
    thresholds: Floats,
    model: Model,
    state: State,
    row: int,
    column: int,
    first_move: float,
    sensitivity: float,
) -> None:
    for scale in range(SCALES):
        young = np.nan
        if model.provisional[row]:
            largest = state.largest[row, scale, CONFIRMED]
            # A median has had few independent readings, so until it is fitted it gets a point's threshold.
            if largest and np.isnan(model.thresholds[row, scale, DOWN, column]):
                largest = max(largest, state.largest[row, STEP, CONFIRMED])
            young = young_threshold(largest, state.readings[row, scale])
        for side in (DOWN, UP):
            limit = np.fmax(model.thresholds[row, scale, side, column], young)
            if scale == STEP:
                limit = (first_move if model.provisional[row] and limit == 0 else limit) * state.noise[row]
            elif limit < state.episode[row].misfit:
                limit = state.episode[row].misfit
            thresholds[scale, side] = limit / sensitivity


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
        largest = state.largest[row, scale]
        largest[LATEST] = max(largest[LATEST], abs(moved))
        state.readings[row, scale] += 1
        if state.readings[row, scale] <= YOUNG_READINGS:
            largest[CONFIRMED] = largest[WAITING] = largest[LATEST]
        elif int(state.readings[row, scale]) % (POINTS // 2) == 0:
            largest[CONFIRMED], largest[WAITING] = largest[WAITING], largest[LATEST]


@uncounted
def _drop_unconfirmed(state: State, row: int) -> None:
    for scale in range(SCALES):
        largest = state.largest[row, scale]
        largest[LATEST] = largest[WAITING] = largest[CONFIRMED]
