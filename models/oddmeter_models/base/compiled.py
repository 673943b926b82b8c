"""Decorators for numba kernels.

A compiled kernel holds the constants and the kernels that it uses, but numba's cache checks only its own
file, and outlives an upgrade. So here the cache is tied to all of this package's source.
"""

import hashlib
from collections.abc import Callable
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _source_of(entry: Traversable) -> bytes:
    if entry.is_dir():
        return b"".join(map(_source_of, sorted(entry.iterdir(), key=lambda each: each.name)))
    return entry.read_bytes() if entry.name.endswith(".py") else b""


_SOURCE_HASH = hashlib.sha256(_source_of(files("oddmeter_models"))).digest()


def kernel(function: Function, **options: bool) -> Function:
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled._cache._cache_file._source_stamp = _SOURCE_HASH
    return cast(Function, compiled)


def uncounted(function: Function) -> Function:
    """A kernel that counts no references to arrays, which at each node of a tree would outweigh the work.

    It cannot allocate, and may return an array only to another uncounted kernel.
    """
    return kernel(function, _nrt=False, forceinline=True, no_cfunc_wrapper=True)
