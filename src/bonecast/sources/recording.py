"""A source of depth frames, with the user's options applied."""

import logging
import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import islice, starmap
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np

from bonecast.scene.camera import PRESETS, Camera
from bonecast.scene.frame import DepthFrame
from bonecast.scene.registration import PlacedCamera
from bonecast.scene.units import MILLIMETRE, Unit, check_usual, convert, unknown_unit
from bonecast.sources.intrinsics import CameraChoice, choose_camera
from bonecast.sources.orientation import Orientation
from bonecast.sources.read_ahead import ReadAhead
from bonecast.sources.reader import Closing, Frames, Reader, Size, Stored
from bonecast.sources.trajectory import POSES_FILE, Trajectory
from bonecast.system.concurrency import usable_cores
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

# For each decoding thread: the fewest and the most frames, and the pixels that choose between them.
# More take memory, and keep it busy while the reader writes a burst of frames, or one is slow.
_FEWEST_AHEAD, _MOST_AHEAD, _PIXELS_AHEAD = 4, 12, 3_000_000
_MOST_DECODERS = 3  # threads; with more, the tracker is the limit
_SAMPLED_FRAMES = 7
_SLACK = 1e-5  # seconds; times are rounded, so a frame this close to a bound counts as on it
_SAME_TIME = 1e-6  # seconds

_Decoded = tuple[Stored, np.ndarray, Camera, np.ndarray | None]  # with its depth, camera and pose

_log = logging.getLogger("bonecast")


