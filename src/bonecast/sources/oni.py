"""OpenNI's `.oni` recordings, and their depth codecs: none, `16zP`, and `16zT`."""

import struct
from array import array
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bonecast.jit import kernel
from bonecast.scene.camera import Camera
from bonecast.sources.lenses import PIXEL_UNITS, from_field_of_view
from bonecast.sources.reader import Frames, Reader, Size, Stored, broken, check_size
from bonecast.system.errors import BonecastError

_FILE_HEADER = 24
_RECORD = struct.Struct("<4sIIII")  # mark, type, node, size with the fields, size of the payload
_STREAM_ADDED, _PROPERTY, _FRAME, _END = (0x02, 0x0C, 0x0D), (0x03, 0x06), 0x0A, 0x0B
_DEPTH_STREAM = 2
_LONGEST_FIELDS = 1 << 20
_KEPT = (b"xnMapOutputMode", b"xnFOV", b"xnMirror", b"xnCropping", b"oniPixelFormat")


class OniReader(Reader):
    """The first depth stream, with the properties that it has at its first frame."""

    kind = "OpenNI recording"

    def __init__(self, path: Path) -> None:
        self.path = path
        self._node: int | None = None
        self._codec, self._promised = b"", 0
        self._properties: dict[bytes, bytes] = {}
        self._offsets, self._lengths, self._times = array("q"), array("I"), array("d")
        self._damage: str | None = None
        with path.open("rb", buffering=0) as file:
            header = file.read(_FILE_HEADER)
            if header[:4] != b"NI10" or len(header) < _FILE_HEADER:
                raise BonecastError(f"{path} is not an OpenNI 2 recording; record it with NiViewer")
            is_old = struct.unpack_from("<BBHI", header, 4) < (1, 0, 1, 0)
            self._list_records(file, _RECORD.size + (4 if is_old else 8))
        self.count = len(self._times)
        if not self.count:
            self.first()
        try:
            self._describe()
        except (struct.error, KeyError):
            raise broken(path, 0, "the depth stream's description is incomplete") from None

    def find_camera(self, size: Size) -> Camera | None:
        if len(self._properties.get(b"xnFOV", b"")) != 16:
            return None
        angles = struct.unpack("<dd", self._properties[b"xnFOV"])
        return from_field_of_view(self._full, angles, self._crop)

    def frames(self, position: int = 0) -> Frames:
        for number in range(position, len(self._times)):
            yield Stored(number, self._times[number], partial(self._load, number))
        if self._damage:
            raise broken(self.path, len(self._times), self._damage)

    def _list_records(self, file: BinaryIO, head: int) -> None:
        offset, end = _FILE_HEADER, self.path.stat().st_size
        try:
            while True:
                file.seek(offset)
                start = file.read(head + 8)
                mark, kind, node, fields, payload = _RECORD.unpack_from(start)
                if mark != b"NIR\0" or not head <= fields <= _LONGEST_FIELDS:
                    raise ValueError("a damaged record")
                if kind == _END:
                    return
                if kind == _FRAME and node == self._node:
                    if offset + fields + payload > end:
                        raise ValueError("an incomplete frame")
                    self._times.append(struct.unpack_from("<Q", start, head)[0] / 1e6)
                    self._offsets.append(offset + fields)
                    self._lengths.append(payload)
                elif kind in _STREAM_ADDED + _PROPERTY and not self._times:
                    file.seek(offset + head)
                    self._note(kind, node, file.read(fields - head))
                offset += fields + payload
        except struct.error:
            self._damage = f"the file is cut short at byte {min(offset, end)}"
        except ValueError as error:
            self._damage = f"{error} at byte {offset}"
        # The recorder leaves stray bytes among its closing records, after the last frame.
        if len(self._times) == self._promised > 0:
            self._damage = None

    def _note(self, kind: int, node: int, fields: bytes) -> None:
        (length,) = struct.unpack_from("<I", fields)
        name, rest = fields[4 : 4 + length].rstrip(b"\0"), fields[4 + length :]
        if kind in _STREAM_ADDED:
            stream, codec = struct.unpack_from("<I4s", rest)
            if stream == _DEPTH_STREAM and self._node is None:
                self._node, self._codec = node, codec
                self._promised = int.from_bytes(rest[8:12], "little")
        elif node == self._node and name in _KEPT:
            self._properties[name] = rest[4:]

    def _describe(self) -> None:
        width, height, fps = struct.unpack_from("<III", self._properties[b"xnMapOutputMode"])
        check_size(self.path, width, height)
        self._full, self._crop = (width, height), (0, 0, width, height)
        if cropping := self._properties.get(b"xnCropping"):
            enabled, *crop = struct.unpack_from("<IHHHH", cropping)
            self._crop = tuple(crop) if enabled else self._crop
            check_size(self.path, *self._crop[2:])
        self.fps = float(fps) or None
        self.mirrored = any(self._properties.get(b"xnMirror", b""))
        pixel_format = self._properties.get(b"oniPixelFormat", b"\x64")  # OpenNI 1 has only 100
        self.unit = PIXEL_UNITS.get(int.from_bytes(pixel_format, "little"))

    def _load(self, number: int) -> np.ndarray:
        width, height = self._crop[2:]
        with self.path.open("rb") as file:
            file.seek(self._offsets[number])
            data = file.read(self._lengths[number])
        try:
            return decode_depth(self._codec, data, width * height).reshape(height, width)
        except ValueError as error:
            raise broken(self.path, number, error) from None


def decode_depth(codec: bytes, data: bytes, pixels: int) -> np.ndarray:
    """A frame's values, flat. Raises ValueError unless there are exactly `pixels` of them."""
    if codec == b"NONE":
        if len(data) != 2 * pixels:
            raise ValueError("a frame has the wrong size")
        return np.frombuffer(data, "<u2")
    if codec not in (b"16zP", b"16zT"):
        raise ValueError(f"the codec {codec!r} is unknown")
    entries = int.from_bytes(data[:2], "little")
    start = 2 + 2 * entries if codec == b"16zT" else 0
    values = np.empty(pixels, np.uint16)
    if _expand_differences(np.frombuffer(data, np.uint8)[start:], values) != pixels:
        raise ValueError("a frame does not unpack to its size")
    if codec == b"16zP":
        return values
    if values.max() >= entries:
        raise ValueError("a frame points outside its table")
    return np.frombuffer(data, "<u2", entries, 2).take(values)


@kernel
def _expand_differences(data: np.ndarray, values: np.ndarray) -> int:
    """Returns how many values the data holds, or -1 if they overflow or end in mid-code."""
    if len(data) < 2:
        return -1
    value = np.int64(data[0]) | np.int64(data[1]) << 8
    values[0] = value
    at, done = 2, 1
    while at < len(data):
        byte = np.int64(data[at])
        at += 1
        high, low = byte >> 4, byte & 15
        if high >= 14 and byte != 0xFF:  # a run of pairs
            run = 2 * int(byte - 0xE0)
            if done + run > len(values):
                return -1
            values[done : done + run] = value
            done += run
            continue
        if done + (byte != 0xFF) + (low != 13) > len(values):
            return -1
        if byte != 0xFF:
            value += 6 - high
            values[done] = value
            done += 1
        if low == 13:  # padding
            continue
        if low != 15:
            value += 6 - low
        elif at < len(data) and data[at] >= 0x80:
            value += 192 - np.int64(data[at])
            at += 1
        elif at + 1 < len(data):
            value = np.int64(data[at]) << 8 | np.int64(data[at + 1])
            at += 2
        else:
            return -1
        values[done] = value
        done += 1
    return done
