"""Records of made-up scores, with no model in between."""

from pathlib import Path

from oddmeter.backtest.dataset import Dataset
from oddmeter.backtest.report import BacktestRecord
from oddmeter.backtest.result import Result, WatchRun
from oddmeter.causes.calls import CallGraph
from oddmeter.config.schema import Alerting
from oddmeter.frame import Frame
from oddmeter.incidents.episodes import EpisodeTracker
from oddmeter.web.api import Api
from oddmeter_models.base.block import Block


def result_of(*fleets, calls=(), changes=(), **alerting):
    runs = []
    for fleet in fleets:
        scored = fleet.scored()
        frame = Frame(Block(scored.keys, scored.scores.value, scored.start, scored.step), scored.labels)
        dataset = Dataset(fleet.watch, frame, scored.start, Path("made-up.csv"), len(scored.keys), [])
        runs.append(WatchRun(dataset, scored, EpisodeTracker(fleet.watch).observe(scored), None))
    return Result(runs, Alerting(**alerting), CallGraph(calls), changes)


def api_of(*fleets, **options):
    return Api(BacktestRecord(result_of(*fleets, **options)))
