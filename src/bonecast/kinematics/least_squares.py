"""Least squares over time, where each frame is tied to the two before it."""

import numpy as np
from numpy.typing import ArrayLike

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


_SHORTEST_STEP = 0.002  # seconds, which keeps the equations well conditioned


class Differences:
    """Finite differences at `(n,)` rising times, which need not be evenly spaced.

    Attributes:
        velocity: `(n - 1, 2)`, the factors of each two frames in a row.
        acceleration: `(n - 2, 3)`, those of each three.
    """

    def __init__(self, times: np.ndarray) -> None:
        steps = np.maximum(np.diff(times), _SHORTEST_STEP)
        self.velocity = np.column_stack([-1 / steps, 1 / steps])
        early, late = 2 / (steps[:-1] + steps[1:]) / (steps[:-1], steps[1:])
        self.acceleration = np.column_stack([early, -early - late, late])


def differentiate(factors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Apply one of the `Differences` to `(n, 20, 3)` values."""
    count, width = factors.shape
    return np.sum([factors[:, k, None, None] * values[k : k + count] for k in range(width)], axis=0)


class Quadratic:
    """The cost `x A x / 2 - right x` of `(n, 20, 3)` values `x`, built up from weighted squares.

    Attributes:
        bands: `(3, n, 20, 3)`. `bands[lag, t]` is the entry of `A` for frames `t` and `t - lag`.
        right: `(n, 20, 3)`.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.bands, self.right = np.zeros((3, *shape)), np.zeros(shape)

    def pull(self, weights: np.ndarray, targets: ArrayLike) -> None:
        """Add the squared distance from `targets`."""
        self.bands[0] += weights
        self.right += weights * targets

    def penalize(self, weights: np.ndarray, factors: np.ndarray) -> None:
        """Add the square of one of the `Differences`."""
        count, width = factors.shape
        for late in range(width):
            for early in range(late + 1):
                product = (factors[:, late] * factors[:, early])[:, None, None]
                self.bands[late - early, late : late + count] += weights * product

    def gradient(self, values: np.ndarray) -> np.ndarray:
        gradient = self.bands[0] * values - self.right
        for lag in (1, 2):
            gradient[lag:] += self.bands[lag, lag:] * values[:-lag]
            gradient[:-lag] += self.bands[lag, lag:] * values[lag:]
        return gradient

    def minimum(self) -> np.ndarray:
        """The values that cost least."""
        frames = len(self.right)  # the series are solved as one, end to end
        blocks = self.bands[::-1].reshape(3, frames, -1).T.reshape(-1, 1, 3, 1).copy()
        solution = solve_banded(blocks, self.right.reshape(frames, -1).T.reshape(-1, 1))
        return solution.reshape(-1, frames).T.reshape(self.right.shape)
