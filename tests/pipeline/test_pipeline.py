import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from oddmeter.errors import OddmeterError
from oddmeter.pipeline import pipeline as module
from oddmeter.pipeline.pipeline import Pipeline
from tests.pipeline.fleet import Fleet, steady, watch_with

FIRST = 1500  # the point at which scoring starts


def trained(fleet, **settings):
    watch = watch_with(**settings)
    pipeline = Pipeline(watch, fleet.at(FIRST))
    pipeline.adopt(fleet.fit(watch, FIRST))
    return pipeline


def pods(pipeline):
    return sorted(int(labels["pod"]) for labels in pipeline.index.labels)


@settings(max_examples=10)
@given(st.sets(st.integers(FIRST + 1, 1999), max_size=12), st.sampled_from(["gap", "zero"]))
def test_any_split_gives_the_same_scores_through_eviction_return_and_refusal(stops, missing):
    fleet = Fleet(steady(5, 2000))
    fleet.values[0, 1550:1700] = fleet.values[1, 1600:] = np.nan
    fleet.values[3, :1570] = fleet.values[4, :1560] = np.nan
    settings = {"forget_after": "1h", "max_series": 4, "missing": missing}
    whole = fleet.play(trained(fleet, **settings), 2000)
    assert_allclose(fleet.play(trained(fleet, **settings), *sorted(stops), 2000), whole)
    assert np.isfinite(whole[[0, 2, 3, 4], -1]).all()


def test_a_first_model_that_comes_late_gives_the_scores_of_one_that_came_at_once():
    fleet, watch = Fleet(steady(3, 1600)), watch_with()
    live = Pipeline(watch, fleet.at(FIRST))
    young = fleet.play(live, FIRST + 7)
    live.adopt(fleet.fit(watch, FIRST))
    late = fleet.play(live, 1600)
    assert np.isfinite(young[:, FIRST : FIRST + 7]).all()
    assert np.isnan(late[:, : FIRST + 7]).all(), "points were published twice"
    assert_allclose(late[:, FIRST + 7 :], fleet.play(trained(fleet), 1600)[:, FIRST + 7 :])


def test_a_failed_read_loses_nothing():
    class Down:
        def read(self, start, end):
            raise OddmeterError("down")

    fleet = Fleet(steady(3, 1600))
    pipeline = trained(fleet)
    fleet.play(pipeline, 1550)
    with pytest.raises(OddmeterError):
        list(pipeline.advance(Down(), fleet.at(1560)))
    assert_allclose(fleet.play(pipeline, 1600)[:, 1550:], fleet.play(trained(fleet), 1600)[:, 1550:])


def test_a_long_backlog_is_read_in_bounded_blocks(monkeypatch):
    monkeypatch.setattr(module, "BLOCK_POINTS", 200)
    fleet = Fleet(steady(10, 1700))
    pipeline = trained(fleet)
    fleet.reads.clear()
    assert np.isfinite(fleet.play(pipeline, 1700)[:, FIRST:]).all()
    assert max(end - start for start, end in fleet.reads) == 20 * 60


@pytest.mark.parametrize("detectors", [["seasonal"], None])
def test_one_of_three_series_vanishes_for_ten_minutes_and_returns_quietly(detectors):
    fleet = Fleet(steady(3, 1700))
    fleet.values[2, 1600:1610] = np.nan
    scores = fleet.play(trained(fleet, detectors=detectors), 1700)[:, FIRST:]
    assert (np.isnan(scores) == np.isnan(fleet.values[:, FIRST:])).all()
    assert np.nanmax(scores) < 1


def test_traffic_that_becomes_absent_is_marked_so_from_its_first_missing_point():
    fleet = Fleet(steady(2, 1700))
    fleet.values[0, 1600:1650] = np.nan
    absent = fleet.play(trained(fleet), 1700, field=lambda scored: scored.absent)
    assert np.argwhere(absent == 1).tolist() == [[0, point] for point in range(1600, 1650)]


