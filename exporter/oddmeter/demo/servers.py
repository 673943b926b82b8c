"""The demo's two real processes, Prometheus and `oddmeter run`, and talking to the first."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddmeter import names
from oddmeter.config.load import load_config
from oddmeter.config.schema import Endpoint
from oddmeter.demo import shop
from oddmeter.errors import OddmeterError
from oddmeter.http import HttpError, Session
from oddmeter.sinks import wire
from oddmeter_dashboards.links import Links
from oddmeter_dashboards.rules import documents, groups
from oddmeter_models.base.block import Floats

_STOP_SECONDS = 15
# One long block, since the usual two-hour ones refuse samples from the past.
BACKFILL_FLAGS = [
    "--storage.tsdb.retention.time=60d",
    "--storage.tsdb.min-block-duration=30d",
    "--storage.tsdb.max-block-duration=30d",
]
_FLAGS = ["--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb", "--web.enable-remote-write-receiver"]


class Servers:
    """`stack` stops what is started here."""

    def __init__(self, directory: Path, stack: ExitStack) -> None:
        self._directory, self._stack = directory, stack
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._prometheus, self._exporter = _free_addresses()
        self.prometheus_url, self.exporter_url = f"http://{self._prometheus}", f"http://{self._exporter}"
        self._http = Session(Endpoint(url=self.prometheus_url))
        self.config_file = directory / "oddmeter.yaml"
        template = Template(files(__package__).joinpath("oddmeter.yaml").read_text())
        self.config_file.write_text(template.substitute(prometheus=self.prometheus_url, step=shop.STEP))
        self.config = load_config(self.config_file)

    def start_prometheus(self, command: list[str]) -> None:
        health = {"job_name": "oddmeter", "params": {"collect": ["health"]}}
        config = {
            "global": {"scrape_interval": "2s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{**health, "static_configs": [{"targets": [self._exporter]}]}],
        }
        (self._directory / "prometheus.yaml").write_text(json.dumps(config))
        rules = documents.rule_file(groups.rule_groups(Links()))
        (self._directory / "rules.yaml").write_text(rules.replace("interval: 10s", "interval: 1s"))
        addresses = [f"--web.listen-address={self._prometheus}", f"--web.external-url={self.prometheus_url}"]
        self._start("Prometheus", [*command, *_FLAGS, *BACKFILL_FLAGS, *addresses])
        while not self._is_ready():
            self.check()
            time.sleep(0.1)

    def start_exporter(self) -> None:
        options = [f"--config={self.config_file}", f"--listen={self._exporter}", "--storage=data"]
        self._start("oddmeter", [sys.executable, "-m", "oddmeter", "run", *options])

    def check(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = (self._directory / f"{name.lower()}.log").read_text(errors="replace")
                raise OddmeterError(f"{name} has stopped. Its log ends:\n{log[-2000:]}")

    def write(self, times: NDArray[np.int64], values: Floats) -> None:
        for body in wire.encode(shop.LABELS, times, values):
            reply = self._http.post(f"{self.prometheus_url}/api/v1/write", data=body, headers=wire.HEADERS)
            if not reply.ok:
                raise OddmeterError(f"Prometheus refused the demo's data: {self._http.describe(reply)}")

    def query(self, query: str) -> list[tuple[dict[str, str], float]]:
        return [
            (each["metric"], float(each["value"][1])) for each in self._ask("query", query=query)["result"]
        ]

    def pages(self) -> list[dict[str, str]]:
        """The annotations of each alert that would wake someone."""
        alerts = self._ask("alerts")["alerts"]
        return [each["annotations"] for each in alerts if names.PAGE_NUMBER in each["labels"]]

    def _ask(self, path: str, **parameters: str) -> Any:
        reply = self._http.get(f"{self.prometheus_url}/api/v1/{path}", params=parameters)
        if not reply.ok:
            raise OddmeterError(f"Prometheus refused the demo's query: {self._http.describe(reply)}")
        return reply.json()["data"]

    def _is_ready(self) -> bool:
        with suppress(HttpError):
            return self._http.get(f"{self.prometheus_url}/-/ready").ok
        return False

    def _start(self, name: str, command: list[str]) -> None:
        with (self._directory / f"{name.lower()}.log").open("wb") as log:
            process = subprocess.Popen(
                command, cwd=self._directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._stack.callback(_stop, process)
        self._processes[name] = process


def _free_addresses() -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in (one, other)]


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_STOP_SECONDS)
    process.kill()
    process.wait()
