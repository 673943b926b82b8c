"""The rows of the accuracy table."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from benchmarks.accuracy import peers
from benchmarks.accuracy.corpus import JOINED, SETS, SINGLE, Corpus
from benchmarks.accuracy.ours import ONE_FIT, scores_of
from oddmeter_models.base.block import Floats

PAPER_STEPS, PAPER_SAMPLES = 2000, 32  # at 5,000 and 1,024 these rows would take longer than all the rest


@dataclass(frozen=True)
class Figures:
    page_f1: float
    paper_f1: float
    wrong_pages: tuple[int, int]  # a peer's are at its best threshold
    best_page_f1: float | None = None  # for peers
    blame: tuple[int, int] | None = None  # for oddmeter on joined sets
    beside_shifts: float | None = None  # the same


@dataclass(frozen=True)
class Ours:
    title: str
    settings: dict[str, Any] = field(default_factory=dict)
    sets: tuple[str, ...] = SETS

    def measure(self, name: str) -> Figures:
        corpus = Corpus.load(name)
        scores = scores_of(corpus, **self.settings)
        score = scores.score
        figures = Figures(corpus.page_f1(score), corpus.paper_f1(score), corpus.wrong_pages(score))
        if name not in JOINED:
            return figures
        blame = corpus.blame(score, scores.contribution.argmax(axis=1))
        return replace(figures, blame=blame, beside_shifts=corpus.page_f1_beside_shifts(score))


@dataclass(frozen=True)
class Peer:
    title: str
    score: Callable[[Corpus], Floats]
    sets: tuple[str, ...] = SETS

    def measure(self, name: str) -> Figures:
        corpus = Corpus.load(name)
        scores = self.score(corpus)
        best = corpus.best_threshold(scores)
        wrong, best_f1 = corpus.wrong_pages(scores, best), corpus.page_f1(scores, best)
        return Figures(corpus.page_f1(scores), corpus.paper_f1(scores), wrong, best_f1)


def _alone(detector: str, sets: tuple[str, ...] = SETS) -> Ours:
    return Ours(f"`{detector}` alone", {"detectors": [detector]}, sets)


def _paper(title: str, **options: Any) -> Ours:
    donut = {"type": "donut", "variant": "paper", "training_steps": PAPER_STEPS, "samples": PAPER_SAMPLES}
    return Ours(title, {"detectors": [donut | options], "retrain": ONE_FIT}, ("kpi",))


METHODS: dict[str, Ours | Peer] = {
    "default": Ours("**oddmeter, the default**"),
    "seasonal": _alone("seasonal"),
    "donut": _alone("donut", SINGLE),
    "gaussian": _alone("gaussian"),
    "rrcf": _alone("rrcf"),
    "no-mcmc": Ours(
        "The default with `mcmc: 0`",
        {"detectors": ["seasonal", {"type": "donut", "mcmc": 0}]},
        ("kpi", "cloud", "short"),
    ),
    "paper": _paper(f"Donut as in the paper (one fit, {PAPER_STEPS:,} steps, {PAPER_SAMPLES} samples)"),
    "paper-no-m-elbo": _paper("The same without M-ELBO", m_elbo=False),
    "paper-no-injection": _paper("The same without missing data injection", injection=0),
    "paper-no-mcmc": _paper("The same without MCMC imputation", mcmc=0),
    "median": Peer("Rolling median, 3 x its 99th percentile (one fit)", peers.rolling_median),
    "median-daily": Peer("The same, refitted daily", partial(peers.rolling_median, refit=True)),
    "krcf": Peer("`krcf`, mean + 3 sigma", peers.random_cut_forest),
    "z-score": Peer("z-score above 2.5", peers.z_score),
    "isolation": Peer("Isolation Forest, 99.9th percentile (one fit)", peers.isolation_forest),
    "textbook": Peer("Textbook Gaussian, 99.9th percentile", peers.textbook_gaussian, JOINED),
}
