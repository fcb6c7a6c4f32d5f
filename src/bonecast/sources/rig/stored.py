"""Recordings of one take, each on its own clock, played together."""

import math
from collections.abc import Generator
from contextlib import ExitStack, closing
from itertools import combinations
from pathlib import Path

import numpy as np

from bonecast.scene.frame import DepthFrame
from bonecast.sources.recording import forwards
from bonecast.sources.rig.recording import Moments, Request, RigRecording, open_camera
from bonecast.system.errors import BonecastError

_EARLY, _LATE = 0.75, 0.5
"""Shares of a frame's period by which a frame may come before and after a moment that it is in.
Their sum is over 1, so that jitter at the boundary makes no moments of its own."""
_SLACK = 1e-5  # seconds


class StoredRig(RigRecording):
    """At first, recordings whose times overlap share a clock, and others start at once.

    Attributes:
        recordings: One for each camera, on its own clock.
    """

    live = False

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        cameras = self.cameras
        with ExitStack() as stack:
            self.recordings = [stack.enter_context(open_camera(camera)) for camera in cameras]
            if len({recording.is_stills for recording in self.recordings}) > 1:
                stills = next(recording for recording in self.recordings if recording.is_stills)
                raise BonecastError(
                    f"{stills.path} holds unrelated stills, but others of the rig are video; give "
                    "its frames a second as `rate`, in its options in the rig file"
                )
            firsts = [next(iter(recording)) for recording in self.recordings]
            for (one, a), (other, b) in combinations(zip(self.recordings, firsts, strict=True), 2):
                if np.array_equal(a.depth, b.depth) and np.ptp(a.depth):  # blank ones do agree
                    raise BonecastError(
                        f"{one.path} and {other.path} start with the same frame, so one recording "
                        "is in the rig twice; give each camera its own"
                    )
            self._firsts = [frame.time for frame in firsts]
            self._cleanup = stack.pop_all()
        self.camera, self.fps = self.recordings[0].camera, max(r.fps for r in self.recordings)
        self.offsets = [self._likely_offset(n) for n in range(len(cameras))]
        self.measure()

    def frames(self, *, seconds: float = 0.0) -> Moments:
        self._lags = [0.0] * len(self.cameras)
        period = 1 / (self.fps or 1)
        by_rate = sorted(range(len(self.cameras)), key=lambda n: -round(self.recordings[n].fps))
        with ExitStack() as stack:
            streams = [
                stack.enter_context(closing(self._stream(n, self._origin + self._start + seconds)))
                for n in range(len(self.cameras))
            ]
            heads = [next(stream, None) for stream in streams]
            while any(heads):
                times = [
                    head.time + lag if head else math.inf
                    for head, lag in zip(heads, self._lags, strict=True)
                ]
                time = next(times[n] for n in by_rate if times[n] < min(times) + _EARLY * period)
                taken = [n for n, when in enumerate(times) if when < time + _LATE * period]
                yield [head if n in taken else None for n, head in enumerate(heads)]
                for n in taken:
                    heads[n] = next(streams[n], None)

    def owns(self, path: Path) -> bool:
        return super().owns(path) or any(recording.owns(path) for recording in self.recordings)

    def close(self) -> None:
        self._cleanup.close()

    def _likely_offset(self, n: int) -> float:
        if (given := self.cameras[n].time_offset) is not None:
            return given
        lead = self._firsts[0] - self._firsts[n]
        overlaps = -(self.recordings[0].duration or 0) < lead < (self.recordings[n].duration or 0)
        return (self.cameras[0].time_offset or 0.0) + (0.0 if overlaps else lead)

    def measure(self) -> None:
        """Find the start and the duration, again after a change to `offsets`."""
        starts = [first + offset for first, offset in zip(self._firsts, self.offsets, strict=True)]
        self._origin, lengths = min(starts), [r.duration for r in self.recordings]
        if None not in lengths:
            last = max(s + (length or 0) for s, length in zip(starts, lengths, strict=True))
            if self._start > (length := last - self._origin) + _SLACK:
                raise BonecastError(
                    f"the rig has no frame from `start` on, as its last is at {length:g} s; "
                    "give seconds from the first frame"
                )
            self.duration = max(min(length, self._end) - self._start, 0.0)

    def _stream(self, n: int, since: float) -> Generator[DepthFrame, None, None]:
        """One recording's frames, with times on the rig's clock."""
        recording, offset = self.recordings[n], self.offsets[n]
        frames = recording.frames(seconds=max(since - offset - self._firsts[n], 0))
        for frame in forwards(recording, frames):
            frame.time += offset
            if frame.time >= self._origin + self._end - _SLACK:
                return
            yield frame

    def own_frames(self, n: int) -> Generator[tuple[float, DepthFrame], None, None]:
        """One recording's frames on its own clock, each with its seconds since `start`."""
        recording = self.recordings[n]
        for frame in forwards(recording, recording.frames(seconds=self._start)):
            yield frame.time - self._firsts[n] - self._start, frame
