"""One depth image, checked and converted to millimetres."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry.rigid import checked_pose
from bonecast.scene.camera import Camera
from bonecast.scene.limits import MAX_FAR
from bonecast.scene.registration import PlacedCamera, registered_camera
from bonecast.scene.units import Unit, check_unit, convert, parse_unit, sample_readings
from bonecast.system.errors import BonecastError


class Header(NamedTuple):
    """What a ROS image says of itself, which messages about it repeat."""

    stamp: int  # nanoseconds, which seconds as a float would round
    frame_id: str  # the TF frame of the sensor's optical axes
    rotate: int = 0  # degrees by which the image has since been turned clockwise


class DepthFrame:
    """A depth image with its camera, its time, and any pose and colour picture.

    Args:
        depth: `(height, width)` distances along the camera's z axis. Zero, negative and non-finite
            values mean no reading. So do 65535 mm and more, and one greatest value beyond 8 m that
            fills part of the image, as tools mark the background. It may be a tensor, and have axes
            of length 1 for a channel or a batch.
        camera: The camera that took the image.
        time: Seconds, from any starting point. Without it there are skeletons, but no motion.
        index: The frame's number in its recording, if it has one.
        depth_scale: Metres per value. Without it, integers are millimetres and floats are metres.
        pose: The rigid `(4, 4)` transform from this frame's camera axes to any fixed axes.
        color: `(height, width, 3)` bytes of RGB. It is not copied, and not used for tracking.
        color_camera: The camera that took it. Without it, it shows exactly the depth's view.
        color_pose: The rigid `(4, 4)` transform from that camera's axes to the depth camera's.
            Without it, they are in the same place.
        copy: If false, the frame takes `depth` over, and the caller must not use it again.

    Attributes:
        depth, millimetres: The frame's own C-contiguous, writeable, native `uint16` array of
            millimetres, with 0 for no reading.
        has_time: Whether a time was given. If not, `time` is 0.
        header: That of the ROS image that it came from, if any.
        is_read: Whether `open_depth` made it, and so has checked its time.
        is_live: Whether `open_depth` read it from a camera.

    Raises:
        BonecastError: The array is no depth image, disagrees with the camera's size, or holds
            distances that no depth camera gives. A covered lens or an empty image is valid.
    """

    __slots__ = (
        "_color",
        "camera",
        "color_view",
        "has_time",
        "header",
        "index",
        "is_live",
        "is_read",
        "millimetres",
        "pose",
        "time",
    )

    def __init__(
        self,
        depth: ArrayLike,
        camera: Camera,
        time: float | None = None,
        index: int | None = None,
        *,
        depth_scale: float | str | None = None,
        pose: ArrayLike | None = None,
        color: ArrayLike | None = None,
        color_camera: Camera | None = None,
        color_pose: ArrayLike | None = None,
        copy: bool = True,
    ) -> None:
        if not isinstance(camera, Camera):
            raise BonecastError(
                "the frame has no intrinsics; give a Camera(width=, height=, fx=, fy=, cx=, cy=)"
            )
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise BonecastError(f"the frame's time is {time!r}; give a finite number of seconds")
        if index is not None and not isinstance(index, Integral):
            raise BonecastError(f"the frame's index is {index!r}; give a whole number or None")
        self.camera: Camera = camera
        self.has_time: bool = time is not None
        self.is_read = self.is_live = False
        self.header: Header | None = None
        self.time: float = 0.0 if time is None else float(time)
        self.index: int | None = None if index is None else int(index)
        self.pose = None if pose is None else checked_pose(pose, "the frame's pose", math.inf)
        _check_layout(given := _as_image(depth), camera)
        unit = "usual" if depth_scale is None else parse_unit(depth_scale)
        self.millimetres: np.ndarray = _millimetres(given, unit, copy)
        self._color: np.ndarray | Callable[[], np.ndarray | None] | None = None
        self.color_view: PlacedCamera | None = None
        if color is not None:
            self._color = _checked_color(color, color_camera)
            color_camera = color_camera or registered_camera(camera, *self._color.shape[1::-1])
        if color_camera is not None:
            placed = np.eye(4) if color_pose is None else checked_pose(color_pose, "`color_pose`")
            self.color_view = PlacedCamera(color_camera, placed)

    @property
    def color(self) -> np.ndarray | None:
        """`(height, width, 3)` bytes of RGB, or None. It is decoded when first asked for."""
        if callable(load := self._color):
            self._color = image = load()
            return image
        return load

    @property
    def color_camera(self) -> Camera | None:
        return None if self.color_view is None else self.color_view.camera

    @property
    def color_pose(self) -> np.ndarray | None:
        return None if self.color_view is None else self.color_view.pose

    def defer_color(self, view: PlacedCamera | None, load: Callable[[], np.ndarray | None]) -> None:
        """Give the frame a colour camera, and what reads its picture."""
        self.color_view, self._color = view, load

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        """A copy has the colour only if that has been asked for."""
        state = {name: getattr(self, name) for name in self.__slots__}
        return None, state | {"_color": None if callable(self._color) else self._color}

    @property
    def depth(self) -> np.ndarray:
        return self.millimetres

    def __repr__(self) -> str:
        size = f"{self.camera.width}x{self.camera.height}"
        return f"<DepthFrame {size}, time={self.time:g}, index={self.index}>"


def _checked_color(given: ArrayLike, camera: Camera | None) -> np.ndarray:
    color = np.asarray(given)
    if color.ndim != 3 or color.shape[2] != 3 or color.dtype != np.uint8 or not color.size:
        raise BonecastError(
            f"the colour is {color.dtype.name} of shape {color.shape}; "
            "give (height, width, 3) bytes of RGB"
        )
    if camera is not None and color.shape[:2] != (camera.height, camera.width):
        raise BonecastError(
            f"the colour is {color.shape[1]}x{color.shape[0]} but its camera is "
            f"{camera.width}x{camera.height}; give its intrinsics at this size"
        )
    return color


def _as_image(depth: Any) -> np.ndarray:
    """Without the axes of a lone channel or a batch of one, and off PyTorch's graph and device."""
    image = np.asarray(depth.detach().cpu() if hasattr(depth, "detach") else depth)
    while image.ndim > 2 and 1 in (image.shape[0], image.shape[-1]):
        image = image[0] if image.shape[0] == 1 else image[..., 0]
    return image


