"""`oddmeter backtest` on a real server."""

import json
import re
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from oddmeter.backtest.from_prometheus import PROBES, narrowed
from oddmeter.config.schema import Watch
from tests.backtest.making import (
    DAY,
    QUICK,
    STEP,
    backtest,
    contents,
    pages_sent,
    read_scores,
    traffic,
    write_csv,
)
from tests.support import faults
from tests.support.command import write_config

END = (int(time.time()) // 3600 - 1) * 3600
TIMES = np.arange(END - 6 * 86400, END, STEP)
SPIKE = 5 * DAY
RANGE = ("--step", "5m", "--end", END, *QUICK)
SIX_DAYS = (*RANGE, "--history", "4d", "--duration", "2d")


def seed(server, name, series=2):
    """The first series has a spike."""
    values = traffic(series).round(3)
    values[0, SPIKE : SPIKE + 3] += 40
    server.seed([{"__name__": name, "id": f"s.{at}"} for at in range(series)], TIMES, values)
    return values


def test_a_url_and_query_score_as_the_same_series_in_a_file(backend, unique, tmp_path):
    values = seed(backend, unique)
    read, filed = tmp_path / "read.csv", tmp_path / "filed.csv"
    output = backtest("--url", backend.url, "--query", unique, *SIX_DAYS, "--scores", read)
    assert output.startswith("3.5 pages a week")
    columns = {f'{unique}{{id="s.{at}"}}': row for at, row in enumerate(values)}
    data = write_csv(tmp_path / "in.csv", columns, TIMES[0])
    backtest("--input", data, "--history", "4d", *QUICK, "--scores", filed)
    (times, scores), (filed_times, filed_scores) = read_scores(read), read_scores(filed)
    np.testing.assert_array_equal(times, filed_times)
    np.testing.assert_allclose([scores[name] for name in columns], list(filed_scores.values()), atol=1e-4)


def test_a_server_with_less_history_than_asked_for(prometheus, unique):
    seed(prometheus, unique)
    output = backtest("--url", prometheus.url, "--query", unique, "--step", "5m", *QUICK)
    assert re.search(r"only 6d.* of data, so the first model learnt from 4d.* and not 14d", output)
    assert pages_sent(output) == 1


def test_a_read_that_times_out_is_tried_in_smaller_slices(prometheus, fault_server, unique):
    seed(prometheus, unique)
    proxy = fault_server(prometheus.url)
    proxy.script = [faults.forward(prometheus.url)] * PROBES + [faults.reply(504)]
    assert pages_sent(backtest("--url", proxy.url, "--query", unique, *SIX_DAYS)) == 1


def test_silence_up_to_the_end_pages_where_it_means_zero(prometheus, unique):
    prometheus.seed([{"__name__": unique}], TIMES[:-12], traffic(1)[:, :-12])
    flags = ["--url", prometheus.url, "--query", unique, *SIX_DAYS]
    assert [pages_sent(backtest(*flags, "--missing", missing)) for missing in ("gap", "zero")] == [0, 1]


def test_duration_and_end_choose_what_is_scored(prometheus, unique, tmp_path):
    seed(prometheus, unique)
    flags = ["--duration", "6h", "--end", END - 86400, "--scores", tmp_path / "out.csv"]
    backtest("--url", prometheus.url, "--query", unique, *SIX_DAYS, *flags)
    assert read_scores(tmp_path / "out.csv")[0].tolist() == list(range(END - 30 * 3600, END - 86400, STEP))


@pytest.mark.parametrize(
    ("query", "spares_the_server"), [("2 * X", True), ("X / on() group_left sum(X)", False)]
)
def test_a_large_result_is_sampled(prometheus, fault_server, unique, tmp_path, query, spares_the_server):
    seed(prometheus, unique, 20)
    proxy, few, whole = fault_server(prometheus.url), tmp_path / "few.csv", tmp_path / "whole.csv"
    flags = ["--query", query.replace("X", unique), *SIX_DAYS]
    output = backtest("--url", proxy.url, *flags, "--sample", 5, "--scores", few)
    assert output.startswith("About")
    assert "a sample of 5 of about 20 series" in output
    reads = [each.params["query"] for each in proxy.requests if unique in each.params["query"]]
    assert ("id=~" in reads[-1]) == spares_the_server
    assert {request.path.partition("?")[0] for request in proxy.requests} == {"/api/v1/query_range"}
    backtest("--url", prometheus.url, *flags, "--scores", whole)
    sampled, everyone = read_scores(few)[1], read_scores(whole)[1]
    assert (len(sampled), len(everyone)) == (5, 20)
    np.testing.assert_allclose(list(sampled.values()), [everyone[name] for name in sampled], atol=1e-4)


def test_the_pages_of_a_sample_are_scaled_up(prometheus, unique):
    values = traffic(8)
    for row in range(8):
        values[row, SPIKE + 20 * row :][:3] += 40
    prometheus.seed([{"__name__": unique, "id": str(at)} for at in range(8)], TIMES, values)
    flags = ["--url", prometheus.url, "--query", unique, *SIX_DAYS, "--sample", 2]
    output = backtest(*flags, "--pages-per-week", 50)
    assert (output.splitlines()[0], pages_sent(output)) == ("About 28 pages a week", 2)
    assert backtest(*flags).startswith("About 20 pages a week")


def test_a_config_is_sampled_only_when_asked(prometheus, unique, tmp_path, monkeypatch):
    monkeypatch.setattr("oddmeter.backtest.request.SAMPLE", 3)
    seed(prometheus, unique, 6)
    config = {"prometheus": {"url": prometheus.url}, "watches": [{"name": "w", "query": unique}]}
    flags = ["--config", write_config(tmp_path / "c.yml", config), *SIX_DAYS]
    assert "a sample of 3" in backtest("--url", prometheus.url, "--query", unique, *SIX_DAYS)
    assert "for 6 series" in backtest(*flags)
    assert "a sample of 2" in backtest(*flags, "--sample", 2)


def test_watches_topology_and_changes_make_one_page(prometheus, unique, tmp_path):
    latency, cpu, deploys = traffic(2), traffic(1), np.zeros((1, len(TIMES)))
    latency[:, SPIKE : SPIKE + 9] *= 3
    cpu[:, SPIKE : SPIKE + 9] *= 3
    deploys[0, SPIKE - 1] = 1
    prometheus.seed([{"__name__": f"{unique}_slow", "job": job} for job in ("web", "cart")], TIMES, latency)
    prometheus.seed([{"__name__": f"{unique}_cpu", "pod": "db-0"}], TIMES, cpu)
    prometheus.seed([{"__name__": f"{unique}_deploy", "deployment": "cart"}], TIMES, deploys)
    calls = [
        {"__name__": f"{unique}_calls", "from": a, "to": b} for a, b in (("web", "cart"), ("cart", "db"))
    ]
    prometheus.seed(calls, TIMES, traffic(2))
    config = {
        "prometheus": {"url": prometheus.url},
        "topology": {"query": f"{unique}_calls", "client": "from", "server": "to"},
        "changes": [{"name": "rollout", "query": f"{unique}_deploy", "warm_up": "20m"}],
        "watches": [
            {"name": "latency", "query": f"{unique}_slow"},
            {"name": "cpu", "query": f"{unique}_cpu", "alert": {"enabled": False}},
        ],
    }

    def pages(*flags, status=0):
        path = write_config(tmp_path / "c.yml", config)
        output = backtest("--config", path, *SIX_DAYS, *flags, "--json", tmp_path / "out.json", status=status)
        return json.loads((tmp_path / "out.json").read_text())["pages"], output

    [page], _ = pages()
    assert (page["suspects"][0]["pod"], page["suspects"][0]["watch"]) == ("db-0", "cpu")
    assert "5 minutes after a rollout of cart" in page["description"]
    del config["topology"]["client"]
    [page], output = pages(status=1)
    assert "topology: the topology's series lack the label client or to" in output


def test_the_number_of_cores_changes_no_page(prometheus, unique, tmp_path, monkeypatch):
    """Each series is a batch of its own. A page's text holds the figures of the models."""
    monkeypatch.setattr("oddmeter_models.fitting.BATCH_POINTS", 1)
    values = traffic(6)
    values[0, SPIKE : SPIKE + 9] *= 3
    values[3:, SPIKE + 100 : SPIKE + 109] /= 3
    labels = [{"__name__": unique, "job": f"j{at // 3}", "pod": f"p{at}"} for at in range(6)]
    prometheus.seed(labels, TIMES, values)
    watches = [
        {"name": "both", "detectors": ["seasonal", {"type": "donut", "training_steps": 20}]},
        {"name": "peers", "peers": ["job"]},
        {"name": "limit", "limit": {"above": 200}},
    ]
    config = {
        "prometheus": {"url": prometheus.url},
        "defaults": {"detectors": ["seasonal"], "step": "5m", "history": "4d"},
        "watches": [watch | {"query": unique} for watch in watches],
    }
    flags = ["--config", write_config(tmp_path / "c.yml", config), "--end", END, "--duration", "2d"]

    def pages(cores):
        monkeypatch.setenv("OMP_NUM_THREADS", str(cores))
        backtest(*flags, "--json", tmp_path / "out.json")
        return json.loads((tmp_path / "out.json").read_text())

    alone = pages(1)
    named = {series["watch"] for page in alone["pages"] for series in page["series"]}
    assert named == {"both", "peers", "limit"}
    assert pages(4) == alone


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("sum by (a) (rate(x_total[5m] offset 1d))", "sum by (a) (rate(x_total{M}[5m] offset 1d))"),
        ('max(x {b="}y"}) without (c) > bool 1e3', 'max(x {M,b="}y"}) without (c) > bool 1e3'),
        ("a:b unless on (c) order # note", "a:b{M} unless on (c) order{M} # note"),
    ],
)
def test_narrowing_reaches_every_selector(query, expected):
    watch = narrowed(Watch(name="w", query=query), "id", {"a.1", "b"})
    assert watch.query == expected.replace("M", r'id=~"a\\.1|b"')


