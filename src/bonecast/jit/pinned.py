"""Call a kernel without working out its arguments' types again."""

from collections.abc import Callable
from typing import Any

import numba


class Pinned:
    """For a kernel whose every call has the types of the first, which nothing checks.

    Numba takes 6 microseconds to recognise a network's weights, which is an eighth of the follower.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._entry: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._entry is None:
            self._entry = self._kernel.compile(tuple(map(numba.typeof, arguments)))
        return self._entry(*arguments)
