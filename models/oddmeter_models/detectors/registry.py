"""The table of detectors. Each is imported when first used, so a watch loads only its own.

`seasonal` is not here: it is the baseline, which every watch has.
"""

from pkgutil import resolve_name

from oddmeter_models.constants import POINTS
from oddmeter_models.detectors.contract import Detector
from oddmeter_models.options import Recipe

DETECTORS = {
    "donut": "oddmeter_models.detectors.donut.detector:Donut",
    "gaussian": "oddmeter_models.detectors.gaussian.detector:Gaussian",
    "rrcf": "oddmeter_models.detectors.rrcf.detector:Rrcf",
}


def build_detectors(recipe: Recipe) -> dict[str, Detector]:
    listed = (options for options in recipe.detectors if options.type != "seasonal")
    return {options.type: resolve_name(DETECTORS[options.type])(recipe, options) for options in listed}


def lookback(detectors: dict[str, Detector]) -> int:
    return max([POINTS, *(detector.lookback for detector in detectors.values())])
