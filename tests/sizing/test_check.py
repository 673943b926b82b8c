"""`oddmeter check`, and its estimates against a real run."""

import re
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from oddmeter import names
from tests.sources.reading import past
from tests.support.command import oddmeter, write_config
from tests.support.processes import free_port


@pytest.fixture
def check(tmp_path):
    def run(url, *watches, flags=("--live",), status=0, **access):
        config = {"prometheus": {"url": url, **access}, "watches": list(watches)}
        return oddmeter("check", "--config", write_config(tmp_path / "f.yml", config), *flags, status=status)

    return run


def figures(output, heading):
    paragraph = next(each for each in output.split("\n\n") if each.startswith(heading))
    lines = re.findall(r"(?m)^  (\w+(?: \w+)?) +([\d,.]+)", paragraph)
    return {name: float(number.replace(",", "")) for name, number in lines}


def test_a_valid_file_contacts_nothing(check, fault_server):
    server = fault_server()
    assert "is valid, with 1 watch." in check(server.url, {"name": "w", "query": "up"}, flags=()).stdout
    assert not server.requests


def test_a_mistake_gives_its_line_and_status_1(check):
    result = check("http://p", {"name": "w", "query": "requests_total"}, flags=(), status=1)
    assert "f.yml:5: watches[0].query: requests_total looks like a counter" in result.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["check", "--config", "f.yml"]])
def test_quick_commands_load_nothing_heavy(tmp_path, arguments):
    write_config(tmp_path / "f.yml", "prometheus: {url: 'http://p'}\nwatches: [{name: w, query: up}]")
    command = [sys.executable, "-X", "importtime", "-m", "oddmeter", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "click" in loaded
    assert not loaded & {"numpy", "torch", "numba", "polars", "requests", "flask"}


def test_a_server_that_is_down_is_named_without_its_password(check):
    address = f"127.0.0.1:{free_port()}"
    result = check(f"http://me:hunter22@{address}", {"name": "w", "query": "up"}, status=1)
    assert f"cannot reach http://{address}" in result.stderr


def test_each_watch_gets_its_own_verdict(check, secured_prometheus, unique):
    secured_prometheus.seed([{"__name__": unique, "pod": pod} for pod in "abc"], past(1), 1.0)
    recent = f"last_over_time({unique}[1h])"
    result = check(
        secured_prometheus.url,
        {"name": "misspelt", "query": unique + "x"},
        {"name": "rejected", "query": "sum(", "check_query": False},
        {"name": "crowded", "query": recent, "max_series": 2},
        {
            "name": "merged",
            "query": "count(up{$partition} or vector(1))",
            "partition": {"by": "pod", "count": 2},
        },
        {"name": "growing", "query": "vector(time())"},
        {"name": "lopsided", "queries": {"all": recent, "one": recent.replace("[", '{pod="a"}[')}},
        status=1,
        **secured_prometheus.access,
    )
    verdicts = {each.split()[0]: each for each in result.stdout.split("\n\n")}
    assert "error: the query returned no series" in verdicts["misspelt"]
    assert "parse error" in verdicts["rejected"]
    assert "error: over max_series" in verdicts["crowded"]
    assert "error: the result must keep the label pod" in verdicts["merged"]
    assert "warning: the values only ever grow" in verdicts["growing"]
    assert "warning: 2 of 3 series lack a feature" in verdicts["lopsided"]
    assert "errors: misspelt, rejected, crowded, merged\n" in result.stderr


@pytest.mark.parametrize("hours", [2, 31, 200])
def test_the_first_start_of_a_server_with_less_than_the_whole_history(check, prometheus, hours):
    query = f"vector(time()) > {int(time.time()) - hours * 3600}"
    output = check(prometheus.url, {"name": "young", "query": query, "check_query": False}).stdout
    assert figures(output, "young")["first start"] == pytest.approx(hours * 60, rel=0.3)


def test_estimates_are_within_30_percent_of_a_real_run(start_prometheus, start_exporter, check):
    series, step, points = 3000, 5, 200
    server = start_prometheus()
    times = (int(time.time()) // step + np.arange(-points - 20, 60)) * step
    labels = [{"__name__": "load", "pod": f"pod-{number}"} for number in range(series)]
    server.seed(labels, times, np.random.default_rng(0).normal(100, 1, (series, len(times))))
    some = 'load{pod=~"pod-.."}'
    common = {"step": f"{step}s", "history": f"{points * step}s"}
    watches = [
        {"name": "single", "query": "load", "detectors": ["seasonal"], "direction": "up", **common},
        {"name": "joined", "queries": {"a": some, "b": f"-{some}", "c": f"2 * {some}"}, **common},
    ]
    output = check(server.url, *watches).stdout

    exporter = start_exporter({"prometheus": {"url": server.url}, "watches": watches})

    def health(pattern):
        return re.findall(pattern, exporter.get("/metrics", collect="health").text)

    exporter.until(lambda: len(health(names.WATCH_STATE + r'\{.*state="scoring".*\} 1')) == 2, timeout=240)
    for watch in ("single", "joined"):
        line = re.compile(rf'(?m)^oddmeter_(?!watch_)\w+\{{.*watch="{watch}"')
        published = exporter.until(lambda line=line: len(line.findall(exporter.get("/metrics").text)))
        assert figures(output, watch)["publishes"] == pytest.approx(published, rel=0.3)
    total = figures(output, "In all")
    assert total["memory"] == pytest.approx(psutil.Process(exporter.pid).memory_info().rss / 2**20, rel=0.3)
    inputs = series + 3 * 90
    assert (total["reads"], total["first start"]) == (inputs * 60 / step, inputs * points)
