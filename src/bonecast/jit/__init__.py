"""How every kernel is compiled.

By default that is with `compiler` and `cache`, which reach into Numba. With `BONECAST_JIT=stock`,
or a Numba newer than they have been tested on, it is with plain `numba.njit`. That gives the same
skeletons but for rounding, and compiles them again in every process.
"""

import os
from collections.abc import Callable
from functools import cache as once
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import serialize

NEWEST_NUMBA = (0, 68)
IS_STOCK = os.environ.get("BONECAST_JIT") == "stock" or numba.version_info.short > NEWEST_NUMBA

if not IS_STOCK:
    from bonecast.jit.cache import KernelCache
    from bonecast.jit.compiler import Kernel

# A kernel calls this Python function to return an array. A Ctrl-C that came during the kernel would
# be raised in there, and come out as a SystemError. The cache is C code, which lets it wait.
if unpickle := getattr(serialize, "_numba_unpickle", None):
    serialize._numba_unpickle = once(unpickle)

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
}

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for use in kernels. Their results stand in for `int`, which NumPy's own types may not.
int8: Any = np.int8
int32: Any = np.int32
int64: Any = np.int64


def kernel(function: Function) -> Function:
    """Compile on first use, cache the result on disk, and run without the GIL."""
    compiled = _compiled(function)
    if not IS_STOCK:
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, _compiled(function, forceinline=True))


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    if IS_STOCK:
        return numba.njit(function, nogil=True, **_OPTIONS, **options)
    return Kernel(function, **_OPTIONS, **options)
