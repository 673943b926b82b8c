"""What a file holds before it is put on a grid, and what a user can say about reading it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from oddmeter.errors import OddmeterError
from oddmeter.frame import Labels


@dataclass(frozen=True)
class Hints:
    """Each settles something that a file can leave open."""

    timezone: str = "UTC"  # of times that state no offset
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None


@dataclass(frozen=True)
class Table:
    """A series is a column of values in a group of rows. A wide file has one group."""

    labels: Sequence[Labels]  # [group, column], flattened
    values: list[pl.Series]  # [column][row]; what is not finite is missing
    rows: pl.DataFrame  # `group`, `time` in Unix seconds and any order, and `line`


def place(cells: pl.Series, lines: pl.Series, where: pl.Series) -> str:
    """The first cell for which `where` is true."""
    row, column = where.arg_true()[0], f", column {cells.name!r}" if cells.name else ""
    return f"line {lines[row]}{column}: {cells[row]!r}"


def refuse(cells: pl.Series, lines: pl.Series, wrong: pl.Series, problem: str) -> None:
    if wrong.any():
        raise OddmeterError(f"{place(cells, lines, wrong)} {problem}")
