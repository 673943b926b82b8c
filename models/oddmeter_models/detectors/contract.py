"""The contract of a detector that adds its own view to the baseline's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from oddmeter_models.base.block import Arrays, Floats, History, Indices
from oddmeter_models.base.window import Window
from oddmeter_models.detectors.seasonal.baseline import Baseline
from oddmeter_models.options import Recipe


@dataclass(frozen=True)
class Reading:
    """One view of how unusual each point is, before calibration. NaN is no opinion."""

    deviation: Floats  # [entity, stream, time]; in proportion to the size of a fault
    expected: Floats  # [entity, feature, time]
    share: Floats | None = None  # [entity, feature, time]; each feature's part of a distance, at any scale


@dataclass(frozen=True)
class Channel:
    """How one of a detector's readings is calibrated and combined.

    A "forecast" has a signed stream for each feature, in units of the baseline's band, and a band of its own.
    A "spike" is one distance, judged point by point. A "level" is one distance with episodes of its own.
    "online" is a spike, and the only channel, of a detector that learns as it reads: refits do not replay it.
    """

    kind: Literal["forecast", "spike", "level", "online"]
    margin: float  # the threshold, as a multiple of the reading's usual peak


class Detector(ABC):
    """A slow, pure `fit` and a fast `read`.

    All that a detector knows is in named arrays: `shared` ones for the watch, and `own` ones whose
    first axis is the entity. `read` may write only to the own arrays that `streaming` names.
    """

    channels: tuple[Channel, ...]
    replay_steps: int  # of the newest history, on which it is fitted and calibrated
    streaming: tuple[str, ...] = ()
    lookback: int = 0  # the least `Window.lead` that `read` needs

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @property
    def is_online(self) -> bool:
        return self.channels[0].kind == "online"

    def fit_shared(self, history: History, previous: Arrays) -> Arrays:
        """What all entities share. `previous` is the last result, or empty."""
        return {}

    @abstractmethod
    def blank(self) -> Arrays:
        """The own arrays of one entity before its first fit, without the entity axis."""

    @abstractmethod
    def fit(self, past: Window, baseline: Baseline, shared: Arrays, previous: Arrays) -> Arrays:
        """Own arrays for a batch of entities; those left out start blank.

        `previous` has their own arrays in the last model, which are blank for an entity that was not in it.
        Known incidents are NaN in `past`. Calibration then passes `past` through `replay`.
        """

    @abstractmethod
    def read(
        self, window: Window, baseline: Baseline, shared: Arrays, own: Arrays, rows: Indices
    ) -> tuple[Reading, ...]:
        """One reading for each channel. Entity `i` of the window is row `rows[i]` of `own`."""

    def replay(self, past: Window, baseline: Baseline, shared: Arrays, own: Arrays) -> tuple[Floats, ...]:
        """The deviations of `read`, which also brings the streaming arrays up to date.

        Only the hourly peaks count, except of a "level". So a detector may save itself the rest.
        """
        readings = self.read(past, baseline, shared, own, np.arange(len(past.keys)))
        return tuple(reading.deviation for reading in readings)
