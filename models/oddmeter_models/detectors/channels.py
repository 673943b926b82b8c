"""A detector's readings through the same calibration and episodes as any series."""

import numpy as np

from oddmeter_models.base.block import Arrays, Floats, Indices
from oddmeter_models.base.robust import LARGEST, median, ratio
from oddmeter_models.base.table import repeated
from oddmeter_models.base.window import Window
from oddmeter_models.calibration import tail
from oddmeter_models.calibration.peaks import DOWN, UP, hourly_peaks, whole_weeks
from oddmeter_models.detectors import online
from oddmeter_models.detectors.contract import Channel
from oddmeter_models.detectors.seasonal.baseline import PROVISIONAL_FOR
from oddmeter_models.episodes import gathering, tracked, tracking
from oddmeter_models.episodes.point import Inputs
from oddmeter_models.evidence import SCALES
from oddmeter_models.evidence.sampling import no_sample
from oddmeter_models.forecast.transform import Transform
from oddmeter_models.options import Policy

LEAST_DISTANCE = 1e-3  # distances are in units of noise, so a smaller one is a rounding error


def blank(channel: Channel, features: int) -> Arrays:
    if channel.kind == "level":
        return tracked.blank_model() | tracked.blank_state()
    streams = features if channel.kind == "forecast" else 1
    own: Arrays = {"threshold": np.full((streams, 24), np.nan, np.float32)}
    return own | online.blank() if channel.kind == "online" else own


def streaming(channel: Channel) -> tuple[str, ...]:
    if channel.kind == "online":
        return ("threshold", *online.STREAMING)
    return tuple(tracked.blank_state()) if channel.kind == "level" else ()


def fit(channel: Channel, deviation: Floats, past: Window) -> Arrays:
    entities, streams, size = deviation.shape
    series, hours = np.ascontiguousarray(deviation).reshape(-1, size), whole_weeks(past.hours)
    if channel.kind == "online":
        own, rows = repeated(blank(channel, 1), entities), np.arange(entities)
        own["since"][:], own["points"][:] = past.times[0], online.points_in(past)
        online.note(own, rows, series, past)
        recalibrate(channel, own, rows, past.step)
        return own
    if channel.kind != "level":
        highs = hourly_peaks(np.abs(series), past.hours, np.zeros(len(series), np.intp), hours)
        thresholds = _thresholds(highs, channel, past.step)
        return {"threshold": thresholds.astype(np.float32).reshape(entities, streams, 24)}
    own = repeated(blank(channel, 1), entities)
    own["usual_level"][:], own["provisional"][:] = 0, size * past.step < PROVISIONAL_FOR
    settings = tracked.settings_of(past.step, past.times[0])
    highs, _ = gathering.peaks_of(_untransformed(series, past, np.arange(entities)), own, settings, hours)
    for scale in range(SCALES):
        own["thresholds"][:, scale, UP, :24] = _thresholds(highs[:, scale], channel, past.step)
    own["thresholds"][:, :, DOWN] = np.inf
    return own


def recalibrate(channel: Channel, own: Arrays, rows: Indices, step: int) -> None:
    """Sets the thresholds of an online channel from the peaks that it has noted."""
    own["threshold"][rows, 0] = _thresholds(online.highs(own, rows), channel, step)


def thresholds(window: Window, own: Arrays, rows: Indices) -> Floats:
    """[entity, stream, time]"""
    table, hours = own["threshold"], window.hours[0] % 24
    return np.asarray(table[rows[:, None, None], np.arange(table.shape[1])[:, None], hours], float)


def score(
    channel: Channel, deviation: Floats, window: Window, own: Arrays, rows: Indices, policy: Policy
) -> Floats:
    """[entity, time], of a distance."""
    series = np.ascontiguousarray(deviation[:, 0])
    if channel.kind == "online":
        online.note(own, rows, series, window)
    if channel.kind != "level":
        return policy.sensitivity * series / thresholds(window, own, rows)[:, 0]
    settings = tracked.settings_of(window.step, window.times[0], policy)
    track = tracking.track(
        _untransformed(series, window, rows), tracked.model_of(own), tracked.state_of(own), settings
    )
    spike = ratio(series - track.expected, track.upper - track.expected)
    return np.maximum(np.fmax(spike, track.lasting), 0)


def accept(channel: Channel, own: Arrays, rows: Indices, step: int) -> None:
    if channel.kind == "level":
        model, state, levels = tracked.model_of(own), tracked.state_of(own), median(own["points"][rows])
        tracking.accept(model, state, rows, levels, np.ones(len(rows)), tracked.settings_of(step))


def _thresholds(highs: Floats, channel: Channel, step: int) -> Floats:
    return np.clip(tail.fit(highs, step, channel.margin).thresholds[:, UP], LEAST_DISTANCE, LARGEST)


def _untransformed(series: Floats, window: Window, rows: Indices) -> Inputs:
    count, zeros = len(series), np.zeros(series.shape)
    transform = Transform(np.zeros(count), np.ones(count), np.zeros(count, bool), np.zeros(count))
    resets, zones = np.zeros(series.shape, bool), np.zeros(count, np.intp)
    return Inputs(series, transform, zeros, zeros, zeros, resets, window.hours, zones, rows, no_sample(count))
