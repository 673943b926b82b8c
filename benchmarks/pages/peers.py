"""Alert rules as a pager: what Alertmanager sends if all of a fleet's alerts are in one group."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.accuracy import peers
from benchmarks.accuracy.corpus import Corpus, arrays_of, judge
from oddmeter_models.base.block import Mask

FOR = GROUP_INTERVAL = 300  # seconds
KEEP_FIRING_STEPS = 10  # as oddmeter holds an episode

RULES: dict[str, Callable[[Corpus], Mask]] = {
    "Off its last 7 days by a factor of 1.5": lambda each: peers.ratio_to_earlier_days(each) > np.log2(1.5),
    "z-score above 2.5": lambda each: peers.z_score(each) > 1,
}


def figures(rule: str, name: str, seed: int) -> dict[str, Any]:
    arrays, faults = judge("pager").inject(arrays_of(name), seed)
    corpus = Corpus.of(arrays)
    lasted = _last(RULES[rule](corpus), FOR // corpus.step + 1).all(axis=2)
    firing = _last(lasted, KEEP_FIRING_STEPS + 1).any(axis=2)
    pages, told, free_at = [], np.zeros(len(firing), bool), 0
    for column, now in enumerate(firing.T):
        time, told = corpus.start + (corpus.history + column) * corpus.step, told & now
        if time >= free_at and (now & ~told).any():
            pages.append({"time": time, "series": [{"id": each} for each in arrays["ids"][now]]})
            told, free_at = now, time + GROUP_INTERVAL
    return judge("pager").judge(arrays, faults, pages)


def _last(points: Mask, count: int) -> Mask:
    """[series, time, count]"""
    return sliding_window_view(np.pad(points, ((0, 0), (count - 1, 0))), count, axis=1)
