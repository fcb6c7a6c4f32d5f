"""How every kernel is compiled."""

import logging
import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for use in kernels. Their results stand in for `int`, which NumPy's own types may not.
int8: Any = np.int8
int32: Any = np.int32
int64: Any = np.int64

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first use, cache the result on disk, and run without the GIL."""
    compile_ = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    # Numba names the cache after the function, and checks only the function's own file. Kernels
    # also bake in other files' helpers and constants, which an update may change.
    name = function.__qualname__
    function.__qualname__ = f"{name}_{sources_digest(Path(__file__).parent)}"
    compiled = compile_(function)
    function.__qualname__ = compiled.__qualname__ = name
    return cast(Function, compiled)


@cache
def sources_digest(package: Path) -> str:
    """A checksum of the files that hold kernels, and of those that they import from."""
    texts = {path: path.read_bytes() for path in sorted(package.rglob("*.py"))}
    paths = {path for path, text in texts.items() if b"bonecast.jit" in text}
    for path in list(paths):
        for module in re.findall(r"^from bonecast\.([\w.]+)", texts[path].decode(), re.MULTILINE):
            paths.add(package / f"{module.replace('.', '/')}.py")
    return f"{zlib.crc32(b''.join(text for path, text in texts.items() if path in paths)):08x}"


def inline(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    compile_ = numba.njit(inline="always", fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compile_(function))


@cache
def announce_compiling() -> None:
    """From now on, say so once if a kernel is not in the cache."""
    event.register("numba:compile", _Announcer())


class _Announcer(event.Listener):
    _said = False

    def on_start(self, compilation: Any) -> None:
        is_ours = compilation.data["dispatcher"].py_func.__module__.startswith("bonecast.")
        if is_ours and not self._said:
            self._said = True
            logging.getLogger("bonecast").warning(
                "Compiling Bonecast's kernels for this processor. "
                "It takes up to a minute, and later runs reuse them."
            )

    def on_end(self, compilation: Any) -> None:
        pass
