"""Colour pictures: decoding them, and finding the one that belongs to a depth frame."""

import io
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar

import numpy as np

from bonecast.sources.reader import Size, check_size, one_line
from bonecast.system.errors import BonecastError

COLOR_FOLDER = "color"
COLOR_SUFFIXES = (".jpg", ".png", ".jpeg")

RAW_FORMATS = {
    "rgb": ("rgb24", 3),
    "rgb8": ("rgb24", 3),
    "bgr": ("bgr24", 3),
    "bgr8": ("bgr24", 3),
    "rgba8": ("rgba", 4),
    "bgra8": ("bgra", 4),
    "bgra": ("bgra", 4),
    "yuv422": ("uyvy422", 2),
    "uyvy": ("uyvy422", 2),
    "yuv422_yuy2": ("yuyv422", 2),
    "yuyv": ("yuyv422", 2),
    "yuy2": ("yuyv422", 2),
    "nv12": ("nv12", 1),
}
"""By the names that ROS and the makers give them: FFmpeg's name, and bytes a pixel in a row."""

Read = TypeVar("Read")
Load = Callable[[], np.ndarray]
Pictures = Generator[tuple[float, Load], None, None]
"""The time of each, and what decodes it."""

_LEAST_REACH = 0.1  # seconds between a frame and its picture that are always accepted
_LONGEST_WALK = 1.0  # seconds; it is quicker to seek any further


def reach(fps: float | None) -> float:
    """The seconds within which a picture belongs to a depth frame."""
    return max(1 / fps if fps else 0, _LEAST_REACH)


def picture_size(data: bytes | memoryview, name: object) -> Size:
    """That of a JPEG or PNG, from its header."""
    return _read_picture(data, name, lambda image: image.size)


def decode_picture(data: bytes | memoryview, name: object) -> np.ndarray:
    """A JPEG or PNG, as RGB."""
    return _read_picture(data, name, lambda image: np.array(image.convert("RGB")))


def _read_picture(data: bytes | memoryview, name: object, read: Callable[[Any], Read]) -> Read:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as image:
            check_size(name, *image.size)
            return read(image)
    except BonecastError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise BonecastError(f"{name} is not a whole JPEG or PNG; copy it again") from None


def decode_color(
    data: bytes | memoryview, encoding: str, size: Size, name: object, step: int = 0
) -> np.ndarray:
    """RGB from one of `RAW_FORMATS`, whose rows are `step` bytes apart, or from Motion JPEG."""
    import av

    if (encoding := encoding.lower()) in ("mjpg", "mjpeg"):
        return decode_picture(data, name)
    if encoding not in RAW_FORMATS:
        raise BonecastError(f"{name} is stored as {encoding!r}; record it as RGB, YUYV or JPEG")
    check_size(name, *size)
    (layout, depth), (width, height) = RAW_FORMATS[encoding], size
    step = step or width * depth
    shape = (height, width, depth) if depth > 1 else (height * 3 // 2, width)
    try:
        stored = np.ndarray(shape, np.uint8, data, strides=(step, depth, 1)[: len(shape)])
        if layout == "uyvy422":  # which PyAV does not take
            stored, layout = stored[..., ::-1], "yuyv422"
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(stored), layout)
        return np.array(frame.to_ndarray(format="rgb24"))
    except (TypeError, ValueError, AssertionError) as error:
        raise BonecastError(f"{name} is damaged ({one_line(error)}); copy it again") from None


class ColorTrack:
    """A recording's colour, read apart from its depth and only once a picture is asked for.

    Args:
        seek: Gives the pictures from a time on, or from earlier.
        fps: The depth's rate.
    """

    def __init__(self, seek: Callable[[float], Pictures], fps: float | None) -> None:
        self._seek, self._reach = seek, reach(fps)
        self._lock = threading.Lock()
        self._pictures: Pictures | None = None
        self._around: list[tuple[float, Load]] = []  # the last two that were read
        self._asked = 0.0

    def at(self, time: float) -> np.ndarray | None:
        """The nearest picture, if any is near enough."""
        with self._lock:
            pictures, self._pictures = self._pictures, None  # so that an error starts it again
            if pictures is None or not 0 <= time - self._asked <= _LONGEST_WALK:
                pictures, self._around = self._seek(time - self._reach), []
            try:
                while (not self._around or self._around[-1][0] < time) and (
                    later := next(pictures, None)
                ):
                    self._around = [*self._around[-1:], later]
                self._pictures, self._asked = pictures, time
            except BonecastError:  # the pictures before the damage are good
                if not any(time - stamp <= self._reach for stamp, _ in self._around):
                    raise
            near = [pair for pair in self._around if abs(pair[0] - time) <= self._reach]
        return min(near, key=lambda pair: abs(pair[0] - time))[1]() if near else None

    def close(self) -> None:
        """Let go of the file, until the next picture is asked for."""
        self._pictures, self._around = None, []
