"""One point beside its forecast: the step that scoring and calibration share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddmeter_models import episodes, evidence
from oddmeter_models.base.block import Floats, Indices, Mask
from oddmeter_models.base.compiled import uncounted
from oddmeter_models.base.robust import middle
from oddmeter_models.episodes import NORMAL, Episode
from oddmeter_models.evidence import SLOW, Residuals, sampling
from oddmeter_models.evidence.sampling import Sample
from oddmeter_models.forecast.transform import Transform, forward, gain, inverse


class Inputs(NamedTuple):
    """The points to go through, and their forecast. Arrays are [series, time] unless they say otherwise."""

    values: Floats
    transform: Transform
    profile: Floats  # on the transformed scale, as are the next two
    below: Floats  # how far under it the series may be for a known reason
    above: Floats
    reset: Mask  # the series begins afresh here
    hours: NDArray[np.int64]  # [zone, time]
    zones: Indices  # [series]
    rows: Indices  # [series]; of the model and the state
    sample: Sample

    def part(self, series: Indices, times: slice) -> "Inputs":
        timed = ("values", "profile", "below", "above", "reset")
        arrays: dict[str, Any] = {
            name: np.ascontiguousarray(getattr(self, name)[series, times]) for name in timed
        }
        return Inputs(
            **arrays,
            transform=self.transform.take(series),
            hours=np.ascontiguousarray(self.hours[:, times]),
            zones=self.zones[series],
            rows=self.rows[series],
            sample=self.sample.part(series, times),
        )


class Point(NamedTuple):
    """A point beside its forecast, which was made from the past alone."""

    series: int
    time: int
    now: int  # in steps since 1970
    centre: float  # the residual that was expected
    expected: float  # in the series' units, as are the rest
    least: float  # the range that there is a reason for, before any noise
    most: float
    excess: float  # of the value, beyond that range
    gain: float  # the size of one unit of STEP's evidence


@uncounted
def take(
    inputs: Inputs,
    series: int,
    time: int,
    now: int,
    residuals: Residuals,
    count: int,
    episode: Episode,
    lost: float,
) -> tuple[Point, int]:
    """Forecast a point, then add it to the `count` in `residuals`. A gap may move the level by `lost`."""
    transform, profile, value = inputs.transform, inputs.profile[series, time], inputs.values[series, time]
    residual = forward(transform, series, value) - profile
    evidence.turn(residuals, now)
    if inputs.reset[series, time]:
        evidence.reset(residuals, residual)
        count, episode.phase = 0, NORMAL
    episodes.forget(episode, np.inf if inputs.reset[series, time] else now)

    below, above = inputs.below[series, time], inputs.above[series, time]
    if episodes.is_open(episode):
        centre, tolerance = episode.baseline, episode.tolerance
        former = episode.former if episode.side * (episode.former - centre) < 0 else np.nan
    else:
        centre, tolerance = (
            (middle(residuals.ordered, count), 0.0) if count else (residuals.medians[SLOW], lost)
        )
        former = episode.former
    low, high = np.fmin(centre - below - tolerance, former), np.fmax(centre + above + tolerance, former)
    expected = inverse(transform, series, centre + profile)
    least = expected if low == centre else inverse(transform, series, low + profile)
    most = expected if high == centre else inverse(transform, series, high + profile)
    excess = value - min(most, max(least, value))

    # The point joins the others, less what there is a reason for.
    if not np.isnan(centre + residual):
        residual -= min(max(residual - centre, -below), above)
    point = Point(
        series, time, now, centre, expected, least, most, excess, gain(transform, series, centre, profile)
    )
    return point, evidence.add(residuals, count, now, residual)


@uncounted
def point_error(inputs: Inputs, point: Point, side: float) -> float:
    return sampling.error(inputs.sample, point.series, point.time, point.expected, side, False)


@uncounted
def level_error(inputs: Inputs, point: Point, reference: float, moved: float) -> float:
    """How far chance may take a median from its `reference`, to the side that it `moved` to."""
    series, time, side = point.series, point.time, 1.0 if moved > 0 else -1.0
    if not sampling.is_counted(inputs.sample, series, time):
        return 0.0
    expected = in_units(inputs, point, reference)
    bound = expected + side * sampling.error(inputs.sample, series, time, expected, side, True)
    return float(abs(forward(inputs.transform, series, bound) - inputs.profile[series, time] - reference))


@uncounted
def beyond(moved: float, chance: float) -> float:
    """What is left of a move once `chance` is taken out, in quadrature."""
    return float(np.sign(moved) * np.sqrt(max(moved**2 - chance**2, 0))) if chance > 0 else moved


@uncounted
def in_units(inputs: Inputs, point: Point, residual: float) -> float:
    return inverse(inputs.transform, point.series, residual + inputs.profile[point.series, point.time])
