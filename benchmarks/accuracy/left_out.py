"""How the two margins travel: each source is scored with the pair that the other two favour."""

from collections.abc import Iterator
from itertools import product
from unittest.mock import patch

from joblib import Parallel, delayed

from benchmarks.accuracy import lasting
from benchmarks.accuracy.ablations import SEASONAL
from benchmarks.accuracy.corpus import MINUTELY, Corpus
from benchmarks.accuracy.ours import scores_of
from oddmeter_models.calibration import scales

SOURCES = ("wsd", "kpi", "cloud")
GRID = list(product((2.0, 2.3, 2.6, 2.9), (2.7, 3.2, 3.7)))
LEAST_HELD = 0.92
HEADER = ["Left out", "Point margin", "Level margin", "page_f1", "Held", "False pages a week"]

Figures = tuple[float, lasting.Held | None]


def rows(parallel: Parallel) -> Iterator[list[str]]:
    runs = list(product(GRID, SOURCES))
    figures = dict(zip(runs, parallel(delayed(_measure)(*run) for run in runs), strict=True))
    for source in SOURCES:
        margins = max(
            GRID, key=lambda each: _merit([figures[each, name] for name in SOURCES if name != source])
        )
        page_f1, held = figures[margins, source]
        faults = [f"{held.held:.3f}", f"{held.false_pages:.2f}"] if held else ["", ""]
        yield [source, *map(str, margins), f"{page_f1:.3f}", *faults]


def _merit(figures: list[Figures]) -> tuple[bool, float]:
    """Holding lasting faults with few false pages comes first, and then page_f1."""
    results = [held for _, held in figures if held]
    holds = all(each.held >= LEAST_HELD and each.false_pages <= lasting.MOST_FALSE_PAGES for each in results)
    return holds, sum(page_f1 for page_f1, _ in figures)


def _measure(margins: tuple[float, float], name: str) -> Figures:
    with patch.multiple(scales, POINT_MARGIN=margins[0], LEVEL_MARGIN=margins[1]):
        corpus = Corpus.load(name)
        held = lasting.ours(name, 1, **SEASONAL) if name in MINUTELY else None
        return corpus.page_f1(scores_of(corpus, **SEASONAL).score), held
