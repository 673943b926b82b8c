from dataclasses import replace

import numpy as np
import pytest

from oddmeter.config.schema import Incident
from oddmeter.training.train import TrainingData, train
from oddmeter_models.base.block import locate
from tests.pipeline.fleet import Fleet, steady, watch_with


@pytest.fixture
def given_to_fit(monkeypatch):
    """Makes each model hold the block that its fit was given."""

    def fit(recipe, history, previous, map):
        return {"keys": history.keys, "block": history.take(np.arange(len(history.keys)))}

    monkeypatch.setattr("oddmeter.training.train.fit", fit)


@pytest.mark.usefixtures("given_to_fit")
def test_incidents_from_the_watch_the_caller_and_the_data_are_all_marked():
    fleet = Fleet(steady(2, 300))
    watch = watch_with(incidents=[{"start": fleet.at(10), "end": fleet.at(11), "match": '{pod="1"}'}])
    frame = fleet.read(fleet.at(0), fleet.at(300))
    labelled = np.zeros((2, 300), bool)
    labelled[0, 30] = True
    past = TrainingData.of(replace(frame, block=replace(frame.block, incidents=labelled)))
    block = train(watch, past, [Incident(start=fleet.at(20), end=fleet.at(20))]).arrays["block"]
    marked = block.incidents[locate(fleet.keys, block.keys)]
    assert np.argwhere(marked).tolist() == [[0, 20], [0, 30], [1, 10], [1, 11], [1, 20]]


@pytest.mark.usefixtures("given_to_fit")
@pytest.mark.parametrize(("history", "first"), [("3h", 120), ("14d", 0)])
def test_a_fit_gets_the_window_less_the_time_before_any_data(history, first):
    fleet = Fleet(steady(2, 400))
    block = fleet.fit(watch_with(history=history), 300).arrays["block"]
    assert (block.start, block.end) == (fleet.at(first), fleet.at(300))


def test_series_that_have_departed_are_not_fitted():
    fleet = Fleet(steady(3, 600))
    fleet.values[0, 400:] = fleet.values[1, 590:] = np.nan
    assert set(fleet.fit(watch_with(forget_after="1h"), 600).arrays["keys"]) == set(fleet.keys[1:])


@pytest.mark.usefixtures("given_to_fit")
@pytest.mark.parametrize(("missing", "given"), [("gap", [2, 3]), ("zero", [0, 1, 2, 3])])
def test_a_fit_is_not_given_series_that_were_too_brief_for_a_model(missing, given):
    fleet = Fleet(steady(4, 600))
    fleet.values[0, 5:] = fleet.values[1, 179:] = fleet.values[2, 180:] = np.nan
    assert set(fleet.fit(watch_with(missing=missing), 600).arrays["keys"]) == set(fleet.keys[given])


def test_over_max_series_the_tracked_series_are_fitted():
    fleet = Fleet(steady(10, 300))
    model = fleet.fit(watch_with(max_series=3), 300, tracked=fleet.keys[4:7])
    assert set(model.arrays["keys"]) == set(fleet.keys[4:7])


def test_no_data_gives_an_empty_model():
    assert not len(Fleet(steady(0, 10)).fit(watch_with(), 10).arrays["keys"])
