"""Files with a row for each series and time, in which some columns name the series.

Remarks look just like names, and status codes look like values. What tells them apart is the cadence of the
rows: each series keeps its own, which mixing series spoils, and so does splitting one.
"""

import polars as pl

from oddmeter.frame import Labels
from oddmeter.sources.files.headings import parse_heading

_METRIC_COLUMNS = ("__name__", "_field", "metric", "series", "variable", "name")  # the likeliest first
_MOST_NAMING_COLUMNS = 12  # that are tried, of those with the fewest distinct values
_OFF_CADENCE = 0.25  # of the usual gap
_IRREGULAR = 0.05  # the share of rows off cadence past which even columns of numbers are tried
_INTERLEAVED = 1 / 3  # the share of rows that differ from the one before, where series alternate


def naming_columns(columns: pl.DataFrame, texts: list[str], times: pl.Series) -> list[str]:
    """Each candidate stays only if the series are worse off without it. A wide file has none."""
    is_irregular = _cadence(times.to_frame("time"), [], "time")["breaks"] > _IRREGULAR * len(times)
    distinct = {name: columns[name].n_unique() for name in (columns.columns if is_irregular else texts)}
    numbers = sorted(distinct.keys() - set(texts), key=lambda name: (distinct[name], int(name)))
    varying = (name for name in texts + numbers[:-1] if 1 < distinct[name] <= len(times) / 2)
    names = sorted(varying, key=distinct.__getitem__)[:_MOST_NAMING_COLUMNS]
    rows = times.to_frame("time").with_columns(columns[name] for name in names)
    for name in sorted(names, key=lambda name: (name in texts, -distinct[name])):
        others = [each for each in names if each != name]
        mixed, apart = _cadence(rows, others, name), _cadence(rows, names, name)
        keeps_cadence = apart["breaks"] < mixed["breaks"] + mixed["turns"] / 4
        alternates = keeps_cadence and mixed["turns"] > _INTERLEAVED * len(rows)
        are_names = name in texts and (alternates or apart["repeats"] < mixed["repeats"])
        names = names if are_names or 2 * apart["breaks"] < mixed["breaks"] else others
    if not names:
        return []
    # Other text describes the series too, if it never changes within one.
    varies = columns.group_by(names).agg(pl.col(each for each in texts if each not in names).n_unique() > 1)
    return sorted((name for name in varies.columns if name in names or not varies[name].any()), key=int)


def _cadence(rows: pl.DataFrame, by: list[str], candidate: str) -> dict[str, int]:
    """How many rows have the time of the one before, are first or off cadence, and differ in `candidate`."""
    gap, cell = pl.col("time").diff(), pl.col(candidate)
    breaks = ((gap - gap.median()).abs() >= _OFF_CADENCE * gap.median()).fill_null(True)
    series = rows.sort("time", maintain_order=True).group_by(by or pl.lit(0))
    counts = series.agg(
        repeats=(gap == 0).sum(), breaks=breaks.sum(), turns=cell.ne_missing(cell.shift()).sum()
    )
    return counts.select("repeats", "breaks", "turns").sum().row(0, named=True)


def group_rows(names: list[pl.Series], size: int, notes: list[str]) -> tuple[pl.Series, list[Labels]]:
    """The group of each row, and the cells that name each group, in the order of the file."""
    if not names:
        return pl.zeros(size, pl.Int64, eager=True), [{}]
    # A code such as 200 was read as the number 200.0.
    texts = {each.name: each.cast(pl.String).str.strip_chars(' "') for each in names}
    texts |= {each.name: texts[each.name].str.strip_suffix(".0") for each in names if each.dtype.is_float()}
    notes.append(f"Rows were sorted into series by {', '.join(map(repr, texts))}.")
    cells = pl.DataFrame(texts).fill_null("")
    rows = cells.to_struct("key").to_frame().with_row_index()
    groups = rows.select(pl.col("index").first().over("key").rank("dense") - 1).to_series()
    return groups, [*cells.filter(groups.is_first_distinct()).to_dicts()]


def labels_of(group: Labels, heading: str, alone: bool) -> Labels:
    """Beside a lone column of values, a column such as `metric` holds what would be the headings."""
    metrics = [name for each in _METRIC_COLUMNS for name in group if name.lower() == each and alone][:1]
    labels = {name: cell for name, cell in group.items() if cell and name not in metrics}
    return labels | dict(parse_heading(next((group[name] for name in metrics), "") or heading))
