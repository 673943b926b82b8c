"""The findings in words, for the terminal and the report alike."""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from oddmeter.backtest.findings import Findings
from oddmeter.frame import Labels
from oddmeter.promql import format_series
from oddmeter.wording import format_number, printable, rough_duration


def counted(number: float, noun: str) -> str:
    text = format_number(number, 2)
    return f"{text} {noun}" if text == "1" or noun.endswith("s") else f"{text} {noun}s"


def score(number: float) -> str:
    """Three digits, so that 1.04 is not shown as the threshold itself."""
    return f"{number:.2f}" if number < 10 else format_number(number)


def short_labels(findings: Findings, entity: int) -> Labels:
    labels = findings.scored.labels[entity]
    return {name: labels[name] for name in sorted(labels.keys() & findings.distinguishing_labels)}


def series_name(findings: Findings, entity: int, short: bool = False) -> str:
    labels = short_labels(findings, entity) if short else findings.scored.labels[entity]
    return printable(format_series(labels).removesuffix("{}") or findings.dataset.watch.name)


def moment(findings: Findings, column: int) -> str:
    time = findings.scored.start + column * findings.scored.step
    local = datetime.fromtimestamp(time, ZoneInfo(findings.dataset.watch.timezone))
    return f"{local:%a} {local.day} {local:%b %H:%M}"


def length(findings: Findings, first: int, last: int) -> str:
    return rough_duration((last - first + 1) * findings.scored.step)


def origin(findings: Findings) -> str:
    source = findings.dataset.origin
    return source.name if isinstance(source, Path) else source.display_url


def headline(findings: Findings) -> str:
    sampled = findings.dataset.population > len(findings.scored.keys)
    return f"{'About ' if sampled else ''}{counted(findings.outcome.per_week, 'page')} a week"


def basis(findings: Findings) -> str:
    dataset, scored, found = findings.dataset, findings.scored, findings.outcome.pages
    series = counted(dataset.population, "series")
    if dataset.population > len(scored.keys):
        series = f"a sample of {format_number(len(scored.keys))} of {series}"
    fleet = f", {len(found.fleet)} of them for many series at once" if len(found.fleet) else ""
    return (
        f"The alert rule would have sent {counted(found.count, 'page')} in "
        f"{rough_duration(scored.end - scored.start)} for {series}{fleet}, "
        f"after learning from the {rough_duration(scored.start - dataset.frame.block.start)} before."
    )


def advice(findings: Findings) -> str | None:
    if findings.advice is None or findings.wanted_per_week is None:
        return None
    wanted = findings.wanted_per_week
    rate = counted(findings.by_sensitivity[findings.advice].per_week, "page")
    text = (
        f"For at most {counted(wanted, 'page')} a week, set sensitivity: {findings.advice:g} ({rate} a week)."
    )
    if 0 < wanted < findings.weight:
        text += (
            f" One page in this run counts as {format_number(findings.weight, 2)} a week, which is too "
            "coarse for that rate: score a longer range, or more of the series."
        )
    return text + " That is an estimate: confirm it with --sensitivity."


def notes(findings: Findings) -> list[str]:
    text = list(findings.dataset.notes)
    if findings.unscored:
        text.append(
            f"{counted(findings.unscored, 'series')} got no score: too few points, or over max_series."
        )
    if findings.young:
        text.append(f"{counted(findings.young, 'series')} had no model yet and got cautious scores.")
    if findings.scored.advice:
        text.append(findings.scored.advice)
    return [printable(note) for note in text]
