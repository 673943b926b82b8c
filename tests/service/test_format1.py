"""Upgrading from 0.1.0, on directories that it wrote."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors import safe_open
from safetensors.numpy import load_file

from oddmeter import names
from oddmeter.config import watch
from oddmeter.config.load import load_config
from oddmeter.grafana.api import Api, GrafanaError
from oddmeter.service.gathering.gatherer import Gatherer
from oddmeter.service.gathering.store import IncidentStore
from oddmeter.service.runner import retrainer, runner
from oddmeter.service.runner.publisher import Publisher
from oddmeter.service.tasks import Shard
from oddmeter.service.trainer import jobs
from oddmeter.service.trainer.jobs import FitResult
from oddmeter.storage.files import FORMAT
from oddmeter_models.base.table import under
from oddmeter_models.options import DonutOptions, SeasonalOptions
from tests.incidents.making import pages
from tests.service.format1 import make, make_week
from tests.service.format1.make_week import (
    ANNOTATED,
    DAY,
    DOWN,
    FITTED,
    GONE,
    HAD_INCIDENT,
    JOB,
    LAST_POINT,
    NIGHTLY_JOB,
    PLAIN,
    SETTLED,
    STEP,
)
from tests.support.waiting import until

HERE = make.HERE
POOLED = "model/shared/donut/network/-1"


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(HERE / "data", tmp_path / "data")


@pytest.fixture
def week(tmp_path):
    return shutil.copytree(HERE / "week", tmp_path / "week")


@pytest.fixture
def published(monkeypatch):
    """{(watch, pod): {point: score}}, of every score that leaves a pipeline."""
    scores, publish = {}, Publisher.publish

    def record(self, task, scored, until):
        points = ((scored.times - make_week.START) // STEP).tolist()
        for labels, row in zip(scored.labels, scored.scores.score, strict=True):
            known = {point: score for point, score in zip(points, row, strict=True) if not np.isnan(score)}
            scores.setdefault((task.name, int(labels["pod"])), {}).update(known)
        publish(self, task, scored, until)

    monkeypatch.setattr(Publisher, "publish", record)
    return scores


def alarmed(published):
    return {series for series, scores in published.items() if max(scores.values(), default=0) > 1}


def only_traffic(directory):
    config = load_config(HERE / "week.yml")
    return make_week.simulate(directory, config.model_copy(update={"watches": config.watches[:1]}))


def format_of(path):
    with safe_open(path, "numpy") as file:
        return int(file.metadata()["format"])


def history_of(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.glob("watches/*/history/*")}


def hold_fits(simulation):
    """Fits wait in the list that this gives."""
    waiting = []
    simulation.submit = waiting.append
    return waiting


def run_fit(simulation, request):
    type(simulation).submit(simulation, request)


def test_each_detector_scores_with_a_model_from_the_first_tick(data):
    with make.simulate(data) as simulation:
        simulation.fleet.values[1, make.LAST_POINT + 3] += 50
        simulation.tick(make.LAST_POINT + 3)
        for status in simulation.statuses():
            calm, spike = simulation.scores(status)
            assert calm < 1 < spike
            assert (status.state, status.series["scored"]) == ("scoring", 2)
            assert status.trained_at == simulation.fleet.at(make.LAST_POINT - 4), "it was not a refit"
    assert not list(data.rglob("*.damaged"))


def test_a_week_is_refitted_from_its_stored_history_and_no_alarm_starts_or_ends(week, published):
    with make_week.simulate(week) as simulation:
        for fleet in simulation.fleets.values():
            fleet.values[:, : LAST_POINT - 130] = np.nan  # it has left Prometheus
        simulation.tick(LAST_POINT + 3)
        for status, scored in zip(simulation.statuses(), (11, 2, 3), strict=True):
            assert (status.state, status.problem, status.series["scored"]) == ("scoring", None, scored)
            assert not any(status.errors.values())
        latest = simulation.statuses()[0].latest
        assert set(latest.clusters) >= {0, 1}
        assert [labels["pod"] for labels in np.array(latest.labels)[latest.absent[:, 0]]] == [str(GONE)]
        assert simulation.fits == 3
        assert history_of(week) == history_of(HERE / "week")
        for fleet in simulation.fleets.values():
            assert min(fleet.reads)[0] >= fleet.at(LAST_POINT - 130), "more was read than warming up needs"
        simulation.tick(*range(LAST_POINT + 4, LAST_POINT + 16))
        assert simulation.fits == 3
    assert alarmed(published) == {("traffic", DOWN)}
    assert min(published["traffic", DOWN].values()) > 1
    assert set(range(LAST_POINT + 1, LAST_POINT + 16)) <= published["traffic", PLAIN].keys()
    assert {format_of(path) for path in week.glob("watches/*/*.safetensors")} == {FORMAT}
    assert not list(week.rglob("*.damaged"))


def test_a_fault_that_began_during_the_upgrade_alarms_and_a_restart_needs_no_fit(week, published):
    for point, fits in ((LAST_POINT + 3, 1), (LAST_POINT + 4, 0)):
        with only_traffic(week) as simulation:
            simulation.fleet.values[PLAIN, LAST_POINT + 1 :] /= 2
            simulation.tick(point)
            assert simulation.fits == fits
    assert alarmed(published) == {("traffic", DOWN), ("traffic", PLAIN)}
    assert all(published["traffic", PLAIN][LAST_POINT + later] > 1 for later in range(1, 5))


def test_the_fault_that_was_open_at_the_upgrade_pages_once_and_nothing_else_does(week):
    with only_traffic(week) as simulation:
        simulation.fleet.values[DOWN, LAST_POINT + 8 :] = simulation.fleet.values[PLAIN, LAST_POINT + 8 :]
        shared = simulation.shared
        gatherer = Gatherer(simulation.config, Shard(), [], shared, IncidentStore(shared.directory))
        simulation.callback(gatherer.stop)
        gatherer.apply(simulation.config, "http://odd.test")

        def firing():
            alerts = gatherer.status().alerts
            return [each.labels for each in alerts if each.value and each.metric == names.INCIDENT_ALERT]

        simulation.tick(*range(LAST_POINT + 1, LAST_POINT + 5))
        [alert] = until(firing, timeout=20)
        assert alert[names.PAGE_NUMBER] == "1"
        simulation.tick(*range(LAST_POINT + 5, LAST_POINT + 20))
        until(lambda: not firing(), timeout=20)
        with gatherer.reading() as pager:
            [page] = (each for each in pages(pager) if each.time > simulation.fleet.at(LAST_POINT))
            late = [each for each in pager.ledger.episodes.values() if each.ended > page.time]
        assert [each.labels for each in late] == [{"pod": str(DOWN)}]


def test_a_new_normal_outlives_a_long_pause_before_the_upgrade(week):
    with only_traffic(week) as simulation:
        assert (simulation.tick(LAST_POINT + DAY)[[SETTLED, ANNOTATED]] < 1).all()


def test_the_daily_retrain_keeps_its_hour_and_reads_only_what_is_new(week):
    with only_traffic(week) as simulation:
        simulation.tick(LAST_POINT + 1, FITTED + DAY - 1)
        assert simulation.fits == 1
        simulation.fleet.samples_read = 0
        simulation.tick(FITTED + DAY)
        assert simulation.fits == 2
        assert simulation.fleet.samples_read <= len(simulation.fleet.labels) * (DAY + 1)


def test_an_annotation_that_was_applied_does_not_accept_a_later_fault(week):
    with only_traffic(week) as simulation:
        simulation.fleet.values[ANNOTATED, LAST_POINT + 1 :] += 200
        simulation.tick(LAST_POINT + 1, LAST_POINT + 12)
        simulation.feedback.poll()
        assert simulation.feedback.new_normals(simulation.config.watches[0])
        assert simulation.tick(LAST_POINT + 13, LAST_POINT + 14)[ANNOTATED] > 1


def test_the_refit_leaves_out_the_stored_incidents_while_grafana_is_down(week, monkeypatch):
    def down(*_):
        raise GrafanaError("down")

    seen, train = [], jobs.train
    monkeypatch.setattr(jobs, "train", lambda *given: seen.extend(given[2]) or train(*given))
    with only_traffic(week) as simulation, monkeypatch.context() as patch:
        patch.setattr(Api, "annotations", down)
        simulation.feedback.poll()
        simulation.tick(LAST_POINT + 1)
    [incident] = seen
    assert incident.start == simulation.fleet.at(400)
    assert np.flatnonzero(incident.matches(simulation.fleet.labels)).tolist() == [HAD_INCIDENT]


@pytest.mark.parametrize("is_kept", [True, False])
def test_the_refit_goes_on_from_the_stored_network(week, is_kept):
    model = week / "watches/traffic/model.safetensors"
    old = under(POOLED, load_file(model))
    if not is_kept:
        model.unlink()
    with only_traffic(week) as simulation:
        simulation.tick(LAST_POINT + 1, LAST_POINT + 2)
    new = under(POOLED, load_file(model))
    assert format_of(model) == FORMAT
    assert old.keys() - new.keys() == {"z_draws", "x_draws"}
    moved = max(np.abs(new[name] - old[name]).max() for name in new)
    assert (moved < 0.15) == is_kept


def test_other_defaults_than_those_of_0_1_0_still_find_its_files(data, monkeypatch):
    detectors = (SeasonalOptions(), DonutOptions(window=24, hidden=8, training_steps=20))
    monkeypatch.setattr(watch, "default_detectors", lambda _: detectors)
    with make.simulate(data) as simulation:
        simulation.tick(make.LAST_POINT + 3)
        status = simulation.statuses()[0]
    assert (status.state, status.trained_at) == ("scoring", simulation.fleet.at(make.LAST_POINT - 4))
    network = under(POOLED, load_file(data / "watches/default/model.safetensors"))
    assert network["q_z_given_x.first.weight"].shape == (8, 24)


def test_history_that_is_gone_is_fetched_for_the_refit(week, published):
    shutil.rmtree(week / "watches/traffic/history")
    with only_traffic(week) as simulation:
        simulation.tick(LAST_POINT + 3)
        assert simulation.statuses()[0].series["scored"] == 11
    assert alarmed(published) == {("traffic", DOWN)}


def test_a_slow_refit_is_waited_for_and_then_every_point_gets_its_score(week, published):
    with only_traffic(week) as simulation:
        waiting = hold_fits(simulation)
        simulation.wake(LAST_POINT + 2)
        simulation.wake(LAST_POINT + 3)
        [status] = simulation.statuses()
        assert (status.state, status.is_refitting, published) == ("starting", True, {})
        run_fit(simulation, *waiting)
        simulation.wake(LAST_POINT + 3)
        [status] = simulation.statuses()
        assert (status.state, status.is_refitting) == ("scoring", False)
    assert {LAST_POINT + 1, LAST_POINT + 2, LAST_POINT + 3} <= published["traffic", PLAIN].keys()


def test_past_that_wait_a_watch_is_training_and_no_score_starts_or_ends_an_alarm(
    week, published, monkeypatch
):
    monkeypatch.setattr(runner, "REFIT_WAIT", 0)
    with only_traffic(week) as simulation:
        waiting = hold_fits(simulation)
        simulation.tick(LAST_POINT + 1, JOB)
        [status] = simulation.statuses()
        assert (status.state, status.series["scored"], status.is_refitting) == ("training", 0, True)
        assert published["traffic", PLAIN][JOB] < 1
        assert JOB not in published["traffic", NIGHTLY_JOB]
        assert format_of(week / "watches/traffic/state.safetensors") == 1
        run_fit(simulation, *waiting)
        assert simulation.tick(JOB + 1, JOB + 2)[DOWN] > 1
        assert simulation.statuses()[0].state == "scoring"
    assert alarmed(published) == {("traffic", DOWN)}
    assert min(published["traffic", DOWN].values()) > 1


def test_a_refit_that_keeps_failing_does_not_keep_alarms_back(week, monkeypatch):
    monkeypatch.setattr(retrainer, "FIRST_RETRY", 0)
    with only_traffic(week) as simulation:
        simulation.submit = lambda request: request.deliver(FitResult(problem="out of memory"))
        simulation.fleet.values[PLAIN, LAST_POINT + 5] *= 10
        for point in range(LAST_POINT + 1, LAST_POINT + 6):
            simulation.wake(point)
        [status] = simulation.statuses()
    assert (status.state, status.problem, status.is_refitting) == ("training", "out of memory", False)
    assert status.latest.scores.score[status.latest.labels.index({"pod": str(PLAIN)})] > 1


def test_a_query_that_fails_while_the_refit_warms_up_loses_nothing(week, published, monkeypatch):
    with only_traffic(week) as simulation:
        with monkeypatch.context() as patch:
            patch.setattr(simulation.fleet, "read", lambda *_: 1 / 0)
            simulation.wake(LAST_POINT + 1)
            assert simulation.statuses()[0].state == "failing"
        simulation.tick(LAST_POINT + 2)
        assert simulation.fits == 1
    assert alarmed(published) == {("traffic", DOWN)}


def test_a_kill_at_any_write_of_the_upgrade_changes_no_score(week, published, tmp_path, monkeypatch):
    """A kill leaves the disk as it is just before a rename, with a file half written, or after the last."""
    remains, rename = [], Path.replace

    def copy_then_rename(path, target):
        remains.append(shutil.copytree(week, tmp_path / f"killed{len(remains)}"))
        partial = remains[-1] / path.relative_to(week)
        partial.write_bytes(partial.read_bytes()[:100])
        return rename(path, target)

    def carry_on(directory):
        with make_week.simulate(directory) as simulation:
            simulation.tick(LAST_POINT + 2, LAST_POINT + 3)
            assert {status.state for status in simulation.statuses()} == {"scoring"}
            return np.concatenate([simulation.scores(status) for status in simulation.statuses()])

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_rename)
        with make_week.simulate(week) as simulation:
            simulation.tick(LAST_POINT + 1)
    assert len(remains) == 9  # each watch's position, model and state
    unbroken = carry_on(week)
    for directory in remains:
        assert_allclose(carry_on(directory), unbroken, atol=0.05)
        assert history_of(directory) == history_of(HERE / "week")
        assert {format_of(path) for path in directory.glob("watches/*/*.safetensors")} == {FORMAT}
        assert not [*directory.rglob(".*"), *directory.rglob("*.damaged")]
    assert alarmed(published) == {("traffic", DOWN)}
