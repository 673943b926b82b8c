import shutil
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from oddmeter.config.load import load_config
from oddmeter.config.schema import Prometheus
from oddmeter.service.tasks import Shard, Task
from oddmeter.service.trainer import jobs
from oddmeter.service.trainer.progress import Progress
from oddmeter.sources.errors import Unavailable
from oddmeter.training.archive import Archive
from oddmeter.training.chunk import Chunk, pack_points
from oddmeter.training.train import TrainingData, window_start
from oddmeter_models.base.block import Block, locate
from tests.pipeline.fleet import DAY, Fleet, steady, watch_with
from tests.service.format1.make import HERE

WATCH = watch_with(step="10m", forget_after="14d")
PER_DAY = 144


@pytest.fixture
def fleet():
    fleet = Fleet(steady(12, 40 * PER_DAY), step=600)
    fleet.values[0, : 9 * PER_DAY] = fleet.values[1, 3 * PER_DAY :] = fleet.values[2, ::3] = np.nan
    return fleet


def gather(fleet, day, folder, fingerprint="a", watch=WATCH):
    """Checks the archive against one plain read, and gives the days that it fetched."""
    until = fleet.at(day * PER_DAY)
    wanted = TrainingData.of(fleet.read(window_start(WATCH, until), until))
    fleet.reads.clear()
    past = Archive(watch, until, folder, fingerprint).gather(fleet, 12)
    assert past.index.labels == wanted.index.labels
    assert_array_equal(past.index.first_seen, wanted.index.first_seen)
    assert_array_equal(past.index.last_seen, wanted.index.last_seen)
    for rows in (np.arange(len(past.index)), np.array([1, 4, 9])):
        assert_array_equal(past.history.take(rows).values, wanted.history.take(rows).values)
    return sum(end - start for start, end in fleet.reads) / DAY


def test_a_daily_retrain_fetches_one_day_and_expired_chunks_go(fleet, tmp_path):
    assert [gather(fleet, day, tmp_path) for day in range(14, 32)] == [14] + [1] * 17
    assert len(list(tmp_path.iterdir())) == 14


def test_two_readers_fetch_each_point_once_and_an_error_stops_both(fleet, tmp_path):
    until = fleet.at(14 * PER_DAY)

    class Reader:
        def __init__(self, reads):
            self.reads = reads

        def read(self, start, end):
            self.reads -= 1
            if self.reads < 0:
                raise Unavailable("down")
            time.sleep(0.02)
            return fleet.read(start, end)

    with pytest.raises(Unavailable):
        Archive(WATCH, until, tmp_path, "a").gather(Reader(99), 12, [Reader(1)])
    assert 2 <= len(fleet.reads) < 7
    readers = Reader(99), Reader(99)
    Archive(WATCH, until, tmp_path, "a").gather(readers[0], 12, readers[1:])
    assert all(each.reads < 99 for each in readers)
    assert len(fleet.reads) == 8
    assert gather(fleet, 14, tmp_path) == 0


def test_a_fit_does_not_fetch_the_past_of_a_limit(prometheus, unique, tmp_path):
    until = int(time.time()) // 60 * 60
    names = [{"__name__": unique + end} for end in ("", "_size")]
    prometheus.seed(names, np.arange(until - 200 * 60, until, 60), steady(2, 200))
    watch = watch_with(query=unique, history="200m", limit={"above": f"{unique}_size"})
    job = jobs.FitJob(
        Task(Prometheus(url=prometheus.url), watch, None),
        until,
        np.empty(0, np.uint64),
        1,
        tmp_path / "model",
    )
    result = jobs.run_job(job, pytest.fail, Progress())
    assert (len(result.model.arrays["keys"]), result.samples_read) == (1, 200)


def test_a_damaged_chunk_is_fetched_again(fleet, tmp_path):
    gather(fleet, 14, tmp_path)
    chunk = sorted(tmp_path.iterdir())[3]
    chunk.write_bytes(chunk.read_bytes()[:-5] + b"wrong")
    assert gather(fleet, 14, tmp_path) == 14 / 8


def test_history_of_another_query_is_not_used(fleet, tmp_path):
    gather(fleet, 14, tmp_path)
    fleet.values += 1
    assert gather(fleet, 15, tmp_path, fingerprint="b") == 14


