"""The built wheel, in an environment of its own, outside the checkout."""

import json
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest
import requests

from tests.backtest.making import contents
from tests.support.locations import ROOT, tool
from tests.support.processes import Process
from tests.support.waiting import until

PACKAGES = ("exporter", "models", "dashboards")


@pytest.fixture(scope="module", autouse=True)
def _no_way_to_the_checkout():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


def lend_compiled_kernels(site):
    """They take a minute to compile again. numba takes them only for the very same source."""
    for cached in (ROOT / "models").glob("**/__pycache__/*.nb[ic]"):
        copy = site / cached.relative_to(ROOT / "models")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(cached, copy)


@pytest.fixture(scope="module")
def scripts(wheel):
    """It borrows our dependencies by their path, which leaves out the editable install of the checkout."""
    home = wheel.parent / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    pip = [sys.executable, "-m", "pip", f"--python={python}"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel], check=True)
    site = next(home.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    lend_compiled_kernels(site)
    where = "import oddmeter, oddmeter_models, oddmeter_dashboards as d; print(oddmeter, oddmeter_models, d)"
    assert subprocess.check_output([python, "-c", where], cwd=home, text=True).count(str(home)) == 3
    return home / "bin"


@pytest.fixture
def installed(scripts, tmp_path):
    return lambda *words: subprocess.check_output([scripts / "oddmeter", *words], cwd=tmp_path, text=True)


def test_it_holds_every_file_of_the_packages_and_the_licence(wheel):
    held = set(zipfile.ZipFile(wheel).namelist())
    for folder in (ROOT / name for name in PACKAGES):
        files = [path for path in folder.glob("oddmeter*/**/*.*") if "__pycache__" not in path.parts]
        assert {path.relative_to(folder).as_posix() for path in files} <= held
    assert any(name.endswith("/LICENSE") for name in held)


def test_backtest_finds_a_spike_and_writes_its_report(installed, tmp_path):
    values = np.random.default_rng(0).normal(100, 1, 2000)
    values[1800] = 150
    rows = [f"{1_800_000_000 + 60 * point},{value}" for point, value in enumerate(values)]
    (tmp_path / "in.csv").write_text("\n".join(["time,requests", *rows]))
    options = [
        "--input=in.csv",
        "--history=1d",
        "--detector=seasonal",
        "--scores=out.csv",
        "--report=out.html",
    ]
    installed("backtest", *options)
    times, scores = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1).T
    assert times[scores.argmax()] == 1_800_000_000 + 60 * 1800
    assert "requests" in contents(tmp_path / "out.html")


def test_rules_and_dashboards_are_those_of_the_checkout(installed):
    generated = ROOT / "dashboards/generated"
    assert installed("rules") in (generated / "rules.yaml").read_text()
    health = json.loads((generated / "dashboards/health.json").read_text())
    assert json.loads(installed("grafana", "print", "health")) == health


@pytest.fixture
def demo(scripts, start, tmp_path):
    (tmp_path / "tmp").mkdir()
    env = {"PATH": str(Path(tool("prometheus")).parent) + ":/usr/bin:/bin", "TMPDIR": str(tmp_path / "tmp")}
    return start(Process([str(scripts / "oddmeter"), "demo"], tmp_path, env))


def assert_stops_cleanly(demo, number):
    children = psutil.Process(demo.pid).children(recursive=True)
    assert children
    assert demo.stop(number) == 0
    until(
        lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children)
    )
    assert not list(demo.directory.glob("tmp/oddmeter*"))
    assert "Traceback" not in demo.log


@pytest.mark.timeout(600)
def test_the_demo_catches_its_incident_with_every_detector(demo):
    demo.until(lambda: demo.log.count("Caught by") == 4 and "Suspects:" in demo.log, timeout=500)
    caught = dict(re.findall(r"Caught by (\w+): (\S+)", demo.log))
    assert demo.log.count("One page") == 1
    assert re.search(r"Suspects:\s+1\. db-2", demo.log)
    assert caught == {"traffic": "checkout", "latency": "checkout", "backlog": "orders", "hosts": "db-2"}
    app, graph = (requests.get(url, timeout=60) for url in re.findall(r"http://\S+", demo.log)[:2])
    assert len(requests.get(f"{app.url.rstrip('/')}/api/v1/health", timeout=60).json()["watches"]) == 4
    script = re.search(r'href="\./([^"]*uplot\.js)"', app.text)[1]
    assert "var uPlot" in requests.get(app.url + script, timeout=60).text
    assert graph.ok
    assert_stops_cleanly(demo, signal.SIGINT)


def test_the_demo_can_be_stopped_while_it_starts(demo):
    demo.until(lambda: any(demo.directory.glob("tmp/*/tsdb")), every=0.02)
    assert_stops_cleanly(demo, signal.SIGTERM)
