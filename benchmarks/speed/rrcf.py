"""The forest, 30 trees x 256 with a shingle of 8, beside AWS's Rust forest and the `rrcf` package.

Each side scores a point and then learns it. Ours runs through the whole Scorer, calibration included.
"""

import gc
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import krcf
import numpy as np
import psutil
import rrcf

from benchmarks.accuracy.corpus import SHARED, arrays_of
from benchmarks.speed.measure import Row, cpu_seconds
from oddmeter.sources.files.scores import write_scores
from oddmeter_models.base.block import Block, Floats
from oddmeter_models.detectors.rrcf.forest import MEMORY
from oddmeter_models.fitting import fit
from oddmeter_models.options import Policy, Recipe, RrcfOptions
from oddmeter_models.scorer import Scorer
from tests.support.locations import tool

OPTIONS = RrcfOptions(trees=30, tree_size=256, shingle=8)
RECIPE = Recipe((OPTIONS,))
DAY = 1440
HISTORY = 14 * DAY
FLEET = 2000
TICKS = 10
PEER_SERIES = 5  # of wsd; all of them would take krcf a minute


def rows() -> Iterator[Row]:
    series = _traffic(HISTORY + 21 * DAY)
    history, future = series[:HISTORY], series[HISTORY:]
    past = _block(history[None], 0)
    model = fit(RECIPE, past)
    yield Row("RRCF fit, 14 days of one series", 1000 * cpu_seconds(lambda: fit(RECIPE, past)), "ms")

    peer = _krcf_forest()
    _run_krcf(peer, history)
    scorer = Scorer(RECIPE)
    scorer.adopt(model)
    week = 7 * DAY
    our_weeks, their_weeks = count(HISTORY, week), iter(future.reshape(-1, week))

    def replay() -> None:
        first = next(our_weeks)
        scorer.score(_block(series[None, first : first + week], first), Policy())

    ours = week / cpu_seconds(replay)
    theirs = week / cpu_seconds(lambda: _run_krcf(peer, next(their_weeks)))
    yield Row("RRCF replay", ours, "points/s", "krcf", theirs, "4x")
    yield Row("RRCF replay", ours, "points/s", "rrcf", _rrcf_rate(history))

    # Both fleets are copies of one grown forest, each copy in memory of its own and fed its own points.
    ticks = np.lib.stride_tricks.sliding_window_view(future, 3 * TICKS + DAY)[:FLEET]
    ours, our_bytes = _our_fleet(model, ticks)
    theirs, their_bytes = _krcf_fleet(peer, ticks)
    yield Row(f"RRCF tick, {FLEET:,} live forests", ours, "points/s", "krcf", theirs, "2x")
    yield Row("RRCF memory for each series", our_bytes / 1000, "KB", "krcf", their_bytes / 1000, "200 KB")
    if SHARED.is_dir():
        yield from whole_command(arrays_of("wsd"))


