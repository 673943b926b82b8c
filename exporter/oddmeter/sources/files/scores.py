"""Writes scores as a wide CSV file."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddmeter.frame import Labels
from oddmeter.sources.files.headings import format_heading
from oddmeter_models.base.block import Floats


def write_scores(file: BinaryIO, labels: Sequence[Labels], times: NDArray[np.int64], score: Floats) -> None:
    """`score` is [entity, time]. A cell is empty where there is no score."""
    # No bare heading may repeat `timestamp`, and `name{}` reads back as `name`.
    headings = ["timestamp{}" if each == "timestamp" else each for each in map(format_heading, labels)]
    columns = [pl.Series(name, row, nan_to_null=True) for name, row in zip(headings, score, strict=True)]
    pl.DataFrame([pl.Series("timestamp", times), *columns]).write_csv(file)
