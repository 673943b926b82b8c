"""The baseline: every series through the four stages, whichever detectors a watch lists.

It is all of the `seasonal` detector. The others build on it, as it says what is expected, how much noise
each hour has, and which points belong to an episode. Own arrays are [entity, feature, ...].
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from propcache import cached_property

from oddmeter_models import evidence
from oddmeter_models.base.block import Arrays, Floats, Indices, Mask
from oddmeter_models.base.clock import DAY, WEEK, within
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.robust import LARGEST, median, ratio
from oddmeter_models.base.table import by_series, prefixed, repeated, series_rows, under
from oddmeter_models.base.window import Window
from oddmeter_models.calibration import routines, scales
from oddmeter_models.calibration.peaks import HOURS, UP, whole_weeks
from oddmeter_models.constants import HOLIDAY, POINTS
from oddmeter_models.episodes import gathering, tracked, tracking
from oddmeter_models.episodes.point import Inputs
from oddmeter_models.episodes.tracked import Settings, settings_of
from oddmeter_models.evidence import SCALES, STEP, sampling
from oddmeter_models.evidence.sampling import Sample
from oddmeter_models.forecast import profile, restarts, rhythm
from oddmeter_models.options import Policy, Recipe

PROVISIONAL_FOR = 2 * DAY  # of history; with less, no hour of the day has been seen twice
STREAMING = (*tracked.blank_state(), "rhythm/phase", "restarts/last", "restarts/restarted", "signed")


@dataclass(frozen=True)
class Baseline:
    """What the baseline makes of a window. Each array is [entity, feature, time], in the series' units."""

    sensitivity: float
    value: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    level: Floats  # the median of the last points
    lasting: Floats  # the score of that level, or of a routine that is overdue; negative when it is low
    frozen: Mask  # within an episode
    nonstationary: Mask  # its level is new, trends or restarts, and so may be far from the profile's
    noise_only: Mask  # nothing but noise is expected, so another forecast may have its say
    profile: Floats  # where the series would be if it kept to its profile and its usual level
    signed: Mask  # the series has been negative, at this point or before

    @cached_property
    def spike(self) -> Floats:
        """The score of each point by itself, which is beyond 1 or -1 outside the band."""
        arrays = self.value, self.expected, self.lower, self.upper
        return _spikes(*(array.ravel() for array in arrays)).reshape(self.value.shape)

    @property
    def alarmed(self) -> Mask:
        return self.frozen | (np.abs(self.spike) > 1) | (np.abs(self.lasting) > 1)

    def at(self, times: slice | Indices) -> Self:
        sensitivity, *arrays = (getattr(self, field.name) for field in fields(self))
        return type(self)(sensitivity, *(array[..., times] for array in arrays))


def blank(recipe: Recipe) -> Arrays:
    one = prefixed("profile", profile.blank(recipe.step)) | prefixed("rhythm", rhythm.blank())
    one |= prefixed("restarts", restarts.blank()) | tracked.blank_model() | tracked.blank_state()
    one |= prefixed("sampling", sampling.blank(recipe.statistic))
    one |= {
        "routine": np.zeros(24, bool),
        "signed": np.array(False),
        "largest_shift": np.zeros(7, np.float32),
    }
    return repeated(one, recipe.features)


def score(
    window: Window, recipe: Recipe, shared: Arrays, own: Arrays, rows: Indices, policy: Policy
) -> Baseline:
    own, rows = by_series(own), series_rows(rows, window.padded.shape[1])
    times, step = window.times, window.step
    seasonal = profile.predict(under("profile", own), rows, times, step, window.timezone)
    bursts = rhythm.follow(under("rhythm", own), rows, window.jumps, times, policy.new_normal_after)
    restarting = restarts.follow(under("restarts", own), rows, window.series, times)
    settings = settings_of(step, times[0], policy, float(shared.get("first_move", np.inf)))
    sample = sampling.sample_of(window, recipe.statistic, under("sampling", own), rows)
    if (listed := within(policy.listed, times)).any():
        low, high = profile.on_any_day(under("profile", own), rows, times[listed], step, window.timezone)
        expected, below, above = seasonal
        below[:, listed] = np.maximum(below[:, listed], HOLIDAY * (expected[:, listed] - low))
        above[:, listed] = np.maximum(above[:, listed], HOLIDAY * (high - expected[:, listed]))
    inputs = _inputs(window, own, rows, seasonal, bursts, restarting, sample)
    scored = _track(window, inputs, own, bursts.overdue, settings)
    return _following(scored, window, inputs, listed) if listed.any() else scored


def _following(scored: Baseline, window: Window, inputs: Inputs, listed: Mask) -> Baseline:
    """At `listed` times a series is expected to stay at its level, as far as some kind of day allows."""
    transform, shape = inputs.transform, scored.expected.shape
    usual = transform.forward(scored.expected.reshape(inputs.values.shape))
    low, high = (
        transform.inverse(usual + allowance).reshape(shape) for allowance in (-inputs.below, inputs.above)
    )
    level = np.clip(window.level, np.maximum(low, scored.lower), np.minimum(high, scored.upper))
    expected = np.where(listed & ~np.isnan(level), level, scored.expected)
    return replace(scored, expected=expected, nonstationary=scored.nonstationary | listed)