@pytest.mark.parametrize(("outage", "missing"), [(0, "gap"), (np.nan, "zero")])
def test_traffic_that_stops_is_anomalous_at_its_onset_and_not_on_recovery(outage, missing):
    fleet = Fleet(steady(1, 1700))
    fleet.values[0, 1600:1630] = outage
    scores = fleet.play(trained(fleet, missing=missing), 1700)[0]
    assert np.flatnonzero(scores > 1).tolist() == list(range(1600, 1630))


def test_over_max_series_newcomers_are_refused_and_known_series_stay_scored():
    fleet = Fleet(steady(30, 1700))
    fleet.values[3:, :1600] = np.nan
    pipeline = trained(fleet, max_series=4)
    scores = fleet.play(pipeline, 1700)
    assert np.isfinite(scores[:3, FIRST:]).all()
    assert np.isfinite(scores[:, -1]).sum() == 4
    assert pipeline.refused == 26


def test_a_departed_series_is_forgotten_soon_after_forget_after():
    fleet = Fleet(steady(2, 1800))
    fleet.values[1, 1600:] = np.nan
    pipeline = trained(fleet, forget_after="2h")
    fleet.play(pipeline, 1600 + 119)
    assert pods(pipeline) == [0, 1]
    fleet.play(pipeline, 1600 + 126)
    assert pods(pipeline) == [0]


def test_a_sparse_counter_keeps_its_model_through_days_of_silence():
    fleet = Fleet(np.full((1, 6000), np.nan))
    fleet.values[0, [*range(0, FIRST, 50), 5999]] = 1
    young = fleet.play(
        trained(fleet, missing="zero"), 6000, field=lambda scored: scored.scores.young[:, None]
    )
    assert (young[0, FIRST:] == 0).all()


def test_time_that_was_skipped_does_not_count_towards_forgetting():
    fleet = Fleet(steady(2, 6000))
    pipeline = trained(fleet)
    fleet.play(pipeline, 1510)
    pipeline.skip_to(fleet.at(5990))
    young = fleet.play(pipeline, 6000, field=lambda scored: scored.scores.young[:, None])
    assert np.isnan(young[:, :5990]).all()
    assert (young[:, 5990:] == 0).all()


def test_a_new_normal_is_accepted_for_the_matching_series_alone():
    fleet = Fleet(steady(2, 1700))
    fleet.values[:, 1600:] += 50
    pipeline = trained(fleet)
    fleet.play(pipeline, 1640)
    assert pipeline.accept(lambda labels: labels["pod"] == "0") == 1
    scores = fleet.play(pipeline, 1700)[:, 1640:]
    assert (scores[0] < 1).all()
    assert (scores[1] > 1).all()


def test_a_restored_pipeline_continues_exactly():
    fleet = Fleet(steady(3, 1700))
    fleet.values[0, 1590:] += 30
    fleet.values[1, 1595:] = np.nan
    unbroken = trained(fleet)
    fleet.play(unbroken, 1600)
    restored = Pipeline(unbroken.watch, unbroken.published)
    restored.adopt(fleet.fit(unbroken.watch, FIRST))
    restored.restore(unbroken.state())
    assert_allclose(fleet.play(restored, 1700), fleet.play(unbroken, 1700))
    assert pods(restored) == [0, 1, 2]


def test_state_taken_before_the_first_model_is_not_used_with_it():
    fleet, watch = Fleet(steady(3, 1600)), watch_with()
    young = Pipeline(watch, fleet.at(FIRST))
    fleet.play(young, 1510)
    restored = Pipeline(watch, young.published)
    restored.adopt(fleet.fit(watch, FIRST))
    restored.restore(young.state())
    assert_allclose(fleet.play(restored, 1600)[:, 1510:], fleet.play(trained(fleet), 1600)[:, 1510:])
