"""The skeleton as a kinematic chain: which way each bone may turn, and how far.

A bone turns relative to its base, another bone, by three angles in radians. The first two swing it
from its rest direction, towards the two directions that `_LEFT_SIDE` names. The third then twists
it, from the first of those towards the second. A pose is the pelvis's position, and `(20, 3)`
angles, of which those in `FREE` can change. The pelvis's base is given with each frame.
"""

from typing import NamedTuple

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.scene.skeleton import (
    FORWARD,
    JOINT_COUNT,
    JOINTS,
    LEFT,
    PARENTS,
    REST_DIRECTIONS,
    UP,
    both,
)

_FIXED, _ANY = (0, 0), (-np.inf, np.inf)

# For the bone that ends at each joint: its base, two directions, and its angles' limits in degrees.
# The limits are those of supple people. The thigh's include the lumbar spine, which has no joint.
_LEFT_SIDE = {
    "pelvis": (None, FORWARD, LEFT, _ANY, _ANY, _ANY),
    "chest": ("pelvis", FORWARD, LEFT, _FIXED, _FIXED, _FIXED),
    "neck": ("pelvis", FORWARD, LEFT, (-45, 65), (-45, 45), (-70, 70)),
    "head": ("neck", FORWARD, LEFT, (-50, 75), (-50, 50), _FIXED),
    "shoulder": ("neck", FORWARD, UP, (-35, 45), (-25, 50), _FIXED),
    "elbow": ("neck", FORWARD, UP, (-105, 150), (-135, 125), (-125, 160)),
    "wrist": ("elbow", FORWARD, UP, (0, 155), _FIXED, _FIXED),
    "hand": ("wrist", FORWARD, UP, (-70, 70), (-80, 80), _FIXED),
    "hip": ("pelvis", FORWARD, UP, (-40, 40), (-30, 30), _FIXED),
    "knee": ("pelvis", FORWARD, LEFT, (-115, 105), (-50, 95), (-80, 80)),
    "ankle": ("knee", -FORWARD, LEFT, (0, 160), _FIXED, _FIXED),
    "foot": ("ankle", UP, LEFT, (-70, 50), (-45, 45), _FIXED),
}


def _describe(joint: int) -> tuple[int, np.ndarray, np.ndarray]:
    """A bone's base, its three axes of rotation as rows, and its `(3, 2)` limits."""
    side, bar, name = JOINTS[joint].rpartition("_")
    base, first, second, *limits = _LEFT_SIDE[name]
    along = REST_DIRECTIONS[joint] if joint else UP
    mirror = np.array([-1 if side == "right" else 1, 1, 1])
    swings = q.unit(q.cross(along, np.array([first, second]) * mirror))
    axes = np.vstack([swings, q.unit(q.cross(*swings))])
    base = base if base in (None, *JOINTS) else f"{side}{bar}{base}"
    return -1 if base is None else JOINTS.index(base), axes, np.radians(limits)


def _ancestry(parents: np.ndarray) -> np.ndarray:
    """`(20, 20)`: 1 where the column is the row or one of its ancestors."""
    lines = np.eye(JOINT_COUNT)
    for child in range(1, JOINT_COUNT):
        lines[child] += lines[parents[child]]
    return lines


BASES, _AXES, LIMITS = map(np.array, zip(*map(_describe, range(JOINT_COUNT)), strict=True))
FREE = LIMITS[..., 0] < LIMITS[..., 1]
"""`(20, 3)`: the angles that can change."""
# Swing and twist cannot be told apart at half a turn, which a thigh nears in a deep squat. So its
# angles start from the middle of its range, and not from rest.
_STARTS = np.tile(q.IDENTITY, (JOINT_COUNT, 1))
_STARTS[both("knee")] = q.about(-LEFT, np.radians([60]))
_START_MATRICES = q.to_matrix(_STARTS)
_PATHS = _ancestry(np.array(PARENTS))
_BONE_OF = FREE.nonzero()[0]
# (free angle, joint, bone): 1 where the angle turns the bone, and the bone leads to the joint.
_LEVERS = _ancestry(BASES).T[_BONE_OF, None, :] * _PATHS


