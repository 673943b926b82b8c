"""Series that the receiver refuses must cost neither the good ones nor a storm of requests."""

import numpy as np
import pytest

from oddmeter.sinks import quarantine
from oddmeter.sinks.quarantine import Quarantine
from tests.outputs.making import decode, flushed, pods, scored_of, watch_named
from tests.support.faults import reply

WATCH = watch_named(outputs=[])
START = 1_800_000_000

# As their source and their users' reports word them, with the number refused where they give it.
STORING_THE_REST = {
    "mimir": (400, "user=shop: per-user series limit of 700 exceeded (err-mimir-max-series-per-user)."),
    "amazon": (
        400,
        'user=1_ws-1: err: out of order sample. timestamp=2027-01-15T08:00:00Z, series={{a="b"}}',
    ),
    "older thanos": (409, "store locally for endpoint receive-0:10901: conflict"),
    "thanos": (409, "add {refused} samples: out of order sample"),
}


def shapes(size):
    rows, chance = np.arange(size), np.random.default_rng(0).random(size)
    return {
        "1%": chance < 0.01,
        "half": chance < 0.5,
        "every other": rows % 2 == 0,
        "first 30%": rows < 0.3 * size,
        "last 30%": rows >= 0.7 * size,
        "all but the middle": abs(rows / size - 0.5) > 0.1,
    }


