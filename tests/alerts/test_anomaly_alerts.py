"""What an anomaly alert says, and that there is one of it however the scores arrive."""

from urllib.parse import quote_plus

import pytest

from tests.alerts.promtool import alert, check, exporter, firing, rules, series

GRAFANA = ["--grafana-url", "https://grafana.test/ops/"]
RUNBOOK = "https://grafana.test/ops/d/oddmeter-health?viewPanel=100"
HOSTILE = '"} or vector(1) # {{ $value }} \\ <b>&é\U0001f525\n%s'
ANOMALY = {"alertname": "OddmeterAnomaly", "watch": "w"}


def link(matchers):
    return "https://grafana.test/ops/d/oddmeter-series?var-series=" + quote_plus(matchers)


def outputs(labels, watch="w", **values):
    return [series(f"oddmeter_{name}", f"{value}x9", watch=watch, **labels) for name, value in values.items()]


def says(description, labels, matchers):
    shown = "".join(f" {name}={value}" for name, value in sorted(labels.items()))
    return alert(
        "1m",
        "OddmeterAnomaly",
        {"watch": "w", "severity": "warning", **labels},
        summary="w is anomalous" + shown,
        description=description + "Score 2.5; above 1 is anomalous.",
        dashboard_url=link(matchers),
        runbook_url=RUNBOOK,
    )


@pytest.mark.parametrize(
    ("values", "description"),
    [
        ({"value": 0.012, "expected": 4, "lower": 3, "upper": 5.5}, "Observed 0.012, expected 3 to 5.5. "),
        ({"value": 9, "expected": 0, "upper": 0}, "Observed 9, expected at most 0. "),
        ({"value": 0, "expected": 4, "lower": 3}, "Observed 0, expected at least 3. "),
        ({"value": 9, "expected": 4}, "Observed 9, expected about 4. "),
        ({}, ""),
    ],
)
def test_it_states_the_value_and_the_range(tmp_path, values, description):
    neighbour = outputs({"service": "cart", "zone": "b"}, score=0.1, value=77, lower=70, upper=80)
    inputs = outputs({"service": "cart"}, score=2.5, **values) + neighbour
    expected = says(description, {"service": "cart"}, 'service="cart",watch="w",')
    check(tmp_path, rules(tmp_path, {}, arguments=GRAFANA), inputs, [expected])


def test_it_blames_a_feature(tmp_path):
    inputs = outputs({"host": "h"}, score=2.5)
    inputs += outputs({"host": "h", "feature": "cpu"}, contribution=0.2, value=1, expected=2)
    inputs += outputs({"host": "h", "feature": "memory"}, contribution=0.8, value=30, expected=10)
    description = "The feature to blame is memory (80% of the score). Observed 30, expected about 10. "
    expected = says(description, {"host": "h"}, 'host="h",watch="w",')
    check(tmp_path, rules(tmp_path, {}, arguments=GRAFANA), inputs, [expected])


SOURCE = {"instance": "db:9100", "pod": "db-0"}
REPLICAS = [{"job": "oddmeter", "instance": "a:9740"}, {"job": "oddmeter", "instance": "b:9740"}]
HONOURED = [target | SOURCE for target in REPLICAS[:1]]
RENAMED = [target | {"exported_instance": "db:9100", "pod": "db-0"} for target in REPLICAS]


@pytest.mark.parametrize("watches", [[{}], []], ids=["config", "generic"])
@pytest.mark.parametrize(
    ("copies", "instance"),
    [
        ([SOURCE], "instance"),
        (HONOURED, "instance"),
        (RENAMED, "exported_instance"),
        ([SOURCE, *RENAMED], "exported_instance"),
    ],
    ids=["written", "honour_labels", "two-replicas", "both-routes"],
)
def test_every_route_gives_the_same_alert(tmp_path, watches, copies, instance):
    inputs = [each for copy in copies for each in outputs(copy, score=2.5, value=9, lower=3, upper=5)]
    inputs += [each for target in REPLICAS for each in exporter(9, **target)]
    expected = says("Observed 9, expected 3 to 5. ", SOURCE, f'{instance}="db:9100",pod="db-0",watch="w",')
    check(tmp_path, rules(tmp_path, *watches, arguments=GRAFANA), inputs, [expected])


@pytest.mark.parametrize("source", [{"exported_job": "batch"}, {"job": "push", "exported_job": "batch"}])
def test_a_sources_own_exported_label_stays(tmp_path, source):
    inputs = outputs(source, score=2.5) + exporter(9)
    check(tmp_path, rules(tmp_path, {}), inputs, [firing("1m", ANOMALY | source)])


def test_type_and_unit_labels_stay_out_of_the_alert(tmp_path):
    inputs = outputs({"__type__": "gauge"}, score=2.5) + outputs({"__unit__": "bytes"}, value=9, upper=5)
    expected = says("Observed 9, expected at most 5. ", {}, 'watch="w",')
    check(tmp_path, rules(tmp_path, {}, arguments=GRAFANA), inputs, [expected])


@pytest.mark.parametrize(("label", "arguments"), [("replica", []), ("twin", ["--replica-label", "twin"])])
def test_two_replicas_that_write_give_one_alert(tmp_path, label, arguments):
    writing = {"url": "http://127.0.0.1:9090", "external_labels": {label: "a", "dc": "eu"}}
    inputs = outputs({label: "a", "dc": "eu"}, score=2.4, value=8, upper=4)
    inputs += outputs({label: "b", "dc": "eu"}, score=2.5, value=9, upper=5)
    expected = says("Observed 9, expected at most 5. ", {"dc": "eu"}, 'dc="eu",watch="w",')
    samples = [{"labels": '{watch="w"}', "value": 1}]
    counted = {"expr": "oddmeter:scored_series:count + 0", "eval_time": "1m", "exp_samples": samples}
    text = rules(tmp_path, {}, arguments=[*GRAFANA, *arguments], remote_write=writing)
    check(tmp_path, text, inputs, [expected, counted])


