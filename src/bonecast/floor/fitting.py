"""Planes in a depth frame.

A plane is linear in nearness, 1 / depth, which is also where the noise of most cameras is even.
So a plane here is three numbers `p` with `nearness = p @ (x / z, y / z, 1)`. That is its normal,
pointing away from the camera, divided by its distance.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame

UPRIGHT = np.array([0.0, 1.0, 0.0])
"""Down, in the axes of a level camera."""

_SAMPLES_A_RADIAN = 70
_MOST_SAMPLES = 12_000
_FARTHEST = 10.0  # metres
_LEAST_NOISE = 1.2e-3  # about that of Kinect v1
_BAND = 4  # standard deviations from a plane, beyond which a reading is not on it
_GUESSES, _VOTERS = 150, 500
_TRACE = 1e-9 * np.eye(3)  # so that any moments have an inverse
_SAMPLES_A_RIPPLE = 12  # neighbouring readings err together, so they count for fewer


@dataclass(frozen=True)
class Plane:
    """A plane, the covariance of its three terms, and the mask of the readings on it."""

    terms: np.ndarray
    covariance: np.ndarray
    on: np.ndarray


def coarse_depth(frame: DepthFrame) -> np.ndarray:
    """A copy of the frame's millimetres on a grid of at most about 12,000 pixels."""
    step = _grid(frame.camera)[0]
    return frame.millimetres[step // 2 :: step, step // 2 :: step].copy()


class Readings:
    """The readings in a frame's `coarse_depth`.

    Attributes:
        down: A unit vector in the camera's axes, which points roughly to the floor.
        rays, nearness: `(n, 3)` and `(n,)`.
        slopes: How fast nearness grows across the image towards `down`.
        noise: The standard deviation of nearness.
        grid_size: How many readings a frame without holes would give.
    """

    def __init__(self, camera: Camera, coarse: np.ndarray, down: np.ndarray = UPRIGHT) -> None:
        roll = np.arctan2(down[0], down[1])
        self.down, self._downhill = down, np.array([np.sin(roll), np.cos(roll), 0])
        rays, depth = _grid(camera)[1], coarse / 1000
        self._known = known = (depth > 0) & (depth < _FARTHEST) & np.isfinite(rays[..., 0])
        nearness = 1 / np.where(known, depth, np.nan)
        slopes = np.full(nearness.shape, np.nan)
        slopes[1:-1] = (nearness[2:] - nearness[:-2]) / (rays[2:, :, 1] - rays[:-2, :, 1])
        if roll:
            sideways = np.full(nearness.shape, np.nan)
            steps = rays[:, 2:, 0] - rays[:, :-2, 0]
            sideways[:, 1:-1] = (nearness[:, 2:] - nearness[:, :-2]) / steps
            slopes = np.sin(roll) * sideways + np.cos(roll) * slopes
        slopes = _local_mean(slopes, least=1)
        # Column by column, which makes choosing and weighting rays several times as fast.
        self.rays = rays.reshape(-1, 3).T.compress(known.reshape(-1), axis=1).T
        self.nearness, self.slopes = nearness[known], slopes[known]
        self.noise = _noise(nearness)
        self.grid_size = known.size

    def points(self, plane: Plane) -> np.ndarray:
        """The readings on a plane, `(n, 3)` in the camera's axes."""
        return (self.rays.T.compress(plane.on, axis=1) / self.nearness[plane.on]).T

    def planes(
        self, free: np.ndarray, allows: Callable[[np.ndarray], np.ndarray], least: float, tries: int
    ) -> Iterator[Plane]:
        """Planes among the `free` readings with at least `least` on them, roughly largest first.

        Args:
            allows: Says which of the planes `(..., 3)` are wanted.
        """
        rng = np.random.default_rng(0)
        for _ in range(tries):
            if np.count_nonzero(free) < least:
                return
            guess = self._guess(rng, np.flatnonzero(free), allows)
            if guess is None:
                return
            plane = self._refined(guess)
            free = free & ~self._near(plane.terms, self.noise)
            if np.count_nonzero(plane.on) >= least and allows(plane.terms):
                yield plane

    def _guess(
        self, rng: np.random.Generator, free: np.ndarray, allows: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | None:
        """The best of many planes through three readings each."""
        # A plane has one slope all over, so each trio draws on readings of like slope.
        free = free[np.argsort(self.slopes[free])]
        ranks = rng.random((_GUESSES, 1)) + rng.normal(0, 0.08, (_GUESSES, 3))
        trios = free[(np.abs(1 - np.abs(1 - ranks)) * (len(free) - 1)).astype(int)]
        trios = trios[np.abs(np.linalg.det(self.rays[trios])) > 1e-4]
        planes = np.linalg.solve(self.rays[trios], self.nearness[trios, None])[..., 0]
        planes = planes[allows(planes)]
        if not len(planes):
            return None
        voters = free[:: len(free) // _VOTERS + 1]
        rays, nearness, slopes = (
            own[voters].astype(np.float32) for own in (self.rays, self.nearness, self.slopes)
        )
        terms, scale = planes.astype(np.float32), np.float32(1 / (3 * self.noise))
        votes = np.maximum(1 - (terms @ (scale * rays.T) - scale * nearness) ** 2, 0)
        votes *= _alike(slopes, terms @ self._downhill[:, None].astype(np.float32))
        return planes[votes.sum(axis=1).argmax()]

    def _refined(self, terms: np.ndarray) -> Plane:
        """Least squares with Tukey's weights, in a band that follows the plane's own roughness."""
        spread, moments = self.noise, np.eye(3)
        for _ in range(4):
            on = self._solid(self._near(terms, spread))
            if not on.any():
                break
            rays, nearness = self.rays.T.compress(on, axis=1).T, self.nearness[on]
            for _ in range(2):
                misses = nearness - rays @ terms
                weighted = rays.T * np.maximum(1 - (misses / (_BAND * spread)) ** 2, 0) ** 2
                moments = weighted @ rays + _TRACE
                terms = np.linalg.solve(moments, weighted @ nearness)
            roughness = 1.3 * np.abs(misses).sum() / len(misses)
            spread = min(max(roughness, _LEAST_NOISE / 2), 3 * self.noise)
        return Plane(terms, np.linalg.inv(moments) * spread**2 * _SAMPLES_A_RIPPLE, on)

    def _near(self, terms: np.ndarray, spread: float) -> np.ndarray:
        close = np.abs(self.nearness - self.rays @ terms) < _BAND * spread
        return close & _alike(self.slopes, terms @ self._downhill)

    def _solid(self, chosen: np.ndarray) -> np.ndarray:
        """Those whose neighbours are mostly chosen too, unlike where a plane cuts other things."""
        grid = np.zeros(self._known.shape, dtype=np.uint8)
        grid[self._known] = chosen
        return chosen & (_box_sum(grid)[self._known] >= 5)


def _box_sum(grid: np.ndarray) -> np.ndarray:
    """Each cell plus its eight neighbours."""
    rows = grid.copy()
    rows[1:] += grid[:-1]
    rows[:-1] += grid[1:]
    total = rows.copy()
    total[:, 1:] += rows[:, :-1]
    total[:, :-1] += rows[:, 1:]
    return total


@lru_cache(maxsize=8)
def _grid(camera: Camera) -> tuple[int, np.ndarray]:
    crowded = (camera.width * camera.height / _MOST_SAMPLES) ** 0.5
    step = max(round(camera.fy / _SAMPLES_A_RADIAN), round(crowded), 1)
    columns, rows = (np.arange(step // 2, side, step) for side in (camera.width, camera.height))
    return step, camera.rays(np.stack(np.meshgrid(columns, rows), axis=-1))


def _noise(nearness: np.ndarray) -> float:
    """From how little nearness bends along rows in the flattest places."""
    bends = _local_mean(np.abs(nearness[:, :-6] - 2 * nearness[:, 3:-3] + nearness[:, 6:]), least=5)
    bends = bends[np.isfinite(bends)]
    return max(float(quantile(bends, 0.1)) * 0.8 if bends.size else 0, _LEAST_NOISE)


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """`np.quantile` along the last axis, but the nearest value, which is several times as fast."""
    rank = round(share * (values.shape[-1] - 1))
    return np.partition(values, rank)[..., rank]


def _local_mean(grid: np.ndarray, least: int) -> np.ndarray:
    """The mean of the finite cells around each cell; NaN where they are fewer than `least`."""
    finite = np.isfinite(grid)
    counts = _box_sum(finite.astype(np.uint8))
    return _box_sum(np.where(finite, grid, 0)) / np.where(counts >= least, counts, np.nan)


def _alike(slopes: np.ndarray, slope: np.ndarray) -> np.ndarray:
    return np.abs(slopes - slope) < np.maximum(0.5 * np.abs(slope), 0.15)
