"""What each mechanism of the core is worth: `seasonal` with that one switched off."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

SEASONAL = {"detectors": ["seasonal"]}
SEEDS = (1, 2)
HEADER = ["Without", "wsd", "kpi", "cloud", "Held, wsd", "False pages", "Held, kpi", "Situations wrong"]


def _none_of(hours: int) -> Any:
    return lambda values, *_: np.zeros((len(values), hours), bool)


def _no_scale(lost: str) -> dict[str, Any]:
    def without(thresholds: Any, routine: Any) -> tuple[Any, Any]:
        thresholds[:, resolve_name(f"oddmeter_models.evidence:{lost}")] = np.inf
        return thresholds, routine

    return {"calibration.scales.Calibration": without}


# A constant is set before any kernel is compiled with it. A dotted name is patched.
WITHOUT: dict[str, dict[str, Any]] = {
    "Nothing": {},
    "The logarithm": {"forecast.profile.LOG_OFFSET": 1e6, "calibration.scales.MOST_WIDENING": 1},
    "The daily profile": {"forecast.decomposition.Decomposition.beats": lambda self, *_: self.error < 0},
    "The weekend": {"forecast.decomposition.LEAST_WEEK": np.inf},
    "Steady trends": {"forecast.decomposition.STEADY": np.nan},
    "Allowance at edges": {"forecast.profile.EDGE": 1e9},
    "Rhythms": {"forecast.rhythm.CHANCE": 0},
    "Restarts": {"forecast.restarts.FALL": np.nan},
    "The step scale": _no_scale("STEP"),
    "The abrupt scale": _no_scale("ABRUPT"),
    "The gradual scale": _no_scale("GRADUAL"),
    "The slow scale": _no_scale("SLOW"),
    "Returns": {"RETURN": 1e-9},
    "Daily routine": {"calibration.tail.ROUTINE": 0},
    "Weekly jobs": {"calibration.routines.weekly_jobs": _none_of(168)},
    "Events of still series": {"calibration.routines.standing_still": _none_of(24)},
    "Minor shifts": {"calibration.scales.MOST_WIDENING": 1},
    "Tighter dips": {"calibration.scales.DIP": 1},
    "Widening with noise": {"NOISE_PACE": 0.0},
    "Holding an episode": {"RELEASE": 1e9},
    "The test for drift": {"DRIFT": np.inf},
}


def row(title: str) -> list[str]:
    """In a process of its own. One that sets a constant also needs a cache of kernels of its own."""
    with TemporaryDirectory() as cache:
        own_cache = {"NUMBA_CACHE_DIR": cache} if any("." not in name for name in WITHOUT[title]) else {}
        output = subprocess.check_output([sys.executable, "-m", __name__, title], env=os.environ | own_cache)
    return [title, *json.loads(output)]


def _measure(changes: dict[str, Any]) -> list[str]:
    with ExitStack() as patches:
        for name, value in changes.items():
            target = f"oddmeter_models.{name}" if "." in name else f"oddmeter_models.constants.{name}"
            patches.enter_context(patch(target, value))
        from benchmarks.accuracy import lasting, ours
        from benchmarks.accuracy.corpus import Corpus

        corpora = map(Corpus.load, ("wsd", "kpi", "cloud"))
        page_f1 = [f"{each.page_f1(ours.scores_of(each, **SEASONAL).score):.3f}" for each in corpora]
        wsd, kpi = (lasting.ours(name, 1, **SEASONAL) for name in ("wsd", "kpi"))
        wrong = sum(len(ours.situations(seed, **SEASONAL)[1]) for seed in SEEDS)
    return [*page_f1, f"{wsd.held:.3f}", f"{wsd.false_pages:.2f}", f"{kpi.held:.3f}", str(wrong)]


if __name__ == "__main__":
    print(json.dumps(_measure(WITHOUT[sys.argv[1]])))
