"""Bone rotations from joint positions."""

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rotations as q
from bonecast.scene.skeleton import (
    FORWARD,
    JOINTS,
    LEFT,
    PARENTS,
    REST_DIRECTIONS,
    UP,
    bone_vectors,
    both,
    checked_poses,
)

_PELVIS, _CHEST, _NECK, _HEAD = map(JOINTS.index, ("pelvis", "chest", "neck", "head"))
_SHOULDERS, _HIPS = both("shoulder"), both("hip")

# Both arms, then both legs: the trunk bone that each hangs from, and its three bones.
_BASES = [_NECK, _NECK, _PELVIS, _PELVIS]
_UPPER, _LOWER = both("elbow") + both("knee"), both("wrist") + both("ankle")
_ENDS = both("hand") + both("foot")
_BENDS_TOWARDS = np.array([FORWARD, FORWARD, -FORWARD, -FORWARD])
_MOST_TWIST = np.radians([[130], [130], [80], [80]])
# A limb's plane says nothing of its twist below the first bend, and all from the second on.
_TELLING_BENDS = np.radians([10, 45])


def orientations(positions: ArrayLike) -> np.ndarray:
    """Each bone's rotation from `REST_POSE`, as `(..., 20, 4)` quaternions w, x, y, z.

    Row `j` is the bone that ends at joint `j`, and row 0 the pelvis itself. Each takes a direction
    in the rest pose to that direction in the axes of `positions`, `(..., 20, 3)`. A bone that
    depends on a missing joint is NaN.
    """
    poses = checked_poses(positions)
    directions = q.unit(bone_vectors(poses))
    turns = np.empty((*poses.shape[:-1], 4))

    def aim(bones: int | list[int], start: np.ndarray) -> np.ndarray:
        """`start`, swung by as little as makes the bones point the right way."""
        swing = q.between(q.rotate(start, REST_DIRECTIONS[bones]), directions[..., bones, :])
        return q.multiply(swing, start)

    turns[..., _PELVIS, :] = turns[..., _CHEST, :] = pelvis = _pelvis(poses, directions)
    chest = aim(_NECK, pelvis)
    twist = _twist(chest, UP, LEFT, _across(poses, _SHOULDERS))
    turns[..., _NECK, :] = q.multiply(chest, q.about(UP, twist))
    girdle = [_HEAD, *_SHOULDERS, *_HIPS]
    turns[..., girdle, :] = aim(girdle, turns[..., [PARENTS[bone] for bone in girdle], :])

    upper, axes = aim(_UPPER, turns[..., _BASES, :]), REST_DIRECTIONS[_UPPER]
    lower = directions[..., _LOWER, :]
    bend = np.arccos(q.dot(directions[..., _UPPER, :], lower).clip(-1, 1))
    twist = _believed(_twist(upper, axes, _BENDS_TOWARDS, lower), bend)
    turns[..., _UPPER, :] = q.multiply(upper, q.about(axes, twist))
    turns[..., _LOWER, :] = aim(_LOWER, turns[..., _UPPER, :])
    turns[..., _ENDS, :] = aim(_ENDS, turns[..., _LOWER, :])
    return turns


def local_orientations(positions: ArrayLike) -> np.ndarray:
    """`orientations`, each relative to the row of its joint's parent. Row 0 is the same."""
    return relative_to(orientations(positions), np.array(PARENTS))


def relative_to(turns: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Rotations `(..., n, 4)` in the axes of the rows that `parents` names; -1 names none."""
    bases = np.where((parents < 0)[:, None], q.IDENTITY, turns[..., parents, :])
    return q.multiply(q.inverse(bases), turns)


def _across(poses: np.ndarray, pair: list[int]) -> np.ndarray:
    return poses[..., pair[0], :] - poses[..., pair[1], :]


def _pelvis(poses: np.ndarray, directions: np.ndarray) -> np.ndarray:
    up = directions[..., _CHEST, :]
    forward = q.unit(q.cross(_across(poses, _HIPS), up))
    turn = q.from_matrix(np.stack([q.cross(up, forward), up, forward], axis=-1))
    # A quaternion's sign must jump somewhere. In the camera's axes and in the world's, this puts
    # the jump where the person's back is to the camera.
    return np.where(turn[..., :1] + turn[..., 1:2] < 0, -turn, turn)


def _twist(turn: np.ndarray, axis: np.ndarray, zero: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The angle about a bone's rest `axis` from its rest direction `zero` to the one `seen`."""
    local = q.rotate(q.inverse(turn), seen)
    return np.arctan2(q.dot(local, q.cross(axis, zero)), q.dot(local, zero))


def _believed(twist: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """A limb's twist, faded out as it straightens, and as it seems to bend the wrong way."""
    size = np.minimum(np.abs(twist), (np.pi - np.abs(twist)) * _MOST_TWIST / (np.pi - _MOST_TWIST))
    return np.sign(twist) * size * np.interp(bend, _TELLING_BENDS, (0, 1))
