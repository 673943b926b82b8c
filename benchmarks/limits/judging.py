"""False alerts, and how much warning the true ones give."""

from dataclasses import dataclass

import numpy as np

from benchmarks.limits.families import DAY, HISTORY, HOUR, SIZE, Family
from benchmarks.limits.methods import WITHIN
from oddmeter_models.base.block import Mask


@dataclass(frozen=True)
class Result:
    false_alerts: float  # for each series and week without a fault
    warning: float  # mean hours before the limit; none is credited before the fault, or beyond WITHIN
    lasting: float  # the same, for the alert that then fires without a break until the limit is reached
    alerts: float  # for each fault with one


def judge(family: Family, firing: Mask) -> Result:
    begins = firing & ~np.roll(firing, 1, axis=1)
    false = sum(int(row[HISTORY:onset].sum()) for row, onset in zip(begins, family.onset, strict=True))
    warnings, lasting, alerts = [], [], []
    for series in np.flatnonzero(family.full < SIZE):
        onset, full = family.onset[series], family.full[series]
        last_day = firing[series, max(onset, full - WITHIN) : full]
        warnings.append(len(last_day) - last_day.argmax() if last_day.any() else 0)
        lasting.append(np.append(last_day[::-1], False).argmin())
        alerts.append(firing[series, onset] + begins[series, onset + 1 : full].sum())
    weeks, count = (family.onset - HISTORY).sum() / (7 * DAY), np.array(alerts)
    return Result(false / weeks, np.mean(warnings) / HOUR, np.mean(lasting) / HOUR, count[count > 0].mean())
