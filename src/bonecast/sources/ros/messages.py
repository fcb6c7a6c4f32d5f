"""The few ROS messages that depth and colour need, in ROS 1's encoding or ROS 2's CDR."""

import re
import struct
from typing import Any, NamedTuple

import numpy as np

from bonecast.scene.frame import Header
from bonecast.sources.color import RAW_FORMATS, decode_color, decode_picture, picture_size
from bonecast.sources.png import decode_png
from bonecast.sources.reader import Size, check_size
from bonecast.sources.ros.storage import decompress
from bonecast.system.errors import BonecastError

DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "z16": "u2", "rvl": "u2"}
"""By encoding. The last two are Orbbec's."""

_PICTURE = re.compile(r"(^|(rgba?|bgra?)8;.*)(jpe?g|png)")  # the format of compressed colour
_ZSTD = bytes.fromhex("28b52ffd")
_COMPRESSED_HEADER = struct.Struct("<4xff")
_ZSTD_HEADER = struct.Struct("<IIBII")  # height, width, is_bigendian, step, the encoding's length


def packed(name: object, encoding: str) -> BonecastError:
    return BonecastError(
        f"{name} holds depth packed as {encoding}, which only Orbbec's SDK unpacks; record it "
        "again with the depth format Y16, or with 'bonecast record orbbec'"
    )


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
        stamp, frame_id, _ = self.exact_header()
        return stamp / 10**9, frame_id

    def exact_header(self) -> Header:
        seconds, nanoseconds = self.numbers("I", 3 if self._is_ros1 else 2)[-2:]
        return Header(seconds * 10**9 + nanoseconds, self.text().lstrip("/"))

    def _take(self, length: int) -> memoryview:
        start, self._at = self._at, self._at + length
        if self._at > len(self._data):
            raise ValueError("a message is cut short")
        return self._data[start : self._at]


class ImageMessage:
    """An `Image` or `CompressedImage`.

    Attributes:
        encoding: As in "16UC1". It is empty if the compression does not preserve depth.
    """

    def __init__(self, cursor: Cursor, is_compressed: bool) -> None:
        self.header = cursor.exact_header()
        self.stamp, self.frame_id = self.header.stamp / 10**9, self.header.frame_id
        self._method, self._is_picture = "", False
        if not is_compressed:
            self._height, self._width = cursor.numbers("I", 2)
            self.encoding = cursor.text()
            self.encoding = self.encoding if "C" in self.encoding else self.encoding.lower()
            (self._is_big,), (self._step,) = cursor.numbers("B"), cursor.numbers("I")
            self._data = cursor.block()
            return
        form, self._data = cursor.text(), cursor.block()
        if form == "zstd":
            *layout, length = _ZSTD_HEADER.unpack_from(self._data)
            self._height, self._width, self._is_big, self._step = layout
            rest = self._data[_ZSTD_HEADER.size :]
            self.encoding, self._data = str(rest[:length], "utf-8", "replace"), rest[length:]
            # Older versions of this transport write gzip, despite its name.
            self._method = "zstd" if self._data[:4] == _ZSTD else "gzip"
            return
        self._is_picture = bool(_PICTURE.match(form))
        encoding, _, self._method = form.partition(";")
        is_lossless = "compressedDepth" in self._method or "png" in self._method
        self.encoding = encoding.strip() if is_lossless else ""

    @property
    def is_color(self) -> bool:
        return self._is_picture or self.encoding in RAW_FORMATS

    def size(self, name: object) -> Size:
        """Of colour."""
        return picture_size(self._data, name) if self._is_picture else (self._width, self._height)

    def color(self, name: object) -> np.ndarray:
        if self._is_picture:
            return decode_picture(self._data, name)
        try:
            data = decompress(self._method, self._data)
        except ValueError:
            data = b""
        return decode_color(data, self.encoding, self.size(name), name, self._step)

    def pixels(self, name: object) -> np.ndarray:
        if self.encoding not in DEPTH_TYPES:
            raise ValueError(f"the encoding {self.encoding!r} is not depth")
        if self._method not in ("", "zstd", "gzip"):
            return self._unpack(self._data, name)
        if self.encoding == "rvl":
            from bonecast.sources.ros.rvl import decode_rvl

            try:
                return decode_rvl(self._data, name, (self._width, self._height))
            except ValueError:
                raise packed(name, "a damaged or unknown form of rvl") from None
        check_size(name, self._width, self._height)
        dtype = np.dtype((">" if self._is_big else "<") + DEPTH_TYPES[self.encoding])
        size, strides = self._step * self._height, (self._step, dtype.itemsize)
        data = decompress(self._method, self._data, size + 1)  # the extra byte reaches the checksum
        if self._step < self._width * dtype.itemsize or len(data) < size:
            raise ValueError("an image has fewer bytes than pixels")
        shape = self._height, self._width
        return np.ndarray(shape, dtype, data, strides=strides).astype(dtype.type)

    def _unpack(self, data: memoryview, name: object) -> np.ndarray:
        if "compressedDepth" not in self._method:
            return decode_png(data, name)
        scale, shift = _COMPRESSED_HEADER.unpack_from(data)
        payload = data[_COMPRESSED_HEADER.size :]
        if self._method.endswith("rvl"):
            from bonecast.sources.ros.rvl import decode_rvl

            values = decode_rvl(payload, name)
        else:
            values = decode_png(payload, name)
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
    binning: tuple[int, ...]  # sensor pixels to one image pixel, across and down
    roi: tuple[int, ...]  # the part of the sensor that is read: left, top, width, height


def parse_camera_info(cursor: Cursor) -> CameraInfo:
    _, frame_id = cursor.header()
    height, width = cursor.numbers("I", 2)
    model = cursor.text()
    distortion = cursor.numbers("d", cursor.numbers("I")[0])
    matrix, _, p = cursor.numbers("d", 9), cursor.numbers("d", 9), cursor.numbers("d", 12)
    rectified = p[:3] + p[4:7] + p[8:11]
    binning = tuple(max(factor, 1) for factor in cursor.numbers("I", 2))
    left, top, rows, columns = cursor.numbers("I", 4)
    roi = (left, top, columns, rows) if rows and columns else (0, 0, width, height)
    return CameraInfo(frame_id, (width, height), model, distortion, matrix, rectified, binning, roi)
