"""How each bone must turn to follow the joints, in arithmetic that suits numbers and arrays."""

from typing import Any

import numpy as np

from bonecast.geometry.components import (
    Quaternion,
    Vector,
    aimed,
    aligned,
    direction,
    dot,
    twist_towards,
    twisted,
)
from bonecast.scene.skeleton import JOINTS, PARENTS, REST_DIRECTIONS, both

_PELVIS, _CHEST, _NECK, _HEAD = map(JOINTS.index, ("pelvis", "chest", "neck", "head"))
_SHOULDERS, _HIPS = tuple(both("shoulder")), tuple(both("hip"))
_LEFT, _UP = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0)
_PARENTS = np.array(PARENTS)

# Both arms, then both legs: the joint that each starts at, and the way along z that it bends.
_ROOTS, _BENDS = np.array(_SHOULDERS + _HIPS), np.array([1.0, 1.0, -1.0, -1.0])
_MOST_TWIST = np.radians([130, 130, 80, 80])
# A limb's plane says nothing of its twist below the first bend, and all from the second on.
_MUTE_BEND, _TELLING_BEND = np.radians([10, 45]).tolist()


def turn_bones(pose: np.ndarray, turns: np.ndarray) -> None:
    """Write `(20, 4, ...)` rotations for `(20, 3, ...)` joints. See `orientations`."""
    up = _along(pose, _CHEST)
    is_y_down = 1.0 * (up[1] < 0)
    w, x, y, z = aligned((1 - is_y_down, is_y_down, 0.0, 0.0), _UP, up, _LEFT, _span(pose, *_HIPS))
    # A quaternion's sign must jump somewhere. In the camera's axes and in the world's, this puts
    # the jump where the person's back is to the camera.
    sign = 1.0 - 2.0 * (w + x < 0)
    pelvis = sign * w, sign * x, sign * y, sign * z
    _put(turns, _PELVIS, pelvis)
    _put(turns, _CHEST, pelvis)
    neck = aligned(pelvis, _UP, _along(pose, _NECK), _LEFT, _span(pose, *_SHOULDERS))
    _put(turns, _NECK, neck)
    _follow(pose, turns, _HEAD, neck)
    for limb in range(len(_ROOTS)):
        root = _ROOTS[limb]
        base = neck if _PARENTS[root] == _NECK else pelvis
        _follow(pose, turns, root, base)
        axis, upper, lower = _rest(root + 1), _along(pose, root + 1), _along(pose, root + 2)
        turn = aimed(base, axis, upper)
        twist = twist_towards(turn, axis, (0.0, 0.0, _BENDS[limb]), lower)
        turn = twisted(turn, axis, _believed(twist, dot(upper, lower), _MOST_TWIST[limb]))
        _put(turns, root + 1, turn)
        _follow(pose, turns, root + 3, _follow(pose, turns, root + 2, turn))


def _follow(pose: np.ndarray, turns: np.ndarray, bone: int, start: Quaternion) -> Quaternion:
    """Give a bone `start`, swung by as little as makes it point the right way."""
    turn = aimed(start, _rest(bone), _along(pose, bone))
    _put(turns, bone, turn)
    return turn


def _believed(twist: Any, straightness: Any, most: float) -> Any:
    """A limb's twist, faded out as it straightens, and as it seems to bend the wrong way."""
    size = np.minimum(abs(twist), (np.pi - abs(twist)) * most / (np.pi - most))
    bend = np.arccos(np.minimum(np.maximum(straightness, -1.0), 1.0))
    share = np.minimum(np.maximum((bend - _MUTE_BEND) / (_TELLING_BEND - _MUTE_BEND), 0.0), 1.0)
    return np.copysign(size * share, twist)


def _span(pose: np.ndarray, end: int, start: int) -> Vector:
    a, b = pose[start], pose[end]
    return b[0] - a[0], b[1] - a[1], b[2] - a[2]


def _along(pose: np.ndarray, bone: int) -> Vector:
    return direction(_span(pose, bone, _PARENTS[bone]))


def _rest(bone: int) -> Vector:
    return REST_DIRECTIONS[bone, 0], REST_DIRECTIONS[bone, 1], REST_DIRECTIONS[bone, 2]


def _put(turns: np.ndarray, bone: int, turn: Quaternion) -> None:
    turns[bone, 0], turns[bone, 1], turns[bone, 2], turns[bone, 3] = turn
