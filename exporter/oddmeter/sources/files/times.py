"""A time column to Unix seconds: epochs, spreadsheet serial days, ISO and local dates."""

import math
import re
from functools import partial

import numpy as np
import polars as pl

from oddmeter.sources.files.table import Hints, refuse

SERIAL_DAYS = (25_569, 73_051)  # a spreadsheet's numbers for 1970 and 2100
EPOCH_SECONDS = (1e8, 1e11)  # outside these years, 1973 to 5138, a number is in a finer unit or no time

_PART = r"\d\d?|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"(?i)^(?:[a-z]+,? +)??(\d{{4}}|{_PART})[-/. ]+({_PART})[-/., ]+(\d{{1,4}})(?:[T,\s]+(\d\d?:.*))?$"
_DAYS = {
    "dmy": ["%d-%m-%y", "%d-%m-%Y"],
    "mdy": ["%m-%d-%y", "%m-%d-%Y"],
    "plain": ["%d-%B-%y", "%d-%B-%Y", "%B-%d-%Y", "%Y-%m-%d"],
}
_ZONE = r"(?i):.*(Z|UTC|GMT|[-+]\d)"
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")


def is_date(cell: str) -> bool:
    return bool(re.match(_DATE, cell))


def is_time(cell: str) -> bool:
    number = float(cell.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d*)?([Ee]\+?\d+)?", cell) else 0
    return number >= EPOCH_SECONDS[0] or SERIAL_DAYS[0] <= number < SERIAL_DAYS[1] or is_date(cell)


def parse_times(cells: pl.Series, lines: pl.Series, hints: Hints, notes: list[str]) -> tuple[pl.Series, bool]:
    """Seconds, and whether they are those of a local clock."""
    example, check = next(filter(is_time, cells)), partial(refuse, cells, lines)
    unlike = "is not a time in a known form. Write all times alike, such as 2024-03-01 14:05:00+01:00"
    if not is_date(example):
        numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
        check(numbers.is_null(), unlike)
        if (typical := float(np.median(numbers))) < SERIAL_DAYS[1]:
            check(~numbers.is_between(*SERIAL_DAYS), "is not a spreadsheet's date, as the others are")
            return ((numbers - SERIAL_DAYS[0]) * 86400).round(), True
        seconds = numbers / 1000.0 ** max(math.log(typical / EPOCH_SECONDS[0], 1000) // 1, 0)
        check(~seconds.is_between(*EPOCH_SECONDS), "is not a Unix time in the unit of the others")
        return seconds, False
    zoned = bool(re.search(_ZONE, example))
    mixed = cells.str.contains(_DATE) & (cells.str.contains(_ZONE) != zoned)
    check(mixed, f"and {example!r} must both state an offset from UTC, or neither")
    text = cells.str.replace(_DATE, "$1-$2-$3|$4").str.replace(r"\|$", "|0:00").str.replace(",", ".")
    text = text.str.replace(r"(?i)(UTC|GMT)?([-+][\d:]+)( UTC)?$", "$2").str.replace("(?i)Z|UTC|GMT", "+00")
    orders: list[str] = [hints.date_order] if hints.date_order else ["dmy", "mdy"]
    orders = orders if re.match(r"\d\d?-\d\d?-", text[cells.index_of(example) or 0]) else ["plain"]
    readings = {order: _strptime(text, _DAYS[order], zoned) for order in orders}
    # Of two readings of 01/02/2024, the wrong one scatters the rows over months.
    faults = {
        order: (each.null_count(), (each // 86400).diff().abs().sum()) for order, each in readings.items()
    }
    order = min(faults, key=faults.__getitem__)
    if len(faults) > 1:
        fix = "may have the day or the month first. Pass --date-order dmy or --date-order mdy"
        check((readings["dmy"] != readings["mdy"]) & (faults["dmy"] == faults["mdy"]), fix)
        notes.append(
            f"Dates were read {'day' if order == 'dmy' else 'month'} first; --date-order changes that."
        )
    check(readings[order].is_null(), unlike)
    return readings[order], not zoned


def from_local(
    cells: pl.Series, lines: pl.Series, local: pl.Series, series: pl.Series, zone: str, notes: list[str]
) -> pl.Series:
    """The hour that the clocks repeat in autumn is told apart by the order of each series' rows."""
    notes.append(f"Times state no offset, so they were read as {zone}; --timezone changes that.")
    clock = (local * 1000).round().cast(pl.Datetime("ms")).dt
    earlier, later = (
        clock.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.epoch("ms") / 1000
        for which in ("earliest", "latest")
    )
    refuse(
        cells, lines, earlier.is_null(), f"never came in {zone}, as the clocks went forward. Check --timezone"
    )
    direction = 1 if local[0] <= local[-1] else -1
    first, second = (earlier, later)[::direction]
    rows, at = pl.DataFrame({"series": series, "at": local * direction}), pl.col("at")
    passed = rows.select((at <= at.cum_max().shift()).over("series").fill_null(False)).to_series()
    seconds = second.zip_with(passed, first)
    if rows.with_columns(at=seconds * direction).select((at.diff().over("series") < 0).any()).item():
        fix = f"came twice in {zone}, and the rows are not in order. Export the times in UTC"
        refuse(cells, lines, earlier != later, fix)
    return seconds


def _strptime(text: pl.Series, days: list[str], zoned: bool) -> pl.Series:
    formats = (f"{day}|{clock}{' %#z' * zoned}" for day in days for clock in _CLOCKS)
    distinct = text.unique()
    parsable = pl.lit(distinct.str.replace(r"\|24:", "|23:"))  # ISO 8601 may end a day with 24:00
    moments = pl.select(pl.coalesce(parsable.str.to_datetime(each, strict=False) for each in formats))
    seconds = moments.to_series().dt.epoch("us") / 1e6 + distinct.str.count_matches(r"\|24:") * 3600
    return text.replace_strict(distinct, seconds)
