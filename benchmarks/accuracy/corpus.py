"""The labelled sets and their judges, which lie beside the checkout and are no part of it."""

import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from oddmeter_models.base.block import Floats, Indices, Mask
from oddmeter_models.base.robust import mean
from oddmeter_models.options import JOINED_QUORUM

SHARED = Path(__file__).parents[3] / "shared"
SINGLE, JOINED = ("wsd", "kpi", "cloud", "short"), ("asd", "smd")
MINUTELY = ("wsd", "kpi")  # the sets into which lasting faults are put
SETS = SINGLE + JOINED
CREDIT = (
    "Data and labels: wsd, AnoTransfer; kpi, the AIOps 2018 challenge; cloud, Microsoft; "
    "asd, InterFusion; smd, the Server Machine Dataset (NetManAIOps)."
)

ALARM_RATES = np.geomspace(0.1, 1e-5, 160)  # the thresholds tried for a peer, by the share of points above


@cache
def judge(name: str) -> ModuleType:
    """`yardstick`, `lasting`, `oncall` or `field`."""
    sys.path.append(str(SHARED))
    return import_module(name)


def arrays_of(name: str) -> dict:
    """A set as its judges take it. `short` is wsd in means of five minutes, with three days of history."""
    if name != "short":
        return dict(np.load(SHARED / "corpus" / f"{name}.npz"))
    wsd = arrays_of("wsd")
    values, labels = (wsd[each].reshape(*wsd[each].shape[:-1], -1, 5) for each in ("values", "labels"))
    grid = {"start": wsd["start"] // 300 * 300, "step": 300, "history": 3 * 288}
    return {"values": mean(values.astype(float)), "labels": labels.any(axis=-1)} | grid


@dataclass(frozen=True)
class Corpus:
    values: Floats  # [entity, feature, time]
    start: int
    step: int
    history: int  # steps; only the points after them are scored
    labels: Mask  # [entity, scored time]
    shifted: Mask  # [entity, scored time]; plainly off the days before, so that a page is not false
    blamed: Mask | None = None  # [entity, feature, scored time]

    @classmethod
    def of(cls, arrays: dict) -> "Corpus":
        start, step, history = (int(arrays[name]) for name in ("start", "step", "history"))
        blamed = arrays["blamed"][..., history:] if "blamed" in arrays else None
        labels, shifted = (
            each[:, history:] for each in (arrays["labels"], judge("yardstick").shifts(arrays))
        )
        return cls(arrays["values"].astype(float), start, step, history, labels, shifted, blamed)

    @classmethod
    def load(cls, name: str) -> "Corpus":
        return cls.of(arrays_of(name))

    def padded(self, scores: Floats) -> Floats:
        """With the history before them, as the judges take scores."""
        return np.pad(scores, ((0, 0), (self.history, 0)), constant_values=np.nan)

    def page_f1(self, scores: Floats, threshold: float = 1.0) -> float:
        return judge("yardstick").paging(scores, self.labels, self.step, threshold, self.shifted)["page_f1"]

    def page_f1_beside_shifts(self, scores: Floats) -> float:
        """For a joined set: a page is not false while a quorum of the features has plainly shifted."""
        entities, features, size = self.values.shape
        series = {"values": self.values.reshape(-1, 1, size), "labels": np.empty((entities * features, size))}
        shifted = judge("yardstick").shifts(series | {"step": self.step}).reshape(self.values.shape)
        return replace(self, shifted=shifted[..., self.history :].mean(axis=1) >= JOINED_QUORUM).page_f1(
            scores
        )

    def best_threshold(self, scores: Floats) -> float:
        """The one threshold for the whole set that the labels favour."""
        thresholds = [1, *np.nanquantile(scores, 1 - ALARM_RATES)]
        return max(thresholds, key=lambda threshold: self.page_f1(scores, threshold))

    def wrong_pages(self, scores: Floats, threshold: float = 1.0) -> tuple[int, int]:
        """False pages, and incidents missed."""
        yardstick, false, missed = judge("yardstick"), 0, 0
        for row, labels, shifted in zip(scores, self.labels, self.shifted, strict=True):
            incidents = yardstick.incidents(labels)
            caught, pages = yardstick.tally(row > threshold, incidents, self.step, shifted)
            false, missed = false + pages, missed + len(incidents) - caught
        return false, missed

    def paper_f1(self, scores: Floats) -> float:
        return judge("yardstick").paper_f1(scores, self.labels)

    def blame(self, scores: Floats, top_feature: Indices) -> tuple[int, int]:
        """Incidents whose top feature at the first alarm is among those blamed, and incidents caught."""
        yardstick, right = judge("yardstick"), []
        for entity, labels in enumerate(self.labels):
            for first, last in yardstick.incidents(labels):
                since = max(first - yardstick.LEAD, 0)
                alarms = scores[entity, since : first + yardstick.DEADLINE + 1] > 1
                if alarms.any():
                    feature = top_feature[entity, since + alarms.argmax()]
                    right.append(self.blamed[entity, feature, first : last + 1].any())
        return int(sum(right)), len(right)
