"""Replays a watch's history through its first model, to learn how noisy it is before it may page."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from oddmeter.config.schema import Watch
from oddmeter.frame import Frame, Source
from oddmeter.incidents.episodes import EpisodeTracker
from oddmeter.incidents.gravity import MEMORY
from oddmeter.incidents.ledger import Hindcast
from oddmeter.incidents.records import Episode, EpisodeId
from oddmeter.pipeline.model import Model
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter_models.base.block import Keys
from oddmeter_models.fitting import most_shifted
from oddmeter_models.options import SeasonalOptions

COSTLY = ("donut", "rrcf")  # what these add to the core is mostly blips, which never page
MOST_EPISODES = 20_000  # the largest are kept, as only they can reach the bar
MOST_ENTITIES = 1000  # that are replayed. The bar is set by the few gravest incidents of all watches


def part_to_replay(watch: Watch, model: Model) -> Model | None:
    """None if all of it is replayed."""
    if len(model.arrays["keys"]) <= MOST_ENTITIES or watch.peers is not None:
        return None
    return Model(most_shifted(model.arrays, MOST_ENTITIES), model.span)


def run_hindcast(watch: Watch, source: Source, model: Model) -> Hindcast:
    """`source` has the history that `model` was fitted to."""
    if part := part_to_replay(watch, model):
        model, source = part, _Subset(source, part.arrays["keys"])
    cheap = tuple(each for each in watch.recipe.detectors if each.type not in COSTLY) or (SeasonalOptions(),)
    arrays = {name: array for name, array in model.arrays.items() if set(COSTLY).isdisjoint(name.split("/"))}
    end = model.span.until
    start = max(model.span.since, end - MEMORY // watch.step * watch.step)
    if watch.limit:  # its anomalies never page, and no bar holds its limit
        return Hindcast(watch.name, start, end, [])
    pipeline, tracker = Pipeline(watch.model_copy(update={"detectors": cheap}), start), EpisodeTracker(watch)
    pipeline.adopt(Model(arrays, model.span))
    fired: dict[EpisodeId, Episode] = {}
    for scored in pipeline.advance(source, end):
        fired.update((each.id, each) for each in tracker.observe(scored) if each.fired)
    largest = sorted(fired.values(), key=lambda each: -each.size)[:MOST_EPISODES]
    return Hindcast(watch.name, start, end, [replace(each, ended=each.ended or end) for each in largest])


@dataclass(frozen=True)
class _Subset:
    source: Source
    keys: Keys

    def read(self, start: int, end: int) -> Frame:
        frame = self.source.read(start, end)
        rows = np.flatnonzero(np.isin(frame.block.keys, self.keys))
        return frame.take(rows)
