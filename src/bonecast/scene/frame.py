"""One depth image, checked and converted to millimetres."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from bonecast.scene.camera import Camera
from bonecast.system.errors import BonecastError

_SATURATED = 65535  # what many cameras write where they have no reading
_NEAREST, _FARTHEST = 0.02, 100.0  # metres; no depth camera fills an image outside these
_SAMPLES_A_SIDE = 48


class DepthFrame:
    """A depth image with its camera and its time.

    Args:
        depth: `(height, width)` distances along the camera's z axis. Integers are millimetres
            and floats are metres. Zero, negative and non-finite values mean no reading, as do
            65535 mm and more. The array is never changed.
        camera: The camera that took the image.
        time: Seconds, from any starting point. Without it there are skeletons, but no motion.
        index: The frame's number in its recording, if it has one.

    Attributes:
        has_time: Whether a time was given. If not, `time` is 0.
        is_live: Whether `open_depth` read it from a camera.
        millimetres: The depth as a C-contiguous, writeable, native `uint16` array, with 0 for
            no reading. It is `depth` itself where that already fits.

    Raises:
        BonecastError: The array is no depth image, disagrees with the camera's size, or holds
            distances that no depth camera gives. A covered lens or an empty image is valid.
    """

    __slots__ = ("camera", "depth", "has_time", "index", "is_live", "millimetres", "time")

    def __init__(
        self, depth: ArrayLike, camera: Camera, time: float | None = None, index: int | None = None
    ) -> None:
        if not isinstance(camera, Camera):
            raise BonecastError(
                "the frame has no intrinsics; give a Camera(width=, height=, fx=, fy=, cx=, cy=)"
            )
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise BonecastError(f"the frame's time is {time!r}; give a finite number of seconds")
        if index is not None and not isinstance(index, Integral):
            raise BonecastError(f"the frame's index is {index!r}; give a whole number or None")
        self.depth: np.ndarray = np.asarray(depth)
        self.camera: Camera = camera
        self.has_time: bool = time is not None
        self.is_live = False
        self.time: float = 0.0 if time is None else float(time)
        self.index: int | None = None if index is None else int(index)
        _check_layout(self.depth, camera)
        _check_units(self.depth)
        self.millimetres: np.ndarray = to_millimetres(self.depth)

    def __repr__(self) -> str:
        size = f"{self.camera.width}x{self.camera.height}"
        return f"<DepthFrame {size}, time={self.time:g}, index={self.index}>"


def sample_readings(depth: np.ndarray) -> np.ndarray:
    """The readings on a coarse grid, sorted, in the array's own unit.

    Empty if under 1% of the grid has one: stray pixels say nothing about the unit.
    """
    down, across = (max(side // _SAMPLES_A_SIDE, 1) for side in depth.shape)
    grid = depth[down // 2 :: down, across // 2 :: across].astype(np.float64)
    readings = grid[(grid > 0) & (grid < _SATURATED)]
    if readings.size * 100 < grid.size:
        return readings[:0]
    readings.sort()
    return readings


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


def _check_units(depth: np.ndarray) -> None:
    readings = sample_readings(depth)
    if not readings.size:
        return
    is_float = depth.dtype.kind == "f"
    tenth = readings.size // 10
    low, high = readings[[tenth, -1 - tenth]] * (1.0 if is_float else 0.001)
    if low <= _FARTHEST and high >= _NEAREST:
        return
    typical = readings[readings.size // 2]
    if not is_float:
        rule, fix = (
            "integers are millimetres",
            "if these are metres, multiply by 1000 before rounding",
        )
    elif low > _FARTHEST:
        rule, fix = "floats are metres", "if these are millimetres, divide by 1000"
    else:
        rule, fix = "floats are metres", "scale the depth to metres"
    raise BonecastError(
        f"the typical depth is {typical:g}, which no depth camera gives, since {rule}; {fix}"
    )


def to_millimetres(depth: np.ndarray) -> np.ndarray:
    """Integer millimetres or float metres as `uint16` millimetres, with 0 for no reading."""
    if depth.dtype.kind == "f":
        with np.errstate(over="ignore"):
            depth = np.rint(np.multiply(depth, 1000, dtype=np.result_type(depth, np.float32)))
    elif depth.dtype == np.uint16 and depth.max() < _SATURATED:
        return np.require(depth, requirements=["C", "A", "W"])
    return np.where((depth > 0) & (depth < _SATURATED), depth, 0).astype(np.uint16, order="C")


def changed_share(before: np.ndarray, after: np.ndarray, tolerance: float) -> float:
    """The share of two depth images' common readings that differ by over `tolerance` of them."""
    both = (before > 0) & (after > 0)
    changed = np.abs(after.astype(np.float32) - before) > tolerance * before
    return float(changed[both].mean()) if both.any() else 0.0
