"""The interface of camera drivers, and the helpers that they share.

A driver is a generator function `stream(settings)`, in the module named after its camera. It opens
the camera, yields a `Grab` for each frame and None after each `WAIT_MS` without one, and releases
the camera when it is closed.
"""

import ctypes
import ctypes.util
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.frame import Header
from bonecast.scene.registration import PlacedCamera
from bonecast.scene.units import Unit
from bonecast.sources.live.color_map import ColorMap
from bonecast.sources.reader import Size, one_line
from bonecast.system.errors import BonecastError

CAMERAS = ("realsense", "kinect1", "kinect2", "openni", "azure", "orbbec", "oak", "record3d")
WAIT_MS = 200

_WANTED_RATE = 30


@dataclass(frozen=True)
class Settings:
    """The camera options of `open_depth`. None leaves the choice to the driver."""

    serial: str | None = None
    resolution: Size | None = None
    rate: float | None = None
    reconnect: bool = False
    color: bool = False


class Grab(NamedTuple):
    """One depth frame, as the camera sends it."""

    pixels: np.ndarray  # (height, width) in `unit`; a copy, which outlives the driver's buffer
    time: float  # seconds on the camera's clock, which may wrap or reset
    camera: Camera | None  # None if the driver has no calibration
    unit: Unit | None
    fps: float
    mirrored: bool = False
    clock_period: float = math.inf  # seconds after which `time` wraps
    pose: np.ndarray | None = None  # (4, 4), as for a `DepthFrame`
    confidence: np.ndarray | None = None  # of each pixel: 0, 1 or 2
    header: Header | None = None
    color_view: PlacedCamera | ColorMap | None = None  # only with `Settings.color`
    color: Callable[[], np.ndarray] | None = None  # decodes a copy of the picture


Grabs = Generator[Grab | None, None, None]


class CameraLost(Exception):
    """The camera is absent, busy or unplugged, so trying again may help."""


def not_found(settings: Settings) -> CameraLost:
    return CameraLost(f"none with serial {settings.serial}" if settings.serial else "none found")


def choose_mode(settings: Settings, modes: Iterable[tuple[int, int, int]]) -> tuple[int, int, int]:
    """A width, height and rate that fit the settings. The first of `modes` is the maker's default.

    People move, so a rate of 30 comes before that default's size.
    """
    offered = list(dict.fromkeys(modes))
    usual = math.prod(offered[0][:2]) if offered else 0
    offered.sort(
        key=lambda mode: (
            max(_WANTED_RATE - mode[2], 0),
            abs(math.log(mode[0] * mode[1] / usual)),
            mode[2],
        )
    )
    for mode in offered:
        if settings.resolution in (None, mode[:2]) and settings.rate in (None, mode[2]):
            return mode
    rates: dict[str, list[str]] = {}
    for width, height, fps in sorted(offered):
        rates.setdefault(f"{width}x{height}", []).append(str(fps))
    listed = ", ".join(f"{size} at {'/'.join(fps)}" for size, fps in rates.items())
    raise BonecastError(f"the camera has no such `resolution` and `rate`; it offers {listed}")


def import_package(module: str, install: str) -> Any:
    """A maker's Python package, or an error that gives the `install` command."""
    try:
        return import_module(module)
    except ImportError as error:
        raise BonecastError(
            f"the camera's driver is missing ({one_line(error)}); install it with: {install}"
        ) from None


def load_library(name: str, files: Iterable[str | Path], install: str) -> ctypes.CDLL:
    """The first C library that loads: one of `files`, or the system's library called `name`."""
    cause = f"lib{name}"
    for file in filter(None, [*files, ctypes.util.find_library(name)]):
        try:
            return ctypes.CDLL(str(file))
        except OSError as error:
            if Path(file).is_file():  # it is there, so what it needs is not
                cause = one_line(error)
    raise BonecastError(f"the camera's driver is missing ({cause}); install it with: {install}")


@contextmanager
def lost_on(*errors: type[Exception]) -> Iterator[None]:
    """Report an SDK's own exceptions as a lost camera."""
    try:
        yield
    except errors as error:
        raise CameraLost(one_line(error)) from error


def no_color() -> BonecastError:
    return BonecastError("the camera has no colour that its driver can read; use depth alone")


def copy_picture(address: int, width: int, height: int, stride: int) -> Callable[[], np.ndarray]:
    """For `Grab.color`, from a C library's RGB image whose rows are `stride` bytes apart."""
    buffer = ctypes.string_at(address, stride * height)
    return np.ndarray((height, width, 3), np.uint8, buffer, strides=(stride, 3, 1)).copy


def copy_pixels(address: int, width: int, height: int, stride: int) -> np.ndarray:
    """A (height, width) uint16 copy of a C library's image, whose rows are `stride` bytes apart."""
    buffer = ctypes.string_at(address, stride * height)
    return np.ndarray((height, width), np.uint16, buffer, strides=(stride, 2)).copy()
