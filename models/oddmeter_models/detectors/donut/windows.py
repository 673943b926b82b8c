"""Series cut into the standardised windows that the network sees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Floats, Indices, Mask
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.robust import mean, noise, resolution
from oddmeter_models.base.window import Window
from oddmeter_models.options import DonutOptions

TELLING_POINTS = 8  # a forecast leans on these last points; an older gap is not worth imputing
LIMIT = 1e5  # standardised points are cut off here, so that nothing overflows


def fit_scaling(values: Floats, options: DonutOptions) -> tuple[Floats, Floats]:
    """The centre and scale of each series, along the last axis."""
    centre = mean(values)
    if options.variant == "forecast":
        return centre, np.where(np.isnan(centre), np.nan, noise(values))
    return centre, np.fmax(np.sqrt(mean((values - centre[..., None]) ** 2)), resolution(centre))


@dataclass(frozen=True)
class Slicer:
    """Every feature of every entity is one series. A window is named by its series and last point."""

    series: Floats  # [series, lead + time]
    centre: Floats  # [series, time]
    scale: Floats  # [series, time]
    options: DonutOptions

    @classmethod
    def of(cls, window: Window, centre: Floats, scale: Floats, options: DonutOptions) -> "Slicer":
        """`centre` is [entity, feature] and `scale` is [entity, feature, time or 1]."""
        shape = window.values.shape
        centres = window.level if options.variant == "forecast" else np.broadcast_to(centre[..., None], shape)
        # One layout, or a kernel would be compiled again in the middle of a tick.
        series, centres, scales = (
            np.require(array, requirements=["C", "W"]).reshape(shape[0] * shape[1], array.shape[2])
            for array in (window.padded, centres, np.broadcast_to(scale, shape))
        )
        return cls(series, centres, scales, options)

    def cut(self, rows: Indices, times: Indices) -> tuple[NDArray[np.float32], Mask]:
        """Windows [window, point] in which a missing point is 0, and where those are."""
        windows, missing = _cut(self.series, self.centre, self.scale, rows, times, self.options.window)
        if self.options.variant == "forecast":  # arcsinh, which numpy takes ten times as long over as a log
            _exp_arcsinh(windows.ravel())
            np.log(windows, out=windows)
        return windows, missing

    def gapped(self) -> Mask:
        """[series, time]: the windows with a gap that is worth imputing."""
        points = TELLING_POINTS if self.options.variant == "forecast" else self.options.window
        return _has_gap(self.series, self.centre.shape[1], points - 1, 1)

    def broken(self) -> Mask:
        """[series, time]: the windows with a gap too long to forecast across."""
        return _has_gap(self.series, self.centre.shape[1], self.options.window - 1, TELLING_POINTS)

    def restore(self, rows: Indices, times: Indices, centred: NDArray[np.float32]) -> Floats:
        """A point of each window back in its series' units."""
        centre, scale = self.centre[rows, times], self.scale[rows, times]
        if self.options.variant == "paper":
            return centre + scale * centred
        squashed = np.clip(centred, -np.arcsinh(LIMIT), np.arcsinh(LIMIT))
        return centre + scale * np.sinh(squashed)


@kernel
def _exp_arcsinh(points: NDArray[np.float32]) -> None:
    one = np.float32(1)
    for at in range(len(points)):
        size = abs(points[at]) + np.sqrt(points[at] * points[at] + one)
        points[at] = size if points[at] >= 0 else one / size


@kernel
def _has_gap(series: Floats, size: int, before: int, length: int) -> Mask:
    """For the last `size` points: whether the points just `before` hold a gap of this `length`."""
    found, first = np.empty((len(series), size), np.bool_), series.shape[1] - size
    for row in range(len(series)):
        run, last = 0, -before - 1
        for time in range(first - before, series.shape[1]):
            if time >= first:
                found[row, time - first] = last - length + 1 >= time - before
            run = run + 1 if np.isnan(series[row, time]) else 0
            last = time if run >= length else last
    return found


@kernel
def _cut(
    series: Floats, centre: Floats, scale: Floats, rows: Indices, times: Indices, width: int
) -> tuple[NDArray[np.float32], Mask]:
    windows, missing = np.empty((len(rows), width), np.float32), np.empty((len(rows), width), np.bool_)
    first = series.shape[1] - centre.shape[1] - width + 1
    for index in range(len(rows)):
        row, time = rows[index], times[index]
        middle, gain = centre[row, time], 1 / scale[row, time]
        points, window, gaps = (
            series[row, first + time : first + time + width],
            windows[index],
            missing[index],
        )
        for at in range(width):
            centred = (points[at] - middle) * gain
            gaps[at] = np.isnan(centred)
            window[at] = 0 if np.isnan(centred) else min(max(centred, -LIMIT), LIMIT)
    return windows, missing
