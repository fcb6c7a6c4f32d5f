"""Read a leaf's votes, and find their modes by mean shift, with the CPU's seeds in its order."""

from typing import Any

import numpy as np
from numba import cuda

from bonecast.detection.cuda.block import THREADS, block_sum, on_gpu
from bonecast.detection.cuda.search import FOREGROUND
from bonecast.detection.forest.trees import OFFSET_ZERO, VOTE_OFFSET, VOTE_WEIGHT
from bonecast.detection.mean_shift import SEEDS, STEPS, WEIGHT


@on_gpu
def vote_share(area: float, tree_count: int) -> Any:
    """The square metres in one unit of a vote's weight, for a pixel that is surely a person's."""
    return np.float32(area / (255 * tree_count))


@on_gpu
def read_vote(leaf: np.ndarray, at: int, point: np.ndarray, share: Any) -> tuple[Any, ...]:
    """The x, y, z and weight of the vote at byte `at`, from a sample's x, y, z and foreground."""
    return (
        point[0] + _metres(leaf[at + VOTE_OFFSET]),
        point[1] + _metres(leaf[at + VOTE_OFFSET + 1]),
        point[2] + _metres(leaf[at + VOTE_OFFSET + 2]),
        point[FOREGROUND] * share * np.float32(leaf[at + VOTE_WEIGHT]),
    )


@on_gpu
def _metres(offset: int) -> Any:
    """Division gives the very bits of `trees.METRES`, which multiplying by 0.01 does not."""
    return (np.float32(offset) - np.float32(OFFSET_ZERO)) / np.float32(100)


_ZERO, _ONE = np.float32(0), np.float32(1)
_LEAP = 8  # weights that are loaded at once, in the search for the next seed


@on_gpu
def find_modes(votes: np.ndarray, radius: float, modes: np.ndarray) -> None:
    """Fill the rows of `modes` with x, y, z and density, strongest first, or with zeros.

    `votes` are rows of x, y, z and weight. A vote that is used up stays in place without weight.
    The block may read `modes` as soon as this returns.
    """
    thread, sharpness = cuda.threadIdx.x, np.float32(1 / radius**2)
    for rank in range(thread, len(modes), THREADS):
        for column in range(4):
            modes[rank, column] = _ZERO
    cuda.syncthreads()
    for rank in range(len(modes)):
        best = _best_seed(votes, sharpness)
        if best[WEIGHT] <= 0:
            break
        for _ in range(STEPS):
            best = _shift(votes, best[0], best[1], best[2], sharpness)
        for n in range(thread, len(votes), THREADS):
            dx, dy, dz = votes[n, 0] - best[0], votes[n, 1] - best[1], votes[n, 2] - best[2]
            if (dx * dx + dy * dy + dz * dz) * sharpness <= _ONE:
                votes[n, WEIGHT] = _ZERO
        if thread == 0:
            _insert(modes, rank, best)
        cuda.syncthreads()


@on_gpu
def _best_seed(votes: np.ndarray, sharpness: Any) -> tuple[Any, Any, Any, Any]:
    """Every thread counts down the weights itself, so that they round as on the CPU."""
    own = _ZERO
    for n in range(cuda.threadIdx.x, len(votes), THREADS):
        own += votes[n, WEIGHT]
    stride = block_sum(_ZERO, _ZERO, _ZERO, own)[WEIGHT] / np.float32(SEEDS)
    due = stride / np.float32(2)
    best = (_ZERO, _ZERO, _ZERO, _ZERO)
    n = 0
    while n < len(votes):
        if n + _LEAP <= len(votes):
            later = due
            for ahead in range(_LEAP):
                later -= votes[n + ahead, WEIGHT]
            if later >= _ZERO:
                n, due = n + _LEAP, later
                continue
        weight = votes[n, WEIGHT]
        due -= weight
        if due < _ZERO < weight:
            due += stride
            found = _shift(votes, votes[n, 0], votes[n, 1], votes[n, 2], sharpness)
            if found[WEIGHT] > best[WEIGHT]:
                best = found
        n += 1
    return best


@on_gpu
def _shift(
    votes: np.ndarray, at_x: Any, at_y: Any, at_z: Any, sharpness: Any
) -> tuple[Any, Any, Any, Any]:
    sum_x = sum_y = sum_z = total = _ZERO
    for n in range(cuda.threadIdx.x, len(votes), THREADS):
        dx, dy, dz = votes[n, 0] - at_x, votes[n, 1] - at_y, votes[n, 2] - at_z
        weight = votes[n, WEIGHT] * max(_ONE - (dx * dx + dy * dy + dz * dz) * sharpness, _ZERO)
        sum_x += weight * dx
        sum_y += weight * dy
        sum_z += weight * dz
        total += weight
    sum_x, sum_y, sum_z, total = block_sum(sum_x, sum_y, sum_z, total)
    scale = _ONE / (total + np.float32(1e-20))
    return at_x + sum_x * scale, at_y + sum_y * scale, at_z + sum_z * scale, total


@on_gpu
def _insert(modes: np.ndarray, place: int, mode: tuple[Any, Any, Any, Any]) -> None:
    while place > 0 and modes[place - 1, WEIGHT] < mode[WEIGHT]:
        for column in range(4):
            modes[place, column] = modes[place - 1, column]
        place -= 1
    modes[place, 0], modes[place, 1], modes[place, 2], modes[place, WEIGHT] = mode
