"""Record a stream's work as a CUDA graph, which starts far sooner than Numba's launches do."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import config


def recorded(enqueue: Callable[[], None], stream: Any) -> Callable[[], None]:
    """What puts the same work on Numba's `stream` as `enqueue`, whose kernels have run before."""
    if config.ENABLE_CUDASIM:
        return enqueue
    from cuda.core import Stream

    borrowed = Stream.from_handle(int(stream))
    builder = borrowed.create_graph_builder().begin_building()
    try:
        enqueue()
    finally:
        builder.end_building()
    return partial(builder.complete().launch, borrowed)