def fit(past: Window, recipe: Recipe, replay: int) -> tuple[Arrays, Arrays, Baseline]:
    """Own arrays, what these series suggest for the shared ones, and the last `replay` steps as scored."""
    values, times, step = past.series, past.times, past.step
    entities = repeated(blank(recipe), len(past.keys))
    own = by_series(entities)
    rows, prior = (
        np.arange(len(values)),
        profile.TransformPrior(np.zeros(len(values)), np.zeros(len(values), bool)),
    )
    if recipe.statistic and past.volume is not None:
        sampling.fit(past, recipe.statistic, under("sampling", own))
        prior = sampling.transform_prior(under("sampling", own))
    sample = sampling.sample_of(past, recipe.statistic, under("sampling", own), rows)
    seasonal = profile.fit(_bridged(past, recipe), past, under("profile", own), prior)
    bursts = rhythm.fit(values, past.jumps, times, step, under("rhythm", own))
    restarting = restarts.fit(
        values, times, step, own["profile/steady"] * np.sign(own["profile/slope"]), under("restarts", own)
    )
    # An allowance at the profile's edges would hide the noise there.
    exact = seasonal._replace(below=np.zeros(values.shape), above=np.zeros(values.shape))
    inputs = _inputs(past, own, rows, exact, bursts, restarting, sample)

    own["usual_level"][:] = np.where(own["restarts/warm_up"] == 0, np.nan, 0)
    own["amplitude"][:] = np.ptp(own["profile/shapes"], axis=(1, 2))
    own["provisional"][:] = len(times) - np.isnan(values).argmin(axis=1) < PROVISIONAL_FOR / step
    own["signed"][:] = (values < 0).any(axis=1)
    suggested = _calibrate(past, inputs, own)

    recent, trial = past.newest(replay), own | repeated(tracked.blank_state(), len(values))
    inputs = inputs.part(rows, slice(-replay, None))
    np.maximum(inputs.below, seasonal.below[:, -replay:], out=inputs.below)
    np.maximum(inputs.above, seasonal.above[:, -replay:], out=inputs.above)
    replayed = _track(
        recent, inputs, trial, np.zeros(inputs.values.shape), settings_of(step, recent.times[0])
    )
    return entities, suggested, replayed


def _bridged(past: Window, recipe: Recipe) -> Floats:
    """The series with each listed time taken from the nearest week that has it.

    Left empty, the days around a long weekend would make the weekend's level look like the usual one.
    """
    if not len(listed := np.flatnonzero(within(recipe.listed, past.times))):
        return past.series
    values, week, size = past.series.copy(), round(WEEK / past.step), len(past.times)
    for away in range(week, size, week):
        for others in (listed - away, listed + away):
            known, inside = values[:, listed], (others >= 0) & (others < size)
            values[:, listed] = np.where(np.isnan(known) & inside, past.series[:, others % size], known)
    return values


def _calibrate(past: Window, inputs: Inputs, own: Arrays) -> Arrays:
    """Sets the thresholds in `own`, and brings its state up to the end of the history.

    Gives the threshold for the first move of a new series: that of the others which mostly stand still.
    """
    settings = settings_of(past.step, past.times[0])
    highs, unexplained = gathering.peaks_of(inputs, own, settings, whole_weeks(past.hours))
    still = routines.standing_still(inputs.values, past.hours, inputs.zones)
    # A brief job shows against the last points, and a long one against the profile.
    jumps = past.jumps, inputs.values - inputs.transform.inverse(inputs.profile)
    weekly = np.logical_or(*(routines.weekly_jobs(each, past.clocks, inputs.zones) for each in jumps))
    own["weekly_job"][:] = weekly
    traits = scales.Traits(inputs.transform.log, still, weekly, inputs.sample.is_continuous)
    thresholds, own["routine"][:] = scales.fit(highs, unexplained, traits, past.step)
    own["thresholds"][:] = np.minimum(thresholds + _trend_allowance(own, past.step)[..., None], LARGEST)
    own["largest_shift"][:] = _largest_shift(highs, own)
    moves = own["thresholds"][:, STEP, UP, 0] * inputs.transform.scale
    first_move = median(moves[still.all(axis=1) & (moves > 0)])
    return {"first_move": np.where(first_move > 0, first_move, np.inf)}


