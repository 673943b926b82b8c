"""Scores recorded points in time order, retraining when a live run would."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np

from oddmeter.backtest.dataset import Progress, no_progress
from oddmeter.backtest.pools import Pools
from oddmeter.config.schema import Watch
from oddmeter.frame import Frame, Source
from oddmeter.incidents.episodes import EpisodeTracker
from oddmeter.incidents.ledger import Hindcast
from oddmeter.incidents.records import Episode
from oddmeter.pipeline.index import SeriesIndex
from oddmeter.pipeline.model import Model
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.pipeline.scored import PER_FEATURE, Scored
from oddmeter.sources.recording import Recording
from oddmeter.training.hindcast import run_hindcast
from oddmeter.training.schedule import next_fit
from oddmeter.training.train import TrainingData, train, window_start
from oddmeter_models.base.block import Arrays, Block, Floats, Indices, Keys, locate
from oddmeter_models.base.scores import Scores
from oddmeter_models.fitting import Map
from oddmeter_models.limits import Outlook


class EpisodeRecorder:
    """Keeps the episodes of a replay, from which incidents are made."""

    def __init__(self, watch: Watch) -> None:
        self.episodes: list[Episode] = []
        self.hindcast: Hindcast | None = None
        self._tracker = EpisodeTracker(watch)

    def fitted(self, source: Source, model: Model) -> None:
        if self.hindcast is None and len(model.arrays["keys"]):
            self.hindcast = run_hindcast(self._tracker.watch, source, model)

    def scored(self, scored: Scored) -> None:
        self.episodes += self._tracker.observe(scored)


def replay(
    watch: Watch,
    frame: Frame,
    start: int,
    *,
    detailed: bool = True,
    progress: Progress = no_progress,
    recorder: EpisodeRecorder | None = None,
    pools: Pools | None = None,
) -> Scored:
    """Learn from the points before `start` and score the rest, with the entities in the order of `frame`.

    Unless `detailed`, only the score and the contributions of a joined watch are kept; the rest is NaN.
    `pools` make it quicker, and change no score.
    """
    block = frame.block.between(start, frame.block.end)
    entities, features, size = block.values.shape
    kept = [name for name in PER_FEATURE if detailed or (name == "contribution" and features > 1)]
    blank: Floats = np.broadcast_to(np.nan, block.values.shape)
    arrays = {name: blank.copy() if name in kept else blank for name in PER_FEATURE}
    score = np.full((entities, size), np.nan)
    detectors = [each.type for each in watch.recipe.detectors] + ["peers"] * (watch.peers is not None)
    by_detector: dict[str, Floats] = {name: score.copy() for name in detectors if detailed}
    absent, young, clusters = np.zeros(score.shape, bool), np.ones(entities, bool), np.full(entities, -1)
    outlook, advice = Outlook.unknown(entities, size) if detailed and watch.limit else None, None
    for scored in _advance(watch, frame, block.start, progress, recorder, pools):
        if recorder:
            recorder.scored(scored)
        advice = scored.advice or advice
        rows = locate(scored.keys, block.keys)
        columns = slice((scored.start - block.start) // block.step, (scored.end - block.start) // block.step)
        score[rows, columns], absent[rows, columns] = scored.scores.score, scored.absent
        young[rows], clusters[rows] = scored.scores.young, scored.clusters
        for name in kept:
            arrays[name][rows, :, columns] = getattr(scored.scores, name)
        for name in by_detector.keys() & scored.scores.by_detector.keys():
            by_detector[name][rows, columns] = scored.scores.by_detector[name]
        if outlook and scored.outlook:
            for name, array in vars(outlook).items():
                array[rows, columns] = getattr(scored.outlook, name)
    scores = Scores(score=score, by_detector=by_detector, young=young, **arrays)
    return Scored(
        block.keys,
        frame.labels,
        block.start,
        block.step,
        scores,
        absent,
        clusters,
        advice=advice,
        outlook=outlook,
    )


def _advance(
    watch: Watch,
    frame: Frame,
    start: int,
    progress: Progress,
    recorder: EpisodeRecorder | None,
    pools: Pools | None,
) -> Iterator[Scored]:
    source, end = Recording(frame), frame.block.end
    pipeline, fits = Pipeline(watch, start), _Fits(watch, frame, pools)
    while (now := pipeline.published) < end:
        share = (now - start) / (end - start)
        if next_fit(pipeline) <= now:
            progress("Training", share)
            model = fits.at(now, pipeline.index.keys)
            pipeline.adopt(model)
            fits.expect(next_fit(pipeline))
            if recorder:
                recorder.fitted(source, model)
        progress("Scoring", share)
        # One block at a time, as the arrival of many series brings the next fit forward.
        yield next(pipeline.advance(source, min(next_fit(pipeline), end)))


class _Fits:
    """A watch's models in turn. With pools, the next is fitted while the present one scores."""

    def __init__(self, watch: Watch, frame: Frame, pools: Pools | None) -> None:
        self._watch, self._frame, self._pools = watch, frame, pools
        self._previous: Arrays | None = None
        self._ahead: dict[int, Future[Model]] = {}  # by the end of its history

    def at(self, now: int, tracked: Keys) -> Model:
        ahead = self._ahead.pop(now, None)
        model = ahead.result() if ahead else self._fit(now, self._previous, tracked)
        self._previous = model.arrays
        return model

    def expect(self, due: int) -> None:
        """Over `max_series`, a fit depends on which series are tracked by then, and so has to wait."""
        block = self._frame.block
        while self._ahead:
            self._ahead.popitem()[1].cancel()
        if self._pools and due < block.end and len(block.keys) <= self._watch.max_series:
            self._ahead[due] = self._pools.fits.submit(self._fit, due, self._previous, None)

    def _fit(self, until: int, previous: Arrays | None, tracked: Keys | None) -> Model:
        window = self._frame.block.between(window_start(self._watch, until), until)
        index = SeriesIndex().including(replace(self._frame, block=window))
        data = TrainingData(index, _Rows(window, index.keys), until, self._frame.gaps)
        each: Map = self._pools.batches.map if self._pools else map
        return train(self._watch, data, previous=previous, tracked=tracked, map=each)


@dataclass(frozen=True)
class _Rows:
    """The History of some of a block's entities, which are copied only a batch at a time."""

    block: Block
    keys: Keys

    def take(self, rows: Indices) -> Block:
        return self.block.take(locate(self.keys[rows], self.block.keys))
