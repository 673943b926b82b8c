"""Scores recorded points in time order, retraining when a live run would."""

from collections.abc import Iterator

import numpy as np

from oddmeter.backtest.dataset import Progress, no_progress
from oddmeter.config.schema import Watch
from oddmeter.frame import Frame, Source
from oddmeter.incidents.episodes import EpisodeTracker
from oddmeter.incidents.ledger import Rehearsal
from oddmeter.incidents.records import Episode
from oddmeter.pipeline.model import Model
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.pipeline.scored import PER_FEATURE, Scored
from oddmeter.sources.recording import Recording
from oddmeter.training.rehearsal import rehearse
from oddmeter.training.schedule import next_fit
from oddmeter.training.train import TrainingData, train, window_start
from oddmeter_models.base.block import Floats, locate
from oddmeter_models.base.scores import Scores
from oddmeter_models.limits.outlook import Outlook


class Witness:
    """Gathers what incidents are made from, as a replay goes by."""

    def __init__(self, watch: Watch) -> None:
        self.episodes: list[Episode] = []
        self.rehearsal: Rehearsal | None = None
        self._tracker = EpisodeTracker(watch)

    def fitted(self, source: Source, model: Model) -> None:
        if self.rehearsal is None and len(model.arrays["keys"]):
            self.rehearsal = rehearse(self._tracker.watch, source, model)

    def scored(self, scored: Scored) -> None:
        self.episodes += self._tracker.observe(scored)


def replay(
    watch: Watch,
    frame: Frame,
    start: int,
    *,
    detailed: bool = True,
    progress: Progress = no_progress,
    witness: Witness | None = None,
) -> Scored:
    """Learn from the points before `start` and score the rest, with the entities in the order of `frame`.

    Unless `detailed`, only the score and the contributions of a joined watch are kept; the rest is NaN.
    """
    block = frame.block.between(start, frame.block.end)
    entities, features, size = block.values.shape
    kept = [name for name in PER_FEATURE if detailed or (name == "contribution" and features > 1)]
    blank: Floats = np.broadcast_to(np.nan, block.values.shape)
    arrays = {name: blank.copy() if name in kept else blank for name in PER_FEATURE}
    score = np.full((entities, size), np.nan)
    by_detector: dict[str, Floats] = {each.type: score.copy() for each in watch.recipe.detectors if detailed}
    absent, young, clusters = np.zeros(score.shape, bool), np.ones(entities, bool), np.full(entities, -1)
    outlook, advice = Outlook.unknown(entities, size) if detailed and watch.limit else None, None
    for scored in _advance(watch, frame, block.start, progress, witness):
        if witness:
            witness.scored(scored)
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
    watch: Watch, frame: Frame, start: int, progress: Progress, witness: Witness | None
) -> Iterator[Scored]:
    source, end = Recording(frame), frame.block.end
    pipeline, previous = Pipeline(watch, start), None
    while (now := pipeline.published) < end:
        share = (now - start) / (end - start)
        if next_fit(pipeline) <= now:
            progress("Training", share)
            data = TrainingData.of(source.read(max(window_start(watch, now), frame.block.start), now))
            model = train(watch, data, previous=previous, tracked=pipeline.roster.keys)
            pipeline.adopt(model)
            previous = model.arrays
            if witness:
                witness.fitted(source, model)
        progress("Scoring", share)
        # One block at a time, as the arrival of many series brings the next fit forward.
        yield next(pipeline.advance(source, min(next_fit(pipeline), end)))
