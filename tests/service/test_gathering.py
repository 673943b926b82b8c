"""The live store, on made-up scores: what waits for what, what is stored, and what ends an episode."""

import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from oddmeter.config.schema import Config, Prometheus
from oddmeter.server.server import Server
from oddmeter.service.clock import Clock
from oddmeter.service.gathering import gatherer, remote
from oddmeter.service.gathering.store import IncidentStore
from oddmeter.service.gathering.watermark import Frontier, Watermark
from oddmeter.service.shared import Shared
from oddmeter.service.tasks import Shard
from oddmeter.sinks.alerts import ActiveAlerts
from oddmeter.sinks.remote_write import RemoteWriter
from oddmeter.sources.client import Client
from oddmeter.status import Status
from oddmeter.storage.directory import Directory
from oddmeter_models.limits import Outlook
from tests.incidents.making import START, Fleet, names, pages, run
from tests.support import faults
from tests.support.processes import free_port
from tests.support.waiting import until


class Live(ExitStack):
    """A process's gatherer, with the test in place of its runners."""

    def __init__(self, path, fleets, url="http://127.0.0.1:9090", index=0, ports=(), **sections):
        super().__init__()
        self.shard, self.sections = (
            Shard(index, len(ports) or 1),
            sections | {"prometheus": Prometheus(url=url)},
        )
        config, directory = self._config(fleets), Directory(path)
        self.callback(directory._lock.release)
        self.shared = Shared(Clock(), directory, None, RemoteWriter(None), Client(config.prometheus))
        urls = [f"http://127.0.0.1:{port}" for port in ports]
        self.gatherer = gatherer.Gatherer(config, self.shard, urls, self.shared, IncidentStore(directory))
        self.callback(self.gatherer.stop)
        if ports:
            server = Server(lambda: Status([], incidents=self.gatherer), "127.0.0.1", ports[index])
            server.start()
            self.callback(server.stop)
        self.reload(fleets)

    def _config(self, fleets):
        return Config.model_construct(watches=tuple(each.watch for each in fleets), **self.sections)

    def reload(self, fleets):
        self.fleets, config = fleets, self._config(fleets)
        self.tasks = {task.name: task for task in self.shard.tasks(config)}
        self.gatherer.apply(config, "http://odd.test")

    def score(self, steps, *fleets):
        for fleet in fleets or self.fleets:
            if task := self.tasks.get(fleet.watch.name):
                self.shared.outbox.observe(task, fleet.scored().between(START, START + 60 * steps))
                self.shared.outbox.reached(task, START + 60 * steps)

    def advance(self, steps):
        self.score(steps)
        until(lambda: self.pager.now >= START + 60 * (steps - 1), timeout=20, every=0.02)
        time.sleep(0.1)

    @property
    def pager(self):
        with self.gatherer.reading() as pager:
            return pager

    def firing(self):
        alerts = self.gatherer.status().alerts
        return [each.labels for each in alerts if each.value and each.metric == "oddmeter_incident_alert"]


def outage(name="latency", series=("cart",), **settings):
    return Fleet(name, series, steps=200, **settings).fault(slice(None), 40, 100, 5)


def test_a_point_waits_for_other_watches_but_for_a_stuck_one_only_once():
    watermark = Watermark()
    assert watermark.ready([Frontier(60, (60, 120))], 30, now=0) == 59
    assert watermark.ready([Frontier(60, (120,))], 30, now=10) == 60
    assert watermark.ready([Frontier(120, (120, 180))], 30, now=60) == 119
    assert watermark.ready([Frontier(120, (120, 180))], 30, now=90) == 120
    assert watermark.ready([Frontier(180, (120, 240))], 30, now=120) == 180


def test_late_evidence_is_in_the_page_as_in_a_backtest_and_a_restart_changes_nothing(tmp_path):
    fleets = [outage(), outage("cpu", alert={"enabled": False})]
    with Live(tmp_path, fleets) as live:
        live.score(60, fleets[0])
        time.sleep(0.3)
        assert not live.firing()
        live.advance(60)
        paged = until(live.firing)
        whole = (tmp_path / "incidents/ledger.safetensors").stat().st_mtime_ns
        live.advance(70)
        assert (tmp_path / "incidents/ledger.safetensors").stat().st_mtime_ns == whole
    with Live(tmp_path, fleets) as live:
        live.advance(80)
        assert until(live.firing) == paged
        live.advance(200)
        until(lambda: not live.firing())
        assert pages(live.pager) == pages(run(*fleets))
        assert live.pager.ledger.episodes == run(*fleets).ledger.episodes


