"""What takes days or weeks, on a simulated clock."""

import gc
import multiprocessing
import tracemalloc

import numpy as np
import pytest

from oddmeter.config.schema import Config
from oddmeter.grafana.feedback import Feedback
from oddmeter.service.runner import retrainer
from oddmeter.service.trainer import jobs
from oddmeter.storage.directory import Directory
from oddmeter_models.scorer import Scorer
from tests.grafana.fake import TOKEN, FakeGrafana
from tests.pipeline.fleet import Fleet, steady
from tests.service.simulation import Simulation


@pytest.fixture
def simulate(start, tmp_path):
    def simulate(fleet, feedback=None, **settings):
        return start(Simulation(config(**settings), fleet, tmp_path, feedback))

    return simulate


def config(grafana=None, **settings):
    watch = {"name": "traffic", "query": "traffic", "detectors": ["seasonal"]} | settings
    return Config.model_validate(
        {"prometheus": {"url": "http://unused.invalid"}, "grafana": grafana, "watches": [watch]}
    )


def a_month_of_churn(folder):
    """Bytes of memory and disk on days 9 and 39."""
    day, days, pods = 144, 40, 100
    values = steady(pods + days * pods // 10, days * day)
    born = (np.arange(len(values))[:, None] - pods) * day * 10 // pods
    values[(np.arange(days * day) < born) | (np.arange(days * day) >= born + 10 * day)] = np.nan
    settings, fleet, used = config(step="10m", history="3d"), Fleet(values, step=600), {}
    with Simulation(settings, fleet, folder / "warm-up") as simulation:  # imports would dwarf a leak
        simulation.tick(3 * day, 3 * day + 12, 4 * day + 12)
    tracemalloc.start()
    with Simulation(settings, fleet, folder / "data") as simulation:
        for point in range(3 * day, days * day, 12):
            scores = simulation.tick(point)
            fleet.reads.clear()
            if point in (9 * day + 24, 39 * day + 24):
                gc.collect()
                disk = sum(path.stat().st_size for path in folder.glob("data/**/*.safetensors"))
                used[point // day] = np.array([tracemalloc.get_traced_memory()[0], disk])
    assert np.isfinite(scores).sum() > 0.95 * pods
    assert simulation.fits >= 37
    return used


def test_memory_and_disk_stay_flat_over_a_month_in_which_a_tenth_of_the_pods_change_daily(tmp_path):
    # In this process, what earlier tests left behind would be measured too.
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        used = fresh.apply(a_month_of_churn, [tmp_path])
    assert (used[39] < 1.1 * used[9]).all(), used


def test_a_daily_retrain_reads_a_fourteenth_of_what_the_first_start_did(simulate):
    day = 144
    simulation = simulate(Fleet(steady(3, 16 * day), step=600), step="10m")
    simulation.tick(14 * day)
    first = simulation.fleet.samples_read
    simulation.tick(*range(14 * day + 12, 15 * day + 1, 12))
    assert simulation.fits == 2
    assert simulation.fleet.samples_read - first < first / 5


def test_after_a_long_pause_scoring_resumes_with_the_model_and_a_bounded_backlog(simulate):
    simulation = simulate(Fleet(steady(2, 9000)), history="1d", retrain="30d")
    simulation.tick(1500, 1501)
    simulation.fleet.reads.clear()
    assert np.isfinite(simulation.tick(8999)).all()
    assert simulation.statuses()[0].series["scored"] == 2
    assert simulation.fleet.reads[0][0] > simulation.fleet.at(8000)


def test_when_prometheus_s_clock_goes_back_scoring_starts_again_from_there(simulate):
    simulation = simulate(Fleet(steady(2, 3000)), history="1d")
    simulation.tick(2900, 2901, 2902)
    for point in (1500, 1501, 1502):
        assert np.isfinite(simulation.tick(point)).all()
        assert simulation.statuses()[0].latest.start == simulation.fleet.at(point)
    assert simulation.statuses()[0].trained_at == simulation.fleet.at(1501)


@pytest.fixture
def grafana(fault_server, tmp_path):
    """A fake Grafana, and feedback from it that is polled by hand."""
    fake, server = FakeGrafana(), fault_server()
    server.behaviour = fake
    settings = config({"url": server.url, "token": TOKEN})
    folder = Directory(tmp_path / "other").grafana_folder()
    return fake, Feedback(settings.grafana, settings.watches, folder, clock=lambda: Fleet([]).at(1700))


def test_a_new_normal_annotation_applies_at_once_and_only_once(simulate, grafana):
    fake, feedback = grafana
    fleet = Fleet(steady(2, 1800))
    fleet.values[:, 1600:] += 50
    fleet.values[:, 1700:] += 50
    feedback.poll()
    simulation = simulate(fleet, feedback)
    assert (simulation.tick(1500, 1640) > 1).all()
    fake.annotate(fleet.at(1640), fleet.at(1640), "oddmeter:new-normal", "watch=traffic", "pod=0")
    feedback.poll()
    assert (simulation.tick(1641) > 1).tolist() == [False, True]
    assert (simulation.tick(1701, 1702, 1703) > 1).all()


@pytest.mark.parametrize("annotated", [False, True])
def test_an_annotated_incident_is_not_learnt_as_normal(simulate, grafana, annotated):
    fake, feedback = grafana
    fleet = Fleet(steady(1, 1600))
    fleet.values[0, 60:1100:10] += 50
    fleet.values[0, 1550] += 50
    if annotated:
        fake.annotate(fleet.at(60), fleet.at(1100), "oddmeter:incident")
    feedback.poll()
    assert (simulate(fleet, feedback).tick(1500, 1550) > 1) == annotated


def test_a_watch_whose_scoring_breaks_drops_its_state_then_its_model_and_recovers(
    simulate, monkeypatch, tmp_path
):
    simulation = simulate(Fleet(steady(2, 1600)))
    simulation.tick(1500, 1501, 1502)
    with monkeypatch.context() as broken:
        broken.setattr(Scorer, "score", lambda *_: 1 / 0)
        for point, aside in ((1503, {"state"}), (1504, {"state", "model"})):
            simulation.wake(point)
            assert {path.stem for path in tmp_path.rglob("*.damaged")} == aside
            assert simulation.statuses()[0].state == "failing"
    assert np.isfinite(simulation.tick(1505, 1506)).all()
    assert (simulation.statuses()[0].state, simulation.fits) == ("scoring", 2)


def test_a_fit_that_cannot_get_memory_keeps_the_old_model_and_is_not_tried_again_at_once(
    simulate, monkeypatch
):
    simulation = simulate(Fleet(steady(2, 1600)), retrain="5m")
    simulation.tick(1500, 1501)
    monkeypatch.setattr(jobs, "train", lambda *_: np.empty(2**58))
    monkeypatch.setattr(retrainer, "FIRST_RETRY", 3600)
    for point in range(1505, 1510):
        simulation.wake(point)
    (status,) = simulation.statuses()
    assert (status.state, status.problem, status.training_failures) == ("scoring", "out of memory", 1)
    assert status.series["scored"] == 2


def test_history_that_the_disk_refuses_is_counted_and_the_fit_goes_on(simulate, tmp_path):
    (tmp_path / "watches/traffic").mkdir(parents=True)
    (tmp_path / "watches/traffic/history").touch()
    simulation = simulate(Fleet(steady(2, 1600)))
    simulation.wake(1500)
    [status] = simulation.statuses()
    assert (status.errors["save"], "holding this history in memory" in status.problem) == (1, True)
    simulation.wake(1501)
    assert simulation.statuses()[0].state == "scoring"
