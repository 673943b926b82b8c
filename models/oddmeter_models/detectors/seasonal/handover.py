"""Changes to a baseline between two points: a new fit takes over, or a person accepts the present level.

A series' state is made of residuals, which mean nothing under another profile. So a fit measures them anew.
"""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models import episodes, evidence
from oddmeter_models.base.block import Arrays, Floats, Indices
from oddmeter_models.base.robust import known, median, ratio
from oddmeter_models.base.table import by_series, series_rows, under
from oddmeter_models.constants import BLOCKS, POINTS, REPEATS, SIGMAS
from oddmeter_models.detectors.seasonal.baseline import STREAMING
from oddmeter_models.episodes import tracked, tracking
from oddmeter_models.evidence import SLOW, STEP
from oddmeter_models.forecast import profile, rhythm
from oddmeter_models.options import Recipe

NUDGE = 1e-3  # of a level, to find how a new transform stretches the distances around it


def accept(own: Arrays, rows: Indices, recipe: Recipe) -> None:
    """Take the present level of these entities as their new normal."""
    own, rows = by_series(own), series_rows(rows, recipe.features)
    rows = rows[known(own["points"][rows]) > 0]
    normal = _normal_level(own, rows)
    levels = _catch_up(own, rows)
    both = np.stack([normal, levels], axis=1)
    transform = profile.transform_of(under("profile", own), rows)
    old, new = transform.inverse(both + _profile(own, rows, own["newest"][rows, None], recipe)).T
    settings = tracked.settings_of(recipe.step)
    tracking.accept(tracked.model_of(own), tracked.state_of(own), rows, levels, ratio(new, old), settings)
    rhythm.accept_silence(under("rhythm", own), rows)


def adopt(own: Arrays, rows: Indices, fitted: Arrays, recipe: Recipe) -> None:
    """Put a fit's arrays in place. A series that is being scored keeps its state."""
    own, fitted, rows = by_series(own), by_series(fitted), series_rows(rows, recipe.features)
    live = own["newest"][rows] > 0
    scored = rows[live]
    times = _ring_times(own["newest"][scored, None], evidence.block_steps(recipe.step))
    old = profile.transform_of(under("profile", own), scored)
    old_profile = _profile(own, scored, times, recipe)

    keeps_phase = live & (
        np.abs(own["rhythm/period"][rows] - fitted["rhythm/period"]) < fitted["rhythm/jitter"]
    )
    for name, column in fitted.items():
        replaced = ~keeps_phase if name == "rhythm/phase" else ~live if name in STREAMING else slice(None)
        own[name][rows[replaced]] = column[replaced]
    own["signed"][rows] |= fitted["signed"]
    late = rows[live & ~keeps_phase]
    rhythm.assume_burst(under("rhythm", own), late, own["newest"][late] * recipe.step)

    new = profile.transform_of(under("profile", own), scored)
    new_profile = _profile(own, scored, times, recipe)

    def anew(residuals: Floats) -> Floats:
        return new.forward(old.inverse(residuals + old_profile)) - new_profile

    def level_anew(level: Floats) -> Floats:
        """Over all the times remembered, since at any one the two profiles may differ by a job."""
        return median(anew(level[:, None])[:, POINTS:])

    state, anchor = tracked.state_of(own), np.nan_to_num(_normal_level(own, scored))
    nudge, moved = NUDGE * (1 + np.abs(anchor)), level_anew(anchor)
    stretch = (level_anew(anchor + nudge) - moved) / nudge
    rings = anew(np.hstack([state.points[scored], state.blocks[scored]]))
    state.points[scored], state.blocks[scored] = rings[:, :POINTS], rings[:, POINTS:]
    state.medians[scored, SLOW] = level_anew(state.medians[scored, SLOW])
    for name in ("baseline", "former", "lowest", "highest"):
        state.episode[name][scored] = level_anew(state.episode[name][scored])
    for name in ("tolerance", "misfit"):
        state.episode[name][scored] *= stretch
    state.largest[scored, STEP] *= (old.gain(anchor) / new.gain(moved))[:, None]
    state.largest[scored, :STEP] *= stretch[:, None, None]
    tracking.refresh(state, scored, tracked.settings_of(recipe.step))


def _catch_up(own: Arrays, rows: Indices) -> Floats:
    """The present level. Where the newest points have left the median, it is theirs, and the rest follow."""
    points, places = own["points"][rows], (own["newest"][rows, None] - np.arange(REPEATS)) % POINTS
    level, newest = median(points), median(np.take_along_axis(points, places, axis=1))
    has_left = np.abs(newest - level) > SIGMAS * median(np.abs(points - level[:, None]))
    own["points"][rows[has_left]] = newest[has_left, None]
    return np.where(has_left, newest, level)


def _normal_level(own: Arrays, rows: Indices) -> Floats:
    episode = tracked.state_of(own).episode[rows]
    frozen = np.isin(episode["phase"], (episodes.ALARMED, episodes.RECOVERING))
    return np.where(frozen, episode["baseline"], median(own["points"][rows]))


def _ring_times(newest: NDArray[np.int64], block: int) -> NDArray[np.int64]:
    """[series, place], in steps: of each remembered point, then of each block."""
    points = newest - (newest - np.arange(POINTS)) % POINTS
    blocks = newest // block - (newest // block - np.arange(BLOCKS)) % BLOCKS
    return np.hstack([points, blocks * block + block - POINTS // 2])


def _profile(own: Arrays, rows: Indices, steps: NDArray[np.int64], recipe: Recipe) -> Floats:
    """The profile at `steps` [series, n], which are the same for nearly all series."""
    result, newest = np.empty(steps.shape), own["newest"][rows]
    for time in np.unique(newest):
        some = np.flatnonzero(newest == time)
        times = steps[some[0]] * recipe.step
        predicted = profile.predict(under("profile", own), rows[some], times, recipe.step, recipe.timezone)
        result[some] = predicted.expected
    return result
