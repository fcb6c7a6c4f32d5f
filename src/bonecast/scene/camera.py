"""Camera intrinsics."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bonecast.system.errors import BonecastError

MAX_SIDE = 4096


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A depth camera. Pixel centres lie at whole numbers; x is right, y down and z forward.

    Args:
        width, height: The image's size in pixels, at most 4096 each.
        fx, fy: Focal lengths in pixels.
        cx, cy: The principal point in pixels.
        distortion: Nothing, or 4, 5 or 8 of OpenCV's `k1 k2 p1 p2 k3 k4 k5 k6`.
        max_radius: The greatest `hypot(x, y) / z` for which the lens model holds, if it has one.
        fisheye: Whether the lens follows OpenCV's fisheye model (equidistant, or Kannala-Brandt).
            Then `distortion` is nothing, or that model's `k1 k2 k3 k4`.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    max_radius: float | None = None
    fisheye: bool = False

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
        if not isinstance(self.fisheye, bool):
            raise BonecastError(f"the camera's fisheye is {self.fisheye!r}; give true or false")
        if self.fisheye and len(terms) > 4:
            raise BonecastError(
                f"the fisheye camera's distortion has {len(terms)} terms; give k1 k2 k3 k4"
            )
        object.__setattr__(self, "distortion", tuple(_finite("distortion", k) for k in terms))
        if self.max_radius is not None and _finite("max_radius", self.max_radius) <= 0:
            raise BonecastError("the camera's max_radius is not positive; leave it out")

    @staticmethod
    def preset(name: str, width: int | None = None, height: int | None = None) -> "Camera":
        """The typical camera of a sensor in `PRESETS`, scaled to any size of the same shape."""
        if name not in PRESETS:
            raise BonecastError(f"there is no preset {name!r}; give one of {', '.join(PRESETS)}")
        if width is None or height is None:
            return PRESETS[name][0]
        for camera in sorted(PRESETS[name], key=lambda camera: camera.width != width):
            if camera.width * height == camera.height * width:
                return camera.resized(width, height)
        sizes = " or ".join(f"{camera.width}x{camera.height}" for camera in PRESETS[name])
        raise BonecastError(
            f"the preset {name!r} is for {sizes}, but the image is {width}x{height}; "
            "give `camera` with this image's own intrinsics"
        )

    @staticmethod
    def from_matrix(
        matrix: ArrayLike,
        width: int,
        height: int,
        distortion: ArrayLike = (),
        fisheye: bool = False,
    ) -> "Camera":
        """From OpenCV's 3x3 matrix `[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]`, and its terms."""
        try:
            numbers, terms = (
                np.asarray(one, float).ravel().tolist() for one in (matrix, distortion)
            )
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) != 9 or numbers[6:] != [0, 0, 1]:
            raise BonecastError(
                "the camera matrix is not 3x3 with a last row of 0 0 1; "
                "list it by rows for OpenCV and ROS, and by columns for Open3D"
            )
        fx, _, cx, _, fy, cy, *_ = numbers
        lens: dict[str, Any] = {"distortion": terms if any(terms) else (), "fisheye": fisheye}
        return Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, **lens)

    @property
    def matrix(self) -> np.ndarray:
        """OpenCV's 3x3 matrix."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of the same view at another size."""
        across, down = width / self.width, height / self.height
        fx, cx = self.fx * across, self.cx * across + (across - 1) / 2
        fy, cy = self.fy * down, self.cy * down + (down - 1) / 2
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def project(self, points: ArrayLike) -> np.ndarray:
        """The pixels `(..., 2)`, as column and row, at which points `(..., 3)` appear."""
        points = np.asarray(points, dtype=float)
        ray = points[..., :2] / points[..., 2:]
        if self.fisheye:
            ray = _map_radius(ray, np.arctan)
        return self._distort(ray) * (self.fx, self.fy) + (self.cx, self.cy)

    def pixels_of(self, points: ArrayLike) -> np.ndarray:
        """`project`, but NaN for points behind the camera or beyond the lens's rim."""
        points = np.asarray(points, dtype=float)
        is_shown = points[..., 2:] > 0
        if self.max_radius:
            off_axis = np.linalg.norm(points[..., :2], axis=-1, keepdims=True)
            is_shown &= off_axis <= self.max_radius * points[..., 2:]
        return self.project(np.where(is_shown, points, np.nan))

    def back_project(self, pixels: ArrayLike, depths: ArrayLike) -> np.ndarray:
        """The points `(..., 3)` at `pixels` with these depths along z. A depth of 0 gives NaN."""
        z = np.asarray(depths, dtype=float)[..., None]
        return self.rays(pixels) * np.where(z > 0, z, np.nan)

    def rays(self, pixels: ArrayLike) -> np.ndarray:
        """The points `(..., 3)` at depth 1 that appear at `pixels`; NaN beyond the lens's rim."""
        target = (np.asarray(pixels, dtype=float) - (self.cx, self.cy)) / (self.fx, self.fy)
        ray = self._undistort(target) if any(self.distortion) else target
        if self.fisheye:
            ray = _map_radius(ray, lambda angle: np.where(angle < np.pi / 2, np.tan(angle), np.nan))
        if self.max_radius:
            ray = np.where((ray * ray).sum(-1, keepdims=True) <= self.max_radius**2, ray, np.nan)
        return np.concatenate([ray, np.ones_like(ray[..., :1])], axis=-1)

    def pixel_grid(self) -> np.ndarray:
        """Column and row of every pixel, `(height, width, 2)`."""
        return np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=-1)

    def _distort(self, ray: np.ndarray) -> np.ndarray:
        """Apply the distortion terms to `(..., 2)` slopes, or for a fisheye to angles."""
        if not any(self.distortion):
            return ray
        if self.fisheye:
            terms = (*self.distortion[::-1], 1)
            return ray * np.polyval(terms, (ray * ray).sum(axis=-1, keepdims=True))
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
                if not (np.abs(miss) > 1e-9).any():  # that step left only rounding errors
                    break
            converged = np.abs(self._distort(ray) - target).max(axis=-1) < 1e-6
            unfolded = (_cross(by_x, by_y) > 0) & ((ray * target).sum(axis=-1) >= 0)
        return np.where((converged & unfolded)[..., None], ray, np.nan)


