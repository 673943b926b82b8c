"""The built image scores series of a real Prometheus. `make test-image` runs this; `make test` does not."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.image.container import IMAGE, Container, buildah
from tests.kubernetes.test_chart import render
from tests.service import live
from tests.support.command import write_config

DETECTORS = ["donut", "gaussian", "rrcf", "seasonal"]
HOME = "/var/lib/oddmeter"

pytestmark = pytest.mark.timeout(900)  # each new volume waits for numba


@pytest.fixture(scope="module")
def root():
    container = buildah("from", "--pull=never", IMAGE)
    yield Path(buildah("mount", container))
    buildah("rm", container)


def volume(path, uid=0, gid=0, mode=0o1777):
    path.mkdir()
    os.chown(path, uid, gid)
    path.chmod(mode)
    return path


def config_for(prometheus, name, detectors):
    live.seed(prometheus, name, past=3600, future=1800)
    watch = {"name": name, "query": name, "history": "1h", "detectors": detectors}
    return live.config(prometheus.url, watch, write_url=prometheus.write_url)


def await_scores(container, prometheus, watch):
    container.until(lambda: live.states(container) == ["scoring"], every=1, timeout=600)
    live.await_written(container, prometheus, watch)


def complaints(container):
    """At a step of one second, the first scores are stale by the time that their kernels are compiled."""
    lines = re.findall(r".*(?:Warning|WARNING|ERROR).*", container.log)
    return [line for line in lines if "which are stale" not in line]


def compiled(home):
    return {path: path.stat().st_mtime_ns for path in home.rglob("*.nbc")}


def test_its_own_command_scores_and_a_restart_neither_fits_nor_compiles(
    root, prometheus, unique, start, tmp_path
):
    """As `docker run --read-only`, which makes each volume like the image's folder."""
    own = (root / HOME[1:]).stat()
    home = volume(tmp_path / "home", own.st_uid, own.st_gid, own.st_mode)
    config = write_config(tmp_path / "oddmeter.yaml", config_for(prometheus, unique, DETECTORS))
    mounts = {HOME: home, "/tmp": volume(tmp_path / "tmp"), "/etc/oddmeter/oddmeter.yaml": config}
    container = start(Container(tmp_path / "bundle", root, mounts))
    await_scores(container, prometheus, unique)

    assert container.execute("id").stdout.startswith("uid=65532(oddmeter) gid=65532(oddmeter)")
    assert "Read-only file system" in container.execute("touch", "/var/tmp/file").stderr
    assert container.get("/").ok
    extras = "import authlib.oauth2, azure.identity, botocore.auth, google.auth, joserfc"
    for command in (
        ["python", "-c", extras],
        ["oddmeter", "check", "--live"],
        ["oddmeter", "rules"],
        ["oddmeter", "grafana", "export", "/tmp/dashboards"],
    ):
        result = container.execute(*command)
        assert (result.returncode, result.stderr) == (0, ""), command

    container.send_signal(signal.SIGHUP)
    container.until(lambda: "reloaded" in container.log)
    assert container.stop() == 0
    kernels = compiled(home)
    await_scores(container.start(), prometheus, unique)
    assert live.fits(container, unique) == 1
    assert compiled(home) == kernels != {}
    assert complaints(container) == []


def test_the_charts_pod_scores_as_a_user_whom_the_image_does_not_know(
    root, prometheus, unique, start, tmp_path
):
    """As on OpenShift. A kubelet leaves a volume to root, and opens it to the pod's fsGroup."""
    ids = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), 1_000_720_000)
    resources = render(config=config_for(prometheus, unique, ["seasonal", "donut"]), podSecurityContext=ids)
    pod = resources["StatefulSet", "oddmeter"]["spec"]["template"]["spec"]
    (spec,), security = pod["containers"], pod["securityContext"]
    folders = {
        mount["name"]: volume(tmp_path / mount["name"], gid=security["fsGroup"], mode=0o2775)
        for mount in spec["volumeMounts"]
    }
    for name, text in resources["ConfigMap", "oddmeter-config"]["data"].items():
        (folders["config"] / name).write_text(text)
    container = Container(
        tmp_path / "bundle",
        root,
        {mount["mountPath"]: folders[mount["name"]] for mount in spec["volumeMounts"]},
        [argument.replace("$(POD_NAME)", "oddmeter-0") for argument in spec["args"]],
        (security["runAsUser"], security["runAsGroup"]),
    )
    await_scores(start(container), prometheus, unique)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert container.get(spec[probe]["httpGet"]["path"]).ok
    assert (folders["data"] / f"data/watches/{unique}/model.safetensors").exists()
    assert container.stop() == 0
    assert complaints(container) == []


def test_a_volume_that_it_cannot_write_to_costs_only_the_saving(root, prometheus, unique, start, tmp_path):
    """As where a volume ignores fsGroup."""
    config = write_config(tmp_path / "oddmeter.yaml", config_for(prometheus, unique, ["seasonal"]))
    home = volume(tmp_path / "home", mode=0o755)
    mounts = {HOME: home, "/tmp": volume(tmp_path / "tmp"), "/etc/oddmeter/oddmeter.yaml": config}
    container = start(Container(tmp_path / "bundle", root, mounts))
    await_scores(container, prometheus, unique)
    assert "a restart will have to train again" in container.log
    assert live.errors(container, "save") > 0