def test_a_changed_query_keeps_the_page_and_a_removed_watch_ends_it(tmp_path):
    quiet = Fleet("quiet", ["mail"])
    with Live(tmp_path, [outage(), quiet]) as live:
        live.advance(60)
        paged = until(live.firing)
        changed = outage(query="sum by (job) (rate(y_total[5m]))")
        changed.values[:, :60] = 100
        live.reload([changed, quiet])
        live.advance(61)
        live.advance(90)
        assert live.firing() == paged
        assert [each.ended is None for each in live.pager.ledger.episodes.values()] == [False, True]
        live.reload([quiet])
        live.advance(91)
        until(lambda: not live.firing(), timeout=5)


def test_a_watch_that_cannot_read_keeps_its_pages_open(tmp_path, monkeypatch):
    monkeypatch.setattr(gatherer, "SPREAD", 0.001)
    monkeypatch.setattr(gatherer, "LEAST_WAIT", 0.2)
    disk, other = Fleet("disk", ["db"], 200, limit={"above": 200}), Fleet("other", ["mail"], 200)
    scored, danger = disk.scored(), np.arange(200)[None] >= 20
    disk.scored = lambda: replace(scored, outlook=Outlook(7200.0 * danger, danger, 200.0 * danger))
    with Live(tmp_path, [disk, outage(), other]) as live:
        live.advance(60)
        paged = until(lambda: len(live.firing()) == 2 and live.firing())
        live.score(90, other)
        until(lambda: live.pager.now >= START + 60 * 89, timeout=40)
        live.advance(95)
        assert live.firing() == paged


def test_an_incident_that_is_given_up_with_its_shard_is_not_published_as_over():
    fleet = outage()
    fleet.values[:, 140:] *= 5
    for lost, values in (((), [0]), (["latency"], [])):
        pager, active = run(fleet), ActiveAlerts()
        assert active.update(pager, [], [fleet.watch], "")[0].value
        pager.abandon(list(pager.ledger.episodes.values()), pager.now, lost)
        assert [each.value for each in active.update(pager, [], [fleet.watch], "")] == values


def test_a_lesser_incident_is_info_and_a_graver_turn_is_a_new_alert(tmp_path):
    fleets = [
        Fleet("minor", ["mail"], alert={"severity": "info"}).fault(0, 10, 100, 2),
        Fleet("latency", names(1)).fault(0, 40, 100, 1.5).fault(0, 80, 60, 6),
    ]
    with Live(tmp_path, fleets) as live:
        live.advance(100)
        found = {(each["severity"], each.get("page_number")) for each in until(live.firing)}
        assert found == {("info", None), ("warning", "1"), ("warning", "2")}


def test_a_damaged_ledger_and_a_failing_topology_do_not_stop_pages(tmp_path, fault_server):
    server = fault_server()
    server.behaviour = faults.reply(400)
    (tmp_path / "incidents").mkdir()
    (tmp_path / "incidents/ledger.safetensors").write_text("rubbish")
    context = {"topology": {"query": "calls"}, "changes": [{"name": "deploy", "query": "deploys"}]}
    built = Config(prometheus={"url": server.url}, watches=[{"name": "w", "query": "up"}], **context)
    with Live(tmp_path, [outage()], server.url, topology=built.topology, changes=built.changes) as live:
        live.advance(60)
        until(live.firing)
        assert live.gatherer.status().problems.keys() == {"topology", "changes"}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_page_outlives_a_split_and_a_shard_that_stays_lost_ends_its_episodes(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "LONGEST_POLL", 0.05)
    monkeypatch.setattr(gatherer, "LONGEST_IDLE", 0.05)
    ports, fleets = [free_port(), free_port()], [outage(name) for name in "abcd"]
    with Live(tmp_path / "1", fleets, index=1, ports=ports) as alone:
        alone.advance(60)
        paged = until(alone.firing)
    for fleet in fleets:
        fleet.values[:] = 100 if fleet.watch.name not in alone.tasks else fleet.values
    with Live(tmp_path / "0", fleets, ports=ports) as first:
        first.advance(60)
        with Live(tmp_path / "1", fleets, index=1, ports=ports) as second:
            second.score(61)
            assert until(first.firing, timeout=20) == paged
        until(lambda: "shards" in first.gatherer.status().problems)
        first.advance(100)
        assert first.firing() == paged
        monkeypatch.setattr(gatherer, "GIVE_UP", 0)
        first.advance(101)
        until(lambda: not first.firing(), timeout=5)
