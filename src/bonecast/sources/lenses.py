"""Cameras from their makers' own descriptions, live or recorded: Azure, OpenNI and ARKit."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rigid
from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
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
    _, sensor, crop = MODES[size]
    with _azure_entry(calibration, "Depth", "give `camera`") as entry:
        return _azure_camera(entry, size, (sensor, sensor), crop)


def color_camera(calibration: bytes, size: Size) -> PlacedCamera:
    """The colour camera in `calibration.json`. Wide modes cut off the sensor's top and bottom."""
    with _azure_entry(calibration, "PhotoVideo", "record it again") as entry:
        height = size[0] * entry["SensorHeight"] / entry["SensorWidth"]
        camera = _azure_camera(entry, size, (size[0], height), (0, (height - size[1]) / 2))
        return placed(camera, entry["Rt"]["Rotation"], entry["Rt"]["Translation"])


def placed(camera: Camera, rotation: ArrayLike, metres: ArrayLike) -> PlacedCamera:
    """From the makers' extrinsics, which lead from depth to colour. The rotation is by rows."""
    extrinsics = rigid.compose(np.reshape(rotation, (3, 3)), metres)
    return PlacedCamera(camera, rigid.invert(rigid.checked_pose(extrinsics, "its pose")))


def realsense_color_model(name: str) -> str:
    """librealsense projects through these variants as OpenCV does, to a tenth of a pixel."""
    return name.lower().removeprefix("inverse ").removeprefix("modified ")


@contextmanager
def _azure_entry(calibration: bytes, purpose: str, fix: str) -> Iterator[dict[str, Any]]:
    try:
        cameras = json.loads(calibration.rstrip(b"\0"))["CalibrationInformation"]["Cameras"]
        yield next(camera for camera in cameras if camera["Purpose"].endswith(purpose))
    except BonecastError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        StopIteration,
    ) as error:
        raise BonecastError(
            f"the calibration is unreadable ({one_line(repr(error))}); {fix}"
        ) from None


def _azure_camera(
    entry: dict[str, Any], size: Size, sensor: tuple[float, float], crop: tuple[float, float]
) -> Camera:
    """The entry's intrinsics are fractions of the whole `sensor`, from its corner."""
    numbers = map(float, entry["Intrinsics"]["ModelParameters"])
    cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = numbers
    return Camera(
        width=size[0],
        height=size[1],
        fx=fx * sensor[0],
        fy=fy * sensor[1],
        cx=cx * sensor[0] - crop[0] - 0.5,
        cy=cy * sensor[1] - crop[1] - 0.5,
        distortion=(k1, k2, p1, p2, k3, k4, k5, k6),
        max_radius=entry.get("MetricRadius") or _USUAL_RADIUS,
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
    fx, fy, cx, cy = pinhole
    return Camera(width=color[0], height=color[1], fx=fx, fy=fy, cx=cx, cy=cy).resized(*size)


def arkit_pose(row: Sequence[float]) -> np.ndarray | None:
    """From `x y z qx qy qz qw`. The fixed axes are turned as the camera's are, so y is down."""
    pose = to_pose(row)
    return None if pose is None else _ARKIT_AXES @ pose @ _ARKIT_AXES
