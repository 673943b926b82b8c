"""Which episodes of a watch would fire under other settings.

A backtest has the score of every point. A running exporter knows an episode by its worst point alone.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from oddmeter.config.schema import Watch
from oddmeter.incidents.episodes import SURE_POINTS, EpisodeTracker
from oddmeter.incidents.gravity import has_collapsed
from oddmeter.incidents.records import Episode
from oddmeter.incidents.timing import Timing
from oddmeter.pipeline.scored import Scored
from oddmeter.web.priority import giving_way
from oddmeter.web.record import leading_feature
from oddmeter.web.settings import SENSITIVITIES
from oddmeter_models.base.block import Floats, Mask

MOST_POINTS = 20_000  # that a higher sensitivity may make anomalous, as each is visited
MOST_NEAR_MISSES = 500  # the gravest; with so many, the bar is far above the others


def reach_of(scored: Scored | None) -> float:
    """The factor by which the sensitivity can be raised."""
    scores = scored.scores.score if scored else None
    for factor in sorted((each for each in SENSITIVITIES if each > 1), reverse=True):
        if scores is not None and np.count_nonzero((scores > 1 / factor) & (scores <= 1)) <= MOST_POINTS:
            return factor
    return 1


def near_misses(watch: Watch, recorded: Iterable[Episode], scored: Scored | None) -> list[Episode]:
    """What a shorter wait or a higher sensitivity could make fire. `recorded` has the watch's blips too."""
    fired, found = defaultdict[int, list[Episode]](list), list[Episode]()
    for each in giving_way(recorded):
        (found if each.fired is None else fired[each.key]).append(each)
    if scored and (reach := reach_of(scored)) > 1:
        louder = replace(scored, scores=replace(scored.scores, score=reach * scored.scores.score))
        last_states = {each.id: each for each in EpisodeTracker(watch).observe(louder)}.values()
        found = [
            msgspec.structs.replace(each, score=each.score / reach)
            for each in last_states
            if not any(other.first <= each.last and each.first <= other.last for other in fired[each.key])
        ]
    found = [each for each in found if not (each.is_limit or each.is_muted)]
    return heapq.nlargest(
        MOST_NEAR_MISSES,
        giving_way(found),
        lambda each: each.size * (each.last + each.step - each.onset) ** 2,
    )


class Firing:
    """The points of all the episodes, end to end, each episode after one point that is never anomalous."""

    def __init__(
        self, watch: Watch, recorded: Sequence[Episode], missed: Sequence[Episode], scored: Scored | None
    ) -> None:
        self._watch, self._scored, episodes = watch, scored, [*recorded, *missed]
        self._timing, self._timings = Timing.of(watch), {watch.alert.for_: Timing.of(watch)}
        self._rows = {key: row for row, key in enumerate(scored.keys.tolist())} if scored else {}
        points = [self._points(each) for each in giving_way(episodes)]
        self._starts = np.cumsum([0, *(each.shape[1] for each in points)])[:-1]
        self._score, value, self._expected, self._steps = np.concatenate([np.empty((4, 0)), *points], axis=1)
        self._shift = value - self._expected
        self._is_missed = np.arange(len(episodes)) >= len(recorded)
        self._has_fired = np.array([each.fired is not None for each in episodes], bool)
        self._lead = np.array([(each.first - each.onset) // each.step for each in episodes])
        self._has_collapsed = np.array([has_collapsed(each.value, each.expected) for each in episodes], bool)

    def under(self, tuned: Watch) -> Mask:
        """[episode]"""
        watch, floor, was_off = self._watch, tuned.min_deviation, self._score > 1
        is_off = self._score * tuned.sensitivity > watch.sensitivity
        is_large = np.abs(self._shift) > np.maximum(floor.absolute, floor.relative * np.abs(self._expected))
        is_off &= is_large | was_off & (floor == watch.min_deviation)
        if tuned.direction != watch.direction:
            is_off &= self._shift > 0 if tuned.direction == "up" else self._shift < 0
        is_whole = ~np.logical_or.reduceat(was_off & ~is_off, self._starts) & ~self._is_missed
        if (wait := tuned.alert.for_) not in self._timings:
            self._timings[wait] = Timing.of(tuned)
        timing, steps = self._timings[wait], np.where(is_off, self._steps, 0)
        if timing.is_literal:
            total = np.cumsum(steps)
            in_a_row = total - np.maximum.accumulate(np.where(is_off, 0, total))
            lasts = np.maximum.reduceat(in_a_row, self._starts) >= timing.points
        else:
            count = np.add.reduceat(steps, self._starts)
            lasts = (count + self._lead >= timing.points) | self._has_collapsed
            lasts &= self._has_fired & (count >= min(timing.points, SURE_POINTS))
        if timing == self._timing:
            lasts = is_whole | lasts & (~self._is_missed | (tuned.sensitivity > watch.sensitivity))
        return np.asarray(lasts)

    def _points(self, episode: Episode) -> Floats:
        """[score, value, expected, steps that it stands for; point]"""
        scored, steps = self._scored, (episode.last - episode.first) // episode.step + 1
        if not scored or episode.first < scored.start:
            # A blip that outlasted the wait had calm points in it.
            steps = steps if episode.fired or steps < self._timing.points else 1
            return np.array(
                [[0, episode.score], [0, episode.value], [0, episode.expected], [0, steps]], float
            )
        row, scores = self._rows[episode.key], scored.scores
        first = (episode.first - scored.start) // scored.step
        feature, times = (
            list(self._watch.features).index(leading_feature(episode)),
            slice(first, first + steps),
        )
        points = np.zeros((4, 1 + steps))
        points[:3, 1:] = (
            scores.score[row, times],
            *(each[row, feature, times] for each in (scores.value, scores.expected)),
        )
        points[3, 1:] = 1
        return points
