"""Which series share a network, and the training of each network."""

import math

import numpy as np

from oddmeter_models.base.block import Arrays, Block, History, Indices, Mask, locate
from oddmeter_models.base.table import prefixed, under
from oddmeter_models.base.window import Window
from oddmeter_models.detectors.donut import rocka
from oddmeter_models.detectors.donut.network import BATCH, LEARNING_RATE, Network, Windows
from oddmeter_models.detectors.donut.windows import Slicer, fit_scaling
from oddmeter_models.options import DonutOptions

POOLED = rocka.OUTLIER  # the network of outliers and young series
MOST_CLUSTERS = 8  # each costs a fine-tuning, and a call of its own in every tick
MOST_WINDOWS = 100_000
MOST_EPOCHS = 12  # beyond this a short history is learnt by heart, and its calibration is too tight
REFRESH = 0.15  # the share of `training_steps` that adapts a trained network


def train_networks(history: History, previous: Arrays, options: DonutOptions) -> Arrays:
    """The pooled network, then a network for each cluster or series, under `network/<index>`."""
    count = max(rocka.SAMPLE_SIZE // history.take(np.arange(1)).values.shape[1], 1)
    sample = history.take(np.sort(np.argsort(history.keys)[:count]))
    sample = sample.take(np.argsort(sample.keys))
    slicer = _slicer(sample, options)
    pooled = _train(slicer, np.arange(len(slicer.series)), under(f"network/{POOLED}", previous))
    if not pooled:
        return {}
    shared = prefixed(f"network/{POOLED}", pooled)
    if options.sharing == "cluster":
        series = sample.values.reshape(-1, sample.size)
        shared["centroids"] = rocka.find_centroids(series, sample.step)[:MOST_CLUSTERS]
        clusters = rocka.assign(series, sample.step, shared["centroids"])
        for cluster in range(len(shared["centroids"])):
            tuned = _train(slicer, np.flatnonzero(clusters == cluster), pooled)
            shared |= prefixed(f"network/{cluster}", tuned or pooled)
    if options.sharing == "series":
        shared["keys"] = history.keys
        for row in range(len(history.keys)):
            slicer = _slicer(history.take(np.array([row])), options)
            for feature in range(len(slicer.series)):
                own = _train(slicer, np.array([feature]), {})
                shared |= prefixed(f"network/{row * len(slicer.series) + feature}", own or pooled)
    return shared


def assign_networks(past: Window, shared: Arrays, step: int) -> Indices:
    """[entity, feature]: the index of each series' network."""
    entities, features, size = past.values.shape
    if "centroids" in shared:
        return rocka.assign(past.values.reshape(-1, size), step, shared["centroids"]).reshape(
            entities, features
        )
    if "keys" in shared:
        first: Indices = locate(past.keys, shared["keys"]) * features
        return np.add.outer(first, np.arange(features))
    return np.full((entities, features), POOLED)


def _slicer(block: Block, options: DonutOptions) -> Slicer:
    centre, scale = fit_scaling(block.values, options)
    return Slicer.of(Window.without_past(block, options.window, "UTC"), centre, scale[..., None], options)


def _train(slicer: Slicer, rows: Indices, start: Arrays) -> Arrays:
    """A network for these series, new or adapted from `start`. Empty if they have no points."""
    options = slicer.options
    share = REFRESH if start else 1
    windows, missing = _sample_windows(
        slicer, rows, min(int(share * options.training_steps * BATCH) + 1, MOST_WINDOWS)
    )
    if not len(windows):
        return {}
    steps = options.training_steps
    if options.variant == "forecast":
        steps = min(steps, MOST_EPOCHS * len(windows) // BATCH)
    network = Network(options).load(start) if start else Network(options)
    network.learn(windows, missing, math.ceil(share * steps), LEARNING_RATE / 3 if start else LEARNING_RATE)
    return network.arrays()


def _sample_windows(slicer: Slicer, rows: Indices, count: int) -> tuple[Windows, Mask]:
    size = slicer.centre.shape[1]
    usable = np.flatnonzero(~np.isnan(slicer.centre[rows] + slicer.series[rows, -size:]))
    if len(usable) > count:
        usable = np.random.default_rng(0).choice(usable, count, replace=False)
    return slicer.cut(rows[usable // size], usable % size)
