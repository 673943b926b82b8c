"""What a backtest runs on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from oddmeter.config.schema import Prometheus, Watch
from oddmeter.frame import Frame
from oddmeter.wording import rough_duration
from oddmeter_models.base.block import Block

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is done

UNNAMED_WATCH = "my_watch"  # for series that come from no config
PLACEHOLDER_QUERY = "your_query_here"  # for series that come from a file
LEARNING_SHARE = 2 / 3  # of data too short for the whole history: better models against more to score


def no_progress(_work: str, _share: float) -> None:
    pass


@dataclass(frozen=True)
class Dataset:
    watch: Watch
    frame: Frame
    start: int  # the first point to score; those before it are only learnt from
    origin: Path | Prometheus
    population: int  # the series that there are; `frame` may hold a sample of them
    notes: list[str]

    def spent(self) -> Self:
        """Without its points, so that the watches that are done do not fill memory."""
        block = self.frame.block
        blank = replace(block, values=np.broadcast_to(np.nan, block.values.shape), auxiliary={})
        return replace(self, frame=replace(self.frame, block=blank))


def start_within(block: Block, watch: Watch, notes: list[str], most_scored: int | None = None) -> int:
    """Where to start scoring when the data may be too short to spare the watch's whole history."""
    wanted = watch.history // block.step
    steps = min(wanted, round(block.size * LEARNING_SHARE))
    if most_scored is not None:
        steps = max(steps, block.size - most_scored // block.step)
    if steps < wanted:
        notes.append(
            f"There is only {rough_duration(block.size * block.step)} of data, so the first model "
            f"learnt from {rough_duration(steps * block.step)} and not {rough_duration(watch.history)}."
        )
    return block.start + steps * block.step
