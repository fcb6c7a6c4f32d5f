"""Depth frames as points with normals, and what one camera's frame says of another's points."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bonecast.geometry.rotations import unit
from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame

_FOCAL = 150  # pixels, to about which frames are thinned
_FARTHEST = 6.0  # metres; beyond it, depth is too noisy and warped to place a camera by
_REACH = 2  # thinned pixels on each side from which a normal is taken
_GRAZING = 0.3  # the cosine under which a surface is seen too obliquely, or is an edge


class Thinned(NamedTuple):
    """Every few rows and columns of a frame."""

    camera: Camera
    millimetres: np.ndarray

    @classmethod
    def of(cls, frame: DepthFrame) -> "Thinned":
        step = _step(frame.camera)
        return cls(frame.camera, frame.millimetres[::step, ::step].copy())


class Surface:
    """A thinned frame in its camera's axes.

    Attributes:
        points, normals: `(pixels, 3)`. Normals face the camera.
        usable: The indices of the pixels that have both.
    """

    def __init__(self, thinned: Thinned) -> None:
        self._camera, depth = thinned.camera, thinned.millimetres / np.float32(1000)
        self._shape, rays = depth.shape, _rays(thinned.camera)
        points = rays * np.where(depth > 0, depth, np.nan)[..., None]
        r, normals = _REACH, np.full(points.shape, np.nan, np.float32)
        across = points[r:-r, 2 * r :] - points[r:-r, : -2 * r]
        down = points[2 * r :, r:-r] - points[: -2 * r, r:-r]
        normals[r:-r, r:-r] = unit(np.cross(down, across))
        self._is_usable = (-np.vecdot(normals, unit(points)) > _GRAZING) & (depth < _FARTHEST)
        self.points, self.normals = points.reshape(-1, 3), normals.reshape(-1, 3)
        self.usable = np.flatnonzero(self._is_usable)
        # In a frame that is mostly empty, the room was cut out or lies out of range.
        hole = np.inf if np.count_nonzero(depth) < 0.3 * depth.size else 0
        padded = np.pad(np.where(depth > 0, depth, hole), 1)
        self._nearest = sliding_window_view(padded, (3, 3)).min(axis=(2, 3)).ravel()

    def partners(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of those `(n, 3)` points that fall on usable pixels, and of those pixels."""
        inside, pixels = self._pixels(points)
        is_usable = self._is_usable.ravel()[pixels]
        return inside[is_usable], pixels[is_usable]

    def clearances(self, points: np.ndarray) -> np.ndarray:
        """For the points with readings all around, the metres of empty space behind each.

        That is negative for a hidden point, and infinite before a background that was cut out.
        """
        inside, pixels = self._pixels(points)
        nearest = self._nearest[pixels]
        return (nearest - points[inside, 2])[nearest > 0]

    def _pixels(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ahead = np.flatnonzero(points[:, 2] > 0.3)
        places = np.rint(self._camera.project(points[ahead]) / _step(self._camera))
        is_inside = ((places >= 0) & (places < self._shape[::-1])).all(axis=1)
        inside, (columns, rows) = ahead[is_inside], places[is_inside].astype(int).T
        # Far outside the image, a lens model can fold back into it.
        slopes = points[inside, :2] / points[inside, 2:]
        is_true = np.abs(_rays(self._camera)[rows, columns, :2] - slopes).max(axis=1) < 0.05
        return inside[is_true], (rows * self._shape[1] + columns)[is_true]


def noise_at(depth: np.ndarray) -> np.ndarray:
    """Metres by which a typical camera's reading errs, its warp included."""
    return 0.003 + 0.0012 * depth**2


def _step(camera: Camera) -> int:
    return max(round(camera.fx / _FOCAL), 1)


@lru_cache(maxsize=32)
def _rays(camera: Camera) -> np.ndarray:
    step = _step(camera)
    return camera.rays(camera.pixel_grid()[::step, ::step]).astype(np.float32)
