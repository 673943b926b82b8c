"""Each alert about oddmeter itself, under `promtool test rules`."""

import pytest
import yaml

from oddmeter_dashboards.links import runbooks
from tests.alerts.promtool import alert, check, exporter, firing, rules, series

A, B = ({"job": "oddmeter", "instance": f"{host}:9740"} for host in "ab")
JOB, WATCH = {"job": "oddmeter"}, {"watch": "w"}


def watch(name, values, **labels):
    return series(f"oddmeter_watch_{name}", values, watch="w", **A, **labels)


def shard(index, values):
    target = {"job": "oddmeter", "instance": f"shard{index}"}
    return [
        series("oddmeter_shards", values.format(3), **target),
        series("oddmeter_shard_index", values.format(index), **target),
    ]


SINCE = "state_since_timestamp_seconds"
MINUTELY = watch("step_seconds", "60x900")

# Each alert: inputs, the last quiet minute, labels, summary, description.
CASES = {
    "OddmeterDown": (
        [series("up", "1x2 0x90", **B), series("oddmeter_build_info", "1x2 stale", **B)],
        7,
        B | {"severity": "critical"},
        "oddmeter is down",
        "Prometheus cannot scrape b:9740, so anomalies may go unnoticed.",
    ),
    "OddmeterShardLost": (
        [*shard(0, "{}x90"), *shard(1, "{}x2 stale"), *shard(2, "{}x90")],
        7,
        JOB | {"severity": "critical"},
        "A shard of oddmeter is lost",
        "1 of the shards of job oddmeter cannot be scraped. Nothing else scores their watches.",
    ),
    "OddmeterRestarting": (
        [
            series("process_start_time_seconds", "0x3 1x3 2x3 3x3 4x70", **A),
            series("process_start_time_seconds", "0+1x90", job="another", instance="c:80"),
        ],
        15,
        A,
        "oddmeter keeps restarting",
        "a:9740 has restarted 4 times in an hour, and may never finish a fit.",
    ),
    "OddmeterWatchStalled": (
        [
            MINUTELY,
            watch("last_success_timestamp_seconds", "0+60x90", partition="0"),
            watch("last_success_timestamp_seconds", "0+60x10 600x80", partition="1"),
        ],
        16,
        WATCH | {"severity": "critical"},
        "Watch w has stalled",
        "It has not been scored for 7m 0s, so its anomalies go unnoticed.",
    ),
    "OddmeterWatchNoData": (
        [MINUTELY, watch("state", "0x9 1x80", state="no_data"), watch(SINCE, "0x9 600x80")],
        15,
        WATCH,
        "The data of watch w has vanished",
        "Its query has returned nothing for 6m 0s.",
    ),
    "OddmeterWatchBlind": (
        [watch("state", "0x9 1x6 0 1x6 0 1x60", state="blind")],  # a crash loop
        31,
        WATCH,
        "Watch w is blinded by gaps in scrapes",
        "Gaps in Prometheus's own scrapes have left its series unscored for 21 of the last 30 minutes.",
    ),
    "OddmeterFeatureNoData": (
        [
            watch("feature_absent", "0x90", feature="cpu"),
            watch("feature_absent", "0 1x89", feature="load"),
            series("oddmeter_watch_feature_absent", "1x90", watch="wholly_empty", feature="cpu"),
        ],
        30,
        WATCH | {"feature": "load"},
        "Watch w lacks its feature load",
        "That query has returned nothing for half an hour, so only the other features are scored.",
    ),
    "OddmeterWatchUntrained": (
        [watch("step_seconds", "1x90"), watch("state", "1x90", state="training"), watch(SINCE, "0x90")],
        74,
        WATCH,
        "Watch w still has no model",
        "It has waited 1h 15m 0s for its first model, and meanwhile finds only gross anomalies, or none.",
    ),
    "OddmeterTrainingFailing": (
        [watch("training_failures", "0 1x9 2x80")],
        15,
        WATCH,
        "Watch w cannot be trained",
        "Failed fits in a row: 2. Its last model, if it has one, stays in use.",
    ),
    "OddmeterSeriesCapReached": (
        [watch("series", "0 70x90", state="refused")],
        5,
        WATCH,
        "Watch w has reached max_series",
        "70 series are refused, and not scored.",
    ),
    "OddmeterStateNotSaved": (
        [watch("errors_total", "0x2 1+1x80", stage="save")],
        4,
        WATCH,
        "Watch w cannot save its state",
        "Scoring goes on, but a restart would lose what it has learnt since its last save.",
    ),
    "OddmeterWritesDropped": (
        [series("oddmeter_remote_write_samples_dropped_total", "0x39 500x50", reason="rejected", **A)],
        41,
        JOB,
        "oddmeter is dropping remote writes",
        "About 500 samples were lost in 30 minutes, and the alerts that they would have raised.",
    ),
    "OddmeterReloadFailed": (
        [series("oddmeter_config_last_reload_successful", "1 0x90", **A)],
        5,
        JOB,
        "oddmeter refused its new configuration",
        "It runs on the old one, and would not survive a restart.",
    ),
    "OddmeterGrafanaFailing": (
        [series("oddmeter_grafana_errors_total", "0+1x90", **A)],
        30,
        JOB | {"severity": "info"},
        "oddmeter cannot use Grafana",
        "Scoring goes on, but annotations are neither read nor written.",
    ),
    "OddmeterPagerFailing": (
        [series("oddmeter_incidents_failing", "0 1x90", part="pager", **A)],
        2,
        A | {"severity": "critical"},
        "oddmeter cannot form incidents",
        "Scoring goes on, but a:9740 neither raises nor resolves alerts.",
    ),
    "OddmeterShardsApart": (
        [series("oddmeter_incidents_failing", "0 1x90", part="shards", **target) for target in (A, B)],
        10,
        JOB,
        "oddmeter's shards cannot reach each other",
        "One incident may page once for each of them, with only part of the evidence.",
    ),
    "OddmeterContextFailing": (
        [series("oddmeter_incidents_failing", "0 1x90", part="topology", **A)],
        30,
        JOB | {"part": "topology"},
        "oddmeter cannot read its topology",
        "Pages go on, but may be more in number, and name the wrong cause.",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_fires_in_time_and_alone(tmp_path, name):
    inputs, quiet, labels, summary, description = CASES[name]
    texts = {"summary": summary, "description": description, "runbook_url": f"docs/alerts.md#{name.lower()}"}
    due = f"{quiet + 1}m"
    alone = {"alertname": name} | {key: value for key, value in labels.items() if key != "severity"}
    checks = [
        firing(f"{quiet}m"),
        firing(due, alone),
        alert(due, name, {"severity": "warning"} | labels, **texts),
    ]
    check(tmp_path, rules(tmp_path), inputs + exporter(90), checks)


def test_every_alert_has_a_case_and_a_runbook(tmp_path):
    groups = yaml.safe_load(rules(tmp_path))["groups"]
    anomalies, health, *_ = (
        [rule["alert"] for rule in group["rules"] if "alert" in rule] for group in groups
    )
    assert set(health) == set(CASES)
    assert {*health, *anomalies} == set(runbooks())


def test_a_healthy_slow_watch_is_quiet_until_it_stalls(tmp_path):
    ticks = " ".join(f"{1 + 900 * tick}x14" for tick in range(6))
    inputs = [
        *exporter(200),
        watch("step_seconds", "900x200"),
        watch("last_success_timestamp_seconds", f"{ticks} 4501x110"),
        watch("state", "0x14 1x29 0x14 1x29 0x110", state="no_data", partition="0"),
        watch("state", "1x200", state="no_data", partition="1"),
        watch(SINCE, "0x14 900x29 2700x14 3600x29 5400x110", partition="0"),
        watch(SINCE, "0x200", partition="1"),
    ]
    stalled = firing("124m", {"alertname": "OddmeterWatchStalled"} | WATCH)
    check(tmp_path, rules(tmp_path), inputs, [*(firing(f"{minute}m") for minute in range(123)), stalled])


def test_a_restart_does_not_resolve_vanished_data(tmp_path):
    inputs = [
        *exporter(30),
        MINUTELY,
        watch("state", "1x9 0 1x20", state="no_data"),
        watch(SINCE, "0x9 600 660x20"),
    ]
    vanished = {"alertname": "OddmeterWatchNoData"} | WATCH
    check(tmp_path, rules(tmp_path), inputs, [firing(f"{minute}m", vanished) for minute in range(8, 30)])


def test_a_watch_that_never_succeeded_stalls(tmp_path):
    inputs = [*exporter(20), MINUTELY, watch("start_timestamp_seconds", "0x20")]
    checks = [firing("6m"), firing("7m", {"alertname": "OddmeterWatchStalled"} | WATCH)]
    check(tmp_path, rules(tmp_path), inputs, checks)


@pytest.mark.parametrize(
    ("inputs", "quiet", "down", "labels"),
    [
        ([], "4m", "5m", {}),
        ([series("oddmeter_build_info", "1x9 stale", **A)], "14m", "15m", {}),
        ([series("oddmeter_build_info", "1x9 stale", **A), series("up", "1x9 0x50", **A)], "14m", "15m", A),
        ([series("oddmeter_score", "0x30 stale", watch="w")], "30m", "50m", {}),
    ],
    ids=["never-scraped", "target-removed", "only-target-down", "written-scores-stop"],
)
def test_losing_all_of_oddmeter_is_one_alert(tmp_path, inputs, quiet, down, labels):
    checks = [firing(quiet), firing(down, {"alertname": "OddmeterDown"} | labels)]
    check(tmp_path, rules(tmp_path), inputs, checks)
