"""Telling the user about compiling."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache as once
from time import monotonic
from typing import Any

from numba.core import event

from bonecast.jit import IS_STOCK

_BETWEEN_LINES = 2.0  # seconds
_log = logging.getLogger(__name__)
_share: float | None = None


def share_compiled() -> float | None:
    """How far, from 0 to 1, the workers are with what this process waits for. None if nothing."""
    return _share


@contextmanager
def showing_progress() -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done."""
    global _share
    _announce()
    _share, said = 0.0, monotonic()

    def show(share: float) -> None:
        global _share
        nonlocal said
        _share = share
        if share < 1 and monotonic() - said > _BETWEEN_LINES:
            said = monotonic()
            _log.warning(f"Compiling: {int(100 * share)}%")

    try:
        yield show
    finally:
        _share = None


@once
def announce_compiling() -> None:
    """From now on, say so once if a kernel is not in the cache."""
    event.register("numba:compile", _Announcer())


@once
def _announce() -> None:
    later = "on stock Numba every run does so" if IS_STOCK else "later runs reuse them"
    _log.warning(
        f"Compiling Bonecast's kernels for this processor. It takes some seconds, and {later}."
    )


class _Announcer(event.Listener):
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("bonecast."):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass
