"""Where a hand has been, and the gestures that end with it held out: a raised hand and a push.

All is in its owner's axes, and in lengths of their arm.
"""

import numpy as np

from bonecast.events.gestures.flags import MIN_CONFIDENCE
from bonecast.events.gestures.vectors import between, cross, dot, length, plus, unit
from bonecast.jit import kernel
from bonecast.scene.skeleton import JOINTS

POINT = np.dtype(
    [
        ("time", float),  # in seconds
        ("left", float),  # these three are from the shoulder to the palm
        ("up", float),
        ("forward", float),
        ("over_elbow", float),  # how far the palm is above the elbow
        ("over_head", float),  # the same for the middle of the head
    ]
)

_LONGEST_GAP = 0.35
"""Seconds without the hand after which its path starts anew. Higher joins unrelated moves."""

_PELVIS, _NECK, _HEAD = (JOINTS.index(name) for name in ("pelvis", "neck", "head"))
_SHOULDERS = JOINTS.index("left_shoulder"), JOINTS.index("right_shoulder")
_HIPS = JOINTS.index("left_hip"), JOINTS.index("right_hip")


@kernel
def hand_path(
    times: np.ndarray, poses: np.ndarray, confidences: np.ndarray, side: int
) -> np.ndarray:
    """The `POINT`s of one hand since it was last lost. Empty unless the last pose shows it.

    Args:
        times, poses, confidences: `(n,)` seconds, `(n, 20, 3)` metres and `(n, 20)`.
        side: 0 for the left hand and 1 for the right.
    """
    shoulder = _SHOULDERS[side]
    elbow, wrist, hand = shoulder + 1, shoulder + 2, shoulder + 3
    path, count, arms = np.empty(len(times), POINT), 0, 0.0
    last_left = (0.0, 0.0, 0.0)
    for n in range(len(times)):
        pose = poses[n]
        up, left = unit(between(pose, _PELVIS, _NECK)), leftwards(pose)
        left = unit(plus(left, up, -dot(left, up)))
        upper_arm, forearm = between(pose, shoulder, elbow), between(pose, elbow, wrist)
        palm = plus(upper_arm, forearm, 1.0)
        if not np.isnan(pose[hand, 0]):
            palm = plus(palm, between(pose, wrist, hand), 0.5)
        if confidences[n, wrist] < MIN_CONFIDENCE or np.isnan(dot(palm, left)):
            continue
        # Nobody turns by a right angle between frames, but front can be taken for back.
        if count and (times[n] - path[count - 1].time > _LONGEST_GAP or dot(left, last_left) < 0):
            count, arms = 0, 0.0
        point = path[count]
        point.time, point.left, point.up = times[n], dot(palm, left), dot(palm, up)
        point.forward = dot(palm, cross(left, up))
        point.over_elbow = point.up - dot(upper_arm, up)
        point.over_head = point.up - dot(between(pose, shoulder, _HEAD), up)
        count, arms, last_left = count + 1, arms + length(upper_arm) + length(forearm), left
    if not count or path[count - 1].time < times[-1]:
        return path[:0]
    for n in range(count):
        point, scale = path[n], count / arms
        point.left *= scale
        point.up *= scale
        point.forward *= scale
        point.over_elbow *= scale
        point.over_head *= scale
    return path[:count]


@kernel
def leftwards(pose: np.ndarray) -> tuple[float, float, float]:
    """Across the shoulders and hips, to the person's left."""
    shoulders = between(pose, _SHOULDERS[1], _SHOULDERS[0])
    return unit(plus(shoulders, between(pose, _HIPS[1], _HIPS[0]), 1.0))


@kernel
def index_at(path: np.ndarray, time: float) -> int:
    """The last point that is no later than `time`, or -1."""
    n = len(path) - 1
    while n >= 0 and path[n].time > time + 1e-4:
        n -= 1
    return n


@kernel
def distance(a: np.record, b: np.record) -> float:
    """Between two `POINT`s."""
    return length((a.left - b.left, a.up - b.up, a.forward - b.forward))


_RAISE_HOLD, _RAISE_SWAY = 0.4, 0.25
"""Seconds that a hand stays above the head, and how far it may stray meanwhile. A longer hold or
less sway ignores more throws and stretches, and answers later."""

_PUSH_HOLD, _PUSH_SWAY = 0.18, 0.16
"""The same for the end of a push, where they keep out punches."""
_PUSH_TIME = 0.8
"""Seconds in which the arm straightens. Higher admits slower pushes, and more reaching."""
_PUSH_TRAVEL, _PUSH_EXTENSION = 0.35, 0.22
"""How far the hand goes forward, and away from the shoulder. Higher misses short pushes, and
ignores more of a straight arm's swings."""
_STRAIGHT, _AHEAD = 0.85, 0.82
"""The least reach at the end, and the cosine of its angle from straight ahead. Higher ignores
more pointing, and misses sloppy pushes."""
_BELLY, _CHIN = -0.6, 0.4
"""The heights from the shoulder between which a push starts. Throws start higher."""


@kernel
def is_raised(path: np.ndarray) -> bool:
    """Whether the hand is being held above the head."""
    start = _held_since(path, _RAISE_HOLD, _RAISE_SWAY)
    if start < 0:
        return False
    is_above = True
    for n in range(start, len(path)):
        is_above &= path[n].over_head > 0
    return is_above


@kernel
def is_pushing(path: np.ndarray) -> bool:
    """Whether the arm has just straightened forward from before the chest, and stopped."""
    held = _held_since(path, _PUSH_HOLD, _PUSH_SWAY)
    if held < 0:
        return False
    end = path[(held + len(path)) // 2]
    reach = length((end.left, end.up, end.forward))
    if reach < _STRAIGHT or end.forward < _AHEAD * reach:
        return False
    for n in range(held, max(index_at(path, end.time - _PUSH_TIME), 0) - 1, -1):
        start = path[n]
        travel = end.forward - start.forward
        if not _BELLY < start.up < _CHIN or abs(start.left - end.left) > max(travel, _PUSH_TRAVEL):
            return False
        extension = reach - length((start.left, start.up, start.forward))
        if travel > max(_PUSH_TRAVEL, abs(end.up - start.up)) and extension > _PUSH_EXTENSION:
            return True
    return False


@kernel
def _held_since(path: np.ndarray, seconds: float, sway: float) -> int:
    """The point `seconds` ago, if the hand has stayed within `sway` of where it is; else -1."""
    start = index_at(path, path[-1].time - seconds)
    for n in range(max(start, 0), len(path)):
        if distance(path[n], path[-1]) > sway:
            return -1
    return start