def _millimetres(depth: np.ndarray, unit: Unit, copy: bool) -> np.ndarray:
    readings, mark = sample_readings(depth)
    check_unit(readings, depth.dtype, unit)
    millimetres = convert(depth, unit)
    if copy and np.may_share_memory(millimetres, depth):
        millimetres = millimetres.copy()
    if mark and (far := convert(np.array([mark], depth.dtype), unit)[0]) > 1000 * MAX_FAR:
        millimetres *= millimetres != far
    return millimetres


def _check_layout(depth: np.ndarray, camera: Camera) -> None:
    if depth.ndim == 3 and depth.shape[2] in (3, 4):
        raise BonecastError(
            f"the depth array has {depth.shape[2]} channels, like a colour image; "
            "give the camera's raw depth, one number a pixel"
        )
    if depth.ndim != 2:
        raise BonecastError(
            f"the depth array has shape {depth.shape}; give ({camera.height}, {camera.width})"
        )
    if depth.dtype.kind not in "uif" or depth.dtype.itemsize == 1:
        kind = "8-bit" if depth.dtype.kind in "ui" else depth.dtype.name
        raise BonecastError(
            f"the depth array holds {kind} values, which cannot be distances; "
            "give the camera's raw depth as 16-bit millimetres or float metres"
        )
    height, width = depth.shape
    if (width, height) != (camera.width, camera.height):
        raise BonecastError(
            f"the depth image is {width}x{height} but the camera is "
            f"{camera.width}x{camera.height}; give the intrinsics of the depth image at this size"
        )
