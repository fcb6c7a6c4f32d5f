"""The colour camera of a device whose calibration only says where each reading lands in colour.

Both Kinects and PrimeSense's cameras keep tables or polynomials, and no lens or pose.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bonecast.geometry.rotations import matrix_from_vectors
from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.sources.lenses import placed
from bonecast.sources.reader import Size
from bonecast.system.errors import BonecastError

DISTANCES = (800, 1500, 4000)
"""Millimetres at which a calibration is sampled."""

_ACROSS = 16  # samples along each side of the depth image
_FEWEST = 100  # of them that must land in the picture
_WORST = 0.002  # root mean square error of a fit, as a share of the picture's width
_ROUNDS, _NUDGE, _DAMPING = 10, 1e-6, 1e-4


class ColorMap(NamedTuple):
    """Samples of a factory calibration."""

    size: Size  # of the colour picture
    pixels: np.ndarray  # (n, 2) in the depth image
    places: np.ndarray  # (3, n, 2) in colour, at each of `DISTANCES`; not finite if unknown

    def fit(self, depth: Camera) -> PlacedCamera:
        """The lens and pose that put the readings of `depth` where the calibration does."""
        points = depth.rays(self.pixels) * np.reshape(DISTANCES, (-1, 1, 1)) / 1000
        is_shown = ((self.places >= 0) & (self.places < self.size)).all(axis=2)
        is_shown &= np.isfinite(points).all(axis=2)
        points, places = points[is_shown], self.places[is_shown] / self.size[0]
        if len(points) < _FEWEST or not np.ptp(places, axis=0).all():
            raise no_calibration()
        rays = points[:, :2] / points[:, 2:]
        focal = places.std(axis=0) / rays.std(axis=0)
        values = np.r_[focal, places.mean(axis=0) - focal * rays.mean(axis=0), np.zeros(10)]

        def errors(values: np.ndarray) -> np.ndarray:
            view = self._view(values)
            return (view.camera.project(view.to_own_axes(points)) / self.size[0] - places).ravel()

        nudges = _NUDGE * np.eye(len(values))
        with suppress(BonecastError):  # the values are those of no camera
            for _ in range(_ROUNDS):  # Gauss-Newton
                now = errors(values)
                slopes = np.column_stack([errors(values + nudge) - now for nudge in nudges])
                values = values - np.linalg.lstsq(slopes / _NUDGE, now, rcond=_DAMPING)[0]
            if np.sqrt(2 * np.mean(errors(values) ** 2)) < _WORST:
                return self._view(values)
        raise BonecastError(
            "no lens fits the camera's calibration; check `camera`, or use depth alone"
        )

    def _view(self, values: np.ndarray) -> PlacedCamera:
        """From fx, fy, cx and cy in widths, k1, k2, p1 and p2, a rotation vector and an offset."""
        (width, height), (fx, fy, cx, cy) = self.size, (values[:4] * self.size[0]).tolist()
        terms = (*values[4:8].tolist(), 0.0)
        camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, distortion=terms)
        return placed(camera, matrix_from_vectors(values[8:11]), values[11:])


def sampled_pixels(width: int, height: int) -> np.ndarray:
    """`(n, 2)` columns and rows, spread over a depth image."""
    columns, rows = (np.linspace(0, side - 1, _ACROSS).astype(int) for side in (width, height))
    return np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)


def no_calibration() -> BonecastError:
    return BonecastError(
        "the camera's driver gives no calibration for colour, so nothing can be placed in its "
        "picture; use depth alone"
    )
