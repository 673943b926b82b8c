"""What remote write has yet to deliver when the process ends, on a simulated clock."""

import shutil

import pytest

from oddmeter.config.load import load_config
from oddmeter.config.schema import Config, RemoteWrite
from oddmeter.service.runner import runner
from tests.outputs.making import decode, flushed
from tests.pipeline.fleet import Fleet, steady
from tests.service.format1.make import HERE, LAST_POINT
from tests.service.simulation import Simulation
from tests.support.faults import reply
from tests.support.waiting import until

OUTAGE = reply(503)


@pytest.fixture
def receiver(fault_server):
    """`scores` holds what it has stored, as [(pod, Unix seconds, score)], and `is_down` can be set."""
    server = fault_server()
    server.scores, server.is_down, server.sender = [], False, 0

    def behave(request):
        # The thread of a simulated process may outlive it by a request.
        if server.is_down or request.path != f"/{server.sender}":
            return OUTAGE(request)
        for labels, [(millis, value)] in decode(request.body):
            if ("__name__", "oddmeter_score") in labels:
                server.scores.append((dict(labels)["pod"], millis // 1000, value))
        return reply(204)(request)

    server.behaviour = behave
    return server


@pytest.fixture
def fleet():
    return Fleet(steady(2, 2200))


@pytest.fixture
def process(receiver, fleet, tmp_path):
    def process(directory="data", is_down=False, limit=5_000_000, **settings):
        receiver.sender += 1
        receiver.is_down = is_down
        watch = {"name": "traffic", "query": "traffic", "detectors": ["seasonal"], "outputs": []}
        config = {
            "prometheus": {"url": "http://unused.invalid"},
            "remote_write": {"url": f"{receiver.url}/{receiver.sender}", "max_pending_samples": limit},
            "watches": [watch | settings],
        }
        return Simulation(Config.model_validate(config), fleet, tmp_path / directory)

    return process


def deliver(simulation, *points):
    for point in points:
        simulation.tick(point)
        counts = flushed(simulation.writer)
    return counts


def points_in(receiver, fleet):
    return [(time - fleet.at(0)) // fleet.step for pod, time, _ in receiver.scores if pod == "0"]


def test_a_backlog_is_scored_again_as_it_was_though_saves_came_due(process, receiver, fleet, monkeypatch):
    monkeypatch.setattr(runner, "SAVE_EVERY", 0)
    fleet.values[0, 1510:] += 50  # accepted as normal below, which only the stored state knows

    def begin(simulation):
        deliver(simulation, 1500, 1501, 1530)
        simulation.runners[0]._state.pipeline.accept(lambda _: True)
        deliver(simulation, 1531)

    with process("undisturbed") as simulation:
        begin(simulation)
        deliver(simulation, 1550)
    wanted, receiver.scores = receiver.scores, []

    with process() as simulation:
        begin(simulation)
        receiver.is_down = True
        simulation.tick(*range(1532, 1537))
    with process(is_down=True) as simulation:
        simulation.tick(1540, 1541)
    with process() as simulation:
        assert deliver(simulation, 1550) == (38, {})
    assert receiver.scores == wanted


def test_the_state_is_saved_behind_a_receiver_that_always_lags(process, receiver, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "SAVE_EVERY", 0)
    state = tmp_path / "data/watches/traffic/state.safetensors"
    with process() as simulation:
        deliver(simulation, 1500, 1501, 1502)
        receiver.is_down = True
        simulation.tick(1503, 1504, 1505)
        before = state.read_bytes()
        receiver.is_down = False
        flushed(simulation.writer)
        receiver.is_down = True
        simulation.tick(1506)
        assert state.read_bytes() != before


@pytest.mark.parametrize("edit", [{}, {"timezone": "Asia/Tokyo"}], ids=["same", "edited"])
def test_a_receiver_that_is_down_from_the_first_start_gets_every_point(process, receiver, fleet, edit):
    with process(is_down=True) as simulation:
        simulation.tick(1500, 1501, 1502)
    with process(**edit) as simulation:
        deliver(simulation, 1505)
    assert points_in(receiver, fleet) == [1501, 1502, 1503, 1504, 1505]


def test_what_a_full_queue_dropped_is_sent_after_a_restart(process, receiver, fleet):
    with process(is_down=True, limit=6) as simulation:
        simulation.tick(1500, 1501)
        until(lambda: len(receiver.requests) > 1, every=0.02)
        simulation.tick(1510)
        assert simulation.writer.status().dropped["queue_full"]
    with process() as simulation:
        deliver(simulation, 1510)
    assert points_in(receiver, fleet) == list(range(1501, 1511))


def test_points_too_old_to_catch_up_on_are_counted(process):
    with process(is_down=True) as simulation:
        simulation.tick(1500, 1501)
    with process() as simulation:
        assert deliver(simulation, 1650) == (2 * 120, {"too_old": 2 * 30})


def test_a_watch_that_starts_over_within_a_process_queues_no_point_twice(process, receiver, fleet):
    with process(is_down=True) as simulation:
        simulation.tick(1500, 1501, 1502)
        simulation.runners[0].stop()
        simulation.runners = [runner.Runner(simulation.runners[0].task, simulation.shared, lambda _: None)]
        simulation.tick(1504)
        receiver.is_down = False
        assert flushed(simulation.writer) == (8, {})
    assert points_in(receiver, fleet) == [1501, 1502, 1503, 1504]


def test_a_position_that_cannot_be_saved_is_counted_at_once(process, tmp_path):
    obstacle = tmp_path / "data/watches/traffic/.published.safetensors"
    with process() as simulation:
        deliver(simulation, 1500, 1501)
        obstacle.mkdir()
        for failures, point in enumerate((1502, 1503), start=1):
            simulation.wake(point)
            flushed(simulation.writer)
            assert simulation.statuses()[0].errors["save"] == failures
        assert "published.safetensors" in simulation.statuses()[0].problem
        obstacle.rmdir()
        simulation.wake(1504)
        flushed(simulation.writer)
        assert simulation.statuses()[0].problem is None


def test_the_position_of_format_1_is_honoured(receiver, tmp_path):
    config = load_config(HERE / "oddmeter.yml")
    only_one = {"remote_write": RemoteWrite(url=f"{receiver.url}/0"), "watches": config.watches[1:2]}
    fleet, directory = Fleet(steady(2, 700)), shutil.copytree(HERE / "data", tmp_path / "data")
    with Simulation(config.model_copy(update=only_one), fleet, directory) as simulation:
        deliver(simulation, LAST_POINT + 3)
    assert points_in(receiver, fleet) == [LAST_POINT + 1, LAST_POINT + 2, LAST_POINT + 3]