def whole_command(corpus: dict) -> Iterator[Row]:
    """From a CSV file to one of scores, with daily refits. The peer only loops over points in memory."""
    values, step = corpus["values"][:, 0].astype(float), int(corpus["step"])
    some = [series[~np.isnan(series)] for series in values[:: max(len(values) // PEER_SERIES, 1)]]
    theirs = cpu_seconds(lambda: [_run_krcf(_krcf_forest(), series) for series in some], repeats=1)
    theirs *= np.count_nonzero(~np.isnan(values)) / sum(map(len, some))
    with tempfile.TemporaryDirectory() as directory:
        _backtest(Path(directory), values[:1, : 2 * DAY], step, DAY)  # fills numba's cache
        wall, cpu = _backtest(Path(directory), values, step, int(corpus["history"]))
    peer = f"krcf's bare loop, scaled from {len(some)} of {len(values)} series"
    yield Row("`backtest --detector rrcf` on wsd, by the clock", wall, "s", peer, theirs, "4x")
    yield Row("The same, in CPU time", cpu, "CPU-s", peer, theirs)


def _backtest(directory: Path, values: Floats, step: int, history: int) -> tuple[float, float]:
    """Seconds by the clock, and of CPU."""
    data, labels = directory / "in.csv", [{"__name__": "kpi", "id": str(row)} for row in range(len(values))]
    with data.open("wb") as file:
        write_scores(file, labels, 1_772_409_600 + step * np.arange(values.shape[1]), values)
    flags = ["--input", data, "--scores", directory / "out.csv", "--history", f"{history * step}s"]
    started, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [tool("oddmeter"), "backtest", "--detector", "rrcf", *flags], check=True, capture_output=True
    )
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _our_fleet(model: dict[str, np.ndarray], ticks: Floats) -> tuple[float, float]:
    own = {name: array for name, array in model.items() if name.startswith("own/")}
    copies = model | {name: np.broadcast_to(array, (FLEET, *array.shape[1:])) for name, array in own.items()}
    before = _resident_bytes()
    scorer = Scorer(RECIPE)
    scorer.adopt(copies | {"keys": np.arange(FLEET, dtype=np.uint64)})
    memory = _resident_bytes() - before
    scorer.score(_block(ticks[:, : scorer.warm_up], HISTORY), Policy())
    clock = count(scorer.warm_up)

    def run() -> None:
        for _, now in zip(range(TICKS), clock, strict=False):
            scorer.score(_block(ticks[:, now : now + 1], HISTORY + now), Policy())

    return FLEET * TICKS / cpu_seconds(run), memory / FLEET


def _krcf_fleet(grown: krcf.RandomCutForest, ticks: Floats) -> tuple[float, float]:
    before = _resident_bytes()
    fleet = [grown.clone() for _ in range(FLEET)]
    memory = _resident_bytes() - before
    columns = iter(ticks.T)

    def run() -> None:
        for _ in range(TICKS):
            for forest, point in zip(fleet, next(columns)[:, None].tolist(), strict=True):
                forest.score(point)
                forest.update(point)

    return FLEET * TICKS / cpu_seconds(run), memory / FLEET


def _krcf_forest() -> krcf.RandomCutForest:
    return krcf.RandomCutForest(
        {
            "dimensions": 1,
            "shingle_size": OPTIONS.shingle,
            "num_trees": OPTIONS.trees,
            "sample_size": OPTIONS.tree_size,
            "internal_shingling": True,
            "parallel_execution_enabled": False,
            "lambda": 1 / (MEMORY * OPTIONS.tree_size),  # so that both replace their samples as often
            "random_seed": 1,
        }
    )


def _run_krcf(forest: krcf.RandomCutForest, values: Floats) -> None:
    for point in values[:, None].tolist():
        forest.score(point)
        forest.update(point)


def _rrcf_rate(values: Floats, points: int = 100) -> float:
    """As the package's streaming example runs it: each tree forgets its oldest point for each new one."""
    size = OPTIONS.tree_size
    shingles = np.lib.stride_tricks.sliding_window_view(values, OPTIONS.shingle)
    trees = [rrcf.RCTree(shingles[:size], random_state=seed) for seed in range(OPTIONS.trees)]

    def run() -> None:
        for index in range(size, size + points):
            for tree in trees:
                tree.forget_point(index - size)
                tree.insert_point(shingles[index], index)
                tree.codisp(index)

    return points / cpu_seconds(run, repeats=1)


def _traffic(size: int) -> Floats:
    return 100 + 30 * np.sin(2 * np.pi * np.arange(size) / DAY) + np.random.default_rng(0).normal(0, 2, size)


def _block(values: Floats, first: int) -> Block:
    return Block(np.arange(len(values), dtype=np.uint64), values[:, None], first * RECIPE.step, RECIPE.step)


def _resident_bytes() -> int:
    gc.collect()
    return psutil.Process().memory_info().rss
