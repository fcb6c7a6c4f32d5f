"""People's poses at an even frame rate."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast.export.writer import WriteOptions
from bonecast.geometry.rotations import unit
from bonecast.scene.anatomy import bone_lengths
from bonecast.scene.motion import SAME_TIME
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BONES, JOINT_COUNT, bone_vectors
from bonecast.system.errors import BonecastError

_ON_TICK = 0.02  # of a frame: closer than this, a pose is taken as it is
_SHORT_GAP = 0.105  # seconds: bridged even if frames are missing
_SLOWEST = 1.0  # seconds: bridged only between neighbouring frames
_LONGEST_GAP = 6 * 3600.0
_SAME_LENGTH = 1e-4  # metres
_FRAMES_A_REPEAT = 20  # a clock that repeats itself more often than this is too coarse to go by


class Resampler:
    """Ticks `fps` times a second from `start`, and interpolates one person's poses at the ticks."""

    def __init__(self, start: float, fps: float) -> None:
        self._start, self._fps = start, fps
        self._last: tuple[int, float, np.ndarray] | None = None
        self._next = 0

    def ticks(
        self, index: int, time: float, pose: np.ndarray
    ) -> Iterator[tuple[float, np.ndarray]]:
        """Each new tick up to this frame: seconds from `start`, and the pose, NaN in a gap."""
        now = (time - self._start) * self._fps
        if self._last is None:
            self._last, self._next = (index, now, pose), math.ceil(now - _ON_TICK)
        last_index, then, last_pose = self._last
        gap = (now - then) / self._fps
        if not 0 <= gap <= _LONGEST_GAP:
            raise BonecastError(
                f"time jumps by {gap:g} s at frame {index}; keep one recording in a file, "
                "with times in seconds"
            )
        bridged = gap <= (_SLOWEST if index - last_index == 1 else _SHORT_GAP)
        self._last = index, now, pose
        while (tick := self._next) <= now + _ON_TICK:
            if tick >= now - _ON_TICK:
                value = pose
            elif bridged:
                value = _between(last_pose, pose, (tick - then) / (now - then))
            else:
                value = np.full_like(pose, np.nan)
            self._next += 1
            yield tick / self._fps, value


def _between(start: np.ndarray, end: np.ndarray, share: float) -> np.ndarray:
    """Each joint on a straight line, except that a skeleton of fixed bones keeps their lengths."""
    pose = start + (end - start) * share
    lengths = bone_lengths(start[:JOINT_COUNT, :3])
    if np.abs(bone_lengths(end[:JOINT_COUNT, :3]) - lengths).max() < _SAME_LENGTH:
        bones = unit(bone_vectors(pose[:JOINT_COUNT, :3]))
        for (parent, joint), length in zip(BONES, lengths, strict=True):
            pose[joint, :3] = pose[parent, :3] + length * bones[joint]
    return pose


class Timeline:
    """One `Resampler` for each person in the file at `path`, all counting from the first scene.

    Raises:
        BonecastError: The frames are stills, or the rate is out of range.
    """

    def __init__(self, path: Path, options: WriteOptions) -> None:
        if options.about.is_stills:
            raise BonecastError(
                f"{path} is for motion, but these are unrelated stills; write CSV, "
                "or, if they are a video, track them with its frames a second as `rate`"
            )
        if not 0.01 <= (fps := options.fps) <= 1000:
            raise BonecastError(f"the frame rate is {fps:g}; give `output_rate` from 0.01 to 1000")
        self._path, self._fps = path, fps
        self._start, self._time, self._count, self._repeats = 0.0, -math.inf, 0, 0
        self._resamplers: dict[int, Resampler] = {}

    @property
    def duration(self) -> float:
        """Seconds from the first scene to the latest."""
        return self._time - self._start

    def ticks(
        self, scene: Scene, person: int, pose: np.ndarray
    ) -> Iterator[tuple[float, np.ndarray]]:
        """`Resampler.ticks` for somebody in the scene that `advance` had last."""
        if person not in self._resamplers:
            self._resamplers[person] = Resampler(self._start, self._fps)
        return self._resamplers[person].ticks(scene.index, scene.time, pose)

    def advance(self, scene: Scene) -> None:
        """Move on to a scene. A file has one pose for each time, so too many repeats fail."""
        self._start = self._start if self._count else scene.time
        is_repeat, self._time = abs(scene.time - self._time) <= SAME_TIME, scene.time
        self._count += 1
        if not (is_repeat and scene.bodies):
            return
        self._repeats += 1
        fault = f"frame {scene.index} has the same time as the one before, {scene.time} s"
        if self._repeats * _FRAMES_A_REPEAT > self._count:
            raise BonecastError(
                f"{fault}, so {self._path} cannot hold both; give each frame its own time, "
                "or write CSV or JSON Lines"
            )
        if self._repeats == 1:
            logging.getLogger("bonecast").warning(
                f"{self._path} has one pose for each time, but {fault}"
            )
