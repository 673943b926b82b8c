"""A seeded Prometheus, and an exporter whose processes are measured from outside."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from oddmeter import names
from tests.support.backends import Prometheus
from tests.support.command import Exporter
from tests.support.processes import Process

SEED_SAMPLES = 2_000_000  # made at a time
SEEDERS = 3  # so that Prometheus has a request for each core while the next is made
PATIENCE = 1800  # seconds


@contextmanager
def prometheus() -> Iterator[Prometheus]:
    """Its head block is long enough to take a month of the past."""
    spans = ("retention.time", "min-block-duration", "max-block-duration")
    flags = [f"--storage.tsdb.{span}=60d" for span in spans]
    with (
        tempfile.TemporaryDirectory() as directory,
        Prometheus(Path(directory) / "prometheus", flags=flags, seedable=False) as server,
    ):
        yield server


@contextmanager
def seeded(series: int, past: int, step: int = 60, ahead: int = 900) -> Iterator[Prometheus]:
    """With `load`, for so many seconds around now: daily waves of eight shapes, with noise and 17 digits."""
    now = int(time.time()) // step * step
    times = np.arange(now - past, now + ahead, step)
    waves = 2 + np.sin(2 * np.pi * times / 86400 * np.arange(1, 9)[:, None])
    batch = max(SEED_SAMPLES // len(times), 1)

    def seed(first: int) -> None:
        rows = np.arange(first, min(first + batch, series))
        noise = np.random.default_rng(first).normal(0, 0.05, (len(rows), len(times)))
        common = {"__name__": "load", "job": "shop", "namespace": "production"}
        labels = [common | {"service": f"service-{n % 200}", "pod": pod(n)} for n in rows.tolist()]
        server.seed(labels, times, (waves[rows % 8] + noise) * (1 + rows[:, None] % 97))

    with prometheus() as server:
        with ThreadPoolExecutor(SEEDERS) as seeders:
            list(seeders.map(seed, range(0, series, batch)))
        yield server


def pod(number: int) -> str:
    return f"pod-{number:08x}"


def costs(work: Callable[[], object], server: Prometheus, *exporters: Process) -> list[float]:
    """The CPU time of each, without its children, while `work` runs.

    Prometheus first collects its garbage, so that nobody pays for that of earlier work.
    """
    server.get("/debug/pprof/heap", gc=1).raise_for_status()
    processes = [psutil.Process(each.pid) for each in (server, *exporters)]
    before = [sum(each.cpu_times()[:2]) for each in processes]
    work()
    return [sum(each.cpu_times()[:2]) - spent for each, spent in zip(processes, before, strict=True)]


class Measured(Exporter):
    """It reads from `server`, and if it `writes`, writes to it."""

    def __init__(
        self,
        server: Prometheus,
        watches: list[dict[str, Any]],
        arguments: Sequence[str] = (),
        writes: bool = True,
        port: int | None = None,
    ) -> None:
        self._watches = len(watches)
        self.peak = 0.0  # GB, of all processes together
        config = {"prometheus": {"url": server.url}, "watches": watches}
        config |= {"remote_write": {"url": server.write_url}} if writes else {}
        super().__init__(Path(tempfile.mkdtemp(dir=server.directory.parent)), config, arguments, port=port)

    def __exit__(self, *_: object) -> None:
        """Training has a process group of its own, and must not run on into the next measurement."""
        with suppress(psutil.Error):
            for child in self._family()[1:]:
                child.kill()
        self.kill()

    def start(self) -> "Measured":
        self.began = time.monotonic()
        super().start()
        threading.Thread(target=self._watch_memory, args=[psutil.Process(self.pid)], daemon=True).start()
        return self

    def total(self, name: str, **labels: str) -> float:
        """The sum of a health metric over all watches."""
        lines = self.get("/metrics", collect="health").text.splitlines()
        families = text_string_to_metric_families("\n".join(line for line in lines if line.startswith(name)))
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if labels.items() <= sample.labels.items()
        )

    def series(self, *states: str) -> float:
        return sum(self.total(names.WATCH_SERIES, state=state) for state in states)

    def wait(self, condition: Callable[[], object], every: float = 0.5) -> float:
        """Gives the seconds since the process was started."""
        self.until(condition, timeout=PATIENCE, every=every)
        return time.monotonic() - self.began

    def wait_until_trained(self, series: int) -> float:
        """Until it may page: each watch scores with its model, and has had its history replayed."""
        replayed = self.directory / "data" / "incidents"
        self.wait(lambda: len(list(replayed.glob("hindcast-*"))) == self._watches or " ERROR " in self.log)
        assert " ERROR " not in self.log, self.log[-4000:]
        return self.wait(lambda: self.series("scored") == series)

    def wait_for_rest(self) -> None:
        self.wait(lambda: len(self._family()) == 1 and not self.total(names.WRITE_PENDING))

    def cpu_seconds(self) -> float:
        """Of all its processes, past and present."""
        return sum(sum(each.cpu_times()[:4]) for each in self._family())

    def memory(self) -> float:
        return _resident(psutil.Process(self.pid))

    def _family(self) -> list[psutil.Process]:
        process = psutil.Process(self.pid)
        return [process, *process.children(recursive=True)]

    def _watch_memory(self, process: psutil.Process) -> None:
        while process.is_running():
            with suppress(psutil.Error):
                self.peak = max(self.peak, _resident(process))
            time.sleep(0.1)


def _resident(process: psutil.Process) -> float:
    return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e9