class Poses(NamedTuple):
    """A chain's poses in `n` frames.

    Attributes:
        angles: `(n, 20, 3)`.
        positions: `(n, 20, 3)`.
        rotations: `(n, 20, 3, 3)`, of each bone from the rest pose.
        headings: `(n, 3, 3)`, the rotation of the pelvis's base.
        bones: `(n, 20, 3)`, from each joint's parent to the joint.
    """

    angles: np.ndarray
    positions: np.ndarray
    rotations: np.ndarray
    headings: np.ndarray
    bones: np.ndarray


def pose(
    offsets: np.ndarray, pelvis: np.ndarray, headings: np.ndarray, angles: np.ndarray
) -> Poses:
    """Forward kinematics. `offsets`, `(20, 3)`, are the bones at rest, and `pelvis` is `(n, 3)`."""
    swings = _swings(angles)
    swing = q.about(q.unit(swings), np.sqrt(q.dot(swings, swings)))
    twist = q.about(_AXES[:, 2], angles[..., 2:])
    rotations = _START_MATRICES @ q.to_matrix(q.multiply(swing, twist))
    for bone, base in enumerate(BASES):
        rotations[:, bone] = (rotations[:, base] if bone else headings) @ rotations[:, bone]
    bones = np.einsum("tjab,jb->tja", rotations, offsets)
    return Poses(angles, pelvis[:, None] + _PATHS @ bones, rotations, headings, bones)


def jacobian(poses: Poses) -> np.ndarray:
    """`(n, 3 + free angles, 60)`: how the joints move with the pelvis, then with each angle."""
    # A swing's axis is the left Jacobian of its rotation vector, times the axis at rest.
    swings = _swings(poses.angles)[:, :, None]
    size = np.sqrt(q.dot(swings, swings) + 1e-8)
    once = q.cross(swings, _AXES[:, :2])
    local = _AXES[:, :2] + (1 - np.cos(size)) / size**2 * once
    local += (size - np.sin(size)) / size**3 * q.cross(swings, once)
    bases = np.concatenate([poses.headings[:, None], poses.rotations[:, BASES[1:]]], axis=1)
    twists = _AXES[:, 2:] @ poses.rotations.swapaxes(2, 3)
    axes = np.concatenate([local @ (bases @ _START_MATRICES).swapaxes(2, 3), twists], axis=2)[
        :, FREE
    ]
    frames, count = axes.shape[:2]
    levers = (_LEVERS.reshape(-1, JOINT_COUNT) @ poses.bones).reshape(frames, count, -1, 3)
    moves = np.empty((frames, 3 + count, JOINT_COUNT, 3))
    moves[:, :3] = np.eye(3)[:, None]
    np.matmul(levers, q.cross(axes[:, :, None], np.eye(3)), out=moves[:, 3:])
    return moves.reshape(frames, 3 + count, -1)


def angles_of(orientations: np.ndarray) -> np.ndarray:
    """The `(n, 20, 3)` angles of `(n, 20, 4)` quaternions, with the pelvis's own as its base."""
    starts = q.multiply(orientations[:, np.maximum(BASES, 0)], _STARTS)
    local = q.multiply(q.inverse(starts), orientations)
    local *= np.where(local[..., :1] < 0, -1, 1)
    twist = 2 * np.arctan2(q.dot(local[..., 1:], _AXES[:, 2]), local[..., :1])
    swing = q.multiply(local, q.about(_AXES[:, 2], -twist))
    swings = q.unit(swing[..., 1:]) * 2 * np.arccos(swing[..., :1].clip(-1, 1))
    return np.concatenate([np.einsum("tja,jka->tjk", swings, _AXES[:, :2]), twist], axis=2)


def _swings(angles: np.ndarray) -> np.ndarray:
    """Each bone's swing as a rotation vector."""
    return angles[..., :1] * _AXES[:, 0] + angles[..., 1:2] * _AXES[:, 1]
