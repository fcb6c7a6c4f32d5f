"""A short run of timed poses, read at any moment."""

import math
from typing import NamedTuple

import numpy as np

from bonecast.jit import kernel


class TimedPoses(NamedTuple):
    """Rising seconds, and `(joints, 3)` for each. Missing joints are NaN."""

    times: tuple[float, ...]
    poses: tuple[np.ndarray, ...]

    def filled(self) -> np.ndarray:
        """`(frames, joints, 3)`, in which only joints missing throughout are NaN."""
        poses = np.array(self.poses, float)
        if not math.isnan(poses.sum()):
            return poses
        times, missing = np.array(self.times), np.isnan(poses[..., 0])
        for joint in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
            known = ~missing[:, joint]
            for axis in range(3):
                poses[:, joint, axis] = np.interp(times, times[known], poses[known, joint, axis])
        return poses

    def at(self, moments: np.ndarray) -> np.ndarray:
        """`(moments, joints, 3)`, interpolated linearly. Beyond either end the body is still."""
        return _interpolate(np.array(self.times, float), self.filled(), moments)


@kernel
def _interpolate(times: np.ndarray, poses: np.ndarray, moments: np.ndarray) -> np.ndarray:
    result = np.empty((len(moments), poses.shape[1], 3))
    for n in range(len(moments)):
        older = len(times) - 1
        while older > 0 and times[older] > moments[n]:
            older -= 1
        newer, share = min(older + 1, len(times) - 1), 0.0
        if newer > older:
            share = max(moments[n] - times[older], 0.0) / (times[newer] - times[older])
        for joint in range(poses.shape[1]):
            for axis in range(3):
                start = poses[older, joint, axis]
                result[n, joint, axis] = start + share * (poses[newer, joint, axis] - start)
    return result
