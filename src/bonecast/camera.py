"""Camera intrinsics."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from bonecast.errors import BonecastError

MAX_SIDE = 4096


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A depth camera. Pixel centres lie at whole numbers; x is right, y down and z forward.

    Args:
        width, height: The image's size in pixels, at most 4096 each.
        fx, fy: Focal lengths in pixels.
        cx, cy: The principal point in pixels.
        distortion: Nothing, or 4, 5 or 8 of OpenCV's `k1 k2 p1 p2 k3 k4 k5 k6`.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for name in ("width", "height", "fx", "fy", "cx", "cy"):
            object.__setattr__(self, name, _finite(name, getattr(self, name)))
        for name in ("width", "height"):
            side = getattr(self, name)
            if side != int(side) or not 1 <= side <= MAX_SIDE:
                raise BonecastError(
                    f"the camera's {name} is {side:g}; give a whole number from 1 to {MAX_SIDE}"
                )
            object.__setattr__(self, name, int(side))
        for name, side in (("fx", self.width), ("fy", self.height)):
            if getattr(self, name) < side / 10:  # wider than 157 degrees
                raise BonecastError(
                    f"the camera's {name} is {getattr(self, name):g}, too short for {side} pixels; "
                    "give the focal length in pixels, not in millimetres or as a fraction"
                )
        terms = self.distortion
        if not isinstance(terms, tuple | list | np.ndarray) or len(terms) not in (0, 4, 5, 8):
            raise BonecastError(
                "the camera's distortion is not a list of 4, 5 or 8 numbers; "
                "give OpenCV's k1 k2 p1 p2 [k3 [k4 k5 k6]]"
            )
        object.__setattr__(self, "distortion", tuple(_finite("distortion", k) for k in terms))

    def project(self, points: ArrayLike) -> np.ndarray:
        """The pixels `(..., 2)`, as column and row, at which points `(..., 3)` appear."""
        points = np.asarray(points, dtype=float)
        bent = self._distort(points[..., :2] / points[..., 2:])
        return bent * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self, pixels: ArrayLike) -> np.ndarray:
        """The points `(..., 3)` at depth 1 that appear at `pixels`; NaN beyond the lens's rim."""
        target = (np.asarray(pixels, dtype=float) - (self.cx, self.cy)) / (self.fx, self.fy)
        ray = self._undistort(target) if any(self.distortion) else target
        return np.concatenate([ray, np.ones_like(ray[..., :1])], axis=-1)

    def pixel_grid(self) -> np.ndarray:
        """Column and row of every pixel, `(height, width, 2)`."""
        return np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=-1)

    def _distort(self, ray: np.ndarray) -> np.ndarray:
        if not any(self.distortion):
            return ray
        k1, k2, p1, p2, k3, k4, k5, k6 = (*self.distortion, 0, 0, 0, 0)[:8]
        x, y = ray[..., 0], ray[..., 1]
        r2 = x * x + y * y
        gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        bent_x = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
        bent_y = y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
        return np.stack([bent_x, bent_y], axis=-1)

    def _undistort(self, target: np.ndarray) -> np.ndarray:
        """Newton's method, with the Jacobian from finite differences."""
        ray, nudge = target, 1e-6
        with np.errstate(all="ignore"):
            for _ in range(10):
                bent = self._distort(ray)
                by_x, by_y = (
                    (self._distort(ray + step) - bent) / nudge for step in np.eye(2) * nudge
                )
                miss = target - bent
                step = np.stack([_cross(miss, by_y), _cross(by_x, miss)], axis=-1)
                ray = ray + step / _cross(by_x, by_y)[..., None]
            converged = np.abs(self._distort(ray) - target).max(axis=-1) < 1e-6
            unfolded = (_cross(by_x, by_y) > 0) & ((ray * target).sum(axis=-1) >= 0)
        return np.where((converged & unfolded)[..., None], ray, np.nan)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise BonecastError(f"the camera's {name} is {value!r}; give a finite number")
    return float(value)
