"""Puts rows that may be unsorted, repeated or unevenly spaced on a regular grid."""

import numpy as np
import polars as pl

from oddmeter.config.durations import format_duration
from oddmeter.errors import OddmeterError
from oddmeter.promql import format_series
from oddmeter.sources.files.table import Table
from oddmeter.wording import utc_time
from oddmeter_models.base.block import Floats, Indices, Mask

USUAL_STEPS = np.array([5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 21600, 86400])
JITTER = 0.1  # of a step: how far a sampler may be off and still be taken for a regular one
SPARSEST = 200  # grid points for each row: an emptier grid comes from a wrong time, and could fill memory


def on_grid(table: Table, step: int | None, notes: list[str]) -> tuple[Floats, int, int]:
    """Values [series, time], the first time and the step. Each grid point takes its nearest row."""
    _refuse_contradictions(table)
    groups, times = table.rows["group"].to_numpy(), table.rows["time"].to_numpy()
    known = _fullest_column(table.values)
    fullest = np.bincount(groups[known]).argmax()
    sampled = np.unique(times[known & (groups == fullest)])
    gap = _usual_gap(sampled)
    step = step or gap
    if 2 * step <= gap:
        notes.append(
            f"Rows are {format_duration(gap)} apart, so most points at a step of {format_duration(step)} "
            "are missing, and anomalies may go unseen. Pass a longer --step."
        )
    phases = _phases(groups, times, step)
    is_round = np.ptp(sampled % step) and abs(phases[fullest]) <= JITTER * step
    phase = 0 if is_round else round(phases[fullest])
    # Each group moves as a whole, or one that is half a step off would round now up and now down.
    exact = (times - phases[groups]) / step + np.rint((phases - phase) / step)[groups]
    slots = np.floor(exact + 0.5).astype(np.intp)
    first, size = int(slots.min()), int(np.ptp(slots)) + 1
    if size > SPARSEST * len(slots):
        raise OddmeterError(_describe_widest_gap(table.rows.sort("time"), step))
    if ((times - phase) % step).any():
        notes.append(f"Rows were moved to the nearest point of a {format_duration(step)} grid.")
    if len(table.labels) == len(table.values) and np.array_equal(slots - first, np.arange(size)):
        return _side_by_side(table.values, size), phase + first * step, step
    values = np.full((len(table.labels), size), np.nan)
    nearest_last = np.lexsort((times, -np.abs(exact - slots).round(6)))
    cells = (groups.astype(np.intp) * len(table.values) * size + slots - first)[nearest_last]
    for at, column in enumerate(table.values):
        points = column.to_numpy()[nearest_last]
        known = np.isfinite(points)
        values.ravel()[at * size :][cells[known]] = points[known]
    return values, phase + first * step, step


def _fullest_column(columns: list[pl.Series]) -> Mask:
    """The rows that have a value in the column with the most."""
    fullest = np.zeros(len(columns[0]), bool)
    for column in columns:
        if (fullest := max(fullest, np.isfinite(column.to_numpy()), key=np.count_nonzero)).all():
            break
    return fullest


def _side_by_side(columns: list[pl.Series], size: int) -> Floats:
    """For rows that are the grid already, as those of most large files are."""
    values = np.empty((len(columns), size))
    for row, column in zip(values, columns, strict=True):
        row[:] = column.to_numpy()
        row[np.isinf(row)] = np.nan
    return values


def _usual_gap(sampled: Floats) -> int:
    if len(sampled) < 2:
        raise OddmeterError("there is only one point in time; a backtest needs a range")
    gaps = np.diff(sampled)
    gap = np.median(gaps)
    if np.mean(gaps % gaps.min() == 0) == 1 and np.mean(gaps == gaps.min()) > JITTER:
        return max(round(gaps.min()), 1)  # regular, however many points are missing
    usual = USUAL_STEPS[np.abs(USUAL_STEPS - gap).argmin()]
    return int(usual) if abs(usual - gap) <= JITTER * usual else max(round(gap), 1)


def _phases(groups: Indices, times: Floats, step: int) -> Floats:
    """Seconds from a multiple of `step` to where each group's rows gather: their circular mean, if clear."""
    angles = 2 * np.pi * (times % step) / step
    x, y = np.bincount(groups, np.cos(angles)), np.bincount(groups, np.sin(angles))
    return np.where(2 * np.hypot(x, y) > np.bincount(groups), np.arctan2(y, x) / (2 * np.pi) * step, 0)


def _refuse_contradictions(table: Table) -> None:
    is_repeated = pl.struct("group", "time").is_duplicated()
    repeats = table.rows.select(is_repeated).to_series().arg_true()
    for at, column in enumerate(table.values if len(repeats) else []):
        known = table.rows[repeats].with_columns(value=column[repeats]).filter(pl.col("value").is_finite())
        clashes = known.unique(["group", "time", "value"], keep="first").filter(is_repeated).sort(pl.all())
        if len(clashes):
            (group, time, line, value), (*_, other_line, other) = clashes.head(2).rows()
            labels = table.labels[group * len(table.values) + at]
            raise OddmeterError(
                f"lines {line} and {other_line} give {format_series(labels)} two values, {value:.15g} and "
                f"{other:.15g}, at {utc_time(time)}. Remove one. If the clocks went back then, pass "
                "--timezone; if the lines are of different series, add a column that names them"
            )


def _describe_widest_gap(rows: pl.DataFrame, step: int) -> str:
    widest = int(np.diff(rows["time"]).argmax())
    before, after = (f"{utc_time(time)} (line {line})" for _, time, line in rows.slice(widest, 2).rows())
    return (
        f"at a step of {format_duration(step)} nearly every point would be missing. The widest gap is from "
        f"{before} to {after}. Correct the time that is wrong, or pass a longer --step"
    )
