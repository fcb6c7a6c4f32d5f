"""Azure Kinect and Femto recordings.

FFmpeg skips damage without a word, so the file's Matroska structure is checked here too.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.scene.units import MILLIMETRE
from bonecast.sources.color import ColorTrack, Pictures, decode_color
from bonecast.sources.lenses import color_camera, depth_camera
from bonecast.sources.reader import Frames, Reader, Size, Stored, broken, check_size
from bonecast.system.errors import BonecastError

_BLOCK_HEAD = 4  # bytes before the pixels: track number, time and flags
_SEEK_MARGIN = 0.1  # seconds by which depth may lead the track that is indexed

_SEGMENT, _CLUSTER, _BLOCK_GROUP = 0x18538067, 0x1F43B675, 0xA0
_LONGEST_HEAD = 12  # bytes of an element's id and size


class MkvReader(Reader):
    """The `DEPTH` track. The file does not list its frames, so a frame's number and position
    are its time in frame periods, and a dropped frame leaves a gap."""

    kind = "Azure Kinect recording"
    unit = MILLIMETRE

    def __init__(self, path: Path) -> None:
        self.path = path
        self._color: ColorTrack | None = None
        try:
            with self._open() as container:
                self._describe(container)
        except av.FFmpegError as error:
            raise broken(path, 0, error.strerror) from None
        except UnicodeDecodeError:
            raise broken(path, 0, "its tags are not text") from None

    def find_camera(self, size: Size) -> Camera | None:
        try:
            return depth_camera(self._calibration, size) if self._calibration else None
        except BonecastError as error:
            raise BonecastError(f"{self.path}: {error}") from None

    def find_color(self, depth: Camera, fps: float) -> PlacedCamera | None:
        if self._color_layout is None:
            return None
        self._color = ColorTrack(self._pictures, fps)
        return color_camera(self._calibration or b"", self._color_layout[2])

    def close(self) -> None:
        if self._color:
            self._color.close()

    def locate(self, time: float) -> int:
        return max(round((time - self._offset - self._origin) * self._rate), 0)

    def last_time(self) -> float | None:
        return None if self._length is None else self._offset + self._length

    def frames(self, position: int = 0) -> Frames:
        number = position - 1
        checked = 0  # the byte after the last depth block; elements must lead from it to the next
        try:
            with self._open() as container, self.path.open("rb", buffering=0) as file:
                stream = container.streams[self._track]
                self._seek(container, self._origin + position / self._rate - _SEEK_MARGIN)
                for packet in container.demux(stream):
                    if packet.pts is None or packet.pos is None or not packet.size:
                        continue
                    time = float(packet.pts * packet.time_base)
                    slot = round((time - self._origin) * self._rate)
                    if (slot > position or not position) and not leads_to(
                        file, checked, packet.pos
                    ):
                        raise self._gap(number + 1, checked, time)
                    checked = packet.pos + _BLOCK_HEAD + packet.size
                    if slot >= position:
                        if not self._is_whole(packet, file, checked):
                            raise broken(self.path, number + 1, "a frame is incomplete")
                        number = max(slot, number + 1)
                        load = partial(_pixels, packet, self._size[0])
                        color = partial(self._color.at, time) if self._color else None
                        yield Stored(number, self._offset + time, load, color=color)
                end = segment_end(file)
                if end is None or end > self.path.stat().st_size:
                    raise broken(self.path, number + 1, "the file is cut short")
                if not leads_to(file, checked, end):
                    raise broken(self.path, number + 1, f"damage after byte {checked}")
        except av.FFmpegError as error:
            raise broken(self.path, number + 1, error.strerror) from None

    def _pictures(self, start: float) -> Pictures:
        assert self._color_layout
        track, encoding, size = self._color_layout
        try:
            with self._open() as container:
                self._seek(container, start)
                for packet in container.demux(container.streams[track]):
                    if packet.pts is not None and packet.size:
                        time = float(packet.pts * packet.time_base)
                        name = f"the colour at {time:.3f} s of {self.path}"
                        yield time, partial(decode_color, bytes(packet), encoding, size, name)
        except av.FFmpegError as error:
            raise BonecastError(
                f"the colour in {self.path} is damaged ({error.strerror}); copy it again"
            ) from None

    def _gap(self, frames: int, byte: int, next_time: float) -> BonecastError:
        resume = next_time - self._origin - 0.0005  # so that rounding cannot pass the frame
        beyond = f"; `start={resume:.3f}` reads the frames beyond it" if frames else ""
        return broken(self.path, frames, f"damage after byte {byte}{beyond}")

    def _is_whole(self, packet: av.Packet, file: BinaryIO, end: int) -> bool:
        """Whether a frame has its size, and no zeroed stretch of the file starts inside it."""
        width, height = self._size
        if packet.size != 2 * width * height:
            return False
        file.seek(end - 2 * width)
        return file.read(2 * width + 1) != bytes(2 * width + 1)

    def _open(self) -> InputContainer:
        return av.open(f"file:{self.path}", "r", format="matroska")

    def _describe(self, container: InputContainer) -> None:
        tracks = [s for s in container.streams.video if s.metadata.get("title") == "DEPTH"]
        if not tracks or getattr(tracks[0].codec_context, "codec_tag", None) != "b16g":
            raise BonecastError(
                f"{self.path} has no 16-bit track named DEPTH; "
                "give a file from k4arecorder, recorded with depth on"
            )
        stream, codec = tracks[0], tracks[0].codec_context
        self._track, self._size = stream.index, (codec.width, codec.height)
        check_size(self.path, *self._size)
        self._rate = float(stream.average_rate or stream.guessed_rate or 30)
        self.fps = round(self._rate, 2)
        offset = container.metadata.get("K4A_START_OFFSET_NS", "")
        self._offset = int(offset) / 1e9 if offset.isdecimal() else 0.0
        self._length = None if container.duration is None else container.duration / av.time_base
        attached = {s.name: s.data for s in container.streams.attachments}
        self._calibration = attached.get("calibration.json")
        self._color_layout: tuple[int, str, Size] | None = None
        for video in container.streams.video:
            if video.metadata.get("title") == "COLOR" and (codec := video.codec_context):
                self._color_layout = video.index, codec.codec_tag, (codec.width, codec.height)
        first = next(container.demux(stream), None)
        self._origin = float(first.pts * first.time_base) if first and first.pts else 0.0

    def _seek(self, container: InputContainer, time: float) -> None:
        indexed = container.streams.video[0]  # the recorder indexes its first track only
        if time > self._origin and indexed.time_base:
            with suppress(av.FFmpegError):  # then the frames are skipped one by one
                container.seek(int(time / indexed.time_base), stream=indexed)


def _pixels(packet: av.Packet, width: int) -> np.ndarray:
    return np.frombuffer(packet, ">u2").reshape(-1, width).astype(np.uint16)  # type: ignore[call-overload]


def segment_end(file: BinaryIO) -> int | None:
    """The byte at which the header says that the recording ends, or None if it says nothing."""
    at = 0
    while element := _read_element(file, at):
        code, start, size = element
        if code == _SEGMENT:
            return start + size if size else None
        at = start + size
    return None


def leads_to(file: BinaryIO, start: int, goal: int) -> bool:
    """Whether intact elements lead from one at byte `start` to the data or the end of another."""
    at = start
    while at < goal:
        if not (element := _read_element(file, at)):
            return False
        code, data, size = element
        at = data if code in (_SEGMENT, _CLUSTER, _BLOCK_GROUP) or data == goal else data + size
    return at == goal


def _read_element(file: BinaryIO, at: int) -> tuple[int, int, int] | None:
    """The id of the element at a byte, where its data starts, and its size. None if invalid."""
    file.seek(at)
    head = file.read(_LONGEST_HEAD).ljust(_LONGEST_HEAD, b"\0")
    # Both numbers give their own length by their leading zeros.
    id_length = 9 - head[0].bit_length()
    if id_length > 4 or head[0] == 0xFF or not head[id_length]:
        return None
    size_length = 9 - head[id_length].bit_length()
    end = id_length + size_length
    size = int.from_bytes(head[id_length:end]) & (1 << 7 * size_length) - 1
    return int.from_bytes(head[:id_length]), at + end, size
