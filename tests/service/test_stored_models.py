"""What is stored when the code that opens it is not the code that wrote it."""

from unittest.mock import Mock

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from oddmeter.config.schema import Config
from oddmeter.errors import OddmeterError
from oddmeter.service.runner import runner
from oddmeter.service.tasks import Shard
from oddmeter.storage import files
from oddmeter_models.options import RrcfOptions
from tests.pipeline.fleet import Fleet, steady
from tests.service.simulation import Simulation


def config(detector="seasonal"):
    watch = {"name": "traffic", "query": "traffic", "detectors": [detector], "history": "1d"}
    return Config.model_validate({"prometheus": {"url": "http://unused.invalid"}, "watches": [watch]})


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    """It has been scored up to point 1600. Pod 0 is anomalous; pod 1 was, and has been accepted."""
    monkeypatch.setattr(runner, "SAVE_EVERY", 0)
    fleet = Fleet(steady(3, 1700))
    fleet.values[:2, 1550:] *= 2
    with Simulation(config(), fleet, tmp_path) as simulation:
        simulation.tick(1500, 1501, 1590)
        simulation.runners[0]._state.pipeline.accept(lambda labels: labels["pod"] == "1")
        assert (simulation.tick(1598, 1599, 1600) > 1).tolist() == [True, False, False]
    fleet.reads.clear()
    return fleet


def test_a_first_model_is_stored_before_its_replay_reads_anything(tmp_path, monkeypatch):
    fleet = Fleet(steady(3, 1700))
    with Simulation(config(), fleet, tmp_path) as simulation:
        simulation.tick(1500)
        monkeypatch.setattr(fleet, "read", Mock(side_effect=OddmeterError("away")))
        simulation.wake(1501)
        assert "away" in simulation.statuses()[0].problem
    monkeypatch.undo()
    with Simulation(config(), fleet, tmp_path) as simulation:
        assert (simulation.tick(1502) < 1).all()
        assert simulation.fits == 0


def test_a_new_default_changes_the_fingerprint_and_spelling_one_out_does_not():
    def fingerprint(detector):
        return Shard().tasks(config(detector))[0].model_fingerprint

    class Later(RrcfOptions):
        trees: int = RrcfOptions().trees + 1

    assert fingerprint({"type": "rrcf", "trees": RrcfOptions().trees}) == fingerprint("rrcf")
    assert fingerprint(Later()) != fingerprint("rrcf")


def renamed(arrays):
    return {name if name == "keys" else f"{name}_of_old": array for name, array in arrays.items()}


def widened(arrays):
    return {name: np.repeat(array, 2, axis=-1) if array.ndim > 2 else array for name, array in arrays.items()}


@pytest.mark.parametrize("change", [renamed, widened])
@pytest.mark.parametrize(("name", "group"), [("model", "model"), ("state", "scorer")])
def test_arrays_that_do_not_fit_the_code_are_refitted_from_the_stored_history(
    fleet, tmp_path, change, name, group
):
    path = tmp_path / f"watches/traffic/{name}.safetensors"
    groups, [task] = files.read(path, None), Shard().tasks(config())
    files.write(path, groups | {group: change(groups[group])}, task.model_fingerprint)
    with Simulation(config(), fleet, tmp_path) as simulation:
        assert (simulation.tick(1601) > 1).tolist() == [True, False, False]
        assert (simulation.statuses()[0].series["scored"], simulation.fits) == (3, 1)
    assert min(fleet.reads)[0] > fleet.at(1400)
    assert not list(tmp_path.rglob("*.damaged"))


def test_a_later_format_is_one_more_step(fleet, tmp_path, monkeypatch):
    def drop_the_scorer(groups):
        return {group: arrays for group, arrays in groups.items() if group not in ("model", "scorer")}

    monkeypatch.setattr(files, "STEPS", (*files.STEPS, drop_the_scorer))
    monkeypatch.setattr(files, "FORMAT", files.FORMAT + 1)
    for point, fits in ((1601, 1), (1602, 0)):
        with Simulation(config(), fleet, tmp_path) as simulation:
            assert (simulation.tick(point) > 1).tolist() == [True, False, False]
            assert simulation.fits == fits
    assert min(fleet.reads)[0] > fleet.at(1400)


@pytest.mark.parametrize("pattern", ["model.*", "published.*", "history/*"])
def test_a_file_in_a_newer_format_is_named_and_left_alone(fleet, tmp_path, pattern):
    path = min((tmp_path / "watches/traffic").glob(pattern))
    save_file(load_file(path), path, {"format": str(files.FORMAT + 1)})
    before = path.read_bytes()
    with Simulation(config(), fleet, tmp_path) as simulation:
        simulation.wake(1601)
        simulation.wake(1500 + 1440)  # when a fit is due
        assert f"{path} is in format {files.FORMAT + 1}" in simulation.statuses()[0].problem
    assert path.read_bytes() == before
    assert not list(tmp_path.rglob("*.damaged"))
