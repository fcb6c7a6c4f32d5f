"""The few ROS messages that depth needs, in ROS 1's encoding or ROS 2's CDR."""

import struct
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from bonecast.sources.images import decode_png
from bonecast.sources.reader import Size, check_size
from bonecast.sources.ros.storage import decompress

DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}

_ZSTD = bytes.fromhex("28b52ffd")
_COMPRESSED_HEADER = struct.Struct("<4xff")


class Cursor:
    """Reads a message's fields in order. Fields that a maker appended are never reached."""

    def __init__(self, data: bytes | memoryview, is_ros1: bool) -> None:
        if not is_ros1 and data[:4] == _ZSTD:
            data = decompress("zstd", data)
        self._is_ros1 = is_ros1
        self._order = "<" if is_ros1 or data[1] & 1 else ">"
        self._data, self._at = memoryview(data)[0 if is_ros1 else 4 :], 0

    def numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        size = struct.calcsize(code)
        if count and not self._is_ros1:
            self._at += -self._at % size
        return struct.unpack(f"{self._order}{count}{code}", self._take(size * count))

    def block(self) -> memoryview:
        return self._take(self.numbers("I")[0])

    def text(self) -> str:
        return str(self.block(), "utf-8", "replace").rstrip("\0")

    def header(self) -> tuple[float, str]:
        """The stamp in seconds, and the frame's name."""
        seconds, nanoseconds = self.numbers("I", 3 if self._is_ros1 else 2)[-2:]
        return seconds + nanoseconds / 1e9, self.text().lstrip("/")

    def _take(self, length: int) -> memoryview:
        start, self._at = self._at, self._at + length
        if self._at > len(self._data):
            raise ValueError("a message is cut short")
        return self._data[start : self._at]


class Picture:
    """An `Image` or `CompressedImage`.

    Attributes:
        encoding: As in "16UC1". It is empty if the compression does not preserve depth.
    """

    def __init__(self, cursor: Cursor, is_compressed: bool) -> None:
        self.stamp, self.frame_id = cursor.header()
        self._cursor, self._is_compressed = cursor, is_compressed
        if not is_compressed:
            self._height, self._width = cursor.numbers("I", 2)
        encoding, _, self._method = cursor.text().partition(";")
        is_lossless = "compressedDepth" in self._method or "png" in self._method
        self.encoding = encoding.strip() if is_lossless or not is_compressed else ""

    def pixels(self, name: object) -> np.ndarray:
        if self.encoding not in DEPTH_TYPES:
            raise ValueError(f"the encoding {self.encoding!r} is not depth")
        if self._is_compressed:
            return self._unpack(self._cursor.block(), name)
        check_size(name, self._width, self._height)
        (is_big,), (step,) = self._cursor.numbers("B"), self._cursor.numbers("I")
        dtype = np.dtype((">" if is_big else "<") + DEPTH_TYPES[self.encoding])
        data = self._cursor.block()
        if step < self._width * dtype.itemsize or len(data) < step * self._height:
            raise ValueError("an image has fewer bytes than pixels")
        strides = step, dtype.itemsize
        return np.ndarray((self._height, self._width), dtype, data, strides=strides).astype(
            dtype.type
        )

    def _unpack(self, data: memoryview, name: object) -> np.ndarray:
        if "compressedDepth" not in self._method:
            return decode_png(BytesIO(data), name)
        scale, shift = _COMPRESSED_HEADER.unpack_from(data)
        payload = data[_COMPRESSED_HEADER.size :]
        if self._method.endswith("rvl"):
            from bonecast.sources.ros.rvl import decode_rvl

            values = decode_rvl(payload, name)
        else:
            values = decode_png(BytesIO(payload), name)
        if self.encoding != "32FC1":
            return values
        with np.errstate(all="ignore"):  # floats are stored as quantised inverse depth
            return np.where(values > 0, scale / (values.astype(np.float32) - shift), np.float32(0))


class CameraInfo(NamedTuple):
    frame_id: str
    size: Size
    model: str
    distortion: tuple[float, ...]
    matrix: tuple[float, ...]
    rectified: tuple[float, ...]  # the 3x3 matrix of the rectified image


def parse_camera_info(cursor: Cursor) -> CameraInfo:
    _, frame_id = cursor.header()
    height, width = cursor.numbers("I", 2)
    model = cursor.text()
    distortion = cursor.numbers("d", cursor.numbers("I")[0])
    matrix, _, p = cursor.numbers("d", 9), cursor.numbers("d", 9), cursor.numbers("d", 12)
    return CameraInfo(
        frame_id, (width, height), model, distortion, matrix, p[:3] + p[4:7] + p[8:11]
    )
