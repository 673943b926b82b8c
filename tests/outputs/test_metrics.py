import re
import subprocess
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from oddmeter import names
from oddmeter.errors import OddmeterError
from oddmeter.incidents.bar import Bar
from oddmeter.server.server import Server
from oddmeter.sinks.exposition import Exposition
from oddmeter.status import AlertSample, IncidentStatus, WatchStatus, WriteStatus
from oddmeter_models.limits import Outlook
from tests.outputs.making import HOSTILE, pods, scored_of, scoring, watch_named
from tests.support.locations import ROOT, tool

JOINED = watch_named("hosts", queries={"cpu": "up", "memory": "up"})
METRIC_NAMES = {value for value in vars(names).values() if re.fullmatch(r"oddmeter_\w+", str(value))}
METRIC_NAMES -= {names.ALERT_NUMBER, names.COPY}  # labels

ALERTS = [
    AlertSample(metric, {"summary": text}, 1)
    for metric in (names.INCIDENT_ALERT, names.SERIES_ALERT, names.ALERT_INFO)
    for text in HOSTILE
]


def scrape(site, part="scores"):
    families = text_string_to_metric_families(site.get(f"/metrics?collect={part}").text)
    return [sample for family in families for sample in family.samples]


def lines(site):
    return {line for line in site.get("/metrics?collect=scores").text.splitlines() if line[0] != "#"}


def labels_of_scores(site):
    return [sample.labels for sample in scrape(site) if sample.name == names.SCORE]


def show_everything(site):
    outlook = Outlook(np.array([[np.inf]]), np.array([[False]]), np.array([[1.0]]))
    hostile = [{"text": text} for text in HOSTILE]
    single = scored_of(hostile, [1, np.inf, 1e-9, 0, np.nan], absent=np.eye(5)[:, 4:] > 0, clusters=1)
    site.show(
        scoring(watch_named("disk"), replace(scored_of([{}], [np.nan]), outlook=outlook)),
        scoring(watch_named(), single, durations={"query": 0.1}, state_since=5),
        scoring(JOINED, scored_of(pods(2), [1, 2], features=2), partition=3),
        writes=WriteStatus(1, 2, dict.fromkeys(names.DROP_REASONS, 0), None),
        paging=IncidentStatus(ALERTS, Bar(1.5, 30, [({"text": HOSTILE[0]}, 3)])),
    )


def test_a_single_query_publishes_its_newest_point(site):
    site.show(scoring(watch_named(), scored_of([{"pod": "a"}], [[0.1, 1.5]], clusters=2)))
    assert lines(site) == {
        'oddmeter_score{pod="a",watch="traffic"} 1.5',
        'oddmeter_value{pod="a",watch="traffic"} 150.0',
        'oddmeter_expected{pod="a",watch="traffic"} 50.0',
        'oddmeter_lower{pod="a",watch="traffic"} 0.0',
        'oddmeter_upper{pod="a",watch="traffic"} 100.0',
        'oddmeter_detector_score{detector="seasonal",pod="a",watch="traffic"} 1.5',
        'oddmeter_detector_score{detector="donut",pod="a",watch="traffic"} 0.75',
        'oddmeter_shape_info{shape="2",pod="a",watch="traffic"} 1.0',
    }


def test_a_joined_watch_publishes_by_feature_and_has_no_band(site):
    site.show(scoring(JOINED, scored_of([{}], [2], features=2)))
    assert {(s.name, s.labels.get("feature")): s.value for s in scrape(site)} == {
        (names.SCORE, None): 2,
        (names.VALUE, "cpu"): 200,
        (names.VALUE, "memory"): 200,
        (names.EXPECTED, "cpu"): 50,
        (names.EXPECTED, "memory"): 50,
        (names.CONTRIBUTION, "cpu"): 1 / 3,
        (names.CONTRIBUTION, "memory"): 2 / 3,
    }


@pytest.mark.parametrize(
    ("output", "metrics"),
    {
        "value": {names.VALUE},
        "expected": {names.EXPECTED},
        "band": {names.LOWER, names.UPPER},
        "detector_score": {names.DETECTOR_SCORE},
        "contribution": {names.CONTRIBUTION},
        "shape": {names.SHAPE_INFO},
        "absent": {names.ABSENT},
    }.items(),
)
def test_each_output_is_a_switch(site, output, metrics):
    single = scored_of(pods(2), [1, np.nan], absent=[[False], [True]], clusters=0)
    site.show(
        scoring(watch_named(outputs=[output]), single),
        scoring(
            watch_named("hosts", queries=JOINED.queries, outputs=[output]), scored_of([{}], [2], features=2)
        ),
    )
    assert {sample.name for sample in scrape(site)} == {names.SCORE, *metrics}


def test_a_series_without_a_score_is_left_out_and_never_zero(site):
    site.show(scoring(watch_named(), scored_of(pods(2), [np.nan] * 2, absent=[[False], [True]], clusters=0)))
    assert lines(site) == {'oddmeter_absent{pod="pod-1",watch="traffic"} 1.0'}
    site.show(WatchStatus(watch_named(), 0, state="failing"))
    assert lines(site) == set()


