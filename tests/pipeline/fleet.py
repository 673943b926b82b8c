"""Made-up series, and a source that serves them as Prometheus would."""

import numpy as np

from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.frame import Frame, key_of
from oddmeter.training.train import TrainingData, train, window_start
from oddmeter_models.base.block import Block

START = 1_700_006_400  # a midnight
HOUR, DAY = 3600, 86400


def watch_with(**settings):
    return build(Watch, **{"name": "traffic", "query": "traffic", "detectors": ["seasonal"]} | settings)


def steady(series, points, seed=0):
    return np.random.default_rng(seed).normal(100, 1, (series, points))


class Fleet:
    """`values` [series, time] begin at START, and may be edited. Series are named pod 0, pod 1..."""

    def __init__(self, values, step=60, volume=None):
        self.values, self.step, self.volume = values, step, volume
        self.labels = [{"pod": str(pod)} for pod in range(len(values))]
        self.keys = np.array([key_of(labels) for labels in self.labels], np.uint64)
        self.reads, self.samples_read, self.sent, self.unanswered = [], 0, {}, None

    def at(self, point):
        return START + point * self.step

    def read(self, start, end):
        self.reads.append((start, end))
        points = (np.arange(start, end, self.step) - START) // self.step
        known = (points >= 0) & (points < self.values.shape[1])
        values = np.where(known, self.values[:, np.where(known, points, 0)], np.nan)
        self.samples_read += int(np.isfinite(values).sum())
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        auxiliary = (
            {} if self.volume is None else {"volume": self.volume[rows][:, np.where(known, points, 0)]}
        )
        block = Block(self.keys[rows], values[rows, None], start, self.step, auxiliary=auxiliary)
        return Frame(block, [self.labels[row] for row in rows])

    def fit(self, watch, point, **options):
        until = self.at(point)
        return train(watch, TrainingData.of(self.read(window_start(watch, until), until)), **options)

    def play(self, pipeline, *stops, field=lambda scored: scored.scores.score):
        """Advance to each of these points in turn. Gives [series, time], NaN where nothing was published."""
        result = np.full(self.values.shape, np.nan)
        for stop in stops:
            for scored in pipeline.advance(self, self.at(stop)):
                pods = [int(labels["pod"]) for labels in scored.labels]
                result[np.ix_(pods, (scored.times - START) // self.step)] = field(scored)
        return result
