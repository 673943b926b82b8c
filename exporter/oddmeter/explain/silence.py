"""Series that stop. One does whenever a pod is replaced, but all of a service's only when it is gone."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from oddmeter.causes.ranking import name_of
from oddmeter.explain.changes import FEWEST_POINTS
from oddmeter.frame import Labels
from oddmeter_models.base.block import Floats, Mask

FEWEST_MISSED = 3  # points; fewer may only be late


def has_stopped(values: Floats) -> Mask:
    """Whether each series came without a gap, and then no more. One that comes and goes has not stopped."""
    present = ~np.isnan(values)
    first, missed = present.argmax(axis=1), present[:, ::-1].argmax(axis=1)
    points = np.count_nonzero(present, axis=1)
    is_whole = first + points + missed == values.shape[1]
    stopped: Mask = is_whole & (missed >= FEWEST_MISSED) & (points >= FEWEST_POINTS)
    return stopped


def silences(labels: Sequence[Labels], values: Floats, by: str | None) -> tuple[list[Labels], Floats]:
    """For each suspect that was always there until it stopped, `reporting`: its series, and then 0."""
    groups = defaultdict(list)
    if has_stopped(values).any():
        for row, each in enumerate(labels):
            groups[name_of(each, by)].append(row)
    found: list[Labels] = []
    series = []
    for name, rows in groups.items():
        reporting = np.count_nonzero(~np.isnan(values[rows]), axis=0) > 0
        if name and reporting[0] and has_stopped(np.where(reporting, 1, np.nan)[None])[0]:
            first = {k: v for k, v in labels[rows[0]].items() if k not in ("watch", "feature")}
            shared = {k: v for k, v in first.items() if all(labels[row].get(k) == v for row in rows)}
            found.append((shared if name_of(shared, by) == name else first) | {"__name__": "reporting"})
            series.append(len(rows) * reporting)
    return found, np.array(series, float).reshape(-1, values.shape[1])
