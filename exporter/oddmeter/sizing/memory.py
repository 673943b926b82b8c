"""Resident memory in bytes. The constants are fitted to measurements of `oddmeter run` on Linux."""

from collections.abc import Iterable, Sequence

from oddmeter.config.schema import Config, Watch
from oddmeter.training import capacity

_PROCESS = 205 * 2**20  # Python and its libraries
_COMPILER = 55 * 2**20  # numba keeps about 130 MiB on the first start after an install, and none later
_DONUT = 30 * 2**20  # the parts of scipy that ROCKA uses
_MODEL_SLACK = 1.2  # what the allocator keeps of a model that was replaced
_PER_INPUT = 4000  # labels, and a tick's arrays
_PER_OUTPUT = 100
_PER_TASK, _PER_DONUT_TASK = 100_000, 350_000  # however few series it has


def for_process(watches: Iterable[Watch]) -> int:
    return _PROCESS + _COMPILER + _DONUT * any(map(_uses_donut, watches))


def for_scoring(watch: Watch, entities: int, published: int) -> int:
    per_entity = _MODEL_SLACK * capacity.model_bytes(watch) + _PER_INPUT * len(watch.features)
    per_task = _PER_DONUT_TASK if _uses_donut(watch) else _PER_TASK
    return int(entities * per_entity) + published * _PER_OUTPUT + _tasks(watch) * per_task


def for_training(watch: Watch, entities: int, samples: int) -> int:
    data = capacity.fit_bytes(watch, entities, samples, capacity.training_cores())
    return _PROCESS + _DONUT * _uses_donut(watch) + data


def for_all_training(config: Config, each: Sequence[int]) -> int:
    """From what `each` fit takes. Small ones run side by side, if there are many."""
    units = sum(map(_tasks, config.watches))
    at_once = min(
        capacity.training_cores(), config.prometheus.max_concurrent_queries, 1 + units // capacity.BACKLOG
    )
    small = _PROCESS + _DONUT * any(map(_uses_donut, config.watches)) + capacity.SMALL_FIT
    return max(*each, at_once * min(max(each), small))


def _tasks(watch: Watch) -> int:
    return watch.partition.count if watch.partition else 1


def _uses_donut(watch: Watch) -> bool:
    return any(detector.type == "donut" for detector in watch.recipe.detectors)