def test_an_unwritable_disk_costs_only_a_fetch(fleet, tmp_path):
    (tmp_path / "file").touch()
    assert [gather(fleet, day, tmp_path / "file/history") for day in (14, 15)] == [14, 14]


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_under_churn_the_disk_follows_the_points_and_departed_series_are_not_held(tmp_path):
    """Every pod lives for six hours."""
    times = np.arange(16 * PER_DAY)
    born = np.linspace(0, len(times), 1000)[:, None]
    fleet = Fleet(np.where((times >= born) & (times < born + 36), steady(1000, len(times)), np.nan), step=600)
    assert [gather(fleet, day, tmp_path) for day in (14, 15)] == [14, 1]
    labels = 1000 * 80
    assert size_of(tmp_path) < 1.3 * 8 * np.isfinite(fleet.values).sum() + labels
    past = Archive(watch_with(step="10m"), fleet.at(15 * PER_DAY), tmp_path, "a").stored()
    assert len(past.index) == np.isfinite(fleet.values[:, 14 * PER_DAY : 15 * PER_DAY]).any(axis=1).sum()


@settings(max_examples=50)
@given(arrays(bool, (6, 3, 7)), st.sets(st.integers(0, 5), min_size=1))
def test_either_layout_gives_back_the_points_of_a_joined_watch(present, rows):
    present[:, 0, 3] = True
    block = Block(
        np.arange(6, dtype=np.uint64), np.where(present, steady(6, 21).reshape(6, 3, 7), np.nan), 0, 60
    )
    watch = watch_with(query=None, queries={"a": "a", "b": "b", "c": "c"})
    chunk = Chunk.of(watch, {"roster": {"keys": block.keys}, "points": pack_points(block)}, None)
    assert_array_equal(chunk.read(np.array(sorted(rows))).values, block.values[sorted(rows)])


def test_max_series_bounds_what_is_stored_and_raising_it_fetches_the_rest(tmp_path):
    fleet, until = Fleet(steady(100, 14 * PER_DAY), step=600), Fleet([], step=600).at(14 * PER_DAY)
    limited, tracked = watch_with(step="10m", max_series=5), fleet.keys[40:45]
    past = Archive(limited, until, tmp_path, "a", tracked).gather(fleet, 100)
    assert_array_equal(
        past.history.take(np.arange(5)).values[locate(tracked, past.index.keys), 0], fleet.values[40:45]
    )
    assert size_of(tmp_path) < 1.2 * fleet.values[:5].nbytes
    fleet.reads.clear()
    Archive(limited, until, tmp_path, "a", tracked).gather(fleet, 100)
    assert not fleet.reads
    assert gather(fleet, 14, tmp_path) == 14


def test_a_burst_of_brief_series_costs_little_disk_or_memory(prometheus, unique, tmp_path):
    """At the default history and step, with a burst before and another within `forget_after`."""
    until = int(time.time()) // 60 * 60
    times = np.arange(until - 14 * DAY, until, 60)
    prometheus.seed(
        [{"__name__": unique, "pod": str(pod)} for pod in range(10)], times, steady(10, len(times))
    )
    for burst in (5000, 20_000):
        jobs_run = [{"__name__": unique, "job": f"{burst}-{number}"} for number in range(10_000)]
        prometheus.seed(jobs_run, times[burst : burst + 1], 1)
    task = Task(Prometheus(url=prometheus.url), watch_with(query=unique), None)
    job = jobs.FitJob(
        task, until, np.empty(0, np.uint64), 10, tmp_path / "model", archive=tmp_path / "history"
    )
    tracemalloc.start()
    try:
        result = jobs.run_job(job, pytest.fail, Progress())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(result.model.arrays["keys"]) == 10
    assert size_of(job.archive) < 6e6  # 200 MB for each burst, if its chunk were dense
    assert peak < 200e6


def test_chunks_in_format_1_give_their_points_with_no_source_and_stay_as_they_are(tmp_path):
    task = Shard().tasks(load_config(HERE / "oddmeter.yml"))[0]
    folder = shutil.copytree(HERE / "data/watches/default/history", tmp_path / "history")
    before, until = {path: path.read_bytes() for path in folder.iterdir()}, 1_700_036_760
    past = Archive(task.watch, until, folder, task.history_fingerprint).stored()
    wanted = TrainingData.of(Fleet(steady(2, 700)).read(window_start(task.watch, until), until))
    assert past.index.labels == wanted.index.labels
    assert_array_equal(past.history.take(np.arange(2)).values, wanted.history.values)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_backfill_is_found(fleet, tmp_path):
    early = fleet.values[:, : 7 * PER_DAY].copy()
    fleet.values[:, : 7 * PER_DAY] = np.nan
    Archive(WATCH, fleet.at(14 * PER_DAY), tmp_path, "a").gather(fleet, 12)
    fleet.values[:, : 7 * PER_DAY] = early
    assert gather(fleet, 14, tmp_path) == 7
