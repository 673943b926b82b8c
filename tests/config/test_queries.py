"""Queries as people paste them, and watches that could never train."""

import subprocess
import sys
from pathlib import Path

import pytest

from oddmeter.config import watch
from oddmeter.config.load import build, parse_config
from oddmeter.config.schema import Incident, Watch
from oddmeter.errors import OddmeterError
from oddmeter_models.fitting import LEAST_POINTS
from tests.support.command import oddmeter, write_config

OWNER = "topk by (namespace, pod) (1, max by (namespace, pod, node) (kube_pod_info))"


def short(text):
    return text[:40]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ('sum(x{service="$service"}) or vector(0)', "Grafana variable $service"),
        ("x{service='${service:raw}'}", "Grafana variable ${service:raw}"),
        ('x{pod=~"web$suffix.*"}', "Grafana variable $suffix"),
        ('x{env!="prod-$env"}', "Grafana variable $env"),
        ('x{job="api$env"}', "Grafana variable $env"),
        ('x{job="api_$Env"}', "Grafana variable $Env"),
        ('x{job=~"[[job]]"}', "Grafana variable [[job]]"),
        ('x{partition="$partition"}', "Grafana variable $partition"),
        ('label_replace(x, "a", "$dc", "b", "(.*)")', "Grafana variable $dc"),
        ("sum by ($group) (x)", "Grafana variable $group"),
        ("increase(x[$__range])", "Grafana variable $__range"),
        ("topk(3, x)", "topk() drops a series"),
        ("sort(8 * BOTTOMK by (a) (3, x))", "bottomk() drops a series"),
        ("limitk(3, x)", "limitk() drops a series"),
        ("sum by (pod) (topk(3, x))", "topk() drops"),
        ("x and on (pod) topk(3, y)", "topk() drops"),
        ("topk(3, x) * on (a) group_left y", "topk() drops"),
        ("max_over_time(topk(3, x)[5m:])", "topk() drops"),
        ("sum by (a) (topk without (a) (1, x))", "topk() drops"),
        ("sort_desc(topk(3, rate(x[5m*2])))", "topk() drops"),
        ("topk_avg(3, x)", "topk_avg() changes with each read"),
        ("x / x @ end()", "end() changes with each read"),
        ("rate(x[5m*2] @ start ())", "start() changes with each read"),
        ("x - range_median(x)", "range_median() changes"),
        ("x offset -5m", "reads the future"),
        ("rate(x[5m]) > 0.5", "a comparison drops a series"),
        ("(0 < x)", "a comparison drops a series"),
        ("used > 0.9 * size", "a comparison drops a series"),
        ('{"http.requests_total"}', 'use rate({"http.requests_total"}[5m])'),
        ('x{a=~"*web*"}', "write .* for any text"),
        ('x{a="b}', "has 1 { but 0 }"),
    ],
    ids=short,
)
def test_what_cannot_be_scored_rightly_is_refused_unless_the_check_is_off(query, words):
    with pytest.raises(OddmeterError) as caught:
        build(Watch, name="w", query=query)
    assert words in str(caught.value)
    assert build(Watch, name="w", query=query, check_query=False).parse_errors == {}


@pytest.mark.parametrize(
    "query",
    [
        "rate(x[$__rate_interval]) / increase(x[${__interval}]) * $__interval_ms",
        'x{a=~"b$|c$", class="Outer$Inner", user="HOST$", topic=~"\\\\$SYS|[$]SYS|[$a]|[[:alpha:]]"}',
        'label_replace(x, "a", "$1 ${2} $zone", "b", "(.)(.)(?P<zone>.*)")',
        'x{a="topk(3, y) @ end() > 1"} # $service',
        'x{a=~"[\\\\w-.]+", b!~`\\Qa.b\\E`}',
        "sum(topk(3, x))",
        "avg by (job) (topk by (job, zone) (3, x))",
        "x / scalar(topk(1, x))",
        f"sum by (node) (cpu * on (namespace, pod) group_left (node) {OWNER})",
        f"{OWNER} * on (namespace, pod) group_right (node) cpu",
        "x / x @ 1700000000 - x offset 1d",
        "job:range_scans:rate5m + rate(backend[5m])",
        "errors / (requests > 0) and requests > 1",
        "count(x > 5)",
        "x > bool 5",
        "0 <= histogram_quantile(0.9, rate(x_bucket[5m]))",
        'sum by ("service.name") ({"http.server.active", "k8s.pod.name"!=""})',
        '{__name__=~".+_total"} - 1',
    ],
    ids=short,
)
def test_their_harmless_relatives_pass(query):
    assert build(Watch, name="w", query=query).parse_errors == {}


