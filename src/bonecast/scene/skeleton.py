"""The joints, bones and body parts, and the rest pose from which every rotation is measured."""

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry.rotations import unit
from bonecast.system.errors import BonecastError

SIDES = ("left", "right")

_SIDE_JOINTS = ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "foot")
JOINTS: tuple[str, ...] = (
    "pelvis",
    "chest",
    "neck",
    "head",
    *(f"{side}_{joint}" for side in SIDES for joint in _SIDE_JOINTS),
)

_SIDE_PARTS = (
    *("head_top", "head_bottom", "chest", "belly", "shoulder", "upper_arm", "elbow"),
    *("forearm", "wrist", "hand", "thigh", "knee", "shin", "ankle", "foot"),
)
PARTS: tuple[str, ...] = (
    "background",
    "neck",
    *(f"{side}_{part}" for side in SIDES for part in _SIDE_PARTS),
)

_CHAINS = [("pelvis", "chest", "neck", "head")] + [
    (root, *(f"{side}_{joint}" for joint in limb))
    for side in SIDES
    for root, limb in (("neck", _SIDE_JOINTS[:4]), ("pelvis", _SIDE_JOINTS[4:]))
]
BONES: tuple[tuple[int, int], ...] = tuple(
    (JOINTS.index(chain[k]), JOINTS.index(chain[k + 1]))
    for chain in _CHAINS
    for k in range(len(chain) - 1)
)
"""Pairs of indices into `JOINTS`, parent first."""

JOINT_COUNT = len(JOINTS)
PART_COUNT = len(PARTS)
BACKGROUND = PARTS.index("background")
CHEST = JOINTS.index("chest")
TRUNK_JOINTS = 4  # the first: pelvis, chest, neck and head


def mirror_order(names: tuple[str, ...]) -> list[int]:
    """For each name, the index of its twin on the other side of the body, or its own."""
    twins = {"left": "right", "right": "left"}
    split = (name.partition("_") for name in names)
    return [names.index(twins.get(side, side) + bar + rest) for side, bar, rest in split]


MIRROR = np.array(mirror_order(JOINTS))
"""`mirror_order` of the joints."""


LEFT, UP, FORWARD = np.eye(3)

_TRUNK = {"pelvis": 0.98, "chest": 1.14, "neck": 1.38, "head": 1.56}
_LEFT_SIDE = {
    "shoulder": (0.17, 1.33, 0),
    "elbow": (0.43, 1.33, 0),
    "wrist": (0.67, 1.33, 0),
    "hand": (0.75, 1.33, 0),
    "hip": (0.10, 0.90, 0),
    "knee": (0.10, 0.50, 0),
    "ankle": (0.10, 0.075, 0),
    "foot": (0.10, 0.025, 0.14),
}
_PLACES = {name: (0, height, 0) for name, height in _TRUNK.items()} | {
    f"{side}_{name}": (sign * x, y, z)
    for side, sign in zip(SIDES, (1, -1), strict=True)
    for name, (x, y, z) in _LEFT_SIDE.items()
}

REST_POSE = np.array([_PLACES[name] for name in JOINTS], dtype=float)
"""`(20, 3)`: a T-pose on the floor with the palms down. y is up, z forward and x to the left."""
REST_POSE.flags.writeable = False

_PARENT_OF = {child: parent for parent, child in BONES}
PARENTS: tuple[int, ...] = tuple(_PARENT_OF.get(joint, -1) for joint in range(JOINT_COUNT))
"""Each joint's parent in `JOINTS`; -1 for the pelvis."""


def bone_vectors(positions: np.ndarray) -> np.ndarray:
    """From each joint's parent to the joint; zero for the pelvis."""
    return positions - positions[..., np.maximum(PARENTS, 0), :]


REST_DIRECTIONS = unit(bone_vectors(REST_POSE))


def both(name: str) -> list[int]:
    """The left and the right joint with this name."""
    return [JOINTS.index(f"{side}_{name}") for side in SIDES]


def checked_poses(positions: ArrayLike) -> np.ndarray:
    """`(..., 20, 3)` as floats, with NaN for whatever is not finite."""
    poses = np.asarray(positions, dtype=float)
    if poses.shape[-2:] != (JOINT_COUNT, 3):
        raise BonecastError(
            f"the positions have shape {poses.shape}; give (..., 20, 3) in the order of JOINTS"
        )
    return np.where(np.isfinite(poses), poses, np.nan)