def _largest_shift(highs: Floats, own: Arrays) -> Floats:
    """[series, weekday]: the largest shift of level over its threshold, against the level and its noise."""
    limits, days = (
        own["thresholds"][:, :STEP, :, None, 24:],
        highs[:, :STEP].reshape(len(highs), STEP, 2, -1, 24),
    )
    level = np.where(own["profile/log"], 1, np.abs(own["profile/centre"]) / own["profile/scale"])
    shifts = ratio(np.where(days > limits, days, np.nan), level.reshape(-1, 1, 1, 1, 1) + 2 * limits)
    largest: Floats = np.fmax.reduce(shifts.reshape(len(highs), -1, 7, 24), axis=(1, 3), initial=0)
    return np.minimum(largest, LARGEST)


def _trend_allowance(own: Arrays, step: int) -> Floats:
    """[series, scale, side]. A trend may be a little ahead of itself, and it may slow down or stop."""
    rise = own["profile/slope"][:, None, None] * step * [-1, 1]
    ahead, stopped = np.where(np.arange(SCALES) == STEP, 1, POINTS), evidence.reach(step)
    allowance = np.maximum(
        rise * ahead[:, None], -rise * np.where(own["profile/steady"][:, None], stopped, ahead)[..., None]
    )
    rounding = np.abs(own["profile/shapes"]).max(axis=(1, 2)) * np.finfo(np.float32).resolution
    least: Floats = np.maximum(allowance, rounding[:, None, None])
    return least


def _inputs(
    window: Window,
    own: Arrays,
    rows: Indices,
    seasonal: profile.Seasonal,
    bursts: rhythm.Bursts,
    restarting: Mask,
    sample: Sample,
) -> Inputs:
    """The profile, with an allowance for a burst that is due and for the warm-up after a restart."""
    expected, below, above = seasonal
    transform = profile.transform_of(under("profile", own), rows)
    if (some := np.flatnonzero(bursts.allowance.any(axis=1))).size:
        theirs, allowance, usual = transform.take(some), bursts.allowance[some], expected[some]
        values = theirs.inverse(usual)
        burst = theirs.forward(values + allowance) - usual
        # The profile may hold a burst that is late today, or over early. It goes no lower than its own range.
        extent = profile.range_of(under("profile", own), rows[some], window.times)
        lack = np.clip(theirs.forward(values - allowance), *extent) - usual
        for reach in (np.where(allowance == 0, 0, burst), np.where(allowance == 0, 0, lack)):
            below[some], above[some] = np.maximum(below[some], -reach), np.maximum(above[some], reach)
    climbs = own["restarts/warm_up"][rows, None] > 0
    if (some := np.flatnonzero((restarting & climbs).any(axis=1))).size:
        ends = np.stack([own[f"restarts/{name}"][rows[some]] for name in ("low", "depth")], axis=1)
        below[some] = np.maximum(below[some], restarting[some] * np.diff(transform.take(some).forward(ends)))
    reset, zones = restarting & ~climbs, own["profile/zone"][rows]
    return Inputs(window.series, transform, expected, below, above, reset, window.hours, zones, rows, sample)


def _track(window: Window, inputs: Inputs, own: Arrays, overdue: Floats, settings: Settings) -> Baseline:
    rows = inputs.rows
    track = tracking.track(inputs, tracked.model_of(own), tracked.state_of(own), settings)
    missed = -np.sign(own["rhythm/size"][rows, None]) * overdue * settings.sensitivity
    lasting = np.where((np.abs(missed) > np.abs(track.lasting)) & (overdue > 0), missed, track.lasting)
    signed = np.logical_or.accumulate(inputs.values < 0, axis=1) | own["signed"][rows, None]
    own["signed"][rows] = signed[:, -1]
    noise_only = track.noise_only & ~own["profile/steady"][rows, None]
    _without_routines(noise_only, own["routine"], own["weekly_job"], rows, inputs.hours, inputs.zones)
    expected = np.where(signed, track.expected, np.maximum(track.expected, 0))
    band = expected, track.lower, np.maximum(track.upper, expected)
    usual = inputs.transform.inverse(inputs.profile)
    arrays: tuple[NDArray[Any], ...] = (
        inputs.values,
        *band,
        track.level,
        lasting,
        track.frozen,
        track.accepted | (own["profile/steady"] | ~np.isnan(own["restarts/low"]))[rows, None],
        noise_only,
        usual,
        signed,
    )
    return Baseline(settings.sensitivity, *(array.reshape(window.values.shape) for array in arrays))


@kernel
def _without_routines(
    noise_only: Mask, daily: Mask, weekly: Mask, rows: Indices, hours: NDArray[np.int64], zones: Indices
) -> None:
    for series, row in enumerate(rows):
        for time, hour in enumerate(hours[zones[series]]):
            noise_only[series, time] &= not (daily[row, hour % 24] or weekly[row, hour % HOURS])


@kernel
def _spikes(values: Floats, expected: Floats, lower: Floats, upper: Floats) -> Floats:
    spikes = np.empty(len(values))
    for at in range(len(values)):
        error, above, below = values[at] - expected[at], upper[at] - expected[at], expected[at] - lower[at]
        allowance = above if error > 0 else below
        spikes[at] = 0.0 if error == 0 and not np.isnan(allowance) else error / allowance
    return spikes