def test_zeros_may_be_dropped_where_missing_means_zero():
    assert build(Watch, name="w", query="rate(x[5m]) > 0", missing="zero")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("rate(x[5m*2])", ""),
        ("increase(x[5m] anchored)", ""),
        ("rate(x[5m] smoothed)", ""),
        ("rollup_rate(requests)", "unknown function"),
        ("rate(x)", "give the metric a range"),
        ("rat(x[5m])", "did you mean rate()?"),
        ("x{job=api}", "quote the value"),
        ('x{service.name="a"}', "quote the name"),
    ],
)
def test_what_our_parser_does_not_know_is_left_to_the_server(query, words):
    assert words in build(Watch, name="w", query=query).parse_errors["w"]


def test_check_warns_of_it_and_the_server_decides(tmp_path, prometheus):
    watches = [{"name": "w", "queries": {"fine": "up", "typo": "rat(up[5m])"}}]
    config = write_config(tmp_path / "f.yml", {"prometheus": {"url": prometheus.url}, "watches": watches})
    [warning] = oddmeter("check", "--config", config).stderr.splitlines()
    assert warning.startswith("warning: w: typo: ")
    assert warning.endswith("did you mean rate()?")
    assert (
        'unknown function with name "rat"' in oddmeter("check", "--config", config, "--live", status=1).stdout
    )


def test_no_query_or_selector_takes_much_memory_or_time(tmp_path):
    regexes = "{" + ",".join(['a=~"\\\\w{100}"'] * 500) + "}"
    queries = ["x" + "+x" * count for count in (300, 1000, 2400)] + ["x" + regexes, "x" + '\\"' * 200_000]
    incident = {"start": "1772373600", "end": "1772373600", "match": regexes}
    watches = [{"name": f"w{n}", "query": query, "incidents": [incident]} for n, query in enumerate(queries)]
    config = write_config(tmp_path / "f.yml", {"prometheus": {"url": "http://p"}, "watches": watches})
    # Through a second process, since a child of this one would start with its peak.
    measure = (
        "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_maxrss, used.ru_utime)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "oddmeter", "check", "--config", config]
    kibibytes, seconds = map(float, subprocess.check_output(command).split())
    assert kibibytes < 120 * 1024
    assert seconds < 5


def test_an_incident_may_name_a_dotted_label_either_way():
    series = [{"service.name": "a"}, {"service_name": "a"}, {"service.name": "b"}, {}]
    for match in ('{"service.name"="a"}', '{service_name=~"a"}'):
        assert Incident(start=0, end=1, match=match).matches(series) == [True, True, False, False]


def parsed(settings):
    text = f"prometheus: {{url: 'http://p'}}\nwatches:\n- {{name: w, query: up, {settings}}}"
    return parse_config(text.encode(), Path("f.yml"))


@pytest.mark.parametrize(
    ("settings", "words", "mended"),
    [
        ("step: 2h", "only 168 steps, and a model needs 180; set history to 15d", "step: 2h, history: 15d"),
        ("step: 1s, history: 5200w", "the limit is 2,000,000; make it 23d", "step: 1s, history: 23d"),
        ("step: 1h, history: 5200w", "up to 10y", "step: 1h, history: 10y"),
        ("step: 2d, history: 1y", "forget_after .* set it to 2d", "step: 2d, history: 1y, forget_after: 2d"),
    ],
)
def test_a_watch_that_could_never_train_is_refused_and_the_advice_works(settings, words, mended):
    with pytest.raises(OddmeterError, match=rf"^f.yml:3: watches\[0\]: .*{words}"):
        parsed(settings)
    assert parsed(mended)


def test_the_shortest_history_is_the_one_that_a_fit_needs():
    assert watch.FEWEST_STEPS == LEAST_POINTS
