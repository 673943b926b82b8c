"""From series and a moment to suspects. The result is plain data, for the terminal, JSON or a web page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oddmeter.causes.calls import CallGraph
from oddmeter.causes.ranking import Clue, Suspect, name_of, node_of, rank, size_of
from oddmeter.causes.subjects import subject_of
from oddmeter.errors import OddmeterError
from oddmeter.explain.changes import (
    FEWEST_POINTS,
    HISTORY,
    OLD_ONSET,
    SHORTEST_HISTORY,
    Changes,
    find_changes,
    likeness,
    reach,
)
from oddmeter.explain.silence import has_stopped, silences
from oddmeter.frame import Labels
from oddmeter.promql import format_series
from oddmeter.wording import utc_time
from oddmeter_models.base.block import Floats

MOST_STEADY = 1000  # series that did not change, kept for the report


@dataclass(frozen=True)
class Readings:
    """Series of any origin, on one grid."""

    labels: Sequence[Labels]  # [series]
    units: Sequence[str]  # [series]
    values: Floats  # [series, time], NaN where missing
    times: range  # Unix seconds
    notes: list[str] = field(default_factory=list)


def joined(parts: Sequence[Readings]) -> Readings:
    """All have the same times."""
    return Readings(
        [labels for part in parts for labels in part.labels],
        [unit for part in parts for unit in part.units],
        np.concatenate([part.values for part in parts]),
        parts[0].times,
        [note for part in parts for note in part.notes],
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Trace(Clue):
    """A clue with all that a plot of it needs."""

    points: Floats  # at the explanation's `times`
    low: float  # its normal range
    high: float


@dataclass(frozen=True)
class Explanation:
    at: int
    onset: int | None  # None if nothing changed
    times: range
    judged: int  # the series that had enough points to tell
    suspects: Sequence[Suspect]  # their clues are Traces
    earlier: Sequence[Trace]  # changed well before the onset, or slowly, so not suspected; the largest first
    steady: Sequence[Trace]  # did not change; the closest calls first
    by: str | None
    notes: Sequence[str]


def window(at: int, step: int, phase: int = 0) -> range:
    """The times that are looked at, on a grid that passes through `phase`."""
    moment = at - (at - phase) % step
    return range(
        moment - max(HISTORY, SHORTEST_HISTORY // step) * step, moment + (reach(step) + 1) * step, step
    )


def explain(
    readings: Readings, at: int, calls: CallGraph, symptom: Labels | None = None, by: str | None = None
) -> Explanation:
    values, times = _around(readings, at)
    labels, notes = readings.labels, list(readings.notes)
    if by and not any(by in each for each in labels):
        known = ", ".join(sorted({name for each in labels for name in each} - {"__name__"})) or "none"
        raise OddmeterError(f"no series has the label {by}; the labels to pass to --by are: {known}")
    row = _row_of(symptom, labels) if symptom else None
    silent, reporting = silences(labels, values, by)
    labels, units = [*labels, *silent], [*readings.units, *["series"] * len(silent)]
    values = np.concatenate([values, reporting])
    found = find_changes(values, min((at - times.start) // times.step, len(times) - 1), times.step, row)
    if not (judged := int(np.count_nonzero(found.changes.is_judged))):
        raise OddmeterError(
            f"no series has enough points both around {utc_time(at)} and well before it; "
            "check --at, and that --step is no shorter than the time between points"
        )
    notes += _unjudged(labels, values, found.changes)
    if row is not None and found.changes.score[row] <= 1:
        verdict = "stayed within its normal range" if found.changes.is_judged[row] else "has too few points"
        notes.append(f"The symptom itself {verdict}.")

    like = np.ones(len(values))
    if row is not None and found.onset is not None:
        like = likeness(values, found.changes.expected, row, found.onset, times.step)

    def traces(changes: Changes, rows: Sequence[int]) -> list[Trace]:
        figures = zip(rows, *(column[rows].tolist() for column in changes), strict=True)
        return [
            Trace(
                *(labels[row], times[onset], times.step, value, expected, score, units[row], like[row]),
                points=values[row],
                low=low,
                high=high,
            )
            for row, onset, value, expected, low, high, score in figures
        ]

    off, old = found.changes.score > 1, found.earlier
    clues = traces(found.changes, np.flatnonzero(off).tolist())
    if not by and not any(subject_of(clue.labels).name for clue in clues):  # as in a file of plain headings
        by = "watch" if "watch" in labels[0] else "__name__"
    suspects = rank(clues, calls, None if row is None else labels[row], by)
    if calls.nodes and not any(node_of(each, name_of(each, by), calls) for each in labels):
        notes.append(
            f"No series is about anything in the call graph, such as {min(calls.nodes)}, "
            "so depth played no part."
        )
    then = at - int(OLD_ONSET * (at - times.start))
    if suspects and _is_return(top := suspects[0].clues[0], old.expected[labels.index(top.labels)], then):
        notes.append(
            "The first suspect is back where it had been, so this may be a recovery; "
            f"for what came before, pass --at {top.onset - (reach(times.step) + 1) * times.step}."
        )
    largest = np.argsort(-size_of(old.value, old.expected, old.score, units))
    earlier = traces(old, largest[((old.score > 1) & ~off)[largest]].tolist())
    onset = times[found.onset] if suspects and found.onset is not None else None
    closest, is_steady = np.argsort(-found.changes.score), found.changes.is_judged & ~off & (old.score <= 1)
    steady = traces(found.changes, closest[is_steady[closest]][:MOST_STEADY].tolist())
    return Explanation(at, onset, times, judged, suspects, earlier, steady, by, notes)


def _around(readings: Readings, at: int) -> tuple[Floats, range]:
    """The points in the window, without the times at either end that have none."""
    times = readings.times
    wanted, grid = window(at, times.step, times.start), np.asarray(times)
    held = ~np.isnan(readings.values).all(axis=0)
    columns = np.flatnonzero(held & (grid >= wanted.start) & (grid < wanted.stop))
    margin = reach(times.step) * times.step
    if not len(columns) or not times[columns[0]] <= at <= times[columns[-1]] + margin:
        span = " to ".join(map(utc_time, grid[held][[0, -1]].tolist())) if held.any() else "nowhere"
        raise OddmeterError(f"there are no points around {utc_time(at)}; those read run from {span}")
    if at - times[columns[0]] < 2 * FEWEST_POINTS * times.step:
        raise OddmeterError(
            f"the points begin at {utc_time(times[columns[0]])}, too late to tell what was normal; "
            f"{2 * FEWEST_POINTS} steps are needed before --at"
        )
    kept = slice(columns[0], columns[-1] + 1)
    return readings.values[:, kept], times[kept]


def _unjudged(labels: Sequence[Labels], values: Floats, changes: Changes) -> Iterator[str]:
    stopped = np.flatnonzero(has_stopped(values) & ~changes.is_judged)
    if len(stopped):
        last = stopped[np.isnan(values[stopped, ::-1]).argmin(axis=1).argmin()]
        yield f"{len(stopped):,} series stopped, such as {format_series(labels[last])}."
    if others := np.count_nonzero(~changes.is_judged) - len(stopped):
        yield f"{others:,} series had too few points, then or before, to be judged."


def _is_return(clue: Clue, level: float, then: int) -> bool:
    """Whether it has undone most of an earlier change, from the level that it had then."""
    return then < clue.onset and abs(clue.value - level) < abs(clue.expected - level) / 4


def _row_of(symptom: Mapping[str, str], labels: Sequence[Labels]) -> int:
    """Labels that tell nothing apart may be left out, and a watch's name stands for a metric's."""
    rows = [
        row
        for row, each in enumerate(labels)
        if symptom.items() <= each.items()
        or symptom.items() <= {**each, "__name__": each.get("watch")}.items()
    ]
    rows = [row for row in rows if labels[row] == symptom] or rows
    if len(rows) == 1:
        return rows[0]
    examples = " and ".join(format_series(labels[row]) for row in rows[:2] or [0])
    problem = f"fits {len(rows):,} series, such as" if rows else "is none of the series; they look like"
    raise OddmeterError(f"the symptom {format_series(symptom)} {problem} {examples}")
