"""How much training may run at once, and the memory that it takes. Sizes are in bytes."""

import os

import joblib

from oddmeter.config.schema import Watch
from oddmeter.training.archive import CHUNK_POINTS
from oddmeter_models.fitting import BATCH_POINTS

MOST_CORES = 8  # each holds a batch, and further threads only wait for the interpreter
READERS = 2  # of a large history: the server works on one query while the answer to another is decoded
SMALL_FIT = 150 * 2**20  # fits that hold less may run side by side
BACKLOG = 8  # small fits that must wait for each further process, which takes seconds to start

_PER_LIMIT = 2000
_PER_FETCHED_POINT = 35
_PER_FITTED_POINT = 170


def training_cores() -> int:
    """Those of the container's CPU limit, unless `OMP_NUM_THREADS` says how many."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(given), 1) if given.isdecimal() else min(int(joblib.cpu_count()), MOST_CORES)


def model_bytes(watch: Watch) -> int:
    """For each entity."""
    return watch.recipe.bytes_per_entity + (_PER_LIMIT if watch.limit else 0)


def fit_bytes(watch: Watch, entities: int, samples: int, cores: int) -> int:
    """The model exists twice: as fitted, and on its way to the exporter. A refit adds what it carries on."""
    carried = sum(each.bytes_for(watch.recipe.features) for each in watch.recipe.detectors)
    fetching = _PER_FETCHED_POINT * min(samples, min(cores, READERS) * CHUNK_POINTS)
    fitting = _PER_FITTED_POINT * min(samples, cores * BATCH_POINTS)
    return entities * (2 * model_bytes(watch) + carried) + max(fetching, fitting)


def is_small(watch: Watch, entities: int) -> bool:
    return fit_bytes(watch, entities, entities * watch.columns * (watch.history // watch.step), 1) < SMALL_FIT
