"""Cells to numbers, however they were formatted: decimal commas, grouped digits, units."""

import re

import polars as pl

from oddmeter.errors import OddmeterError
from oddmeter.sources.files.table import place, refuse

_CONVINCING_LEAD = 100  # cells that fit only one decimal mark: certainty against time

_MISSING = (
    r"(?i)^(|-+|\u2013|\u2014|n/?a|nan|null|none|undefined|no data|#.*|[-+]?(inf|infinity|∞)(\s.*|%)?)$"
)
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_MARKS = {"point": (".", r"[,\s'\u2019]"), "comma": (",", r"[.\s'\u2019]")}  # and what groups thousands
_NUMBER = {
    decimal: r"^(?P<sign>[-+]?)(?P<currency>\p{Sc}?)\s*(?P<digits>-?"
    rf"(?:(?:[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[Ee][-+]?\d+)?)"
    r"(?P<suffix>\s*[\p{L}\p{Sc}%°/]\D*|)$"
    for decimal, (mark, grouping) in _MARKS.items()
}

# The units that Grafana scales as it formats, so that one column holds both `950 ms` and `1.2 s`.
_SI = {"n": 1e-9, "µ": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BINARY = {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", start=1)}
_PREFIXED = ("B", "b", "B/s", "b/s", "Bs", "bps", "p/s", "Hz", "W", "Wh", "V", "A", "J")
_SECONDS = {"ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_LONG_SECONDS = {"min": 60.0, "hour": 3600.0, "day": 86400.0, "week": 604800.0, "year": 31536000.0}
_SHORT = {"K": 1e3, "k": 1e3, "M": 1e6, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12, "Quadr": 1e15}
_COUNTS = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}

_UNITS = {
    **{prefix + base: (size, base) for prefix, size in (_SI | _BINARY).items() for base in _PREFIXED},
    **{unit: (size, "s") for unit, size in _SECONDS.items()},
    **{unit + plural: (size, "s") for unit, size in _LONG_SECONDS.items() for plural in ("", "s")},
    **{unit: (size, "") for unit, size in _SHORT.items()},
}


def find_decimal(columns: list[pl.Series], lines: pl.Series, separator: str) -> str:
    lead, unclear = 0, None
    for cells in (each for each in columns if each.dtype == pl.String):
        point, comma = (_tidy(cells).str.contains(pattern) for pattern in _NUMBER.values())
        if abs(lead := lead + int(point.sum()) - int(comma.sum())) >= _CONVINCING_LEAD:
            break
        # Between commas, 1.234 is as a program wrote it.
        if (either := point & cells.str.contains(r",\d" if separator == "," else r"[.,]\d")).any():
            unclear = unclear or place(cells, lines, either)
    if unclear and not lead:
        raise OddmeterError(
            f"{unclear} may have a decimal mark or grouped thousands. Pass --decimal point or --decimal comma"
        )
    return "comma" if lead < 0 else "point"


def holds_text(cells: pl.Series, decimal: str) -> bool:
    """Words, and no number. A word among numbers is a fault."""
    if cells.dtype != pl.String:
        return False
    for part in (cells.head(10), cells.unique()):
        if _tidy(part).str.contains(_NUMBER[decimal]).any():
            return False
    return not _tidy(part).str.contains(_MISSING).all()


def parse_numbers(cells: pl.Series, lines: pl.Series, decimal: str) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    mark, grouping = _MARKS[decimal]
    plain = cells.str.replace_many([",", "."], [".", ","]) if decimal == "comma" else cells
    numbers = plain.str.strip_chars().cast(pl.Float64, strict=False)
    if cells.filter(numbers.is_null()).str.contains(_MISSING).all():
        return numbers
    sign, currency, digits, suffix = _tidy(cells).str.extract_groups(_NUMBER[decimal]).struct.unnest()
    plain = sign + digits.str.replace_all(grouping, "").str.replace(f"[{mark}]", ".")
    numbers = plain.cast(pl.Float64, strict=False)
    wrong = numbers.is_null() & ~_tidy(cells).str.contains(_MISSING)
    other_mark = cells.str.contains(_NUMBER["comma" if decimal == "point" else "point"])
    refuse(cells, lines, wrong & other_mark, f"is not a number with a decimal {decimal}. Check --decimal")
    refuse(cells, lines, wrong, "is not a number. Correct or empty the cell")
    # Having no unit counts as a unit, so that the typo `12O` is not read as 12 of something. 0 fits any.
    written = (currency + "#" + suffix).set(numbers == 0, None)
    scales = {each: _scale_of(*each.split("#", 1)) for each in written.drop_nulls().unique()}
    units = written.replace_strict({each: unit for each, (_, unit) in scales.items()}, default=None)
    if len({unit for _, unit in scales.values()}) > 1:
        first = place(cells, lines, units.is_not_null())
        fix = "Correct it, or export plain numbers: in Grafana, switch off 'Formatted data'"
        refuse(cells, lines, units != units.drop_nulls()[0], f"is not in the unit of {first}. {fix}")
    sizes = written.replace_strict({each: size for each, (size, _) in scales.items()}, default=1.0)
    return (numbers * sizes).alias(cells.name)


def _scale_of(currency: str, suffix: str) -> tuple[float, str]:
    """The factor to the base unit, and that unit. An unknown unit is its own base."""
    count = re.fullmatch(r"([KMBT])(?:\s+(.+))?", suffix)  # as in `1.2K req/s` and `$3B`
    if count and (count[2] or currency):
        return _COUNTS[count[1]], currency + (count[2] or "")
    unit = suffix.strip().replace("\N{GREEK SMALL LETTER MU}", "µ")
    size, base = _UNITS.get(unit, (1.0, unit))
    return size, currency + base


def _tidy(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars(' \t"\N{NO-BREAK SPACE}').str.replace("\N{MINUS SIGN}", "-")
    return text.str.to_lowercase().replace_strict(_TRUTHS, default=text)
