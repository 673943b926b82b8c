"""From data to a webhook, through real Prometheus, oddmeter and Alertmanager processes."""

import json
import re
import time
from itertools import product

import numpy as np
import pytest
import yaml

from oddmeter.hashing import hash_text
from tests.alerts.promtool import rules
from tests.grafana.boards import BOARDS, run_panel
from tests.grafana.fake import TOKEN, FakeGrafana
from tests.service import live
from tests.support.backends import scraping
from tests.support.command import Exporter, oddmeter
from tests.support.locations import ROOT
from tests.support.processes import Service, free_port

SERVICES = ("web", "cart", "db")
HISTORY = 4000  # a model of less than an hour soon takes any new level as normal
WOBBLE = "scalar(sin(vector(time() % 1000) ^ 2))"


@pytest.fixture
def webhook(fault_server):
    return fault_server()


@pytest.fixture
def alertmanager(start, webhook, tmp_path):
    """It has the printed routes, and calls the webhook, sooner than they would."""
    config = yaml.safe_load(rules(tmp_path, arguments=["--format", "alertmanager"]))
    config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
    config["route"]["routes"][1].pop("group_interval")
    config["receivers"][0]["webhook_configs"] = [{"url": webhook.url}]
    (tmp_path / "alertmanager.yml").write_text(yaml.safe_dump(config))
    port = free_port()
    flags = ["--config.file=alertmanager.yml", "--storage.path=alerts", "--cluster.listen-address="]
    command = ["prometheus-alertmanager", *flags, f"--web.listen-address=127.0.0.1:{port}"]
    return start(Service(command, tmp_path, port))