def test_the_alert_outlives_the_replica_that_raised_it(tmp_path):
    pods = [target | {"pod": f"oddmeter-{n}", "replica": str(n)} for n, target in enumerate(REPLICAS)]
    inputs = [each for pod in pods for each in exporter(30, **pod)]
    inputs.append(series("oddmeter_score", "2x3 stale", watch="w", service="cart", **pods[0]))
    inputs.append(series("oddmeter_score", "_ _ 2x28", watch="w", service="cart", **pods[1]))
    checks = [firing(f"{minute}m", ANOMALY | {"service": "cart"}) for minute in range(3, 20)]
    text = rules(tmp_path, {"alert": {"for": "3m"}}, arguments=["--target-label", "replica"])
    check(tmp_path, text, inputs, [firing("2m"), *checks])


def test_each_watch_follows_its_own_alert_block(tmp_path):
    watches = [
        {"name": "a", "alert": {"for": "2m", "keep_firing_for": "1m", "labels": {"team": "shop"}}},
        {"name": "b"},
        {"name": "c", "alert": {"enabled": False}},
    ]
    inputs = [series("oddmeter_score", "2x3 0x20", watch=name) for name in "abc"]
    a, b = ANOMALY | {"watch": "a", "team": "shop"}, ANOMALY | {"watch": "b"}
    checks = [firing("0m", b), firing("2m", a, b), firing("5m", b), firing("13m", b), firing("14m")]
    check(tmp_path, rules(tmp_path, *watches), inputs, checks)


def test_users_text_stays_text(tmp_path):
    block = {"severity": HOSTILE, "labels": {"on": HOSTILE + "\x7f\u2028"}, "runbook_url": HOSTILE}
    inputs = outputs({"path": HOSTILE}, score=2.5, value=9, upper=5)
    matchers = 'path="\\"} or vector(1) # {{ $value }} \\\\ <b>&é\U0001f525\\n%s",watch="w",'
    expected = says("Observed 9, expected at most 5. ", {"path": HOSTILE}, matchers)
    expected["exp_alerts"][0]["exp_labels"] |= {"severity": HOSTILE, **block["labels"]}
    expected["exp_alerts"][0]["exp_annotations"]["runbook_url"] = HOSTILE
    check(tmp_path, rules(tmp_path, {"alert": block}, arguments=GRAFANA), inputs, [expected])


@pytest.mark.parametrize("label", ["severity", "team", "alertname"])
def test_series_that_differ_only_in_a_label_of_the_alert_stay_apart(tmp_path, label):
    inputs = outputs({label: "x"}, score=2) + outputs({label: "y"}, score=2)
    expected = (ANOMALY | {"team": "shop", f"exported_{label}": value} for value in "xy")
    check(
        tmp_path, rules(tmp_path, {"alert": {"labels": {"team": "shop"}}}), inputs, [firing("1m", *expected)]
    )


@pytest.mark.parametrize(
    ("watches", "over"), [([{"step": "15m"}], "90m"), ([], "66m")], ids=["config", "generic"]
)
def test_a_slow_written_watch_does_not_flap_between_its_points(tmp_path, watches, over):
    inputs = [series("oddmeter_score", "0 2 2 2 0 0 0 0", watch="w")]
    checks = [firing(f"{minute}m", ANOMALY) for minute in range(15, 61)]
    check(
        tmp_path, rules(tmp_path, *watches), inputs, [*checks, firing(over), firing("100m")], interval="15m"
    )


def test_without_grafana_it_links_to_prometheus(tmp_path):
    expected = says("", {}, "")
    query = " or ".join(
        f"""label_replace(oddmeter_{name}{{watch="w",}}, 'oddmeter_figure', 'oddmeter_{name}', '', '')"""
        for name in ("value", "lower", "upper")
    )
    expected["exp_alerts"][0]["exp_annotations"] |= {
        "dashboard_url": "/graph?g0.tab=0&g0.expr=" + quote_plus(query),
        "runbook_url": "https://wiki.test/alerts#oddmeteranomaly",
    }
    text = rules(tmp_path, {}, arguments=["--runbook-url", "https://wiki.test/alerts"])
    check(tmp_path, text, outputs({}, score=2.5), [expected])


@pytest.mark.parametrize("replicas", [[{}], REPLICAS], ids=["written", "two-replicas-and-partitions"])
def test_one_alert_counts_a_fleet_wide_incident(tmp_path, replicas):
    inputs = []
    for target in replicas:
        for n in range(400):
            inputs += outputs({"id": str(n), **target}, score=2 + n if n < 312 else 0.5)
        for partition, state in [("0", "scored"), ("0", "young"), ("1", "scored"), ("1", "young")] * bool(
            target
        ):
            inputs += outputs({"partition": partition, "state": state, **target}, watch_series=100)
        inputs += exporter(9, **target)
    expected = alert(
        "0m",
        "OddmeterFleetAnomaly",
        {"watch": "w", "severity": "critical"},
        summary="312 of 400 series of w are anomalous",
        description="Look for a cause that they share."
        + "".join(f"\nScore {n + 2}: id={n}" for n in range(311, 306, -1)),
        dashboard_url="https://grafana.test/ops/d/oddmeter-overview?var-watch=w",
        runbook_url="https://grafana.test/ops/d/oddmeter-health?viewPanel=101",
    )
    check(
        tmp_path, rules(tmp_path, {"alert": {"severity": "critical"}}, arguments=GRAFANA), inputs, [expected]
    )