@pytest.mark.parametrize(
    ("source", "published"),
    [
        ({"__name__": "up", "job": "api"}, {"metric": "up", "job": "api"}),
        ({"__name__": "up", "metric": "m"}, {"metric": "up", "exported_metric": "m"}),
        ({"watch": "w", "exported_watch": "x"}, {"exported_exported_watch": "w", "exported_watch": "x"}),
        ({"feature": "f", "shape": "s"}, {"exported_feature": "f", "exported_shape": "s"}),
        ({"service.name": "a", "größe": "b", "5xx": "c"}, {"service_name": "a", "gr__e": "b", "_5xx": "c"}),
        ({"a.b": "1", "a_b": "2"}, {"exported_a_b": "1", "a_b": "2"}),
        ({"__tenant_id__": "t", "empty": ""}, {"exported___tenant_id__": "t"}),
    ],
)
def test_labels_that_cannot_stay_are_renamed(site, source, published):
    site.show(scoring(watch_named(), scored_of([source], [1])))
    assert labels_of_scores(site) == [published | {"watch": "traffic"}]


def test_series_that_renaming_makes_alike_stay_apart(site):
    site.show(scoring(watch_named(), scored_of([{"a_b": "x"}, {"a.b": "x"}], [1, 2])))
    assert [sorted(labels) for labels in labels_of_scores(site)] == [
        ["a_b", "watch"],
        ["a_b", "source_key", "watch"],
    ]


def test_label_values_stay_text(site):
    show_everything(site)
    scores = {s.labels["text"]: s.value for s in scrape(site) if s.name == names.SCORE and "text" in s.labels}
    assert scores == dict(zip(HOSTILE, [1, np.inf, 1e-9, 0], strict=False))


def test_promtool_finds_no_fault_in_any_metric(site):
    show_everything(site)
    assert {sample.name for sample in scrape(site) + scrape(site, "health")} >= METRIC_NAMES
    text = site.get("/metrics").content
    check = subprocess.run([tool("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, b"")


def test_the_manual_covers_every_name():
    manual = set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", (ROOT / "docs/metrics.md").read_text()))))
    assert {word for word in manual if word.startswith("oddmeter_")} >= METRIC_NAMES
    assert manual >= {*names.WATCH_STATES, *names.SERIES_STATES, *names.STAGES, *names.DROP_REASONS}


def test_labels_follow_their_series_as_others_come_and_go(site):
    for numbers in ([1, 2, 3], [3, 4], [0, 4, 1], list(range(10_050))):
        labels = [{"n": str(number)} for number in numbers]
        site.show(scoring(watch_named(outputs=[]), scored_of(labels, numbers)))
        assert lines(site) == {f'oddmeter_score{{n="{n}",watch="traffic"}} {n}.0' for n in numbers}


def test_memory_stays_flat_under_churn():
    exposition, sizes = Exposition(), []
    tracemalloc.start()
    for generation in range(12):
        labels = [{"pod": f"{generation}-{number}"} for number in range(200)]
        kept, renamed = watch_named(outputs=[]), watch_named(f"w{generation}", outputs=[])
        list(exposition.render([scoring(watch, scored_of(labels, [1] * 200)) for watch in (kept, renamed)]))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < 1.5 * sizes[2]


def test_health_says_what_is_wrong_and_leaves_out_what_is_unknown(site):
    failing = WatchStatus(watch_named(), 5, partition=2, state="failing", errors={"query": 3})
    site.show(failing, reload_problem="bad", shard=1, shards=4)
    health = {(s.name, s.labels.get("state") or s.labels.get("stage")): s for s in scrape(site, "health")}
    assert [health[names.WATCH_STATE, state].value for state in names.WATCH_STATES] == [0, 0, 0, 0, 0, 1]
    assert health[names.WATCH_ERRORS, "query"][1:3] == (
        {"watch": "traffic", "partition": "2", "stage": "query"},
        3,
    )
    assert [health[name, None].value for name in (names.RELOAD_SUCCESSFUL, names.SHARD_COUNT)] == [0, 4]
    assert not {(names.WATCH_LAST_SUCCESS, None), (names.WATCH_MODEL_AGE, None)} & health.keys()


def test_a_scrape_chooses_its_parts_and_its_encoding(site):
    show_everything(site)
    assert names.SCORE not in {sample.name for sample in scrape(site, "health")}
    assert site.get("/metrics?collect=scroes").status_code == 400
    plain, zipped = (
        site.get("/metrics?collect=scores", headers={"Accept-Encoding": name})
        for name in ("identity", "gzip")
    )
    assert [reply.headers.get("Content-Encoding") for reply in (plain, zipped)] == [None, "gzip"]
    assert plain.content == zipped.content


@pytest.mark.parametrize(
    ("fields", "statuses"),
    [({}, [200, 200]), ({"ready": False}, [200, 503]), ({"healthy": False}, [503, 503])],
)
def test_probes_follow_the_scheduler_and_not_the_watches(site, fields, statuses):
    site.show(
        *(WatchStatus(watch_named(state), 0, state=state) for state in ("training", "failing")), **fields
    )
    assert [site.get(path).status_code for path in ("/-/healthy", "/-/ready")] == statuses


def test_blank_labels_are_added_only_where_a_series_lacks_them(site):
    site.show(scoring(watch_named(outputs=[]), scored_of([{"job": "api"}], [1])))
    text = site.get("/metrics?blank=job&blank=instance").text
    assert 'oddmeter_score{instance="",job="api",watch="traffic"} 1.0' in text
    assert {site.get(f"/metrics?blank={name}").status_code for name in ("", "a}b", "feature")} == {400}


def test_a_taken_port_is_a_clear_error(site):
    with pytest.raises(OddmeterError, match=r"cannot listen on 127\.0\.0\.1:\d+: .*in use"):
        Server(lambda: site.status, "127.0.0.1", site.server.port)
