"""Where the table is in a CSV file: its separator, its header and its time column."""

import csv
import re
from contextlib import suppress
from itertools import takewhile, zip_longest
from typing import NamedTuple

from oddmeter.errors import OddmeterError
from oddmeter.sources.files.times import is_date, is_time

SEPARATORS = "\t;|,"  # the comma is last, as it also occurs inside dates and numbers
_TIME_HEADING = re.compile(r"(timestamp|date[ _]?time|_?time|date|ts|ds)(\s*[(\[].*)?", re.IGNORECASE)
_OPEN_HEADING = re.compile(r'[^{]*\{\s*\w+\s*=\s*"[^}]*')

Row = list[str]


class Layout(NamedTuple):
    separator: str
    headings: Row
    example: Row  # a row of data
    time_columns: list[int]  # one, or a date and a time of day
    lines_above_data: int


def find_layout(head: list[str], notes: list[str]) -> Layout:
    """From the first lines of a file. Titles, comments and a row of units may come before the data."""
    tables = {separator: _rows(head, separator) for separator in SEPARATORS}
    timed = {key: [at for at, row in rows.items() if any(map(is_time, row))] for key, rows in tables.items()}
    separator = max(timed, key=lambda each: len(timed[each]))
    rows, data = tables[separator], timed[separator] or [-1]
    example = rows.get(middle := data[len(data) // 2], [])
    header, column = _header({at: row for at, row in rows.items() if at < middle}, example)
    is_day = is_date(example[column]) and ":" not in example[column]
    clocks = [at for at, cell in enumerate(example) if is_day and re.match(r"\d\d?:\d\d", cell)]
    # A row whose time is mistyped is data too, so that it is reported and not skipped.
    start = next(at for at, row in rows.items() if at > header and (at in data or _has_number(row)))
    if header < 0:
        notes.append("There is no header, so the columns are named by their numbers.")
        columns = zip_longest(*(rows[at] for at in data))
        rows[header] = [f"column_{at}" if any(cells) else "" for at, cells in enumerate(columns, 1)]
    return Layout(separator, rows[header], example, [column, *clocks[:1]], start)


def _header(above: dict[int, Row], example: Row) -> tuple[int, int]:
    """The number of lines above the header, which is -1 if there is none, and the time column."""
    columns = [at for at, cell in enumerate(example) if is_time(cell)]
    for at, row in reversed(above.items()):
        named = [each for each in columns if each < len(row) and _TIME_HEADING.fullmatch(row[each])]
        if named and not any(map(is_date, row)):
            return at, named[0]
    # Under no telling heading, a large number is more likely a value.
    if (column := next((at for at in columns if not at or is_date(example[at])), None)) is None:
        raise OddmeterError(
            "found no rows of data. Expected a time column (Unix seconds or milliseconds, or dates such as "
            '2024-03-01 14:05) and a column for each series, headed name{label="value"} or name'
        )
    words = takewhile(lambda each: not any(map(is_time, each[1][column : column + 1])), above.items())
    ranks = [(sum(map(bool, row)), not _has_number(row), at) for at, row in words if any(row[1:])]
    return max(ranks)[-1] if ranks else -1, column


def _has_number(row: Row) -> bool:
    return any(cell[:1].isdigit() for cell in row)


def _rows(head: list[str], separator: str) -> dict[int, Row]:
    """Each row that has more than one cell, by the number of lines above it."""
    reader, rows, above = csv.reader(head, delimiter=separator, skipinitialspace=True), {}, 0
    with suppress(csv.Error):  # with the wrong separator, a long line is one cell that is past the size limit
        for cells in reader:
            row: Row = []
            for cell in map(str.strip, cells):
                # People type `up{a="1",b="2"}` without quotes around it, and later headings would shift.
                is_open = row and "{" in row[-1] and _OPEN_HEADING.fullmatch(row[-1])
                row.append(row.pop() + separator + cell if is_open else cell)
            if len(row) > 1 and any(row):
                rows[above] = row
            above = reader.line_num
    return rows
