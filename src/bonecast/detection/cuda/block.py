"""How GPU kernels are compiled, and what the threads of a block do together.

Every thread of the block must call `prefix_sum` and `block_sum`, which are barriers.
"""

from typing import Any

import numpy as np
from numba import config, cuda, types

THREADS = 4 if config.ENABLE_CUDASIM else 128
"""In a block; a power of two. The simulator spends a Python thread on each."""

# Shared memory is sized at launch: these 4-byte words come first, then a kernel's own.
_RUNS = max(THREADS // 16, 1)  # the partial sums of each of `block_sum`'s four
_PARTIALS = 4 * THREADS
RESERVED = _PARTIALS + 4 * _RUNS

gpu_kernel: Any = cuda.jit(cache=True)
on_gpu: Any = cuda.jit(device=True)


def shared_bytes(own_words: int = 0) -> int:
    return 4 * (RESERVED + own_words)


@on_gpu
def thread_range(count: int) -> tuple[int, int]:
    """This thread's start and end among `count` items, so that thread order is item order."""
    length = (count + THREADS - 1) // THREADS
    start = cuda.threadIdx.x * length
    return start, min(start + length, count)


@on_gpu
def prefix_sum(count: int) -> tuple[int, int]:
    """The sum of `count` over the threads before this one, and over all of them."""
    counts, thread = cuda.shared.array(0, types.int32), cuda.threadIdx.x
    counts[thread] = count
    cuda.syncthreads()
    before = total = 0
    for other in range(THREADS):
        if other == thread:
            before = total
        total += counts[other]
    cuda.syncthreads()
    return before, total


@on_gpu
def block_sum(x: Any, y: Any, z: Any, weight: Any) -> tuple[Any, Any, Any, Any]:
    """Four `float32` sums over the block. Every thread and every run gets the same bits."""
    sums, thread = cuda.shared.array(0, types.float32), cuda.threadIdx.x
    sums[thread], sums[THREADS + thread] = x, y
    sums[2 * THREADS + thread], sums[3 * THREADS + thread] = z, weight
    cuda.syncthreads()
    if thread < 4 * _RUNS:
        total, first = np.float32(0), thread // _RUNS * THREADS + thread % _RUNS
        for n in range(0, THREADS, _RUNS):
            total += sums[first + n]
        sums[_PARTIALS + thread] = total
    cuda.syncthreads()
    x = y = z = weight = np.float32(0)
    for at in range(_PARTIALS, _PARTIALS + _RUNS):
        x, y = x + sums[at], y + sums[at + _RUNS]
        z, weight = z + sums[at + 2 * _RUNS], weight + sums[at + 3 * _RUNS]
    return x, y, z, weight
