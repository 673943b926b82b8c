"""A backtest, from what was asked to everything that it writes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from oddmeter.backtest.dataset import Progress
from oddmeter.backtest.pools import Pools, thread_pools
from oddmeter.backtest.replay import EpisodeRecorder, replay
from oddmeter.backtest.request import Read, Request, WatchKeys
from oddmeter.backtest.result import Result, WatchRun
from oddmeter.backtest.terminal import print_summary, progress_bar
from oddmeter.errors import OddmeterError
from oddmeter.wording import counted


@dataclass(frozen=True)
class Outputs:
    scores: Path | None = None
    report: Path | None = None
    json: Path | None = None


def run_backtest(request: Request, watches: Sequence[WatchKeys], outputs: Outputs) -> None:
    """A watch that fails stops no other. Its error is raised once the rest is written."""
    runs, failures = [], []
    with progress_bar(len(watches)) as bars, request.reading() as read, thread_pools() as pools:
        work = partial(_run, read, outputs, pools)
        started = [pools.watches.submit(work, keys, bar) for keys, bar in zip(watches, bars, strict=True)]
        for keys, each in zip(watches, started, strict=True):
            try:
                runs.append(each.result())
            except OddmeterError as error:
                failures.append(f"{keys['name']}: {error}" if len(watches) > 1 else str(error))
        if runs:
            start, end = min(run.scored.start for run in runs), max(run.scored.end for run in runs)
            result = Result(runs, request.alerting(), *request.context(start, end, failures.append))
    if runs:
        _write(result, outputs)
        print_summary(result, outputs.report)
    if failures:
        raise OddmeterError("\n".join(failures))


def _run(read: Read, outputs: Outputs, pools: Pools, keys: WatchKeys, progress: Progress) -> WatchRun:
    dataset = read(keys, progress)
    recorder = EpisodeRecorder(dataset.watch)
    scored = replay(
        dataset.watch,
        dataset.frame,
        dataset.start,
        detailed=bool(outputs.report),
        progress=progress,
        recorder=recorder,
        pools=pools,
    )
    progress("Scoring", 1)
    is_unscored = np.isnan(scored.scores.score).all(axis=1)
    if is_unscored.all():
        raise OddmeterError(
            "no point could be scored: a series needs about 30 points before its first score, "
            "and more after the history. Give a longer range, or a shorter --step"
        )
    points = dataset.frame.block.between(scored.start, scored.end).values[is_unscored]
    if count := int(np.count_nonzero(~np.isnan(points).all(axis=(1, 2)))):
        note = f"{counted(count, 'series')} got no score: too few points, or over max_series."
        dataset = replace(dataset, notes=[*dataset.notes, note])
    return WatchRun(dataset.spent(), scored, recorder.episodes, recorder.hindcast)


def _write(result: Result, outputs: Outputs) -> None:
    # Each writer is imported only if it is wanted, since its library takes a while to load.
    if outputs.scores:
        from oddmeter.sources.files.scores import write_scores

        scored = result.runs[0].scored
        with _created(outputs.scores) as file:
            write_scores(file, scored.labels, scored.times, scored.scores.score)
    if outputs.json:
        with _created(outputs.json) as file:
            file.write(msgspec.json.format(msgspec.json.encode(_as_json(result))) + b"\n")
    if outputs.report:
        from oddmeter.backtest.report import BacktestRecord
        from oddmeter.web.offline import write_report

        with _created(outputs.report) as file:
            write_report(BacktestRecord(result), file)


def _as_json(result: Result) -> dict[str, object]:
    pages = [
        {
            "time": each.time,
            "resolved": each.resolved,
            "onset": each.notice.onset,
            "incident": each.incident and each.incident.id,
            "severity": each.severity,
            "summary": each.notice.summary,
            "description": each.notice.description,
            "series": each.notice.series,
            "suspects": [suspect.labels for suspect in each.notice.suspects],
        }
        for each in result.notifications
    ]
    span = {"start": result.start, "end": result.end}
    return span | {"pages_per_week": result.per_week, "bar": result.pager.bar, "pages": pages}


@contextmanager
def _created(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("wb") as file:
            yield file
    except OSError as error:
        raise OddmeterError(f"{path}: cannot write it: {error.strerror or error}") from None
