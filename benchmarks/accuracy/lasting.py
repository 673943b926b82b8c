"""Moderate, lasting faults, put into real series."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.accuracy import peers
from benchmarks.accuracy.corpus import Corpus, arrays_of, judge
from benchmarks.accuracy.ours import scores_of
from oddmeter_models.base.block import Floats

MOST_FALSE_PAGES = 0.5  # a week for each series
THRESHOLDS = np.geomspace(0.2, 20, 41)


class Held(NamedTuple):
    faults: int
    held: float
    false_pages: float


def ours(name: str, seed: int, **settings: Any) -> Held:
    return _judged(name, seed, lambda corpus: scores_of(corpus, **settings).score)(1)


def _at_its_best(score: Callable[[Corpus], Floats], false_pages: float) -> Callable[[str, int], Held]:
    def measure(name: str, seed: int) -> Held:
        results = list(map(_judged(name, seed, score), THRESHOLDS))
        return max(results, key=lambda each: (each.false_pages <= false_pages, each.held))

    return measure


def _judged(name: str, seed: int, score: Callable[[Corpus], Floats]) -> Callable[[float], Held]:
    arrays, faults = judge("lasting").inject(arrays_of(name), seed)
    corpus = Corpus.of(arrays)
    scores = corpus.padded(score(corpus))

    def at(threshold: float) -> Held:
        figures = judge("lasting").judge(arrays, faults, scores / threshold)
        return Held(figures["faults"], figures["held"], figures["false_pages_per_week"])

    return at


METHODS: dict[str, Callable[[str, int], Held]] = {
    "**oddmeter, the default**": ours,
    "A ratio to 7 earlier days, at its best threshold": _at_its_best(
        peers.ratio_to_earlier_days, MOST_FALSE_PAGES
    ),
    "The same, allowed four times the false pages": _at_its_best(
        peers.ratio_to_earlier_days, 4 * MOST_FALSE_PAGES
    ),
}
