"""From the text of a CSV file to its series, whether it has a column for each or rows for each."""

import io
from contextlib import suppress
from itertools import islice

import polars as pl

from oddmeter.errors import OddmeterError
from oddmeter.sources.files.headings import marks_incidents, parse_heading
from oddmeter.sources.files.layout import Layout, find_layout
from oddmeter.sources.files.long_format import group_rows, labels_of, naming_columns
from oddmeter.sources.files.numbers import find_decimal, holds_text, parse_numbers
from oddmeter.sources.files.table import Hints, Table
from oddmeter.sources.files.times import from_local, parse_times

HEAD_LINES = 50  # the data must start within these
_INFLUX_COLUMNS = ("result", "table", "_start", "_stop")  # about the query, and not the series


def read_csv(content: bytes, hints: Hints, notes: list[str]) -> Table:
    layout = find_layout([line.decode() for line in islice(io.BytesIO(content), HEAD_LINES)], notes)
    cells = _data_rows(_cells(content, layout, hints), notes)
    stamps, lines = cells["stamp"].alias(""), cells["line"]
    times, are_local = parse_times(stamps, lines, hints, notes)
    columns, is_influx = {}, "_time" in layout.headings
    for at, heading in enumerate(layout.headings):
        if at in layout.time_columns or (is_influx and heading in _INFLUX_COLUMNS):
            continue
        if heading:
            columns[str(at)] = cells[str(at)].alias(heading)
        elif cells[str(at)].cast(pl.String).str.contains(r"\d").any():
            notes.append("A column of numbers was left out, as it has no heading.")
    decimal = hints.decimal or find_decimal(list(columns.values()), lines, layout.separator)
    texts = [key for key, column in columns.items() if holds_text(column, decimal)]
    tags = [key for key, column in columns.items() if column.name != "_value"]
    names = tags if len(tags) < len(columns) else naming_columns(cells[list(columns)], texts, times)
    groups, named = group_rows([columns.pop(key) for key in names], len(cells), notes)
    values = []
    for key, column in columns.items():
        if key in texts and not (marks_incidents(parse_heading(column.name)) and column.n_unique() > 1):
            notes.append(f"The column {column.name!r} was left out, as it holds text.")
        else:
            values.append(parse_numbers(column, lines, decimal))
    if are_local:
        times = from_local(stamps, lines, times, groups, hints.timezone, notes)
    labels = [labels_of(group, column.name, len(values) == 1) for group in named for column in values]
    return Table(labels, values, pl.DataFrame({"group": groups, "time": times, "line": lines}))


def _cells(content: bytes, layout: Layout, hints: Hints) -> pl.DataFrame:
    """Columns by number, `stamp` and `line`. Plain numbers are read as such, which is twice as quick."""
    width, example = len(layout.headings), pl.Series(layout.example)
    attempts: list[set[int]] = [set()]
    by_a_program = layout.separator == "," and not example.str.contains(",").any()
    if hints.decimal == "point" or (by_a_program and not hints.decimal):
        plain = (example == "") | example.cast(pl.Float64, strict=False).is_not_null()
        attempts.insert(0, set(plain.arg_true()) - {*layout.time_columns, width})
    for numeric in attempts:
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(
                content,
                has_header=False,
                separator=layout.separator,
                skip_lines=layout.lines_above_data,
                schema={str(at): pl.Float64 if at in numeric else pl.String for at in range(width + 1)},
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
            ).with_row_index("line", layout.lines_above_data + 1)
            break
    else:
        unpaired = (at for at, line in enumerate(io.BytesIO(content), 1) if line.count(b'"') % 2)
        raise OddmeterError(f'line {next(unpaired, 1)}: a " is out of place. Remove it')
    if len(beyond := cells["line"].filter(cells[str(width)].str.strip_chars() != "")):
        raise OddmeterError(
            f"line {beyond[0]} has more cells than the header, which has {width}. "
            f"Head every column, and quote any cell that holds a {layout.separator!r}"
        )
    parts = (pl.col(str(at)).str.strip_chars(' "') for at in layout.time_columns)
    return cells.with_columns(stamp=pl.concat_str(parts, separator=" ").fill_null(""))


def _data_rows(cells: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """All but the rows with neither time nor number, and a footer such as `Total`."""
    if (timed := cells["stamp"].str.contains(r"^\d|\d:\d\d|\d{4}$")).all():
        return cells
    has_number = pl.any_horizontal(pl.exclude("line").cast(pl.String).str.contains(r"^\W*\d"))
    untimed = cells.filter(~timed).filter(has_number).select("line", "stamp")
    in_footer = pl.col("line") > cells["line"].filter(timed)[-1]
    for line, stamp in untimed.filter(in_footer).head(3).rows():
        notes.append(f"Line {line} {stamp!r} was left out, as it has no time.")
    return cells.filter(timed | cells["line"].is_in(untimed.filter(~in_footer)["line"].to_list()))
