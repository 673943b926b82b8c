"""Advances one watch through time."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from oddmeter.config.schema import Watch
from oddmeter.frame import Frame, Labels, Source, blind_points, groups_of
from oddmeter.pipeline.index import SeriesIndex, Times, earliest, first_times
from oddmeter.pipeline.limit import LimitForecast
from oddmeter.pipeline.model import Model, Span
from oddmeter.pipeline.scored import Scored
from oddmeter_models.base.block import Arrays, Block, Keys, locate
from oddmeter_models.options import Policy
from oddmeter_models.peers.scorer import PeerScorer
from oddmeter_models.scorer import Scorer

BLOCK_POINTS = 1_000_000  # read and scored at once: fewer queries against less memory
FIRST_BLOCK_STEPS = 16  # read at once while the number of entities is unknown
SWEEPS = 24  # for departed entities, in each `forget_after`: prompt eviction against longer blocks


class Pipeline:
    """Scores from `start` on. Any split of the time range into calls gives the same scores.

    `watch` may be replaced between calls by one with the same queries and recipe.
    """

    def __init__(self, watch: Watch, start: int) -> None:
        self.watch = watch
        self.index = SeriesIndex()
        self.refused = 0  # entities over `max_series` in the last block
        self.span: Span | None = None  # of the last fit
        self.fitted: Keys = np.empty(0, np.uint64)
        self.fitted_until = 0  # where the history of the model in use ends; 0 without one
        self.advice: str | None = None  # on the watch's settings, from the model in use
        self.published = start  # points before this are scored only to warm up
        self._scorer = self._new_scorer()
        self._last_forecast: LimitForecast | None = None
        self._grouped = self.index.keys, self.index.keys  # the last entities, and their groups
        self.cursor = start - self.warm_up  # the next point to read

    @property
    def warm_up(self) -> int:
        """Seconds of data that go before the first score."""
        return self._scorer.warm_up * self.watch.step

    @property
    def first_seen(self) -> Times:
        """[entity]. A new sibling is as old as its group, whose model it inherits."""
        groups = self._groups(self.index)
        return self.index.first_seen if groups is None else earliest(self.index.first_seen, groups)

    def advance(self, source: Source, until: int) -> Iterator[Scored]:
        """Score the points before `until`, in blocks of bounded size. An error loses nothing."""
        while self.cursor < until:
            yield from self._advance_a_block(source, until)

    def adopt(self, model: Model) -> None:
        """Use this model from now on. The first replays the warm-up, so it does not matter when it came."""
        self.span = model.span
        keys = model.arrays["keys"]
        if not len(keys):
            return
        if not len(self.fitted):
            self._scorer = self._new_scorer()
            self.cursor = min(self.cursor, model.span.until - self.warm_up)
        self._scorer.adopt(model.arrays)
        if self._limit_forecast:
            self._limit_forecast.adopt(model.arrays)
        self._evict(np.setdiff1d(self.fitted, np.concatenate([keys, self.index.keys])))
        self.fitted, self.fitted_until = keys.copy(), model.span.until
        self.advice = model.advice(self.watch.recipe.timezone)

    def accept(self, matches: Callable[[Labels], bool]) -> int:
        """Take the present level of the matching entities as their new normal. Returns how many match."""
        keys = self.index.keys[np.fromiter(map(matches, self.index.labels), bool)]
        self._scorer.accept(keys)
        return len(keys)

    def skip_to(self, start: int) -> None:
        """Leave the points before `start` unpublished, and read only those that warming up needs."""
        self.published = max(self.published, start)
        self._move_cursor(max(self.cursor, start - self.warm_up))

    def state(self) -> dict[str, Arrays]:
        return {
            "progress": {"cursor": np.array(self.cursor), "fitted_until": np.array(self.fitted_until)},
            "roster": self.index.to_arrays(),  # its name in format 1
            "scorer": self._scorer.state(),
        } | (self._limit_forecast.state() if self._limit_forecast else {})

    def restore(self, state: dict[str, Arrays]) -> None:
        """Continue from `state()`. If that was taken under another model, or is ahead, warm up again."""
        fresh, progress = self.cursor, state["progress"]
        if progress["cursor"] > self.published:
            return
        self.index, self.cursor = SeriesIndex.from_arrays(state["roster"]), int(progress["cursor"])
        if self._limit_forecast:
            self._limit_forecast.restore(state)
        if progress["fitted_until"] == self.fitted_until:
            self._scorer.restore(state["scorer"])
        else:
            self._move_cursor(fresh)

    @property
    def _limit_forecast(self) -> LimitForecast | None:
        """It follows the watch's limit, which may be edited without losing what is known of the series."""
        limit, kept = self.watch.limit, self._last_forecast
        if limit and kept and limit.side == kept.limit.side:
            kept.limit = limit
        else:
            self._last_forecast = LimitForecast(limit) if limit else None
        return self._last_forecast

    def _new_scorer(self) -> Scorer | PeerScorer:
        return (Scorer if self.watch.peers is None else PeerScorer)(self.watch.recipe)

    def _groups(self, index: SeriesIndex) -> Keys | None:
        if self.watch.peers is None:
            return None
        if index.keys is not self._grouped[0]:
            self._grouped = index.keys, groups_of(index.labels, self.watch.peers)
        return self._grouped[1]

    def _advance_a_block(self, source: Source, until: int) -> Iterator[Scored]:
        """A call of its own, so that no block is still held while the next read waits."""
        self._evict_departed()
        scored = self._score(source.read(self.cursor, min(until, self._block_end())))
        self.cursor = scored.end
        if scored.end > self.published:
            unpublished = scored.since(self.published)
            self.published = scored.end
            yield unpublished

    def _move_cursor(self, to: int) -> None:
        """Time that was never looked at does not count towards forgetting an entity."""
        if to > self.cursor:
            self.index = replace(self.index, last_seen=self.index.last_seen + (to - self.cursor))
        self.cursor = to

    def _score(self, frame: Frame) -> Scored:
        index = self.index.including(frame, self.watch.max_series)
        self.refused = int((locate(frame.block.keys, index.keys) < 0).sum())
        block = replace(index.align(frame.block), groups=self._groups(index))
        block = block.blinded(blind_points(frame.gaps, index.labels, block))
        scores = self._scorer.score(block, self._policy(block))
        first_scored = np.minimum(index.first_scored, first_times(~np.isnan(scores.score), block))
        self.index = replace(index, first_scored=first_scored).discounting_gaps(block)
        absent = np.isnan(scores.value).all(axis=1) & (block.times > first_scored[:, None])
        if block.blind is not None:
            absent &= ~block.blind
        clusters = self._scorer.clusters(index.keys)
        return Scored(
            index.keys,
            index.labels,
            block.start,
            block.step,
            scores,
            absent,
            clusters,
            block.blind,
            self.advice,
            self._limit_forecast.advance(block) if self._limit_forecast else None,
        )

    def _policy(self, block: Block) -> Policy:
        watch = self.watch
        if not watch.calendar:
            return watch.policy
        return replace(watch.policy, listed=watch.calendar.with_eves(watch.timezone, block.start, block.end))

    def _block_end(self) -> int:
        """A block stops at the next eviction, so that evictions do not depend on how time is split."""
        points = len(self.index) * self.watch.columns + self.refused
        steps = max(BLOCK_POINTS // points, 1) if points else FIRST_BLOCK_STEPS
        next_eviction = self._expiries(np.append(self.index.last_seen, self.cursor)).min()
        return min(self.cursor + steps * self.watch.step, int(next_eviction))

    def _expiries(self, last_seen: Times) -> Times:
        forget_after, step = self.watch.forget_after, self.watch.step
        sweep = max(forget_after // SWEEPS // step, 1) * step
        return ((last_seen + forget_after) // sweep + 1) * sweep

    def _evict_departed(self) -> None:
        departed = self._expiries(self.index.last_seen) <= self.cursor
        if departed.any():
            self._evict(self.index.keys[departed])
            self.index = self.index.only(~departed)

    def _evict(self, keys: Keys) -> None:
        self._scorer.evict(keys)
        if self._limit_forecast:
            self._limit_forecast.evict(keys)
