"""A backtest's result in words, for the terminal and the report alike."""

from pathlib import Path

import numpy as np

from oddmeter.backtest.accuracy import measure
from oddmeter.backtest.dataset import UNNAMED_WATCH
from oddmeter.backtest.result import Result, WatchRun
from oddmeter.incidents.notice import describe_bar
from oddmeter.wording import counted, format_number, printable, rough_duration


def headline(result: Result) -> str:
    sampled = any(run.dataset.population > len(run.scored.keys) for run in result.runs)
    return f"{'About ' * sampled}{counted(result.per_week, 'page')} a week"


def source(result: Result) -> str:
    first, *others = result.watches
    return f"{len(result.watches)} watches" if others else first.name.replace(UNNAMED_WATCH, "")


def origin(result: Result) -> str:
    origin = result.runs[0].dataset.origin
    return origin.name if isinstance(origin, Path) else origin.display_url


def basis(result: Result) -> str:
    scored = sum(len(run.scored.keys) for run in result.runs)
    population = sum(run.dataset.population for run in result.runs)
    series = f"a sample of {format_number(scored)} of " * (population > scored) + counted(
        population, "series"
    )
    learnt = max(run.scored.start - run.dataset.frame.block.start for run in result.runs)
    lesser = sum(not incident.pages for incident in result.ledger.incidents.values())
    return (
        f"oddmeter would have sent {counted(len(result.notifications), 'page')} in "
        f"{rough_duration(result.end - result.start)} for {series}, "
        f"after learning from the {rough_duration(learnt)} before."
    ) + f" {counted(lesser, 'lesser incident')} would have fired as info." * bool(lesser)


def bar(result: Result) -> str | None:
    return describe_bar(result.pager.bar, result.alerting.pages_per_week)


def accuracy(result: Result) -> str | None:
    if (found := measure(result)) is None:
        return None
    text = (
        f"It paged for {found.caught} of {counted(found.incidents, 'known incident')} "
        f"(recall {found.caught / found.incidents:.0%})"
    )
    if found.pages:
        text += (
            f", and {found.justified} of {counted(found.pages, 'page')} came during one "
            f"(precision {found.justified / found.pages:.0%})"
        )
    unpaged = found.alarmed - found.caught
    return f"{text}." + f" {unpaged} more scored above 1, but too briefly or under the bar." * bool(unpaged)


def notes(result: Result) -> list[str]:
    """A note that holds for every watch is given once."""
    watches: dict[str, list[str]] = {}
    for run in result.runs:
        for note in _notes(run):
            watches.setdefault(note, []).append(run.dataset.watch.name)
    return [
        printable(note if len(names) == len(result.runs) else f"{', '.join(names)}: {note}")
        for note, names in watches.items()
    ]


def _notes(run: WatchRun) -> list[str]:
    text, is_scored = list(run.dataset.notes), ~np.isnan(run.scored.scores.score).all(axis=1)
    if young := int(np.count_nonzero(run.scored.scores.young & is_scored)):
        text.append(f"{counted(young, 'series')} had no model yet and got cautious scores.")
    return [*text, run.scored.advice] if run.scored.advice else text
