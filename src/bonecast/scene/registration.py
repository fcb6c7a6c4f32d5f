"""Where the colour camera sees what the depth camera measures."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from bonecast.geometry import rigid
from bonecast.scene.camera import Camera
from bonecast.system.errors import BonecastError

_SAME_SHAPE = 0.01  # by which two images' ratios of width to height may differ
_REACH = 0.6  # pixels from its centre that a reading covers; over a half, to leave no cracks
_PARALLAX = 0.1  # radians around people within which something may hide them from colour
_WIDEST = 4  # times its usual width, beyond which the lens has smeared a reading


@dataclass(frozen=True, eq=False)
class PlacedCamera:
    """A camera, and the `(4, 4)` pose from its axes to those of the points that it is given."""

    camera: Camera
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))

    def to_own_axes(self, points: np.ndarray) -> np.ndarray:
        return rigid.apply(rigid.invert(self.pose), points)

    def pixels_of(self, points: np.ndarray) -> np.ndarray:
        """As `Camera.pixels_of`."""
        return with_rim(self.camera).pixels_of(self.to_own_axes(points))

    def transformed(self, rotation: np.ndarray, offset: np.ndarray) -> "PlacedCamera":
        """For axes where a point `p` becomes `rotation @ p + offset`."""
        return PlacedCamera(self.camera, rigid.compose(rotation, offset) @ self.pose)


@lru_cache(maxsize=16)
def at_origin(camera: Camera) -> PlacedCamera:
    return PlacedCamera(camera)


@lru_cache(maxsize=16)
def with_rim(camera: Camera) -> Camera:
    """The camera with a `max_radius` where its distortion turns back.

    Beyond that, a polynomial would put points that are out of view into the image.
    """
    radii = np.linspace(0, camera.max_radius or 4, 400)
    columns = camera.project(np.c_[radii, 0 * radii, 0 * radii + 1])[:, 0]
    turned = np.flatnonzero(np.diff(columns[1:]) <= 0)
    return replace(camera, max_radius=float(radii[turned[0] + 1])) if len(turned) else camera


def registered_camera(depth: Camera, width: int, height: int) -> Camera:
    """The camera of a colour image that shows exactly the depth's view, at another size."""
    if abs(width * depth.height / (height * depth.width) - 1) > _SAME_SHAPE:
        raise BonecastError(
            f"the colour is {width}x{height} and the depth {depth.width}x{depth.height}, so they "
            "do not show the same view; give the colour camera's intrinsics and pose"
        )
    return depth.resized(width, height)


def to_color(
    labels: np.ndarray, millimetres: np.ndarray, depth: Camera, color: PlacedCamera
) -> np.ndarray:
    """A depth image's `int8` labels as the colour camera sees them. -1 is no label.

    Each reading covers a small rectangle of the colour image, and the nearest wins.
    """
    camera = color.camera
    nearest = np.full(camera.height * camera.width, 2**31 - 256, np.int32)  # depth, then label
    rows, columns = _readings_around(labels >= 0, millimetres, round(_PARALLAX * depth.fx))
    distances = millimetres[rows, columns].astype(np.int32)
    corners = color.pixels_of(_corner_rays(depth)[:, rows, columns] * (distances[:, None] / 1000))
    first = np.ceil(corners.min(axis=0)).clip(0)
    extra = np.floor(corners.max(axis=0)).clip(None, (camera.width - 1, camera.height - 1)) - first
    shown = ((extra >= 0) & (extra <= _WIDEST * camera.fx / depth.fx)).all(axis=1)
    keys = (distances << 8 | labels[rows, columns] + np.int32(1))[shown]
    places, (wide, tall) = (first[shown] @ (1, camera.width)).astype(int), extra[shown].T
    for down, across in np.ndindex(int(tall.max(initial=0)) + 1, int(wide.max(initial=0)) + 1):
        reaches = (tall >= down) & (wide >= across)
        np.minimum.at(nearest, places[reaches] + down * camera.width + across, keys[reaches])
    return ((nearest & 255) - 1).astype(np.int8).reshape(camera.height, camera.width)


def _readings_around(
    wanted: np.ndarray, millimetres: np.ndarray, margin: int
) -> tuple[np.ndarray, ...]:
    """The rows and columns of the readings in the box around the wanted pixels."""
    rows, columns = wanted.nonzero()
    if not len(rows):
        return rows, columns
    top, left = max(rows.min() - margin, 0), max(columns.min() - margin, 0)
    box = millimetres[top : rows.max() + margin + 1, left : columns.max() + margin + 1]
    rows, columns = box.nonzero()
    return rows + top, columns + left


@lru_cache(maxsize=4)
def _corner_rays(camera: Camera) -> np.ndarray:
    """`(2, height, width, 3)`: through the upper left and lower right of what each pixel covers."""
    grid = camera.pixel_grid()
    return np.array([camera.rays(grid + way * _REACH) for way in (-1, 1)], np.float32)