def _map_radius(vectors: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Vectors `(..., 2)` in the same directions, with a function applied to their lengths."""
    radius = np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return vectors * (function(radius) / radius)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise BonecastError(f"the camera's {name} is {value!r}; give a finite number")
    return float(value)


def _typical(size: tuple[int, int], *pinhole: float, **lens: Any) -> Camera:
    fx, fy, cx, cy = pinhole
    return Camera(width=size[0], height=size[1], fx=fx, fy=fy, cx=cx, cy=cy, **lens)


_AZURE_LENS = {
    "distortion": (0.54794, -0.020971, 0, 0, -0.002652, 0.889679, 0.08613, -0.01391),
    "max_radius": 1.74,
}
_D435 = [
    _typical((848, 480), 423, 423, 423.5, 239.5),
    _typical((640, 480), 390.4, 390.4, 319.5, 239.5),
    _typical((640, 360), 319.1, 319.1, 319.5, 179.5),
]

PRESETS = {
    "azure-nfov": [_typical((640, 576), 504.6, 504.7, 332.8, 348.8, **_AZURE_LENS)],
    "azure-wfov": [_typical((1024, 1024), 504.6, 504.7, 524.8, 528.8, **_AZURE_LENS)],
    "d415": [_typical((1280, 720), 1005, 1005, 639.5, 359.5)],
    "d435": _D435,
    "d435-color": [
        _typical((848, 480), 615, 615, 423.5, 239.5),
        _typical((640, 480), 615, 615, 319.5, 239.5),
        _typical((1280, 720), 920, 920, 639.5, 359.5),
    ],
    "d435-depth": _D435,
    "itop": [_typical((320, 240), 1 / 0.0035, 1 / 0.0035, 160, 120)],
    "kinect1": [_typical((640, 480), 571.3, 571.3, 319.5, 239.5)],
    "kinect2": [
        _typical((512, 424), 365.5, 365.5, 254.9, 205.4, distortion=(0.091, -0.268, 0, 0, 0.095))
    ],
    "primesense": [_typical((640, 480), 525, 525, 319.5, 239.5)],
    "tum": [_typical((640, 480), 525, 525, 319.5, 239.5)],
}
"""Typical cameras by sensor, one for each shape of image. Single units differ by a few percent."""
