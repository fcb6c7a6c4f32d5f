"""How OpenNI describes a depth stream, live or recorded."""

import math

from bonecast.scene.camera import Camera
from bonecast.sources.reader import Size

PIXEL_UNITS = {100: 0.001, 101: 0.0001}
"""Metres per value, by OpenNI's pixel format."""


def from_field_of_view(
    size: Size, angles: tuple[float, ...], crop: tuple[int, int, int, int] | None = None
) -> Camera | None:
    """The camera that OpenNI's angles, in radians, describe. `crop` is x, y, width and height."""
    if not all(0.01 < angle < 2.5 for angle in angles):
        return None
    fx, fy = (side / (2 * math.tan(angle / 2)) for side, angle in zip(size, angles, strict=True))
    left, top, width, height = crop or (0, 0, *size)
    cx, cy = size[0] / 2 - left, size[1] / 2 - top
    return Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)
