"""Which series share a network, and the training of each network."""

import math

import numpy as np

from oddmeter_models.base.block import Arrays, Block, Floats, History, Indices, Keys, Mask, locate
from oddmeter_models.base.clock import WEEK
from oddmeter_models.base.table import prefixed, under
from oddmeter_models.base.window import Window
from oddmeter_models.detectors.donut import rocka
from oddmeter_models.detectors.donut.network import Network, Windows
from oddmeter_models.detectors.donut.windows import Slicer, fit_scaling
from oddmeter_models.options import DonutOptions

POOLED = rocka.OUTLIER  # the network of outliers and young series
MOST_CLUSTERS = 8  # each costs a fine-tuning, and a call of its own in every tick
MOST_WINDOWS = 100_000
BATCH, LEAST_BATCH = 256, 128  # windows; the least takes half the time, and forecasts 1% worse
MOST_EPOCHS = 12  # beyond this a short history is learnt by heart, and its calibration is too tight
FULL_SERIES = 50  # that get all of `training_steps`: fewer series have fewer habits to learn
LEAST_EFFORT = 0.2  # the share of them that a lone series gets
LEARNING_RATE, PAPER_LEARNING_RATE = 1e-2, 3e-3
REFRESH = 0.15  # the share of a new network's steps that adapts a trained one
NEWS = 0.25  # the share of a history that must be additional, for networks under a week old to learn again


def train_networks(history: History, previous: Arrays, options: DonutOptions) -> Arrays:
    """The pooled network, then a network for each cluster or series, under `network/<index>`."""
    count = max(rocka.SAMPLE_SIZE // history.take(np.arange(1)).values.shape[1], 1)
    sample = history.take(np.sort(np.argsort(history.keys)[:count]))
    points = int(np.count_nonzero(~np.isnan(sample.values)))
    news = 1 - int(previous.get("points", 0)) / max(points, 1)
    is_recent = 0 <= sample.end - int(previous.get("until", sample.end + 1)) < WEEK
    is_current = is_recent and news < NEWS
    if is_current and np.isin(history.keys, previous.get("keys", history.keys)).all():
        return previous

    sample = sample.take(np.argsort(sample.keys))
    slicer, start = _slicer(sample, options), under(f"network/{POOLED}", previous)
    share = max(news, REFRESH) if "points" in previous else REFRESH if start else 1
    pooled = start if is_current else _train(slicer, np.arange(len(slicer.series)), start, share)
    if not pooled:
        return {}
    learnt = {"until": sample.end, "points": points, "generation": previous.get("generation", 0) + 1}
    learnt |= {name: previous[name] for name in ("until", "points") if is_current}
    shared = prefixed(f"network/{POOLED}", pooled) | {name: np.array(each) for name, each in learnt.items()}
    if options.sharing == "cluster":
        series = sample.values.reshape(-1, sample.size)
        shared["centroids"] = rocka.find_centroids(series, sample.step)[:MOST_CLUSTERS]
        clusters = rocka.assign(series, sample.step, shared["centroids"])
        for cluster in range(len(shared["centroids"])):
            members = np.flatnonzero(clusters == cluster)
            tuned = _train(slicer, members, pooled, REFRESH) if len(members) < len(series) else pooled
            shared |= prefixed(f"network/{cluster}", tuned or pooled)
    if options.sharing == "series":
        shared |= _train_each(history, previous, pooled, 0 if is_current else share, options)
    return shared


def _train_each(
    history: History, previous: Arrays, pooled: Arrays, share: float, options: DonutOptions
) -> Arrays:
    """A new series gets a new network, and a known one a `share` of the steps on that which it has."""
    networks: Arrays = {"keys": history.keys}
    for row, before in enumerate(locate(history.keys, previous.get("keys", history.keys[:0])).tolist()):
        slicer = _slicer(history.take(np.array([row])), options)
        features = len(slicer.series)
        for feature in range(features):
            start = under(f"network/{before * features + feature}", previous) if before >= 0 else {}
            own = _train(slicer, np.array([feature]), start, share if start else 1)
            networks |= prefixed(f"network/{row * features + feature}", own or start or pooled)
    return networks


def assign_networks(keys: Keys, values: Floats, shared: Arrays, step: int) -> Indices:
    """[entity, feature]: the index of each series' network."""
    entities, features, size = values.shape
    if "centroids" in shared:
        return rocka.assign(values.reshape(-1, size), step, shared["centroids"]).reshape(entities, features)
    if "keys" in shared:
        first: Indices = locate(keys, shared["keys"]) * features
        return np.add.outer(first, np.arange(features))
    return np.full((entities, features), POOLED)


def _slicer(block: Block, options: DonutOptions) -> Slicer:
    centre, scale = fit_scaling(block.values, options)
    return Slicer.of(Window.without_past(block, options.window, "UTC"), centre, scale[..., None], options)


def _train(slicer: Slicer, rows: Indices, start: Arrays, share: float) -> Arrays:
    """A network for these series, from `start` if any, by a `share` of the steps. Empty with no windows."""
    options, forecasts = slicer.options, slicer.options.variant == "forecast"
    effort = min(max(len(rows) / FULL_SERIES, LEAST_EFFORT), 1) if forecasts else 1
    steps, size = share * effort * options.training_steps, max(round(effort * BATCH), LEAST_BATCH)
    windows, missing = _sample_windows(slicer, rows, min(math.ceil(steps * size), MOST_WINDOWS))
    if not len(windows):
        return {}
    if forecasts:
        steps = min(steps, share * MOST_EPOCHS * len(windows) / BATCH)
    network = Network(options).load(start) if start else Network(options)
    rate = LEARNING_RATE if forecasts else PAPER_LEARNING_RATE
    network.learn(windows, missing, math.ceil(steps), size, share * rate)
    return network.parameters


def _sample_windows(slicer: Slicer, rows: Indices, count: int) -> tuple[Windows, Mask]:
    size = slicer.centre.shape[1]
    usable = np.flatnonzero(~np.isnan(slicer.centre[rows] + slicer.series[rows, -size:]))
    if len(usable) > count:
        usable = np.random.default_rng(0).choice(usable, count, replace=False)
    return slicer.cut(rows[usable // size], usable % size)