def test_every_watch_of_a_config_is_summed_up(prometheus, unique, tmp_path):
    seed(prometheus, unique)
    watches = [
        {"name": "empty", "query": "no_such_metric"},
        {"name": "plain", "query": f"{unique}{{$partition}}", "partition": {"by": "id", "count": 2}},
        {"name": "joined", "queries": {"up": unique, "flat": f"{unique} * 0"}, "detectors": ["gaussian"]},
    ]
    defaults = {"step": "5m", "history": "4d", "detectors": ["seasonal"]}
    config = {"prometheus": {"url": prometheus.url}, "defaults": defaults, "watches": watches}
    flags = ["--duration", "2d", "--end", END]
    output = backtest("--config", write_config(tmp_path / "c.yml", config), *flags, status=1)
    assert "empty: there are no series" in output
    assert output.startswith("3.5 pages a week from 2 watches")


def test_watches_share_the_search_for_gaps(prometheus, fault_server, unique, tmp_path):
    seed(prometheus, unique)

    def searches(watches):
        proxy = fault_server(prometheus.url)
        config = {
            "prometheus": {"url": proxy.url},
            "watches": [{"name": n, "query": unique} for n in watches],
        }
        backtest("--config", write_config(tmp_path / "c.yml", config), *SIX_DAYS)
        return sum("count_over_time(up" in each.params["query"] for each in proxy.requests)

    assert searches("abc") == searches("a") > 0


