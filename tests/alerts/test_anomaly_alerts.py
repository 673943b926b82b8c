"""The two rules that turn the pager's verdicts into alerts, on the samples that the exporter gives."""

import pytest

from oddmeter.sinks.alerts import ActiveAlerts
from oddmeter.web.record import SeriesId
from tests.alerts.promtool import alert, check, exporter, firing, rules, series
from tests.incidents.making import Fleet, pages, run

GRAFANA = ["--grafana-url", "https://grafana.test/ops/"]
HOSTILE = '"} or vector(1) # {{ $value }} \\ <b>&é\U0001f525\n%s'
SOURCE = {"instance": "db:9100", "job": "db", "exported_job": "batch", "replica": "2"}
WRITTEN = {"oddmeter_copy": "0/written"}
SCRAPED = [
    {"job": "oddmeter", "instance": f"{n}:9740", "pod": f"oddmeter-{n}", "oddmeter_copy": n} for n in "01"
]


def failing(*labels, **alerting):
    return Fleet("w", labels, steps=60, alert=alerting).fault(slice(None), 40, 20, 5)


def published(fleet):
    pager = run(fleet)
    return pager, ActiveAlerts().update(
        pager, pager.ledger.episodes.values(), [fleet.watch], "http://odd.test"
    )


def inputs(samples, copy, values="{}x30"):
    return [series(each.metric, values.format(each.value), **each.labels, **copy) for each in samples]


def page_of(pager, **labels):
    (incident,) = pager.ledger.incidents
    return {"incident": incident, "page_number": "1", **labels}


@pytest.mark.parametrize(
    "copies", [[WRITTEN], SCRAPED, [WRITTEN, *SCRAPED]], ids=["written", "shards", "both"]
)
def test_every_route_gives_one_page_with_its_text_and_labels(tmp_path, copies):
    routing = {"team": "shop", "job": "shop", "incident": "yes"}
    pager, samples = published(failing("cart", "pay", "db", severity="critical", labels=routing))
    labels = page_of(pager, severity="critical", team="shop", job="shop", exported_incident="yes")
    expected = alert(
        "1m",
        "OddmeterIncident",
        labels,
        summary=pages(pager)[0].notice.summary,
        description=pages(pager)[0].notice.description,
        dashboard_url=f"http://odd.test/#/incidents/{labels['incident']}",
        runbook_url="https://grafana.test/ops/d/oddmeter-health?viewPanel=101",
    )
    given = [each for copy in copies for each in inputs(samples, copy)]
    check(tmp_path, rules(tmp_path, arguments=GRAFANA), given, [expected])


def test_a_restart_or_a_lost_shard_resolves_nothing_and_one_zero_does(tmp_path):
    pager, (state, _) = published(failing("cart"))
    given = inputs([state], SCRAPED[0], "{0}x2 stale _x6 {0}x3 0x15 stale") + exporter(60)
    given += inputs([state], SCRAPED[1], "{0}x2 stale _x8 {0} stale")
    page = page_of(pager, alertname="OddmeterIncident")
    checks = [firing(f"{minute}m", *[page] * (minute < 14)) for minute in range(50)]
    check(tmp_path, rules(tmp_path), given, checks)


def test_a_series_has_its_own_labels_and_users_text_stays_text(tmp_path):
    own = SOURCE | {"path": HOSTILE}
    block = {"severity": HOSTILE, "labels": {"on": HOSTILE}, "runbook_url": HOSTILE}
    fleet = failing(own, per="series", **block)
    pager, samples = published(fleet)
    notice = pager.notice_of(fleet.episodes()[0])
    expected = alert(
        "1m",
        "OddmeterAnomaly",
        own | {"watch": "w", "severity": HOSTILE, "on": HOSTILE},
        summary=notice.summary,
        description=notice.description,
        dashboard_url=f"http://odd.test/#/series/{SeriesId.of(fleet.episodes()[0])}",
        runbook_url=HOSTILE,
    )
    given = [each for copy in (WRITTEN, *SCRAPED) for each in inputs(samples, copy)]
    check(tmp_path, rules(tmp_path, arguments=GRAFANA), given, [expected])


@pytest.mark.parametrize("label", ["severity", "team", "alertname"])
def test_series_that_differ_only_in_a_label_of_the_alert_stay_apart(tmp_path, label):
    _, samples = published(failing({label: "x"}, {label: "y"}, per="series", labels={"team": "shop"}))
    shared = {"alertname": "OddmeterAnomaly", "watch": "w", "team": "shop"}
    expected = firing("1m", *(shared | {f"exported_{label}": value} for value in "xy"))
    check(tmp_path, rules(tmp_path), inputs(samples, WRITTEN), [expected])


@pytest.mark.parametrize("flag", ["--target-label", "--replica-label"])
def test_another_label_that_tells_copies_apart_can_be_named(tmp_path, flag):
    pager, samples = published(failing("cart"))
    given = [each for twin in "ab" for each in inputs(samples, {"twin": twin, "dc": "eu"})]
    expected = firing("1m", page_of(pager, alertname="OddmeterIncident", dc="eu"))
    check(tmp_path, rules(tmp_path, arguments=[flag, "twin"]), given, [expected])


def test_a_series_links_to_its_view_and_to_your_copy_of_the_runbooks(tmp_path):
    fleet = failing({}, per="series")
    pager, samples = published(fleet)
    notice = pager.notice_of(fleet.episodes()[0])
    expected = alert(
        "1m",
        "OddmeterAnomaly",
        {"watch": "w", "severity": "warning"},
        summary=notice.summary,
        description=notice.description,
        dashboard_url=f"http://odd.test/#/series/{SeriesId.of(fleet.episodes()[0])}",
        runbook_url="https://wiki.test/alerts#oddmeteranomaly",
    )
    text = rules(tmp_path, arguments=["--runbook-url", "https://wiki.test/alerts"])
    check(tmp_path, text, inputs(samples, WRITTEN), [expected])


def test_the_recorded_series_count_a_score_once(tmp_path):
    targets = [{"job": "oddmeter", "instance": f"{host}:9740"} for host in "ab"]
    given = [series("oddmeter_score", "2x9", watch="w", exported_instance="db", **each) for each in targets]
    given += [series("oddmeter_watch_series", "1x9", watch="w", state="scored", **each) for each in targets]
    given += [each for target in targets for each in exporter(9, **target)]
    wanted = {"anomalous:score": ('{instance="db",watch="w"}', 2), "scored_series:count": ('{watch="w"}', 1)}
    checks = [
        {
            "expr": f"oddmeter:{name} + 0",
            "eval_time": "2m",
            "exp_samples": [{"labels": labels, "value": value}],
        }
        for name, (labels, value) in wanted.items()
    ]
    check(tmp_path, rules(tmp_path), given, checks)
