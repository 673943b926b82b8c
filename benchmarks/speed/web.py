"""The web app in Chromium: each view of 100,000 series, a tick under requests, and a large report.

The exporter is put together in this process, with a month's made-up ledger. Only the series that are plotted
have a model, and points in Prometheus; there is no history on disk, so a plot reads all its range from there.
Each visit meets a server that has worked nothing out yet, from a tab with an empty cache.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import numpy as np
import requests
from msgspec.structs import replace
from playwright.sync_api import Page

from benchmarks.speed.measure import Row, cpu_seconds
from oddmeter.backtest.report import BacktestRecord
from oddmeter.config.load import build
from oddmeter.config.schema import Config, Watch
from oddmeter.frame import Frame, Labels, key_of
from oddmeter.incidents.pager import Pager
from oddmeter.incidents.records import Episode
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter.server.server import Server
from oddmeter.service.runner.store import Store
from oddmeter.service.tasks import Task
from oddmeter.service.viewing.record import LiveRecord
from oddmeter.status import Status
from oddmeter.storage.directory import Directory
from oddmeter.training.train import TrainingData, train
from oddmeter.web.offline import write_report
from oddmeter.web.priority import Workers
from oddmeter.web.record import SeriesId
from oddmeter_models.base.block import Block, Floats
from tests.incidents.making import Fleet, names
from tests.outputs.making import scoring
from tests.support.backends import Prometheus
from tests.support.browser import browser_page
from tests.web.making import result_of

STEP, DAY = 60, 1440  # seconds, and steps
PLOTTED = 8  # the series of the incident
TICKS = 9

# The page times itself, since polling it from outside would take CPU from it.
STOPWATCH = """new MutationObserver(() => requestAnimationFrame(() =>
    setTimeout(() => console.info(performance.now())))
).observe(document, { subtree: true, attributeFilter: ["data-drawn"] })"""


def rows(scale: float = 1) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        with Prometheus(Path(name, "prometheus")) as prometheus:
            yield from _live(Path(name), prometheus, int(100_000 * scale))
        yield from _report(Path(name, "report.html"), int(1000 * scale))


def _live(directory: Path, prometheus: Prometheus, count: int) -> Iterator[Row]:
    config = build(Config, prometheus={"url": prometheus.url}, watches=[{"name": "load", "query": "load"}])
    watch, now, storage = config.watches[0], int(time.time()) // STEP * STEP, Directory(directory / "data")
    labels = [
        {
            "__name__": "load",
            "service": f"service-{n // PLOTTED}",
            "pod": f"pod-{n:08x}",
            "node": f"n{n // PLOTTED % 900}",
        }
        for n in range(count)
    ]
    keys = np.array(list(map(key_of, labels)), np.uint64)
    times = np.arange(now - 15 * DAY * STEP, now + 10 * STEP, STEP)
    values = _waves(PLOTTED, times)
    values[:, -70:-40] *= 3
    prometheus.seed(labels[:PLOTTED], times, values)
    history = Frame(Block(keys[:PLOTTED], values[:, None, : 14 * DAY], int(times[0]), STEP), labels[:PLOTTED])
    task = Task(config.prometheus, watch, None)
    Store(storage.folder(task.name), task.model_fingerprint).save_model(
        train(watch, TrainingData.of(history)), ""
    )

    def read(start: int, end: int) -> Frame:
        return Frame(Block(keys, _waves(count, np.arange(start, end, STEP))[:, None], start, STEP), labels)

    pipeline, pager = Pipeline(watch, now), _month(config, labels, now)
    pipeline.cursor = now - 2 * STEP
    [*_, latest] = pipeline.advance(SimpleNamespace(read=read), now + STEP)
    incidents = SimpleNamespace(reading=lambda: nullcontext(pager))
    status = Status([scoring(watch, latest.newest())], incidents=incidents)

    def tick() -> float:
        pager.now += 1  # so that nothing that the pages have worked out still holds
        started = time.perf_counter()
        with Workers(1):
            list(pipeline.advance(SimpleNamespace(read=read), pipeline.published + STEP))
        return time.perf_counter() - started

    @contextmanager
    def served(view: str, is_ticking: bool = False) -> Iterator[str]:
        server = Server(lambda: status, "127.0.0.1", 0, LiveRecord(lambda: status, lambda: config, storage))
        server.start()
        with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
            stack.callback(server.stop)
            if is_ticking:
                stack.callback(pool.submit(tick).result)
            yield f"{server.url}/{view}"

    incident, series = f"incidents/{list(pager.ledger.incidents)[-1]}", SeriesId(watch.name, int(keys[0]))
    views = {
        "an incident, with its plots": incident,
        "the list of incidents": "incidents",
        "search": "series?q=service-42",
        "a series over 14 days, with its peers": f"series/{series}",
        "Tuning": "tuning?watch=load&floor=25%",
        "Tuning, with a shorter wait": "tuning?watch=load&wait=2m",
        "Health": "health",
    }
    work = f"First visit, {count:,} series"
    with browser_page() as page:
        for name, view in views.items():
            yield Row(f"{work}: {name}", _visit(page, partial(served, f"#/{view}")), "s", target="1")
        yield Row(
            f"{work}: an incident, as a tick begins",
            _visit(page, partial(served, f"#/{incident}", True)),
            "s",
        )
    paths = ["overview", "incidents", incident, "series?q=pod-1", f"series/{series}/points", "tuning/load"]
    with served("api/v1/") as api:
        yield from _ticks(tick, [api + path for path in paths], count)


def _waves(count: int, times: np.ndarray) -> Floats:
    return np.random.default_rng(times[0]).normal(
        100 + 20 * np.sin(2 * np.pi * times / 86400), 1, (count, len(times))
    )


def _month(config: Config, labels: Sequence[Labels], now: int) -> Pager:
    """A blip for each series, a lasting episode for one in fifty, and an incident an hour ago."""
    pager, random, watch = Pager(config.watches, config.alerting), np.random.default_rng(0), config.watches[0]
    agos = random.integers(200, 29 * DAY, len(labels)).tolist()
    blips = [_episode(watch, each, now - STEP * ago, 1, 0.1) for each, ago in zip(labels, agos, strict=True)]
    lasting = [
        _episode(watch, each.labels, each.first - DAY * STEP // 2, 20, random.exponential(0.2))
        for each in blips[49::50]
    ]
    lasting += [_episode(watch, each, now - 60 * STEP, 30, 1.1) for each in labels[:PLOTTED]]
    ends = [replace(each, fired=each.first + 6 * STEP) for each in lasting]
    pager.observe([*ends, *(replace(each, ended=None) for each in ends)], now)
    pager.ledger.episodes.update((each.id, each) for each in blips)
    return pager


def _episode(watch: Watch, labels: Labels, first: int, steps: int, size: float) -> Episode:
    last = first + (steps - 1) * STEP
    times = {"onset": first, "first": first, "last": last, "ended": last + 11 * STEP}
    figures = {"side": 1, "size": size, "value": 100 * (1 + size), "expected": 100, "score": 2 + size}
    return Episode(
        watch=watch.name,
        key=key_of(labels),
        labels=dict(labels),
        step=STEP,
        among=100_000,
        **times,
        **figures,
    )


def _visit(beside: Page, served: Callable[[], AbstractContextManager[str]]) -> float:
    """The median of three, from the start of navigation until all is painted."""
    seconds = []
    for _ in range(3):
        with beside.context.browser.new_page() as page:
            page.goto("data:text/html,A")  # its process has started
            page.add_init_script(STOPWATCH)
            with served() as address, page.expect_console_message(lambda each: each.type == "info") as said:
                page.goto(address, wait_until="commit")
            seconds.append(float(said.value.text) / 1000)
            assert not page.inner_text("#alarm") + "".join(page.locator(".message").all_inner_texts())
            assert page.locator("main .card:visible").count()
            assert page.inner_text("h1") != "Not found"
    return median(seconds)


def _ticks(tick: Callable[[], float], urls: Sequence[str], count: int) -> Iterator[Row]:
    def typical() -> float:
        return median(time.sleep(0.2) or tick() for _ in range(TICKS))  # type: ignore[func-returns-value]

    alone = typical()
    asker = multiprocessing.get_context("fork").Process(target=_ask_forever, args=[urls])
    asker.start()
    try:
        busy = typical()
        assert asker.is_alive()
    finally:
        asker.kill()
    yield Row(
        f"Scoring {count:,} young series under nonstop requests", busy, "s", "with none", alone, "no slower"
    )


def _ask_forever(urls: Sequence[str]) -> None:
    session = requests.Session()
    session.trust_env = False
    while True:
        for url in urls:
            session.get(url).raise_for_status()


def _report(path: Path, count: int) -> Iterator[Row]:
    """A spike in each series. That of every tenth lasts, and the first few are one incident."""
    fleet, random = Fleet("load", names(count), 7 * DAY), np.random.default_rng(0)
    for row, first in enumerate(random.integers(7 * DAY - 20, size=count).tolist()):
        fleet.fault(row, first, 1 if row % 10 else 20, random.uniform(1.4, 2))
    fleet.fault(slice(PLOTTED), 7 * DAY - 50, 30, 3)
    fleet.values += random.normal(0, 3, fleet.values.shape)
    record, work = BacktestRecord(result_of(fleet)), f"Report of {count:,} series x 7 days"
    with path.open("wb") as file:
        yield Row(f"{work}: written", cpu_seconds(lambda: write_report(record, file), 1), "CPU-s")
    yield Row(f"{work}: size", path.stat().st_size / 1e6, "MB")
    quietest = f"{path.as_uri()}#/series/{record.search('', count).series[-1].id}"
    with browser_page() as page:
        for name, address in (
            ("opened, with its plots", path.as_uri()),
            ("opened on its last series", quietest),
        ):
            yield Row(f"{work}: {name}", _visit(page, partial(nullcontext, address)), "s", target="2")
