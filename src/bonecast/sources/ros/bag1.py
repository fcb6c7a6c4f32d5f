"""ROS 1 bag files, version 2.0. `storage` says why no library reads them."""

import struct
from collections.abc import Iterator
from io import SEEK_CUR, BytesIO
from typing import BinaryIO

from bonecast.sources.ros.storage import (
    LARGEST_BLOCK,
    ChunkedFile,
    Message,
    decompress,
    read_exactly,
)
from bonecast.system.errors import BonecastError

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK_COUNTS, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\2", b"\4", b"\5", b"\6", b"\7"
_INDEX_ENTRY = 12  # bytes


class Bag1(ChunkedFile):
    def _read_start(self, file: BinaryIO) -> int:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise BonecastError(f"{self.path} is not a ROS bag of version 2.0; copy it again")
        self._header, length = _read_head(file)
        if self._header.get(b"encryptor"):
            raise BonecastError(f"{self.path} is encrypted; run 'rosbag decrypt' on it")
        return file.tell() + length

    def _read_index(self, file: BinaryIO) -> bool:
        if not (start := _number(self._header[b"index_pos"])) or start > self._size:
            return False
        file.seek(start)
        for _ in range(_number(self._header[b"conn_count"])):
            fields, length = _read_head(file)
            self._connect(fields, read_exactly(file, length))
        for _ in range(_number(self._header[b"chunk_count"])):
            fields, length = _read_head(file)
            counts = dict(struct.iter_unpack("<II", read_exactly(file, length)))
            self._add_block(_number(fields[b"chunk_pos"]), counts)
        return True

    def _walk(self, file: BinaryIO) -> None:
        while True:
            place = file.tell()
            fields, length = _read_head(file)
            if fields[b"op"] == _CHUNK_COUNTS:
                self._counts[_number(fields[b"conn"])] = length // _INDEX_ENTRY
            else:
                self._end_chunk(file)
                if fields[b"op"] in (_CONNECTION, _CHUNK_INFO):
                    return  # every chunk is there, and only the index is lost
                self._chunk = place
                if not length:  # the chunk that the recorder was writing when it died
                    raise EOFError
            file.seek(length, SEEK_CUR)

    def _read_block(self, file: BinaryIO) -> Iterator[tuple[int, Message]]:
        fields, length = _read_head(file)
        packed = file.read(min(length or self._size, LARGEST_BLOCK))
        data = decompress(fields[b"compression"].decode(), packed, _number(fields[b"size"]))
        chunk = BytesIO(data)
        while chunk.tell() < len(data):
            fields, length = _read_head(chunk)
            body = read_exactly(chunk, length)
            if fields[b"op"] == _MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                yield _number(fields[b"conn"]), Message(seconds * 10**9 + nanoseconds, body)
            elif fields[b"op"] == _CONNECTION:
                self._connect(fields, body)

    def _connect(self, fields: dict[bytes, bytes], body: bytes) -> None:
        topic, kind = fields[b"topic"].decode(), _parse_fields(body)[b"type"].decode()
        self._add_channel(_number(fields[b"conn"]), topic, kind, is_ros1=True)


def _read_head(file: BinaryIO) -> tuple[dict[bytes, bytes], int]:
    """A record's fields and the length of the data that follows."""
    head = read_exactly(file, _number(read_exactly(file, 4)) + 4)
    return _parse_fields(head[:-4]), _number(head[-4:])


def _parse_fields(data: bytes) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while at < len(data):
        end = at + 4 + _number(data[at : at + 4])
        name, value = data[at + 4 : end].split(b"=", 1)
        fields[name], at = value, end
    return fields


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")
