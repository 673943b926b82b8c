"""Decorators for numba kernels.

numba's cache notices a change only in a kernel's own file: after editing a kernel that others call,
delete the `*.nbi` files under `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: bool) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))


def uncounted(function: Function) -> Function:
    """A kernel that counts no references to arrays, which at each node of a tree would outweigh the work.

    It cannot allocate, and may return an array only to another uncounted kernel.
    """
    return kernel(function, _nrt=False, forceinline=True, no_cfunc_wrapper=True)
