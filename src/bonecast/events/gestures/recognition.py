"""Every gesture's test, run on one person's last few seconds."""

import numpy as np

from bonecast.events.gestures.flags import (
    FALL,
    JUMP,
    LOWERED,
    PUSH,
    RAISED,
    SWIPE_LEFT,
    SWIPE_RIGHT,
    WAVE,
)
from bonecast.events.gestures.hand_path import (
    distance,
    hand_path,
    index_at,
    is_pushing,
    is_raised,
    leftwards,
)
from bonecast.events.gestures.strokes import find_strokes, is_waving, last_swipe
from bonecast.events.gestures.vectors import Vector, between, dot, length, plus, unit
from bonecast.events.gestures.vertical import body_axis, is_falling, is_jumping, stature
from bonecast.jit import kernel
from bonecast.scene.skeleton import JOINTS

_UPRIGHT = 0.7
"""The cosine of the most that somebody who gestures leans. Higher ignores more of what bent and
lying people do."""
_CALM_TIME, _CALM_TRAVEL, _CALM_TURN = 1.0, 0.6, 0.7
"""For so many seconds before a swipe or push, the pelvis stays within so many metres, and the
heading within this cosine. Stricter ignores more sport and dance, and gestures made in passing."""
_OTHER_HAND = 0.5
"""A stroke is no swipe if the other hand moves by this share of it, as in a clap or with a bat."""
_BEFORE_FALL = 0.7  # seconds ago, until which a body shows where up is

_PELVIS, _NECK = JOINTS.index("pelvis"), JOINTS.index("neck")


@kernel
def recognise(
    times: np.ndarray, poses: np.ndarray, confidences: np.ndarray, up: Vector, height: float
) -> int:
    """The `flags` of the gestures that hold at the last pose. Each holds for several frames.

    Args:
        times, poses, confidences: `(n,)` rising seconds, `(n, 20, 3)` metres in right-handed axes,
            and `(n, 20)`. NaN is a missing joint, or an unknown confidence.
        up, height: The floor's normal, and the origin's metres above it, or NaN if it is unknown.
    """
    if np.isnan(height):
        up = body_axis(poses[: max(_count_until(times, times[-1] - _BEFORE_FALL), 1)])
    scaled = plus((0.0, 0.0, 0.0), up, 1 / stature(poses))
    flags = JUMP * is_jumping(times, poses, confidences, scaled, height)
    flags |= FALL * is_falling(times, poses, scaled)
    if dot(unit(between(poses[-1], _PELVIS, _NECK)), up) < _UPRIGHT:
        return flags

    is_calm = _is_calm(poses[max(_count_until(times, times[-1] - _CALM_TIME) - 1, 0) :])
    paths = hand_path(times, poses, confidences, 0), hand_path(times, poses, confidences, 1)
    for side in range(2):
        path = paths[side]
        if not len(path):
            continue
        strokes = find_strokes(path)
        found = WAVE * is_waving(path, strokes) | RAISED * is_raised(path)
        found |= LOWERED * (path[-1].up < 0) | PUSH * (is_calm and is_pushing(path))
        swipe = last_swipe(path, strokes) if is_calm else -1
        if swipe >= 0 and not _is_two_handed(path, strokes[swipe], paths[1 - side]):
            found |= SWIPE_LEFT if strokes[swipe].travel > 0 else SWIPE_RIGHT
        flags |= found << side
    return flags


@kernel
def _count_until(times: np.ndarray, time: float) -> int:
    count = len(times)
    while count and times[count - 1] > time + 1e-4:
        count -= 1
    return count


@kernel
def _is_calm(poses: np.ndarray) -> bool:
    heading, now = leftwards(poses[-1]), len(poses) - 1
    for n in range(now):
        travel = length(between(poses[:, _PELVIS], n, now))
        if travel > _CALM_TRAVEL or dot(leftwards(poses[n]), heading) < _CALM_TURN:
            return False
    return True


@kernel
def _is_two_handed(path: np.ndarray, stroke: np.record, other: np.ndarray) -> bool:
    first = index_at(other, path[stroke.first].time)
    last = index_at(other, path[stroke.last].time)
    return first >= 0 and distance(other[first], other[last]) > _OTHER_HAND * abs(stroke.travel)
