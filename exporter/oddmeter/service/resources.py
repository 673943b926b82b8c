"""Keeping native libraries within the process's share of cores and memory."""

import ctypes
import os

from threadpoolctl import threadpool_limits

from oddmeter.training.capacity import training_cores

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from malloc.h
_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def share_out_cores() -> int:
    """Keep this process and its children to one native thread, as their work already runs side by side.

    Left alone, each library takes a thread for every core of the node. Returns the cores for training.
    """
    cores = training_cores()
    os.environ.update(dict.fromkeys(_VARIABLES, "1"))  # for libraries that are yet to be loaded
    threadpool_limits(1)
    return cores


def keep_freed_memory() -> None:
    """glibc would give each batch's arrays back, and faulting them in again adds a quarter to a fit."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 16 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
        mallopt(_M_TOP_PAD, 64 * 2**20)  # the size of a thread's heap, which is then kept too


def trim_memory() -> None:
    """glibc keeps what a burst of work has freed, in a pool for each thread, unless it is asked."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
