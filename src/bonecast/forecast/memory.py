"""The last 30 s of a person's poses, kept in blocks that snapshots share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bonecast.forecast.features import RATE
from bonecast.forecast.neighbours import padded
from bonecast.forecast.poses import TimedPoses
from bonecast.scene.skeleton import JOINT_COUNT

REMEMBERED = 30 * RATE
"""Frames. More finds rarer repeats, and costs time and memory in proportion."""
_NO_POSES = np.empty((0, JOINT_COUNT, 3))


@dataclass(frozen=True, eq=False)
class _Block:
    """About a second of poses. It is resampled only once a forecast needs it."""

    poses: TimedPoses
    moments: np.ndarray

    @cached_property
    def resampled(self) -> np.ndarray:
        return self.poses.at(self.moments)


@dataclass(frozen=True, eq=False)
class Memory:
    """What came before the last second, at `RATE` frames a second. It never changes.

    Attributes:
        due: The time of the first frame that it does not hold yet.
        origin: `(3,)`, a point near the person, so that float32 is precise enough.
    """

    due: float
    origin: np.ndarray
    _blocks: tuple[_Block, ...] = ()

    def extended(self, recent: TimedPoses) -> "Memory":
        """With the frames from `due` to the end of `recent`, and without the oldest."""
        if not len(moments := self.moments_lacking(recent.times[-1])):
            return self
        blocks = (*self._blocks, _Block(recent, moments))
        while sum(len(block.moments) for block in blocks[1:]) >= REMEMBERED:
            blocks = blocks[1:]
        return Memory(self.due + len(moments) / RATE, self.origin, blocks)

    def moments_lacking(self, now: float) -> np.ndarray:
        """The times of the frames from `due` until `now`."""
        return self.due + np.arange(math.floor((now - self.due) * RATE + 1.01)) / RATE

    def followed_by(self, latest: np.ndarray) -> np.ndarray:
        """Its frames and then the `(frames, joints, 3)` that it lacks, for `find_neighbours`."""
        origin, earlier = self._earlier
        return padded(earlier, (latest - origin).transpose(1, 2, 0))

    @cached_property
    def _earlier(self) -> tuple[np.ndarray, np.ndarray]:
        origin = np.nan_to_num(self.origin)
        poses = np.concatenate([_NO_POSES, *(block.resampled for block in self._blocks)]) - origin
        return origin, np.ascontiguousarray(poses.transpose(1, 2, 0), np.float32)
