"""What the pipeline gives: scores, with the labels that name their entities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from oddmeter.frame import Labels
from oddmeter_models.base.block import Indices, Keys, Mask
from oddmeter_models.base.scores import Scores
from oddmeter_models.limits import Outlook

PER_FEATURE = ("value", "expected", "lower", "upper", "contribution")  # the fields of Scores


@dataclass(frozen=True)
class Scored:
    """A row for every tracked entity, with or without points.

    `keys` and `labels` stay the same objects until an entity comes or goes, so work on them can be cached.
    """

    keys: Keys  # [entity]
    labels: Sequence[Labels]  # [entity]
    start: int  # Unix seconds of the first point
    step: int
    scores: Scores
    absent: Mask  # [entity, time]; scored before, and without a point here
    clusters: Indices  # [entity]; the ROCKA cluster, or -1
    blind: Mask | None = None  # [entity, time]; unscored for a gap in Prometheus's scrapes
    advice: str | None = None  # on the watch's settings
    outlook: Outlook | None = None  # for a watch with a limit

    @property
    def end(self) -> int:
        """The time of the first point after these."""
        return self.start + int(self.absent.shape[1]) * self.step

    @property
    def times(self) -> NDArray[np.int64]:
        return np.arange(self.start, self.end, self.step, dtype=np.int64)

    def between(self, start: int, end: int) -> Self:
        """The points at `start` and later, but before `end`. They are copied, so the rest can be freed."""
        if start <= self.start and end >= self.end:
            return self
        kept = slice(*np.searchsorted(self.times, [start, end]).tolist())
        arrays = {name: getattr(self.scores, name)[..., kept].copy() for name in ("score", *PER_FEATURE)}
        by_detector = {name: score[:, kept].copy() for name, score in self.scores.by_detector.items()}
        scores = replace(self.scores, by_detector=by_detector, **arrays)
        absent = self.absent[:, kept].copy()
        blind = None if self.blind is None else self.blind[:, kept].copy()
        start = self.start + kept.start * self.step
        outlook = self.outlook and self.outlook.at(kept)
        return replace(self, start=start, scores=scores, absent=absent, blind=blind, outlook=outlook)

    def since(self, start: int) -> Self:
        return self.between(start, self.end)

    def newest(self) -> Self:
        return self.since(self.end - self.step)
