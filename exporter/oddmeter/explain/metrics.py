"""Turns raw metrics into what a person would plot: counters into rates, and sums and counts into means.

It is done here and not in PromQL, where `rate` drops the name, and so takes one query for each metric.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from oddmeter.causes.subjects import subject_of
from oddmeter.explain.explanation import Readings, joined
from oddmeter.frame import Labels
from oddmeter.promql import quote
from oddmeter.quantities import unit_of
from oddmeter_models.base.block import Floats, Mask

RATE_STEPS = 3  # so that a single event, such as a restart, lasts as long as the shortest change
MOST_RESETS = 0.1  # of its steps; a series that falls more often is no counter, whatever its name
_OF_ONE_POD = ("pod", "instance", "node", "id", "uid", "name", "image", "container_id")
_PART = re.compile(r"_(sum|count|bucket)$")


def plottable(labels: Sequence[Labels], values: Floats, times: range, types: Mapping[str, str]) -> Readings:
    """`values` is [series, time], and `types` has the metadata's type of each metric that has any."""
    names = [each.get("__name__", "") for each in labels]
    is_counter = _counters(names, values, types)
    values, labels = values.copy(), list(labels)
    _begin_at_zero(labels, values, is_counter)
    values[is_counter] = _rates(values[is_counter], times.step)
    queries = [
        f"rate({_selector(name)}[5m])" if counts else _selector(name)
        for name, counts in zip(names, is_counter.tolist(), strict=True)
    ]
    parts = [row for row in np.flatnonzero(is_counter).tolist() if names[row].endswith(("_sum", "_count"))]
    rows = {frozenset(labels[row].items()): row for row in parts}
    for row in (row for row in parts if names[row].endswith("_sum")):
        base = names[row].removesuffix("_sum")
        if (count := rows.get(frozenset({**labels[row], "__name__": f"{base}_count"}.items()))) is not None:
            values[row] /= np.where(values[count] > 0, values[count], np.nan)
            labels[row], queries[row] = (
                {**labels[row], "__name__": base},
                f"{queries[row]} / {queries[count]}",
            )
    return Readings(labels, list(map(unit_of, queries)), values, times)


def across_pods(readings: Readings) -> Readings:
    """With the mean over a workload's pods wherever one is new. After a deploy, only that mean has a past."""
    is_new = np.count_nonzero(~np.isnan(readings.values[:, : len(readings.times) // 2]), axis=1) == 0
    if not is_new.any():
        return readings
    workloads = defaultdict(list)
    for row, labels in enumerate(readings.labels):
        if "pod" in labels:
            common = {name: value for name, value in labels.items() if name not in _OF_ONE_POD}
            workloads[("workload", subject_of({"pod": labels["pod"]}).name), *sorted(common.items())].append(
                row
            )
    groups = {pairs: rows for pairs, rows in workloads.items() if 0 < is_new[rows].sum() < len(rows)}
    means = np.full((len(groups), len(readings.times)), np.nan)
    for mean, rows in zip(means, groups.values(), strict=True):
        pods = np.count_nonzero(~np.isnan(readings.values[rows]), axis=0)
        np.divide(np.nansum(readings.values[rows], axis=0), pods, out=mean, where=pods > 0)
    units = [readings.units[rows[0]] for rows in groups.values()]
    return joined([readings, Readings(list(map(dict, groups)), units, means, readings.times)])


def _selector(name: str) -> str:
    return f"{{__name__={quote(name)}}}"


def _counters(names: Sequence[str], values: Floats, types: Mapping[str, str]) -> Mask:
    """By metadata, or else by name and shape. `pg_stat_activity_count` is a gauge."""
    known = set(names)

    def is_declared(name: str) -> bool | None:
        base = _PART.sub("", name)
        if base != name and types.get(base) in ("histogram", "summary"):
            return True
        return {"counter": True, "gauge": False}.get(
            types.get(name) or types.get(name.removesuffix("_total"), "")
        )

    def is_named(name: str) -> bool:
        base = _PART.sub("", name)
        return name.endswith(("_total", "_bucket")) or (
            base != name and {f"{base}_sum", f"{base}_count"} <= known
        )

    changes = np.diff(values, axis=1)
    steps, rises, falls = (
        np.count_nonzero(each, axis=1) for each in (~np.isnan(changes), changes > 0, changes < 0)
    )
    rarely_falls, only_rises = falls <= np.maximum(MOST_RESETS * steps, 1), (falls == 0) & (rises > steps / 2)
    facts = {name: (is_declared(name), is_named(name), not unit_of(_selector(name))) for name in known}
    return np.array(
        [
            declared
            if declared is not None
            else rarely_falls[row]
            if named
            else has_no_unit and only_rises[row]
            for row, (declared, named, has_no_unit) in enumerate(map(facts.__getitem__, names))
        ],
        bool,
    )


def _begin_at_zero(labels: Sequence[Labels], values: Floats, is_counter: Mask) -> None:
    """`{code="500"}` appears with the first error. It was 0 for as long as its siblings were there."""
    unborn = ~np.logical_or.accumulate(~np.isnan(values), axis=1)
    young = {labels[row].get("__name__") for row in np.flatnonzero(is_counter & unborn[:, 0]).tolist()}
    siblings = defaultdict(list)
    for row in np.flatnonzero(is_counter).tolist():
        if (name := labels[row].get("__name__")) in young:
            subject = subject_of(labels[row])
            siblings[name, subject.names, subject.scope].append(row)
    for rows in siblings.values():
        values[rows] = np.where(unborn[rows] & ~np.isnan(values[rows]).all(axis=0), 0, values[rows])


def _rates(counts: Floats, step: int) -> Floats:
    """For each second, over the last RATE_STEPS steps. After a reset, the count itself is the increase."""
    increases = np.diff(counts, axis=1, prepend=np.nan)
    increases = np.pad(
        np.where(increases < 0, counts, increases), ((0, 0), (RATE_STEPS - 1, 0)), constant_values=np.nan
    )
    total, points = np.zeros(counts.shape), np.zeros(counts.shape)
    for lag in range(RATE_STEPS):
        part = increases[:, lag : lag + counts.shape[1]]
        total += np.nan_to_num(part)
        points += ~np.isnan(part)
    return total / np.where(np.isnan(counts) | (points == 0), np.nan, points * step)