class Recording(Closing):
    """Depth frames from a file, a folder or a live camera, made by `open_depth`.

    Each iteration over a stored source starts over, and decodes a few frames ahead on threads.
    Every frame's `depth` is `uint16` millimetres, upright and not mirrored. Use it in a `with`
    block, or call `close`, to let go of a camera.

    Attributes:
        path: Where the recording is, or the camera's name.
        kind: The format, in words.
        camera: The camera of the frames.
        color_camera: That of their colour pictures, or None.
        fps: Frames a second, or 0 if the frames are unrelated stills.
        count: The number of frames, which `len` also gives, or None if it is unknown.
        live: Whether this is a camera.
        frame_id: The TF frame that its images name, if they come from ROS.
        poses: Where the frames' poses come from, in words, or None if they have none.
    """

    def __init__(
        self,
        reader: Reader,
        *,
        camera: CameraChoice | None,
        unit: Unit | None,
        rate: float | None,
        orientation: Orientation,
        start: float,
        end: float,
        poses: str | os.PathLike[str] | None,
        min_confidence: int,
        color: bool,
    ) -> None:
        self._reader, self._min_confidence = reader, min_confidence
        self._iterations: WeakSet[ReadAhead[_Decoded]] = WeakSet()
        self.path: Path = reader.path
        self.kind: str = reader.kind
        self.live: bool = reader.live

        first = reader.first()
        pixels = first.load()
        size = pixels.shape[1], pixels.shape[0]
        self._given = None if camera is None else choose_camera(camera, size, self._samples(pixels))
        self._lens = self._given.camera if self._given else self._own_camera(size)
        self._orientation = Orientation(orientation.rotate, orientation.mirror != reader.mirrored)
        self.camera: Camera = self._orientation.camera(self._lens)
        given_unit = self._given.unit if self._given else None
        self._given_unit = unit or (None if given_unit == "usual" else given_unit)
        self._unit = self._given_unit or self._own_unit(pixels, reader.unit or given_unit)
        self.fps: float = self._choose_rate(rate)
        first = first if self.live else reader.first()  # its time may depend on the rate
        self._ticks = 1.0 if reader.timed else self.fps or 1.0  # the reader's times a second
        self._origin = first.time / self._ticks
        self._trajectory: Trajectory | None = None
        self.poses: str | None = None if poses == "none" else self._choose_poses(poses)
        self._color: PlacedCamera | None = None
        self._color_fault = ""  # raised only to somebody who asks for colour
        self._choose_color(color)
        self.color_camera: Camera | None = self._color and self._color.camera
        self._frame(*self._decode(first._replace(load=lambda: pixels)))
        self.frame_id: str | None = first.header.frame_id if first.header else None

        self._start, self._end = self._origin + start, self._origin + end
        self._first = self._locate(self._start) if start else 0
        self.count: int | None = None
        if reader.count is not None:
            last = self._locate(self._end) if end < math.inf else reader.count
            self.count = max(last - self._first, 0)
        if (start or end < math.inf) and not self.live and not any(islice(self._stored(), 1)):
            length = (reader.last_time() or first.time) / self._ticks - self._origin
            raise BonecastError(
                f"{self.path} has no frame from `start` to `end`, as its last is at {length:g} s; "
                "give seconds from the first frame"
            )

    @property
    def is_stills(self) -> bool:
        """Whether the frames are unrelated stills rather than a video."""
        return self.fps == 0

    @cached_property
    def duration(self) -> float | None:
        """Seconds from the start to the last frame or to `end`, or None if that is unknown."""
        last = self._reader.last_time()
        end = self._end if last is None else min(self._end, last / self._ticks)
        return max(end - self._start, 0.0) if end < math.inf else None

    def frames(self, *, position: int = 0, seconds: float = 0.0) -> Iterator[DepthFrame]:
        """The frames from a `position`, or from so many `seconds` in, whichever is later.

        Both count from the recording's start. The frames before are not read.
        """
        if position < 0 or not seconds >= 0:
            raise BonecastError("a position or time is negative; count from 0 at the first frame")
        jobs = self._decoding_jobs(position, seconds)
        if self.live:
            with closing(jobs):
                yield from (self._frame(*job()) for job in jobs)
        else:
            at_once = min(usable_cores(), _MOST_DECODERS) if self._reader.loads_in_parallel else 1
            count = _PIXELS_AHEAD // (self.camera.width * self.camera.height)
            count = min(max(count, _FEWEST_AHEAD), _MOST_AHEAD) if at_once > 1 else _FEWEST_AHEAD
            self._iterations.add(ahead := ReadAhead(jobs, count * at_once, at_once))
            # A frame's checks are many short calls, and on another thread each waits for the GIL.
            with closing(iter(ahead)) as decoded:
                yield from starmap(self._frame, decoded)

    def owns(self, path: Path) -> bool:
        """Whether writing to `path` would change or add to the recording or its side files."""
        given = [self._given.file] if self._given else []
        given += [self._trajectory.path] if self._trajectory else []
        return self._reader.owns(path) or is_among(path, filter(None, given))

    def close(self) -> None:
        """Let go of a camera, and stop decoding ahead."""
        for iteration in list(self._iterations):
            iteration.stop()
        self._reader.close()

    def __iter__(self) -> Iterator[DepthFrame]:
        return self.frames()

    def __len__(self) -> int:
        if self.count is None:
            raise TypeError(f"the number of frames in {self.path} is unknown; see `count`")
        return self.count

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        frames = self.kind if self.count is None else f"{self.count} frames"
        return f"<Recording {self.path}: {frames}, fps={self.fps:g}>"

    def _locate(self, time: float) -> int:
        return self._reader.locate((time - _SLACK) * self._ticks)

    def _decoding_jobs(
        self, position: int, seconds: float
    ) -> Generator[Callable[[], _Decoded], None, None]:
        with closing(self._stored(position, seconds)) as frames:
            yield from (partial(self._decode, stored) for stored in frames)

    def _stored(self, position: int = 0, seconds: float = 0.0) -> Frames:
        earliest = self._start + seconds
        position = max(self._first + position, self._locate(earliest) if seconds else 0)
        with closing(self._reader.frames(position)) as frames:
            if self.count is not None:
                stop = self._first + self.count
                # Reading past the last frame is what reports a truncated file.
                wanted = None if stop == self._reader.count else max(stop - position, 0)
                yield from islice(frames, wanted)
                return
            shift, given = None if self.live else 0.0, 0
            for stored in frames:
                if shift is None:  # a camera's seconds count from when it is first read
                    shift = stored.time - self._origin
                if self.live and given == 1:  # less any wait, as for a tracker to compile
                    shift = max(shift, stored.time - earliest - 1 / (self.fps or 1))
                if stored.time - shift >= self._end - _SLACK:
                    return
                if earliest == self._origin or stored.time - shift >= earliest - _SLACK:
                    given += 1
                    yield stored

    def _decode(self, stored: Stored) -> _Decoded:
        pixels = stored.load()
        lens = self._lens if self._given else stored.camera or self._lens
        if pixels.shape != (lens.height, lens.width):
            raise BonecastError(
                f"{self.path}: frame {stored.number} is {pixels.shape[1]}x{pixels.shape[0]} but "
                f"the camera is {lens.width}x{lens.height}; "
                "give the intrinsics of the depth image at this size, with `camera`"
            )
        if self._min_confidence:
            if stored.confidence is None:
                raise BonecastError(f"{self.path} has no confidence; leave out `min_confidence`")
            pixels = np.where(stored.confidence() < self._min_confidence, 0, pixels)
        depth = self._orientation.image(
            convert(pixels, self._given_unit or stored.unit or self._unit)
        )
        camera = self.camera if lens == self._lens else self._orientation.camera(lens)
        time, pose = stored.time / self._ticks, None
        if self.poses:
            pose = self._trajectory.at(time) if self._trajectory else stored.pose()
        return stored, depth, camera, self._orientation.pose(pose)

    def _frame(
        self, stored: Stored, depth: np.ndarray, camera: Camera, pose: np.ndarray | None
    ) -> DepthFrame:
        time, number = stored.time / self._ticks, stored.number
        try:
            frame = DepthFrame(depth, camera, time, number, depth_scale=MILLIMETRE, copy=False)
        except BonecastError as error:
            cause = str(error).partition(";")[0]
            raise BonecastError(
                f"{self.path}, frame {number}: {cause}; check `depth_scale`"
            ) from None
        frame.is_read, frame.is_live, frame.pose = True, self.live, pose  # rigid as it was made
        frame.header = stored.header and stored.header._replace(rotate=self._orientation.rotate)
        if self._color or self._color_fault:
            frame.defer_color(self._color, partial(self._picture, stored.color, number))
        return frame

    def _choose_color(self, is_needed: bool) -> None:
        try:
            if view := self._reader.find_color(self._lens, self.fps):
                self._color = self._orientation.placed(view)
        except BonecastError as error:
            self._color_fault = f"the colour of {self.path} cannot be used: {error}"
        if is_needed and not self._color:
            raise BonecastError(
                self._color_fault or f"{self.path} has no colour; give a source that has some"
            )

    def _picture(self, load: Callable[[], Any] | None, number: int) -> np.ndarray | None:
        if not (camera := self.color_camera):
            raise BonecastError(self._color_fault)
        if load is None or (stored := load()) is None:
            return None
        picture = self._orientation.image(stored)
        if picture.shape[:2] != (camera.height, camera.width):
            raise BonecastError(
                f"{self.path}: the colour of frame {number} is {picture.shape[1]}x"
                f"{picture.shape[0]} but its camera is {camera.width}x{camera.height}; "
                "give the colour camera's intrinsics at this size"
            )
        return picture

    def _choose_poses(self, choice: str | os.PathLike[str] | None) -> str | None:
        reader = self._reader
        file = reader.trajectory if choice is None else Path(choice)
        if file is None or not os.path.isfile(file):  # noqa: PTH113
            reader.choose_poses(None if choice is None else str(choice))
            return reader.poses
        if self.live:
            raise BonecastError(f"{self.path} is a live camera; leave out `poses`")
        self._trajectory = Trajectory(file)
        is_clips_own = file.name == POSES_FILE and is_among(file, filter(None, [reader.trajectory]))
        if not self.is_stills:
            self._trajectory.convert_times(self.fps, is_clips_own)
        self._trajectory.check_covers(self._origin, (reader.last_time() or math.inf) / self._ticks)
        return file.name

    def _own_camera(self, size: Size) -> Camera:
        if camera := self._reader.find_camera(size):
            return camera
        if name := self._reader.nominal:
            _log.warning(
                f"{self.path} has no calibration, so the typical intrinsics of '{name}' are used; "
                "`camera` gives your own"
            )
            return Camera.preset(name, *size)
        raise BonecastError(
            f"{self.path} does not state its intrinsics; give `camera` with a file of them, "
            f"with FX,FY,CX,CY, or with one of {', '.join(PRESETS)}"
        )

    def _own_unit(self, first: np.ndarray, unit: Unit | None) -> Unit:
        if unit is None and first.dtype.kind != "f":
            raise unknown_unit(self.path, first)
        if unit in (None, "usual"):
            check_usual(self.path, self._samples(first))
        return unit or "usual"

    def _samples(self, first: np.ndarray) -> Iterator[np.ndarray]:
        """A few evenly spaced images. Damaged ones are skipped here; iteration reports them."""
        yield first
        last, steps = (self._reader.count or 1) - 1, _SAMPLED_FRAMES - 1
        for position in sorted({last * k // steps for k in range(steps + 1)} - {0}):
            with suppress(BonecastError):
                yield next(self._reader.frames(position)).load()

    def _choose_rate(self, rate: float | None) -> float:
        fps = self._reader.choose_rate(rate, self._given.fps if self._given else None)
        if fps is None and self._reader.count != 1:
            _log.warning(
                f"{self.path} does not state its frame rate, so its frames are taken as "
                "unrelated stills; `rate` makes them a video"
            )
        return float(fps or 0)


def checked_end(start: float, end: float | None) -> float:
    end = math.inf if end is None else end
    if not 0 <= start < end:
        raise BonecastError(
            f"`start` is {start:g} and `end` is {end:g}; "
            "give seconds from the first frame, with the start before the end"
        )
    return end


def forwards(recording: Recording, frames: Iterable[DepthFrame]) -> Iterator[DepthFrame]:
    """Pass on a recording's frames, and name the first whose time runs backwards."""
    latest = -math.inf
    for frame in frames:
        if not recording.is_stills and frame.time < latest - _SAME_TIME:
            raise BonecastError(
                f"{recording.path}: time runs backwards at frame {frame.index}, from "
                f"{latest:.6f} s to {frame.time:.6f} s; correct the times, or split the recording"
            )
        latest = max(latest, frame.time)
        yield frame
