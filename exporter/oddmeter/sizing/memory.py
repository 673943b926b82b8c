"""Resident memory in bytes. The constants are fitted to measurements of `oddmeter run` on Linux."""

from collections.abc import Iterable

from oddmeter.config.schema import Watch
from oddmeter.training.archive import CHUNK_POINTS

_PROCESS = 205 * 2**20  # Python and its libraries
_COMPILER = 55 * 2**20  # numba keeps about 130 MiB on the first start after an install, and none later
_DONUT = 30 * 2**20  # the parts of scipy that ROCKA uses
_MODEL_SLACK = 1.2  # what the allocator keeps of a model that was replaced
_PER_INPUT = 11_000  # labels, and the blocks that warming up passes through
_PER_OUTPUT = 100
_PER_LIMIT = 2000
_PER_TRAINING_POINT = 35  # of those held at once


def for_process(watches: Iterable[Watch]) -> int:
    return _PROCESS + _COMPILER + _DONUT * any(map(_uses_donut, watches))


def for_scoring(watch: Watch, entities: int, published: int) -> int:
    per_entity = _MODEL_SLACK * _model_bytes(watch) + _PER_INPUT * len(watch.features)
    return int(entities * per_entity) + published * _PER_OUTPUT


def for_training(watch: Watch, entities: int, samples: int) -> int:
    """At its peak the model exists twice: as fitted, and on its way to the exporter."""
    data = 2 * entities * _model_bytes(watch) + _PER_TRAINING_POINT * min(samples, CHUNK_POINTS)
    return _PROCESS + _DONUT * _uses_donut(watch) + data


def _model_bytes(watch: Watch) -> int:
    return watch.recipe.bytes_per_entity + (_PER_LIMIT if watch.limit else 0)


def _uses_donut(watch: Watch) -> bool:
    return any(detector.type == "donut" for detector in watch.recipe.detectors)
