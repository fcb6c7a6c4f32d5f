"""The GLB container: a JSON document, then one buffer of arrays."""

import json
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np

from bonecast.system.errors import BonecastError

MOST_BYTES = 2**32 - 1
VERTICES, INDICES = 34962, 34963
"""What a mesh's array is for."""

_HEADER, _CHUNK = struct.Struct("<4sII"), struct.Struct("<I4s")
_COMPONENTS = {"|u1": 5121, "<u2": 5123, "<f4": 5126}
_SHAPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}
_MOST_JSON = 64 << 20


class Glb:
    """Fills an empty file, whose arrays need not fit in memory.

    Args:
        room: Bytes for the JSON, which comes first but is known last. A multiple of 4.

    Attributes:
        document: The glTF JSON so far.
    """

    def __init__(self, file: IO[bytes], room: int) -> None:
        self.document: dict[str, Any] = {"asset": {"version": "2.0", "generator": "Bonecast"}}
        self._file, self._room, self._size = file, room, 0
        self._start = _HEADER.size + 2 * _CHUNK.size + room

    def add(self, kind: str, **fields: Any) -> int:
        """Append an object to one of the document's lists. Returns its index."""
        self.document.setdefault(kind, []).append(fields)
        return len(self.document[kind]) - 1

    def reserve(
        self, shape: tuple[int, ...], dtype: str = "<f4", target: int | None = None, **fields: Any
    ) -> int:
        """An accessor for an array that `fill` supplies."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        use = {"target": target} if target else {}
        view = self.add("bufferViews", buffer=0, byteOffset=self._size, byteLength=size, **use)
        self._size += size + -size % 4
        layout = {"componentType": _COMPONENTS[dtype], "type": _SHAPES[shape[1:]]}
        return self.add("accessors", bufferView=view, count=shape[0], **layout, **fields)

    def fill(self, accessor: int, rows: np.ndarray, start: int = 0, dtype: str = "<f4") -> None:
        """Write an accessor's rows from number `start` on."""
        data = np.ascontiguousarray(rows, dtype)
        view = self.document["bufferViews"][self.document["accessors"][accessor]["bufferView"]]
        self._file.seek(self._start + view["byteOffset"] + start * data[:1].nbytes)
        self._file.write(data.tobytes())

    def array(self, rows: np.ndarray, dtype: str = "<f4", target: int | None = None) -> int:
        """An accessor for a whole array, with its bounds."""
        data = rows.astype(dtype)
        columns = data.reshape(len(data), -1)
        low, high = columns.min(axis=0).tolist(), columns.max(axis=0).tolist()
        accessor = self.reserve(data.shape, dtype, target, min=low, max=high)
        self.fill(accessor, data, dtype=dtype)
        return accessor

    def finish(self) -> None:
        document = self.document | {"buffers": [{"byteLength": self._size}]}
        text = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
        assert len(text) <= self._room
        total = self._start + self._size
        self._file.truncate(total)
        self._file.seek(0)
        self._file.write(_HEADER.pack(b"glTF", 2, total) + _CHUNK.pack(self._room, b"JSON"))
        self._file.write(text.ljust(self._room) + _CHUNK.pack(self._size, b"BIN\0"))


def read_document(path: Path) -> Any:
    """The JSON of a binary glTF file. Raises `ValueError` if it is not one."""
    try:
        with path.open("rb") as file:
            start = file.read(_HEADER.size + _CHUNK.size)
            size = int.from_bytes(start[12:16], "little")
            if (start[:4], start[16:]) != (b"glTF", b"JSON") or size > _MOST_JSON:
                raise ValueError("not binary glTF")
            return json.loads(file.read(size))
    except OSError as error:
        raise BonecastError(f"cannot read {path} ({error.strerror}); check the path") from error
