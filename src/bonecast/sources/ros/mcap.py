"""MCAP files. `storage` says why no library reads them."""

import struct
import zlib
from collections.abc import Iterator
from io import SEEK_CUR, BytesIO
from pathlib import Path
from typing import BinaryIO

from bonecast.sources.ros.storage import (
    LARGEST_BLOCK,
    ChunkedFile,
    Message,
    decompress,
    read_exactly,
)
from bonecast.system.errors import BonecastError

_MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX, _CHUNK_INDEX = 2, 3, 4, 5, 6, 7, 8
_DATA_END = 15
_HEAD = struct.Struct("<BQ")
_TAIL = struct.Struct("<BQQQI8s")  # the footer record and the closing magic
_INDEX_HEAD, _INDEX_ENTRY = 6, 16  # bytes in a message index


class Mcap(ChunkedFile):
    def __init__(self, path: Path) -> None:
        self._schemas: dict[int, str] = {}
        super().__init__(path)

    def _read_start(self, file: BinaryIO) -> int:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise BonecastError(f"{self.path} is not an MCAP file; copy it again")
        return len(_MAGIC)

    def _read_index(self, file: BinaryIO) -> bool:
        file.seek(max(self._size - _TAIL.size, 0))
        _, _, start, _, _, magic = _TAIL.unpack(file.read())
        if magic != _MAGIC or not 0 < start < self._size:
            return False
        # Channels may follow the chunks that use them, so the summary is read twice.
        for wanted in ((_SCHEMA, _CHANNEL), (_CHUNK_INDEX,)):
            file.seek(start)
            while (head := _read_head(file))[0] != _FOOTER:
                body = read_exactly(file, head[1])
                if head[0] == _CHUNK_INDEX in wanted:
                    self._add_indexed(body)
                elif head[0] in wanted:
                    self._define(head[0], body)
        return any(map(self.count, self.topics))

    def _add_indexed(self, body: bytes) -> None:
        """A chunk's message counts follow from the lengths of the indexes after it."""
        _, _, place, length, listed = struct.unpack_from("<QQQQI", body)
        starts = sorted(struct.iter_unpack("<HQ", body[36 : 36 + listed]), key=lambda pair: pair[1])
        ends = [start for _, start in starts[1:]]
        ends.append(place + length + struct.unpack_from("<Q", body, 36 + listed)[0])
        counts = {
            channel: (end - start - _HEAD.size - _INDEX_HEAD) // _INDEX_ENTRY
            for (channel, start), end in zip(starts, ends, strict=True)
        }
        self._add_block(place, counts)

    def _walk(self, file: BinaryIO) -> None:
        while True:
            place = file.tell()
            kind, length = _read_head(file)
            if kind != _MESSAGE_INDEX:
                self._end_chunk(file)
            if kind in (_DATA_END, _FOOTER):
                return
            if kind == _CHUNK:
                self._chunk = place
            if place + _HEAD.size + length > self._size or not kind:
                raise EOFError
            if kind in (_SCHEMA, _CHANNEL):
                self._define(kind, read_exactly(file, length))
            elif kind in (_MESSAGE, _MESSAGE_INDEX):
                (channel,) = struct.unpack("<H", file.read(2))
                if kind == _MESSAGE:
                    self._add_block(place, {channel: 1})
                else:
                    self._counts[channel] = (length - _INDEX_HEAD) // _INDEX_ENTRY
            file.seek(place + _HEAD.size + length)

    def _read_block(self, file: BinaryIO) -> Iterator[tuple[int, Message]]:
        kind, length = _read_head(file)
        if kind == _MESSAGE:
            yield _parse_message(read_exactly(file, length))
            return
        size, checksum = struct.unpack("<16xQI", read_exactly(file, 28))
        method = _read_text(file)
        (length,) = struct.unpack("<Q", read_exactly(file, 8))
        data = decompress(method, file.read(min(length, LARGEST_BLOCK)), size)
        if checksum and len(data) == size and zlib.crc32(data) != checksum:
            raise ValueError("a chunk's checksum is wrong")
        chunk = BytesIO(data)
        while chunk.tell() < len(data):
            kind, length = _read_head(chunk)
            if kind == _MESSAGE:
                yield _parse_message(read_exactly(chunk, length))
            elif kind in (_SCHEMA, _CHANNEL):
                self._define(kind, read_exactly(chunk, length))
            else:
                chunk.seek(length, SEEK_CUR)

    def _define(self, kind: int, body: bytes) -> None:
        record = BytesIO(body)
        (number,) = struct.unpack("<H", record.read(2))
        if kind == _SCHEMA:
            self._schemas[number] = _read_text(record)
            return
        (schema,) = struct.unpack("<H", record.read(2))
        topic, encoding = _read_text(record), _read_text(record)
        name = self._schemas[schema] if schema and encoding in ("cdr", "ros1") else ""
        self._add_channel(number, topic, name, is_ros1=encoding == "ros1")


def _read_head(file: BinaryIO) -> tuple[int, int]:
    return _HEAD.unpack(read_exactly(file, _HEAD.size))


def _read_text(file: BinaryIO) -> str:
    return read_exactly(file, int.from_bytes(read_exactly(file, 4), "little")).decode()


def _parse_message(body: bytes) -> tuple[int, Message]:
    channel, time = struct.unpack_from("<H4xQ", body)
    return channel, Message(time, memoryview(body)[22:])
