"""Solve the normal equations of a fit in which each frame is tied to the two before it."""

import numpy as np

from bonecast.jit import inline, kernel


def solve_banded(blocks: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The `x` of `A x = right`, for a positive definite, block-pentadiagonal `A`.

    Args:
        blocks: `(frames, n, 3, n)`. `blocks[t, :, k]` is the block of `A` in the rows of frame `t`
            and the columns of frame `t - 2 + k`. It is overwritten.
        right: `(frames, n)`.
    """
    frames, size = right.shape
    rows = np.ascontiguousarray(blocks, dtype=float).reshape(frames * size, 3 * size)
    solution = np.concatenate([np.zeros(2 * size), right.ravel()])
    _factorize(rows, size)
    _substitute(rows, size, solution)
    return solution[2 * size :].reshape(frames, size)


@inline
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for n in range(len(first)):
        total += first[n] * second[n]
    return total


@kernel
def _factorize(rows: np.ndarray, size: int) -> None:
    """Replace the lower triangle by its Cholesky factor."""
    for row in range(len(rows)):
        frame, diagonal = row // size, 2 * size + row % size
        start = max(2 - frame, 0) * size
        rows[row, :start] = 0
        for column in range(start, diagonal + 1):
            other, shift = (frame - 2) * size + column, (2 - column // size) * size
            rest = rows[row, column] - _dot(rows[row, :column], rows[other, shift : shift + column])
            rows[row, column] = (
                np.sqrt(rest) if other == row else rest / rows[other, shift + column]
            )


@kernel
def _substitute(factor: np.ndarray, size: int, values: np.ndarray) -> None:
    """Forward, then back substitution. `values` starts with two frames of zeros."""
    for row in range(len(factor)):
        first, diagonal = row - row % size, 2 * size + row % size
        known = _dot(factor[row, :diagonal], values[first : first + diagonal])
        values[first + diagonal] = (values[first + diagonal] - known) / factor[row, diagonal]
    for row in range(len(factor) - 1, -1, -1):
        first, diagonal = row - row % size, 2 * size + row % size
        solved = values[first + diagonal] = values[first + diagonal] / factor[row, diagonal]
        for column in range(diagonal):
            values[first + column] -= factor[row, column] * solved