@pytest.fixture
def alerting(alertmanager):
    return {"alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]}}


def wait_for_alertmanager(prometheus):
    """Prometheus takes seconds to find it after a reload, and drops alerts meanwhile."""
    prometheus.until(lambda: prometheus.api("alertmanagers")["activeAlertmanagers"])


def calls(webhook, name="OddmeterIncident"):
    told = [json.loads(request.body) for request in webhook.requests]
    return [each for each in told if each["commonLabels"]["alertname"] == name]


def statuses(webhook, name="OddmeterIncident"):
    return [each["status"] for each in calls(webhook, name)]


def hurried(text):
    return re.sub(r"interval: \d+s", "interval: 1s", text).replace("for: 5m", "for: 1s")


class Shop:
    """web calls cart, which calls db. Each has a latency, and db has a load, which is only evidence."""

    def __init__(self, prometheus):
        self.prometheus, self.now = prometheus, int(time.time())
        self.past = np.arange(self.now - HISTORY, self.now)
        for metric, service in product(("latency", "load", "orders"), ("web", "cart", "db")):
            self.set(metric, service, 100, self.past)
        edges = [
            {"__name__": "calls", "client": a, "server": b} for a, b in (("web", "cart"), ("cart", "db"))
        ]
        prometheus.seed(edges, self.past, 1)

    def set(self, metric, service, level, times=None):
        times = [int(time.time()) + 1] if times is None else times
        self.prometheus.seed([{"__name__": metric, "service": service}], times, level)

    def cascade(self, level):
        times = [int(time.time()) + 2]
        for metric, service in (*product(["latency"], ("web", "cart", "db")), ("load", "db")):
            self.set(metric, service, level, times)

    def config(self, *watches, **sections):
        defaults = {"step": "1s", "history": f"{HISTORY}s", "detectors": ["seasonal"]}
        return {
            "prometheus": {"url": self.prometheus.url, "delay": "1s"},
            "topology": {"query": "calls"},
            "defaults": defaults | {"alert": {"for": "1s", "keep_firing_for": "3s"}},
            "watches": [each | {"query": f"{each['query']} + {WOBBLE}"} for each in watches],
            **sections,
        }


def await_hindcasts(*exporters, count):
    exporters[0].until(lambda: sum(each.log.count("replayed its history") for each in exporters) == count)


def ledger(exporter):
    return exporter.get("/-/shard/ledger").json()


def test_a_cascade_pages_once_and_resolves_once_through_a_kill(
    start_prometheus, start_exporter, fault_server, alerting, webhook
):
    prometheus = start_prometheus()
    shop = Shop(prometheus)
    noise = np.random.default_rng(0).normal(0, 30, HISTORY) * (shop.past < shop.now - 400)
    shop.set("rough", "mail", 100 + noise, shop.past)
    grafana = fault_server()
    grafana.behaviour = notes = FakeGrafana()
    notes.annotate(shop.now - HISTORY, shop.now - 400, "oddmeter:incident", "watch=told")
    evidence = {"alert": {"enabled": False}}
    config = shop.config(
        {"name": "latency", "query": "latency"},
        {"name": "load", "query": "load", **evidence},
        {"name": "orders", "query": "orders", "alert": {"per": "series"}},
        *({"name": name, "query": "rough", **evidence} for name in ("told", "untold")),
        remote_write={"url": prometheus.write_url},
        grafana={"url": grafana.url, "token": TOKEN, "poll_interval": "1s", "write_episodes": True},
        changes=[{"name": "deploy", "query": "deployed", "warm_up": "0s"}],
        web={"external_url": "https://odd.test/"},
    )
    exporter = start_exporter(config)
    printed = hurried(oddmeter("rules", "--config", exporter.config_file).stdout)
    prometheus.configure(alerting | scraping(exporter.address, params={"collect": ["health"]}), printed)
    await_hindcasts(exporter, count=5)

    def band(watch):
        return exporter.metric("oddmeter_upper", watch=watch) - exporter.metric("oddmeter_lower", watch=watch)

    assert band("told") < band("untold") / 3, "the annotated incident was learnt as normal"
    wait_for_alertmanager(prometheus)
    shop.set("deployed", "db", 1)
    shop.cascade(500)
    shop.set("orders", "web", 500)
    exporter.until(lambda: calls(webhook) and calls(webhook, "OddmeterAnomaly"))
    exporter.kill()
    exporter.start()
    exporter.until(lambda: exporter.metrics("oddmeter_incident_alert"))
    assert statuses(webhook) == ["firing"]
    shop.cascade(100)
    notes.annotate(time.time(), time.time(), "oddmeter:new-normal", "watch=orders", "service=web")
    exporter.until(lambda: len(calls(webhook)) > 1 and len(calls(webhook, "OddmeterAnomaly")) > 1)

    assert statuses(webhook) == statuses(webhook, "OddmeterAnomaly") == ["firing", "resolved"]
    (incident,), (page,) = ledger(exporter)["incidents"], calls(webhook)[0]["alerts"]
    said = page["annotations"]
    assert re.fullmatch(r"latency of db is (499|50\d), .*; suspect db", said["summary"])
    assert re.search(r"(?s)a deploy of db.*load of db.*Suspects:\n1\. db", said["description"])
    assert said["dashboard_url"] == f"https://odd.test/#/incidents/{incident['id']}"
    assert len(incident["pages"]) == 1
    assert exporter.log.count("replayed its history") == 5
    assert len(notes.tagged("oddmeter:episode")) == 2

    for panel in BOARDS["health"]["panels"]:
        if "targets" in panel:
            drawn = run_panel(prometheus, panel, int(time.time()), span=60, step=2, watch=".+")
            assert all(drawn.values()), panel["title"]

    released = (ROOT / "tests/alerts/rules-0.1.0.yaml").read_text()
    prometheus.configure(scraping(exporter.address, params={"collect": ["health"]}), hurried(released))
    shop.set("latency", "web", 900)
    firing = 'ALERTS{alertname="OddmeterAnomaly", alertstate="firing", watch="latency", service="web"}'
    exporter.until(lambda: prometheus.query(firing))


def test_an_open_incident_outlasts_an_outage_of_prometheus(
    start_prometheus, start_exporter, alerting, webhook
):
    """The query reads 2 s back, so that the gap in the scrapes blinds it only briefly."""
    prometheus, now = start_prometheus(), int(time.time())
    live.seed(prometheus, "latency", past=HISTORY, future=600)
    surge, cure = (f"scalar(sum(last_over_time({name}[2s])) or vector(0))" for name in ("surge", "cure"))
    query = f"last_over_time(latency[2s]) + {surge} - {cure}"
    watch = {"name": "latency", "query": query, "history": f"{HISTORY}s", "alert": {"keep_firing_for": "3s"}}
    exporter = start_exporter(live.config(prometheus.url, watch, delay="1s"))
    prometheus.configure(alerting | scraping(exporter.address), hurried(rules(exporter.directory)))
    await_hindcasts(exporter, count=1)
    wait_for_alertmanager(prometheus)

    def from_now_on(name):
        prometheus.seed([{"__name__": name}], np.arange(int(time.time()) + 1, now + 600), 400)

    from_now_on("surge")
    exporter.until(lambda: calls(webhook))
    page = exporter.metrics("oddmeter_incident_alert")
    prometheus.kill()
    exporter.until(lambda: live.states(exporter) == ["failing"] and not live.scores(exporter), every=0.5)
    assert exporter.metrics("oddmeter_incident_alert") == page

    prometheus.start()
    wait_for_alertmanager(prometheus)
    prometheus.until(lambda: prometheus.query('ALERTS{alertname="OddmeterIncident"} and on () (up == 1)'))
    exporter.until(lambda: min(live.scores(exporter).values(), default=0) > 1, every=0.5)
    assert exporter.metrics("oddmeter_incident_alert") == page
    assert statuses(webhook) == ["firing"]
    from_now_on("cure")
    exporter.until(lambda: len(calls(webhook)) > 1)
    assert statuses(webhook) == ["firing", "resolved"]
    assert [len(each["pages"]) for each in ledger(exporter)["incidents"]] == [1]


def test_three_shards_page_as_one_and_each_may_be_lost(start_prometheus, start, alerting, webhook, tmp_path):
    prometheus = start_prometheus()
    shop = Shop(prometheus)
    names = {hash_text(name) % 3: name for name in "abcdefghijkl"}
    config = shop.config(
        *({"name": names[n], "query": f'latency{{service="{each}"}}'} for n, each in enumerate(SERVICES))
    )
    shards = [Exporter(tmp_path / str(n), config, ["--shards", "3", "--shard", str(n)]) for n in range(3)]
    for shard in shards:
        shard.command += ["--shard-urls", ",".join(each.url for each in shards)]
        start(shard)
    scrape = scraping(*(shard.address for shard in shards), honor_labels=False)
    prometheus.configure(alerting | scrape, hurried(rules(tmp_path)))
    await_hindcasts(*shards, count=3)
    wait_for_alertmanager(prometheus)
    shop.cascade(500)
    prometheus.until(lambda: calls(webhook))
    description = calls(webhook)[0]["alerts"][0]["annotations"]["description"]
    assert all(f"of {service} is" in description for service in SERVICES)
    assert "Suspects:\n1. db" in description

    def gathering(among):
        return [each for each in among if each.metric("oddmeter_shard_gathering")]

    spared, lost = list(shards), None
    while spared:
        if lost:
            lost.start().until(lambda lost=lost: lost.metrics("oddmeter_incident_alert"))
        lost = (gathering(spared) or spared)[0]
        spared.remove(lost)
        lost.kill()
        rest = [each for each in shards if each is not lost]
        prometheus.until(lambda rest=rest: len(gathering(rest)) == 1)
    prometheus.until(lambda: calls(webhook, "OddmeterShardLost"))
    assert statuses(webhook) == ["firing"]

    lost.start()
    shop.cascade(100)
    prometheus.until(lambda: len(calls(webhook)) > 1)
    assert statuses(webhook) == ["firing", "resolved"]
    for shard in shards:
        shard.until(lambda shard=shard: [len(each["pages"]) for each in ledger(shard)["incidents"]] == [1])

    (leader,) = gathering(shards)
    leader.kill()
    shop.set("latency", SERVICES[shards.index(leader) - 1], 900)
    prometheus.until(lambda: statuses(webhook) == ["firing", "resolved", "firing"])