class Receiver:
    def __init__(self, bad, status=400, text="no", stores_the_rest=False):
        self.bad = {f"pod-{pod}" for pod in np.flatnonzero(bad)}
        self.status, self.text, self.stores_the_rest = status, text, stores_the_rest
        self.stored = set()

    def __call__(self, request):
        samples = {(dict(labels)["pod"], time // 1000) for labels, [(time, _)] in decode(request.body)}
        good = {sample for sample in samples if sample[0] not in self.bad}
        if self.stores_the_rest or good == samples:
            self.stored |= good
        refusal = reply(self.status, self.text.format(refused=len(samples - good)))
        (reply(204) if good == samples else refusal)(request)


@pytest.fixture
def write(fault_server, start_writer):
    """Writes 1,000 series for some steps. Gives the writer's status, and the requests of each step."""

    def write(receiver, steps=3):
        server, requests = fault_server(), []
        server.behaviour = receiver
        writer = start_writer(server.url)
        for step in range(steps):
            writer.publish(WATCH, None, scored_of(pods(1000), np.ones(1000), START + 60 * step))
            flushed(writer)
            requests.append(len(server.requests) - sum(requests))
        assert len(receiver.stored) == steps * (1000 - len(receiver.bad))
        return writer.status(), requests

    return write


@pytest.mark.parametrize("shape", ["1%", "last 30%"])
@pytest.mark.parametrize("kind", STORING_THE_REST)
def test_a_receiver_that_stores_the_rest_gets_nothing_twice(write, kind, shape):
    receiver = Receiver(shapes(1000)[shape], *STORING_THE_REST[kind], stores_the_rest=True)
    status, requests = write(receiver, steps=2)
    assert requests == [1, 1]
    admitted = 2 * (len(receiver.bad) if kind == "thanos" else 1)
    assert (status.sent, status.dropped["rejected"], status.unconfirmed) == (0, admitted, 2000 - admitted)
    assert status.problem


@pytest.mark.parametrize(("shape", "stores_the_rest"), [("1%", True), ("1%", False), ("last 30%", False)])
def test_any_other_receiver_is_searched_once(write, shape, stores_the_rest):
    receiver = Receiver(shapes(1000)[shape], stores_the_rest=stores_the_rest)
    status, requests = write(receiver)
    assert max(requests[1:]) <= 10
    assert (status.sent, status.dropped["rejected"]) == (len(receiver.stored), 3 * len(receiver.bad))


def test_mimir_s_refusal_of_a_whole_request_is_not_taken_for_a_partial_write(fault_server, start_writer):
    server = fault_server()
    refusal = reply(400, "larger than the allowed limit (err-mimir-distributor-max-write-message-size).")
    server.behaviour = lambda request: (refusal if len(decode(request.body)) > 300 else reply(204))(request)
    writer = start_writer(server.url)
    writer.publish(WATCH, None, scored_of(pods(1000), np.ones(1000), START))
    assert flushed(writer) == (1000, {})
    assert len(server.requests) == 7


def test_an_outage_in_the_middle_of_a_search_loses_nothing(fault_server, start_writer):
    server, receiver = fault_server(), Receiver(np.arange(200) == 150)
    server.script, server.behaviour = [receiver] * 4 + [reply(503)] * 5, receiver
    writer = start_writer(server.url)
    writer.publish(WATCH, None, scored_of(pods(200), np.ones(200), START))
    assert flushed(writer) == (199, {"rejected": 1})


def test_a_receiver_that_breaks_while_some_series_are_bad_is_waited_for(fault_server, start_writer):
    server = fault_server()
    server.behaviour = Receiver(np.arange(200) == 150)
    writer = start_writer(server.url)
    for step, script in enumerate([[], [reply(500)] * 60]):
        server.script = script
        writer.publish(WATCH, None, scored_of(pods(200), np.ones(200), START + 60 * step))
        flushed(writer)
    assert flushed(writer) == (398, {"rejected": 2})


def test_a_small_watch_is_not_lost_among_large_ones_that_are_refused(fault_server, start_writer):
    server, receiver = fault_server(), Receiver(np.ones(100))
    server.behaviour = reply(503)
    writer = start_writer(server.url)
    writer.publish(WATCH, None, scored_of(pods(1), [1], START))  # holds the rest up, so they share a request
    for name, labels in {"a": pods(100), "small": [{"pod": "good"}], "b": pods(100)}.items():
        writer.publish(
            watch_named(name, outputs=[]), None, scored_of(labels, np.ones(len(labels)), START + 60)
        )
    server.behaviour = receiver
    assert flushed(writer) == (1, {"rejected": 201})


class Trial:
    """A quarantine and an all-or-nothing receiver, with no HTTP between them."""

    def __init__(self, bad):
        self.bad, self.quarantine = bad.copy(), Quarantine()
        self.labelsets = [b"%d" % row for row in range(len(bad))]

    def step(self):
        """The good samples that were lost, and the requests that were made."""
        stored, requests = np.zeros(len(self.bad), int), []

        def post(rows):
            requests.append(rows)
            if not self.bad[rows].any():
                stored[rows] += 1
                self.quarantine.release(self.labelsets[row] for row in rows)
            return not self.bad[rows].any()

        groups = self.quarantine.separate(self.labelsets)
        for rows in groups:
            if not post(rows):
                stored[self.quarantine.isolate(self.labelsets, rows, np.array([0]), post)] -= 1
        assert (abs(stored) == 1).all(), "each sample is either stored or dropped, once"
        return int((~self.bad & (stored < 0)).sum()), len(requests)


@pytest.mark.parametrize("shape", shapes(1))
def test_no_good_sample_of_a_full_request_is_lost_wherever_the_bad_ones_lie(shape):
    trial = Trial(shapes(10_000)[shape])
    lost, requests = trial.step()
    assert lost == 0
    assert requests < trial.bad.sum() * (3 + np.log2(10_000 / trial.bad.sum()))
    assert trial.step() == (0, 10)


def test_when_all_are_refused_few_requests_are_made_and_all_come_back_at_once():
    trial = Trial(np.ones(10_000, bool))
    assert max(trial.step()[1] for _ in range(5)) < 45
    trial.bad[:] = False
    assert [trial.step(), trial.step()] == [(0, 2), (0, 1)]


def test_series_refused_once_are_not_held_up_by_those_that_always_are():
    trial = Trial(shapes(10_000)["last 30%"])
    trial.step()
    trial.bad[100:300] = True
    trial.step()
    trial.bad[100:300] = False
    assert trial.step()[0] == 0


def test_each_bad_series_is_tried_again_in_its_turn():
    trial = Trial(np.arange(1000) < 80)
    trial.step()
    trial.bad[5] = False
    assert [trial.step()[0] for _ in range(80 // quarantine.RECHECKS)][-1] == 0


def test_a_search_that_would_hold_up_the_queue_goes_on_at_later_steps(monkeypatch):
    monkeypatch.setattr(quarantine, "BUDGET", 0)
    trial = Trial(shapes(2000)["1%"])
    lost, requests = zip(*(trial.step() for _ in range(6)), strict=True)
    assert lost[0] > lost[-1] == 0
    assert max(requests) < 2 * quarantine.FREE_REQUESTS
