"""Cameras from their makers' own descriptions, live or recorded: Azure, OpenNI and ARKit."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.sources.reader import Size, one_line
from bonecast.sources.trajectory import to_pose
from bonecast.system.errors import BonecastError

PIXEL_UNITS = {100: 0.001, 101: 0.0001}
"""Metres per value, by OpenNI's pixel format."""


class Mode(NamedTuple):
    number: int  # in Microsoft's SDK
    sensor: int  # the sensor's side in pixels, after binning
    crop: tuple[int, int]


MODES = {
    (320, 288): Mode(1, 512, (96, 90)),
    (640, 576): Mode(2, 1024, (192, 180)),
    (512, 512): Mode(3, 512, (0, 0)),
    (1024, 1024): Mode(4, 1024, (0, 0)),
}

_USUAL_RADIUS = 1.7
_ARKIT_AXES = np.diag([1.0, -1, -1, 1])  # it has y up and z backwards


def depth_camera(calibration: bytes, size: Size) -> Camera:
    """The depth camera in `calibration.json`, in the mode that gives images of a size."""
    if size not in MODES:
        raise BonecastError(f"{size[0]}x{size[1]} is no Azure Kinect depth mode; give `camera`")
    _, sensor, (left, top) = MODES[size]
    try:
        cameras = json.loads(calibration.rstrip(b"\0"))["CalibrationInformation"]["Cameras"]
        depth = next(camera for camera in cameras if camera["Purpose"].endswith("Depth"))
        numbers = map(float, depth["Intrinsics"]["ModelParameters"])
        cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = numbers
        radius = depth.get("MetricRadius") or _USUAL_RADIUS
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
        raise BonecastError(
            f"the calibration is unreadable ({one_line(repr(error))}); give `camera`"
        ) from None
    return Camera(
        width=size[0],
        height=size[1],
        fx=fx * sensor,
        fy=fy * sensor,
        cx=cx * sensor - left - 0.5,
        cy=cy * sensor - top - 0.5,
        distortion=(k1, k2, p1, p2, k3, k4, k5, k6),
        max_radius=radius,
    )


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


def from_color_camera(size: Size, color: Size, pinhole: Sequence[float]) -> Camera:
    """The camera of depth that is registered to a colour image with fx, fy, cx and cy."""
    (fx, fy, cx, cy), across, down = pinhole, size[0] / color[0], size[1] / color[1]
    cx, cy = (cx + 0.5) * across - 0.5, (cy + 0.5) * down - 0.5
    return Camera(width=size[0], height=size[1], fx=fx * across, fy=fy * down, cx=cx, cy=cy)


def arkit_pose(row: Sequence[float]) -> np.ndarray | None:
    """From `x y z qx qy qz qw`. The fixed axes are turned as the camera's are, so y is down."""
    pose = to_pose(row)
    return None if pose is None else _ARKIT_AXES @ pose @ _ARKIT_AXES
