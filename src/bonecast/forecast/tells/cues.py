"""Cues, a tell model's features: each joint's position and velocities, in the body's axes."""

import numpy as np

from bonecast.forecast.history import History
from bonecast.scene.skeleton import JOINTS, MIRROR

_LAGS = [0, 2 / 30, 5 / 30, 10 / 30]
CUES = 4 + 4 * (len(_LAGS) - 1)
"""For each joint: its position, its height against its twin's, and velocities with speeds."""
POSE_CUES = 4
"""The first of a joint's cues, which need no more than one frame."""
_KEPT = 0.6  # seconds of history, which is more than the cues read
_LEFT = [JOINTS.index("left_hip"), JOINTS.index("left_shoulder")]
_SIGNS = np.array([-1, 1, 1, 1] * len(_LAGS))  # what a mirror does to each cue


def read_cues(history: History) -> np.ndarray:
    """`(joints, CUES)` for the history's last frame; NaN where joints are missing."""
    window = history.window(_LAGS)
    x, _, z = np.nansum(window[:, _LEFT] - window[:, MIRROR[_LEFT]], axis=(0, 1))
    heading = np.arctan2(z, x)
    cos, sin = np.cos(heading), np.sin(heading)
    window = window @ np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
    pose = window[0]
    cues = [pose - pose[0], np.tanh((pose[:, 1:2] - pose[MIRROR, 1:2]) / 0.1)]
    for velocity in -np.diff(window, axis=0) / np.diff(_LAGS)[:, None, None]:
        speed = np.linalg.norm(velocity, axis=1, keepdims=True)
        cues += [velocity / np.sqrt(speed + 0.1), np.sqrt(speed)]  # so that small moves count
    return np.hstack(cues)


def cues_at(times: np.ndarray, positions: np.ndarray, frame: int) -> np.ndarray:
    """The same for one frame of a track, from no later frame."""
    kept = slice(max(np.searchsorted(times, times[frame] - _KEPT) - 1, 0), frame + 1)
    return read_cues(History(tuple(times[kept].tolist()), tuple(positions[kept])))


def mirrored(cues: np.ndarray) -> np.ndarray:
    """The `(..., joints, CUES)` of the same movement on the other side of the body."""
    return cues[..., MIRROR, :] * _SIGNS
