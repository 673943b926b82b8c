"""oddmeter's scores, by the replay behind `oddmeter backtest`."""

import time
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy.corpus import Corpus, judge
from oddmeter.backtest.replay import replay
from oddmeter.config.load import build
from oddmeter.config.schema import Watch
from oddmeter.frame import Frame, key_of
from oddmeter_models.base.block import Block
from oddmeter_models.base.scores import Scores
from oddmeter_models.detectors.donut.detector import Donut

ONE_FIT = "365d"  # a `retrain` that never comes


def scores_of(corpus: Corpus, **settings: Any) -> Scores:
    """With the watch keys in `settings`, and every other key at its default."""
    entities, features, _ = corpus.values.shape
    queries = {f"m{feature:02}": f"m{feature:02}" for feature in range(features)}
    source = {"queries": queries, "join_on": ["id"]} if features > 1 else {"query": "m00"}
    history = corpus.history * corpus.step
    watch = build(Watch, name="accuracy", step=corpus.step, history=history, **source, **settings)
    labels = [{"id": str(entity)} for entity in range(entities)]
    block = Block(np.array(list(map(key_of, labels)), np.uint64), corpus.values, corpus.start, corpus.step)
    return replay(watch, Frame(block, labels), corpus.start + history, detailed=False).scores


def situations(seed: int, **settings: Any) -> tuple[int, list[str]]:
    """The number of made-up situations, and the names of those that get the wrong reaction."""
    oncall = judge("oncall")
    cases = [*oncall.cases(seed), *judge("field").cases(seed)]
    corpus = Corpus.of(oncall.as_corpus(cases))
    alarms = corpus.padded(scores_of(corpus, **settings).score) > 1
    wrong = [case.name for case, row in zip(cases, alarms, strict=True) if any(oncall.faults(case, row))]
    return len(cases), wrong


def sharing(how: str) -> tuple[float, float]:
    """The CPU-seconds that training Donut once takes on wsd, and the page_f1 that it then reaches."""
    corpus, train, costs = Corpus.load("wsd"), Donut.fit_shared, []

    def timed(*arguments: Any) -> Any:
        started = time.process_time()
        networks = train(*arguments)
        costs.append(time.process_time() - started)
        return networks

    with patch.object(Donut, "fit_shared", timed):
        scores = scores_of(corpus, detectors=[{"type": "donut", "sharing": how}], retrain=ONE_FIT)
    return sum(costs), corpus.page_f1(scores.score)
