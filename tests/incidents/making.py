"""Made-up scores, taken through the trackers and the pager with no model in between."""

import numpy as np

from oddmeter.causes.calls import CallGraph
from oddmeter.config.load import build
from oddmeter.config.schema import Alerting, Watch
from oddmeter.frame import key_of
from oddmeter.incidents.episodes import EpisodeTracker
from oddmeter.incidents.pager import Pager
from oddmeter.pipeline.scored import Scored
from oddmeter_models.base.scores import Scores

START = 1_772_409_600  # Monday 2026-03-02
USUAL, BAND = 100.0, 20.0


class Fleet:
    """A watch whose series are at 100, and anomalous beyond 20 either way. Times are steps."""

    def __init__(self, name, series, steps=400, query="sum by (job) (rate(x_total[5m]))", **settings):
        self.watch = build(Watch, name=name, query=query, **settings)
        self.labels = [{"job": each} if isinstance(each, str) else each for each in series]
        self.values = np.full((len(self.labels), steps), USUAL)
        self.blind = None

    def fault(self, rows, start, length, factor, smear=1):
        shift = np.zeros(self.values.shape[1])
        shift[start : start + length] = factor - 1
        self.values[rows] *= 1 + np.convolve(shift, np.ones(smear) / smear)[: len(shift)]
        return self

    def scored(self):
        value, expected = self.values[:, None], np.full((len(self.labels), 1, self.values.shape[1]), USUAL)
        score = np.minimum(np.abs(self.values - USUAL) / BAND, 100)
        young = np.zeros(len(score), bool)
        scores = Scores(score, value, expected, expected - BAND, expected + BAND, {}, expected / USUAL, young)
        keys = np.array(list(map(key_of, self.labels)), np.uint64)
        return Scored(
            keys, self.labels, START, self.watch.step, scores, np.isnan(score), young - 1, self.blind
        )

    def episodes(self):
        """Each in its last state."""
        return list({each.id: each for each in EpisodeTracker(self.watch).observe(self.scored())}.values())


def run(*fleets, calls=(), changes=(), **alerting):
    pager = Pager([each.watch for each in fleets], Alerting(**alerting))
    pager.calls = CallGraph(calls)
    pager.ledger.add_changes(changes)
    episodes = [episode for each in fleets for episode in EpisodeTracker(each.watch).observe(each.scored())]
    pager.observe(episodes, max(each.scored().end for each in fleets))
    return pager


def pages(pager):
    return sorted(
        (page for each in pager.ledger.incidents.values() for page in each.pages), key=lambda p: p.time
    )


def minute(time):
    return None if time is None else (time - START) // 60


def paged_at(pager):
    return [minute(page.time) for page in pages(pager)]


def names(count):
    return [f"service{at}" for at in range(count)]
