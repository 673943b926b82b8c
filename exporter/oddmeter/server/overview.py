"""What the status page shows, picked out of the status."""

from dataclasses import dataclass

import numpy as np

from oddmeter import names
from oddmeter.pipeline.scored import Scored
from oddmeter.sinks.labels import published_labels
from oddmeter.status import Status, WatchStatus

_SHOWN_PER_WATCH = 10  # so that one fleet-wide incident does not hide the other watches
_SHOWN = 50
_WORST_FIRST = ("failing", "no_data", "blind", "starting", "training", "scoring")


@dataclass(frozen=True)
class Anomaly:
    """NaN where a number is unknown."""

    watch: str
    labels: dict[str, str]
    score: float
    feature: str | None  # the most to blame in a joined watch; the numbers below are its own
    share: float
    value: float
    expected: float
    lower: float
    upper: float


@dataclass(frozen=True)
class WatchRow:
    status: WatchStatus
    anomalous: int
    troubled: bool


@dataclass(frozen=True)
class Overview:
    watches: list[WatchRow]  # those that need attention first
    anomalies: list[Anomaly]  # the highest scores

    @property
    def scored(self) -> int:
        return sum(row.status.series["scored"] + row.status.series["young"] for row in self.watches)


def summarise(status: Status) -> Overview:
    rows, anomalies = [], []
    # One empty partition is no fault: perhaps no value of the label hashes to it.
    with_data = {each.watch.name for each in status.watches if each.state != "no_data"}
    for watch in status.watches:
        count = 0
        if latest := watch.latest:
            score = latest.scores.score[:, -1]
            above = np.flatnonzero(score > 1)
            highest = above[np.argsort(-score[above])[:_SHOWN_PER_WATCH]]
            anomalies += [_anomaly(watch, latest, row) for row in highest.tolist()]
            count = len(above)
        rows.append(WatchRow(watch, count, _is_faulty(watch) or watch.watch.name not in with_data))
    rows.sort(key=lambda row: (not row.troubled, _WORST_FIRST.index(row.status.state), -row.anomalous))
    return Overview(rows, sorted(anomalies, key=lambda anomaly: -anomaly.score)[:_SHOWN])


def _is_faulty(status: WatchStatus) -> bool:
    incomplete = status.absent_features and status.state != "no_data"
    return bool(status.problem or status.series["refused"] or incomplete) or status.state in (
        "failing",
        "blind",
    )


def _anomaly(status: WatchStatus, latest: Scored, row: int) -> Anomaly:
    watch, scores = status.watch, latest.scores
    feature = int(np.nan_to_num(scores.contribution[row, :, -1]).argmax())
    labels = published_labels(latest.labels[row], watch.name)
    del labels[names.WATCH]
    numbers = (scores.contribution, scores.value, scores.expected, scores.lower, scores.upper)
    return Anomaly(
        watch.name,
        labels,
        float(scores.score[row, -1]),
        list(watch.queries)[feature] if watch.queries else None,
        *(float(each[row, feature, -1]) for each in numbers),
    )
