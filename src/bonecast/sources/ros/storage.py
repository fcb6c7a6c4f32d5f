"""What the three kinds of bag file have in common.

The `rosbags` library is not used, since it refuses a file whose recorder died before writing the
index, and holds an index entry for every message in memory. The tests write their bags with it.
"""

import bz2
import struct
import sys
import zlib
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (ValueError, TypeError, LookupError, EOFError, OverflowError, struct.error)
"""What reading a damaged file can raise."""

LARGEST_BLOCK = 1 << 28

TF_TYPES = ("TFMessage", "tfMessage")

_INDEX_ENTRY = 12  # bytes that each indexed message takes at the least
_USEFUL = {"Image", "CompressedImage", "CameraInfo", "String", "Float32", "Transform", *TF_TYPES}
_USEFUL |= {"OBProperty", "OBStreamProfileInfo"}  # Orbbec's own
_DECOMPRESSORS: dict[str, Any] = {
    "bz2": bz2.BZ2Decompressor,
    "gzip": partial(zlib.decompressobj, zlib.MAX_WBITS + 32),  # or zlib's own header
    "lz4": LZ4FrameDecompressor,
    "zstd": zstd.ZstdDecompressor,
}


class Topic(NamedTuple):
    type: str  # without its package, as in "Image"
    is_ros1: bool


class Message(NamedTuple):
    time: int  # nanoseconds, on the recorder's clock
    data: bytes | memoryview


class Storage(ABC):
    """One file of messages, listed in blocks that are read one at a time.

    Attributes:
        topics: Those whose type matters for depth.
        damage: Why the listing ended early, if it did.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, Topic] = {}
        self.damage: str | None = None
        self._names: dict[int, str | None] = {}  # the topic of each channel, if it is useful
        self._blocks: dict[str, tuple[array, array]] = {}  # places, and messages before each

    def count(self, topic: str) -> int:
        return self._blocks[topic][1][-1] if topic in self._blocks else 0

    def messages(self, topic: str, position: int = 0) -> Iterator[Message]:
        if position >= self.count(topic):
            return
        places, before = self._blocks[topic]
        first = bisect_right(before, position) - 1
        blocks = self._read_blocks(places[at] for at in range(first, len(places)))
        for at, block in enumerate(blocks, start=first):
            wanted = (message for channel, message in block if self._names.get(channel) == topic)
            skipped, listed = max(position - before[at], 0), before[at + 1] - before[at]
            found = skipped
            for message in islice(wanted, skipped, listed):
                found += 1
                yield message
            if found < listed:
                raise ValueError("a block lacks messages that the index lists")

    @abstractmethod
    def _read_blocks(self, places: Iterable[int]) -> Iterator[Iterable[tuple[int, Message]]]:
        """For each place, the channel and message of everything in the block there."""

    def _add_channel(self, channel: int, topic: str, type_name: str, is_ros1: bool) -> None:
        if channel in self._names:
            return
        kind = type_name.rpartition("/")[2]
        self._names[channel] = topic if kind in _USEFUL else None
        if kind in _USEFUL and topic not in self.topics:
            self.topics[topic] = Topic(kind, is_ros1)
            self._blocks[topic] = array("q"), array("q", [0])

    def _add_block(self, place: int, counts: Mapping[int, int]) -> None:
        for channel, count in counts.items():
            if count > 0 and (topic := self._names.get(channel)):
                places, before = self._blocks[topic]
                if places and places[-1] == place:  # a second publisher of the topic
                    before[-1] += count
                else:
                    places.append(place)
                    before.append(before[-1] + count)


class ChunkedFile(Storage):
    """A file of compressed chunks with an index at its end, or walked through if that is lost."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._size, self._counts = path.stat().st_size, dict[int, int]()
        self._chunk: int | None = None
        with path.open("rb") as file:
            start = self._read_start(file)
            try:
                if self._read_index(file) and self._index_fits():
                    return
            except DAMAGE:
                pass
            super().__init__(path)  # forgets what a damaged index gave
            try:
                file.seek(start)
                try:
                    self._walk(file)
                finally:
                    self._counts.clear()  # they may be incomplete
                    self._end_chunk(file)
            except EOFError:
                self.damage = f"the file is cut short at byte {self._size}"
            except DAMAGE as error:
                self.damage = f"damage near byte {file.tell()}: {error}"

    @abstractmethod
    def _read_start(self, file: BinaryIO) -> int:
        """Check the header, and return where the records start."""

    @abstractmethod
    def _read_index(self, file: BinaryIO) -> bool:
        """List the channels and blocks from the index, if there is one."""

    @abstractmethod
    def _walk(self, file: BinaryIO) -> None:
        """List them record by record. The latest chunk waits in `_chunk` for its `_counts`."""

    @abstractmethod
    def _read_block(self, file: BinaryIO) -> Iterator[tuple[int, Message]]:
        """The messages of the block that starts here. Channels that it defines are added."""

    def _read_blocks(self, places: Iterable[int]) -> Iterator[Iterable[tuple[int, Message]]]:
        with self.path.open("rb") as file:
            for place in places:
                file.seek(place)
                yield self._read_block(file)

    def _index_fits(self) -> bool:
        last = max((max(places, default=0) for places, _ in self._blocks.values()), default=0)
        return max(last, sum(map(self.count, self.topics)) * _INDEX_ENTRY) < self._size

    def _end_chunk(self, file: BinaryIO) -> None:
        """Add any waiting chunk with its counts, or open it if those do not say enough."""
        place, counts, self._chunk, self._counts = self._chunk, self._counts, None, {}
        if place is None:
            return
        if counts and counts.keys() <= self._names.keys():
            self._add_block(place, counts)
            return
        resume, found = file.tell(), Counter[int]()
        try:
            file.seek(place)
            for channel, _ in self._read_block(file):
                found[channel] += 1
        finally:
            self._add_block(place, found)
        file.seek(resume)


def read_exactly(file: BinaryIO, length: int) -> bytes:
    if length > LARGEST_BLOCK:
        raise ValueError(f"a record claims {length} bytes")
    data = file.read(length)
    if len(data) < length:
        raise EOFError("a record is cut short")
    return data


def decompress(method: str, data: bytes | memoryview, size: int = 0) -> bytes | memoryview:
    """As much as can be unpacked, which for a cut block is its beginning."""
    if method in ("", "none"):
        return data
    if method not in _DECOMPRESSORS:
        raise ValueError(f"the compression {method!r} is unknown")
    try:
        limit = min(size or LARGEST_BLOCK, LARGEST_BLOCK)
        return _DECOMPRESSORS[method]().decompress(data, max_length=limit)
    except (RuntimeError, OSError, zlib.error, zstd.ZstdError) as error:
        raise ValueError(f"a block does not unpack: {error}") from None
