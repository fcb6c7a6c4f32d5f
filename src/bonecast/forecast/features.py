"""The forecaster's input features, from a window of the last second, in the body's own axes.

Those axes are the camera's, turned about y until the person's left is +x.
"""

from typing import NamedTuple

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, SIDES

RATE = 30  # frames a second
LAGS = np.array([0, 1, 2, 3, 4, 5, 7, 9, 12, 15, 19, 24, 30])
"""How many thirtieths of a second ago each pose of a window was."""
KNOTS = np.array([1, 3, 6, 9, 15, 22, 30])
"""The horizons that the network predicts, in thirtieths of a second."""
_EDGES = np.searchsorted(LAGS, [0, 1, 2, 4, 7, 15, 30])
_STEPS, SPANS = len(LAGS) - 1, len(_EDGES) - 1
_RECENCY = 0.8 ** np.arange(_STEPS) / (0.8 ** np.arange(_STEPS)).sum()
GIRDLES = np.array([[JOINTS.index(f"{s}_{j}") for s in SIDES] for j in ("hip", "shoulder")])
BODY_FEATURES = JOINT_COUNT * (3 + 3 * SPANS + 1) + 2
JOINT_FEATURES = 6 * _STEPS + 2
# The last two features of a joint, and of the body.
_LATEST_SPEED, _MEAN_SPEED = -2, -1
_INTERVAL, _AGE = -2, -1


class Features(NamedTuple):
    """Each array is float32, and has one more axis in front for the windows."""

    body: np.ndarray  # (BODY_FEATURES,): the pose, and every joint's motion in brief
    joints: np.ndarray  # (joints, JOINT_FEATURES): each joint's own path, divided by its speed
    spans: np.ndarray  # (joints, SPANS, 3): mean velocities over ever longer and older spans
    speeds: np.ndarray  # (joints,): the mean of the joint's and the body's recent speeds, in m/s
    rotations: np.ndarray  # (3, 3): from the camera's axes to the body's


def extract_features(windows: np.ndarray, intervals: np.ndarray, ages: np.ndarray) -> Features:
    """The features of `(n, lags, joints, 3)` float32 windows, in metres.

    `intervals` `(n,)` are the seconds between frames, and `ages` those since the first frame.
    """
    count = len(windows)
    features = Features(
        np.empty((count, BODY_FEATURES), np.float32),
        np.empty((count, JOINT_COUNT, JOINT_FEATURES), np.float32),
        np.empty((count, JOINT_COUNT, SPANS, 3), np.float32),
        np.empty((count, JOINT_COUNT), np.float32),
        np.zeros((count, 3, 3), np.float32),
    )
    _extract_features(windows, intervals, ages, *features)
    return features


@kernel
def _extract_features(
    windows: np.ndarray,
    intervals: np.ndarray,
    ages: np.ndarray,
    body: np.ndarray,
    joints: np.ndarray,
    spans: np.ndarray,
    speeds: np.ndarray,
    rotations: np.ndarray,
) -> None:
    path = np.empty((len(LAGS), 3), np.float32)
    for n in range(len(windows)):
        window = windows[n]
        cos, sin = _heading(window)
        rotations[n, 0, 0], rotations[n, 0, 2], rotations[n, 2, 0], rotations[n, 2, 2] = (
            cos,
            sin,
            -sin,
            cos,
        )
        rotations[n, 1, 1] = 1
        body_speed = 0.0
        for joint in range(JOINT_COUNT):
            for lag in range(len(LAGS)):
                x = window[lag, joint, 0] - window[0, 0, 0]
                z = window[lag, joint, 2] - window[0, 0, 2]
                path[lag, 0], path[lag, 2] = cos * x + sin * z, cos * z - sin * x
                path[lag, 1] = window[lag, joint, 1] - window[0, 0, 1]
            speeds[n, joint] = _joint_features(path, joints[n, joint])
            body_speed += speeds[n, joint] / JOINT_COUNT
            at = joint * (3 * SPANS + 4)
            for axis in range(3):
                body[n, at + axis] = 2.5 * path[0, axis]
            body[n, at + 3] = joints[n, joint, _MEAN_SPEED]
            for span in range(SPANS):
                vx, vy, vz, speed = _velocity(path, _EDGES[span], _EDGES[span + 1])
                for axis, value in enumerate((vx, vy, vz)):
                    spans[n, joint, span, axis] = value
                    body[n, at + 4 + 3 * span + axis] = 1.5 * value / np.sqrt(speed + 0.1)
        for joint in range(JOINT_COUNT):
            speeds[n, joint] = (speeds[n, joint] + body_speed) / 2
        body[n, _INTERVAL] = 2 * np.log(min(max(intervals[n] * RATE, 1.0), 3.0))
        body[n, _AGE] = 4 * np.exp(-6 * ages[n])


@inline
def _heading(window: np.ndarray) -> tuple[float, float]:
    """The x and z of the unit vector towards the person's left."""
    x, z = 1e-6, 0.0
    for lag in range(3):
        for girdle in range(len(GIRDLES)):
            left, right = GIRDLES[girdle, 0], GIRDLES[girdle, 1]
            x += window[lag, left, 0] - window[lag, right, 0]
            z += window[lag, left, 2] - window[lag, right, 2]
    length = np.sqrt(x * x + z * z) + 1e-12
    return x / length, z / length


@inline
def _velocity(path: np.ndarray, newer: int, older: int) -> tuple[float, float, float, float]:
    """The x, y, z and length of the mean velocity between two indices into `LAGS`."""
    per_second = RATE / (LAGS[older] - LAGS[newer])
    x = (path[newer, 0] - path[older, 0]) * per_second
    y = (path[newer, 1] - path[older, 1]) * per_second
    z = (path[newer, 2] - path[older, 2]) * per_second
    return x, y, z, np.sqrt(x * x + y * y + z * z)


@inline
def _joint_features(path: np.ndarray, out: np.ndarray) -> float:
    """Write one joint's features to `out`, and return its recent speed in metres a second.

    Each step gives its velocity, its speed, and its parts along the latest and recent directions.
    """
    mean_speed = 0.0
    for step in range(_STEPS):
        mean_speed += _RECENCY[step] * _velocity(path, step, step + 1)[3]
    ax, ay, az, latest = _velocity(path, 0, 1)
    bx, by, bz, recent = _velocity(path, 0, 4)
    for step in range(_STEPS):
        x, y, z, speed = _velocity(path, step, step + 1)
        scale = 1.5 / (mean_speed + 0.2 * speed + 0.002)
        at = 6 * step
        out[at], out[at + 1], out[at + 2] = x * scale, y * scale, z * scale
        out[at + 3] = speed * scale - 1
        out[at + 4] = (x * ax + y * ay + z * az) * scale / (latest + 1e-4)
        out[at + 5] = (x * bx + y * by + z * bz) * scale / (recent + 1e-4)
    out[_LATEST_SPEED] = 0.6 * np.log(latest + 0.003) + 1
    out[_MEAN_SPEED] = 0.7 * np.log(mean_speed + 0.01) + 1
    return mean_speed
