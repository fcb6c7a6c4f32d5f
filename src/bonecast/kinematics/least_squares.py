"""Least squares over time, where each frame is tied to the two before it."""

import numpy as np
from numpy.typing import ArrayLike

from bonecast.jit import kernel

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

    def since(self, start: int) -> "Quadratic":
        """A copy without the frames before `start`."""
        later = Quadratic(self.right[start:].shape)
        later.bands[:], later.right[:] = self.bands[:, start:], self.right[start:]
        return later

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

    def minimum(self) -> np.ndarray:
        """The values that cost least."""
        frames = len(self.right)
        bands, values = self.bands.reshape(3, frames, -1).copy(), self.right.copy()
        _solve(bands, values.reshape(frames, -1))
        return values


@kernel
def _solve(bands: np.ndarray, values: np.ndarray) -> None:
    """Solve a pentadiagonal system for each column, in place, by Gaussian elimination."""
    frames, count = values.shape
    for t in range(frames):
        for lag in range(1, min(3, frames - t)):
            for n in range(count):
                factor = bands[lag, t + lag, n] / bands[0, t, n]
                bands[0, t + lag, n] -= factor * bands[lag, t + lag, n]
                values[t + lag, n] -= factor * values[t, n]
                if lag == 2:
                    bands[1, t + 2, n] -= factor * bands[1, t + 1, n]
    for t in range(frames - 1, -1, -1):
        for lag in range(1, min(3, frames - t)):
            for n in range(count):
                values[t, n] -= bands[lag, t + lag, n] * values[t + lag, n]
        for n in range(count):
            values[t, n] /= bands[0, t, n]
