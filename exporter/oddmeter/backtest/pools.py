"""The threads of a backtest. The kernels and numpy release the GIL, and threads copy no data."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from oddmeter.training.capacity import training_cores


class Pools(NamedTuple):
    """Work in each pool waits for work in the next, so a single one could deadlock."""

    watches: Executor
    fits: Executor
    batches: Executor


@contextmanager
def thread_pools() -> Iterator[Pools]:
    """There is a watch more than there are cores, since one is often waiting for Prometheus."""
    cores = training_cores()
    pools = Pools(*map(ThreadPoolExecutor, (cores + 1, cores, cores)))
    try:
        yield pools
    finally:
        for pool in pools:
            pool.shutdown(wait=False, cancel_futures=True)
