"""`oddmeter run` before it serves: where it listens, and signals that come early."""

import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.service import live
from tests.support.command import write_config
from tests.support.locations import tool
from tests.support.processes import Process, free_port

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="looks into /proc")

OWN_NETWORK = ["unshare", "--map-root-user", "--net"]


@pytest.fixture
def loading(start, tmp_path):
    """Starts it, and gives it back as soon as it is loading its libraries."""

    def run(listen, prefix=()):
        config = write_config(tmp_path / "oddmeter.yml", live.config(f"http://127.0.0.1:{free_port()}", "up"))
        command = [*prefix, tool("oddmeter"), "run", "--config", config, "--listen", listen]
        process = start(Process(command, tmp_path))
        process.until(lambda: "numpy" in Path(f"/proc/{process.pid}/maps").read_text(), every=0.005)
        assert not process.log
        return process

    return run


def test_sighup_during_start_up_does_not_end_it(loading):
    process = loading(f"127.0.0.1:{free_port()}")
    process.until(lambda: process.send_signal(signal.SIGHUP) or "reloaded" in process.log, every=0.05)
    assert process.stop() == 0


def test_sigterm_during_start_up_is_a_clean_stop(loading):
    """A container's first process gets no signal that it has no handler for."""
    process = loading(f"127.0.0.1:{free_port()}")
    assert process.stop() == 0
    assert not process.log


def test_a_bare_port_is_that_of_every_interface(loading):
    if subprocess.run([*OWN_NETWORK, "true"], check=False).returncode:
        pytest.skip("needs a network namespace, so as not to listen beyond this machine")
    process = loading(":9740", OWN_NETWORK)
    process.until(lambda: "listening on :9740" in process.log)
    tables = Path(f"/proc/{process.pid}/net").glob("tcp*")
    sockets = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    listening = [local.split(":") for _, local, _, state, *_ in sockets if state == "0A"]
    assert [(int(address, 16), int(port, 16)) for address, port in listening] == [(0, 9740)]