def test_ctrl_c_does_not_wait_for_a_server_that_hangs(prometheus, fault_server):
    proxy, asked = fault_server(prometheus.url), threading.Event()
    proxy.script = [lambda request: asked.set() or faults.hang(request)]
    command = [sys.executable, "-m", "oddmeter", "backtest", "--url", proxy.url, "--query", "up"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=5)[1], process.returncode) == (b"", -signal.SIGINT)


@pytest.mark.parametrize("route", ["--http-config", "--config"])
def test_a_secured_server_is_read_and_its_secrets_stay_out(secured_prometheus, unique, tmp_path, route):
    server, report = secured_prometheus, tmp_path / "report.html"
    seed(server, unique)
    access = server.access | {"headers": {"X-Scope-OrgID": "s3cret-tenant"}}
    if route == "--config":
        config = {"prometheus": {"url": server.url, **access}, "watches": [{"name": "w", "query": unique}]}
        flags = [write_config(tmp_path / "c.yml", config)]
    else:
        flags = [write_config(tmp_path / "c.yml", access), "--url", server.url, "--query", unique]
    output = backtest(route, *flags, *SIX_DAYS, "--report", report)
    assert pages_sent(output) == 1
    assert "s3cret" not in output + contents(report)
    assert "Credentials and other connection settings are left out" in contents(report)


def test_a_password_in_the_url_stays_out_of_the_report(prometheus, unique, tmp_path):
    seed(prometheus, unique)
    url, report = prometheus.url.replace("//", "//me:s3cret@"), tmp_path / "report.html"
    output = backtest("--url", url, "--query", unique, *SIX_DAYS, "--report", report)
    assert "s3cret" not in output + contents(report)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("no_such_metric", "no series on http://127.0.0.1"),
        ("requests_total", "use rate("),
        ("sum(", "query:"),
    ],
)
def test_a_query_that_cannot_work_is_named(prometheus, query, message):
    assert message in backtest("--url", prometheus.url, "--query", query, *SIX_DAYS, status=1)
