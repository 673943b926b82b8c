"""The data behind the report's plots, small however much was scored. The scripts beside it draw it."""

import base64
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddmeter.backtest.episodes import Episode
from oddmeter.backtest.findings import Findings
from oddmeter_models.block import Floats, Indices
from oddmeter_models.clock import clocks
from oddmeter_models.donut import rocka

# Each trades detail against the size of the file.
NEAR_STEPS = 240  # kept in full on either side of an episode's start, peak and end
BUCKETS = 300  # that the rest of the range is cut into; each keeps its lowest and highest point
FEATURES_PLOTTED = 3
MEMBERS_PLOTTED = 8
MARKS = 1000  # on the timeline

Plot = dict[str, Any]


def wall_clock(findings: Findings) -> Floats:
    """[time]: milliseconds that read as the watch's local time when shown as UTC."""
    local = clocks(findings.scored.times, findings.dataset.watch.timezone)[0]
    milliseconds: Floats = 1000.0 * (local - clocks(np.zeros(1, np.int64), "UTC")[0])
    return milliseconds


def episode_plot(findings: Findings, episode: Episode, clock: Floats) -> Plot:
    scores, entity = findings.scored.scores, episode.entity
    features = [at for at, _ in episode.blame[:FEATURES_PLOTTED]] or [0]
    kept = _points_kept(episode, scores.value[entity, features[0]], scores.score[entity])
    names = ("value", "expected") if episode.blame else ("value", "expected", "lower", "upper")
    detectors = scores.by_detector if len(scores.by_detector) > 1 else {}
    last = len(clock) - 1
    return {
        "time": _pack(clock[kept]),
        "span": clock[[episode.first, episode.last]].tolist(),
        "peak": [float(clock[episode.peak]), episode.score],
        "features": [
            {"name": list(findings.dataset.watch.features)[at] if episode.blame else ""}
            | {name: _pack(getattr(scores, name)[entity, at, kept]) for name in names}
            for at in features
        ],
        "score": _pack(scores.score[entity, kept], "f4"),
        "detectors": {name: _pack(score[entity, kept], "f4") for name, score in detectors.items()},
        "incidents": [
            clock[[incident.first, min(incident.last, last)]].tolist()
            for incident in findings.incidents
            if entity in incident.entities
        ],
    }


def timeline_plot(findings: Findings, clock: Floats) -> Plot:
    alerts = findings.outcome.pages.series
    highest = np.argsort(-alerts.peak)[:MARKS]
    return {
        "range": clock[[0, -1]].tolist(),
        "time": _pack(clock[alerts.first[highest]]),
        "score": _pack(alerts.peak[highest], "f4"),
    }


def sensitivity_plot(findings: Findings) -> Plot:
    outcomes = findings.by_sensitivity
    return {
        "sensitivity": list(outcomes),
        "pages": [outcome.per_week for outcome in outcomes.values()],
        "recall": [outcome.accuracy.recall for outcome in outcomes.values() if outcome.accuracy],
        "present": findings.dataset.watch.sensitivity,
        "advised": findings.advice,
        "wanted": findings.wanted_per_week,
    }


def shape_plot(findings: Findings, members: Indices) -> list[Plot]:
    block = findings.dataset.frame.block
    return [
        _pack(row, "f4") for row in rocka.baselines(block.values[members[:MEMBERS_PLOTTED], 0], block.step)
    ]


def _points_kept(episode: Episode, value: Floats, score: Floats) -> Indices:
    size = len(score)
    near = np.add.outer([episode.first, episode.peak, episode.last], np.arange(-NEAR_STEPS, NEAR_STEPS + 1))
    width = -(-size // BUCKETS)
    extremes = [_largest_of_each(series, width) for series in (value, -value, score)]
    return np.unique(np.concatenate([near.ravel(), *extremes, [0, size - 1]]).clip(0, size - 1))


def _largest_of_each(series: Floats, width: int) -> Indices:
    buckets = np.pad(series, (0, -len(series) % width), constant_values=np.nan).reshape(-1, width)
    within: Indices = np.nan_to_num(buckets, nan=-np.inf).argmax(axis=1)
    return np.arange(len(buckets)) * width + within


def _pack(array: ArrayLike, dtype: str = "f8") -> Plot:
    return {"dtype": dtype, "bdata": base64.b64encode(np.asarray(array, f"<{dtype}").tobytes()).decode()}
