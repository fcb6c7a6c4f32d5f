"""A ROS 2 bag in one MCAP file, with the same messages as the live topics."""

import struct
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from bonecast.export.files import plain_file
from bonecast.export.ros.topics import Topics
from bonecast.export.writer import Destination, WriteOptions, Writer
from bonecast.scene.scene import Scene
from bonecast.sources.ros.dds import message_types, ros_package
from bonecast.system.errors import BonecastError

# What ends a file that has no index: the end of its data, a footer, and the magic bytes.
_PLAIN_END = struct.pack("<BQI", 0x0F, 4, 0) + struct.pack("<BQQQI", 2, 20, 0, 0, 0)
_PLAIN_END += b"\x89MCAP0\r\n"
_CHUNK = 1 << 20  # bytes before compression, and so what a killed process loses
_LATEST = 2**31 * 10**9  # nanoseconds


class _Pieces(BytesIO):
    """A stream that holds only what has been written since `take` was last called."""

    _taken = 0

    def tell(self) -> int:
        return self._taken + super().tell()

    def take(self) -> bytes:
        piece = self.getvalue()
        self._taken += len(piece)
        self.seek(0)
        self.truncate()
        return piece


class McapWriter(Writer):
    """Everybody in one bag. It is valid after every chunk, and gains its index at the end."""

    holds_events = True

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        super().__init__("world" if options.space == "world" else "camera", options.about.ahead)
        self._topics, self._path = Topics(options.about, options.ros_frame), plain_file(path)
        self._pieces, self._frames = _Pieces(), 0
        self._mcap = ros_package("mcap.writer").Writer(self._pieces, chunk_size=_CHUNK)
        self._mcap.start(profile="ros2", library="bonecast")
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        self._is_broken = False
        self._output = self._claim(self._path)
        self._start = self._pieces.take()

    def written(self) -> list[str]:
        return [str(self._path)]

    def _add(self, scene: Scene) -> None:
        header = self._topics.header(scene, round(scene.time * 1e6) * 1000)
        if not 0 <= header.stamp < _LATEST:
            raise BonecastError(
                f"frame {scene.index} is at {scene.time:g} s, for which ROS has no stamp; give "
                "times from 0 to 2,147,483,647 s"
            )
        wanted = (
            m for m in self._topics.messages(scene, header) if not m.topic.endswith("/cropped")
        )
        made = [(message, data) for message in wanted if (data := message.data())]
        self._is_broken = True  # until the frame is in, since Ctrl-C may come at any point
        for message, data in made:
            channel = self._channels.get(message.topic) or self._channel(
                message.topic, message.kind
            )
            self._mcap.add_message(channel, header.stamp, data, header.stamp)
        if piece := self._pieces.take():
            self._write(piece, _PLAIN_END)
        self._is_broken, self._frames = False, self._frames + 1

    def _channel(self, topic: str, kind: str) -> int:
        if len(self._channels) == 0xFFFF:
            raise BonecastError(f"{self._path} has no room for more people's topics; split the run")
        if kind not in self._schemas:
            text, _ = message_types().generate_msgdef(kind, ros_version=2)
            self._schemas[kind] = self._mcap.register_schema(kind, "ros2msg", text.encode())
        self._channels[topic] = self._mcap.register_channel(
            topic, "cdr", self._schemas[kind], {"offered_qos_profiles": ""}
        )
        return self._channels[topic]

    def _write(self, piece: bytes, tail: bytes = b"") -> None:
        self._output.write(self._start + piece, tail=tail)
        self._start = b""

    def _end(self) -> None:
        self._is_broken = True
        self._mcap.finish()
        self._write(self._pieces.take())

    def _finish(self) -> None:
        self._end()
        self._output.finish()

    def _abandon(self) -> list[Path]:
        if self._frames and not self._is_broken:
            with suppress(BonecastError):
                self._end()
        return [kept] if (kept := self._output.abandon()) else []
