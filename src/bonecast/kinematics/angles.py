"""Joint angles, and the trunk's and pelvis's angles to the vertical."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rotations as q
from bonecast.scene.anatomy import check_skeletons
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.scene import Space, checked_space
from bonecast.scene.skeleton import (
    JOINTS,
    LEFT,
    REST_DIRECTIONS,
    SIDES,
    UP,
    bone_vectors,
    both,
    checked_poses,
)

_PELVIS, _CHEST, _NECK = map(JOINTS.index, ("pelvis", "chest", "neck"))
_HIPS, _KNEES, _ANKLES, _FEET = map(both, ("hip", "knee", "ankle", "foot"))
_HINGES = {"elbow": "wrist", "knee": "ankle"}
_SOCKETS = {"shoulder": ("elbow", _NECK), "hip": ("knee", _PELVIS)}
_OUTWARDS = np.array([1, -1])
_NO_PLANE = np.radians(5)  # from straight down or up
_BLENDED_PLANES = np.radians([30, 60])
_FOLDED_HIP = np.radians([105, 135])
_PAST_OVERHEAD = np.radians(150)  # flexion and abduction run from minus this to 210 degrees
_FLAT_FOOT = np.arccos(-REST_DIRECTIONS[_FEET[0]] @ UP)
# The lower spine's share of the spine's length is 0.4 in our skeleton and 0.19 in Kinect v1's.
_SHORT_LOWER_SPINE = (0.24, 0.28)

_LIMBS = {"arm": ("shoulder", "elbow", "wrist"), "leg": ("hip", "knee", "ankle")}
_REGIONS = {"trunk": [_PELVIS, _CHEST, _NECK, *_HIPS]} | {
    f"{side}_{limb}": [JOINTS.index(f"{side}_{joint}") for joint in joints]
    for side in SIDES
    for limb, joints in _LIMBS.items()
}


def joint_angles(positions: ArrayLike, *, space: Space = "camera") -> dict[str, np.ndarray]:
    """Angles in degrees, each `(...)` for positions `(..., 20, 3)`. They are 0 standing at ease.

    `left_elbow` and `left_knee` are the bend from straight, and `left_ankle` is dorsiflexion.
    `left_shoulder` and `left_hip` are the limb's elevation from straight down the trunk;
    `left_shoulder_flexion` is how far it is raised forwards and `left_shoulder_abduction` how far
    outwards, and likewise for the hip. `left_shoulder_plane` is the ISB's plane of elevation: 0 to
    the side, 90 in front, and NaN for an arm that points straight down or up. `left_knee_valgus`
    is positive with the knee inside the line from hip to ankle. Each has a twin on the right.
    `trunk_rotation` is the shoulders' turn to the left against the hips.

    Args:
        space: The axes of `positions`. In the world's the vertical is known, which adds
            `trunk_lean` and `pelvis_tilt`, positive backwards; `trunk_side_lean` and
            `pelvis_obliquity`, positive to the right; and `pelvis_rotation`, positive to the left
            of facing the camera.

    Raises:
        BonecastError: The shape is wrong, or the joints are plainly in a Kinect's order.
    """
    check_skeletons(positions)
    return angles_of(positions, checked_space(space))


def angles_of(positions: ArrayLike, space: Space) -> dict[str, np.ndarray]:
    """`joint_angles`, for positions that are known to be in the order of `JOINTS`."""
    poses = with_usable_lower_spine(checked_poses(positions))
    bones, turns = q.unit(bone_vectors(poses)), orientations(poses)
    pairs = {}
    for joint, end in _HINGES.items():
        pairs[joint] = _between(bones[..., both(joint), :], bones[..., both(end), :])
    for joint, (end, trunk) in _SOCKETS.items():
        to_trunk = q.inverse(turns[..., [trunk], :])
        left, up, forward = np.moveaxis(q.rotate(to_trunk, bones[..., both(end), :]), -1, 0)
        pairs[joint] = raised = np.arctan2(np.hypot(left, forward), -up)
        way = plane = np.arctan2(forward, left * _OUTWARDS)
        if joint == "hip":  # only flexion brings a thigh up to the trunk
            least = np.interp(raised, _FOLDED_HIP, _BLENDED_PLANES)
            way = np.maximum(np.arcsin(np.abs(np.sin(plane))), least)
        flexion, abduction = flexion_and_abduction(raised, plane, way)
        pairs |= {f"{joint}_flexion": flexion, f"{joint}_abduction": abduction}
        if joint == "shoulder":
            pairs["shoulder_plane"] = np.where(np.sin(raised) > np.sin(_NO_PLANE), plane, np.nan)
    pairs["ankle"] = _between(bones[..., _ANKLES, :], bones[..., _FEET, :]) - _FLAT_FOOT
    pairs["knee_valgus"] = _valgus(poses, bones, turns[..., [_PELVIS], :])
    angles = {
        f"{side}_{name}": pair[..., column]
        for column, side in enumerate(SIDES)
        for name, pair in pairs.items()
    }
    twist = q.multiply(q.inverse(turns[..., _PELVIS, :]), turns[..., _NECK, :])
    w, y = twist[..., 0], twist[..., 2]
    angles["trunk_rotation"] = np.arctan2(2 * w * y, w * w - y * y)
    if space == "world":
        angles |= _to_vertical(poses)
    return {name: np.degrees(angle) for name, angle in angles.items()}


def flexion_and_abduction(
    raised: np.ndarray, plane: np.ndarray, way: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In radians, of a limb with this elevation, in this plane of elevation.

    As with a goniometer, one angle is measured in the plane that the limb was raised in, and the
    other is how far it strays from that plane. So neither grows with the other as the limb nears
    the vertical.

    Args:
        way: The plane of elevation by which the limb got there. The nearer of the sagittal and
            the frontal plane counts, and midway the two are blended.
    """
    forward, out = np.sin(raised) * np.sin(plane), np.sin(raised) * np.cos(plane)
    sagittal = np.interp(np.abs(np.sin(way)), np.sin(_BLENDED_PLANES), (0, 1))

    def angle(along: np.ndarray, share: np.ndarray) -> np.ndarray:
        in_plane = (np.arctan2(along, np.cos(raised)) + _PAST_OVERHEAD) % math.tau - _PAST_OVERHEAD
        return share * in_plane + (1 - share) * np.arcsin(along)

    return angle(forward, sagittal), angle(out, 1 - sagittal)


def with_usable_lower_spine(poses: np.ndarray) -> np.ndarray:
    """The poses, with a lower spine that is too short to go by put in line with the upper one.

    Kinect v1's is 8 cm long, and leans back by some 40 degrees in somebody who stands straight.
    """
    chest = poses[..., _CHEST, :]
    lower, upper = chest - poses[..., _PELVIS, :], poses[..., _NECK, :] - chest
    short, long = (np.linalg.norm(bone, axis=-1, keepdims=True) for bone in (lower, upper))
    weight = np.interp(short / (short + long + 1e-30), _SHORT_LOWER_SPINE, (1, 0))
    poses = poses.copy()
    poses[..., _PELVIS, :] += np.where(weight > 0, weight * (lower - short * q.unit(upper)), 0)
    return poses


def region_confidence(confidence: np.ndarray) -> dict[str, np.ndarray]:
    """The lowest of `(..., 20)` confidences in the `trunk`, `left_arm`, `left_leg` and so on."""
    return {region: confidence[..., joints].min(axis=-1) for region, joints in _REGIONS.items()}


def region_of(angle: str) -> str:
    """The key of `region_confidence` that tells how far to trust one of `joint_angles`."""
    side, joint, *_ = angle.split("_")
    return next((f"{side}_{limb}" for limb, joints in _LIMBS.items() if joint in joints), "trunk")


def _between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.arctan2(np.linalg.norm(q.cross(a, b), axis=-1), np.vecdot(a, b))


def _elevation(direction: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """A unit vector's angle out of the plane that has this normal."""
    return np.arcsin(np.vecdot(direction, normal).clip(-1, 1))


def _valgus(poses: np.ndarray, bones: np.ndarray, pelvis: np.ndarray) -> np.ndarray:
    """`(..., 2)`: the thigh's and the shank's angles out of the leg's sagittal plane, summed.

    That is the pelvis's sagittal plane, swung with the line from hip to ankle. Unlike a projection
    on the frontal plane, it does not grow without bound as the thigh nears the horizontal.
    """
    line = q.rotate(q.inverse(pelvis), q.unit(poses[..., _ANKLES, :] - poses[..., _HIPS, :]))
    left = q.rotate(q.multiply(pelvis, q.between(-UP, line)), LEFT)
    thigh, shank = bones[..., _KNEES, :], bones[..., _ANKLES, :]
    return (_elevation(shank, left) - _elevation(thigh, left)) * _OUTWARDS


def _to_vertical(poses: np.ndarray) -> dict[str, np.ndarray]:
    """The heading is taken out first, so that no other angle depends on it."""
    left = q.unit(poses[..., _HIPS[0], :] - poses[..., _HIPS[1], :])
    forward = q.unit(q.cross(left, UP))
    trunk = q.unit(poses[..., _NECK, :] - poses[..., _HIPS, :].mean(axis=-2))
    spine = poses[..., _CHEST, :] - poses[..., _PELVIS, :]
    return {
        "trunk_lean": np.arctan2(-np.vecdot(trunk, forward), trunk @ UP),
        "trunk_side_lean": _elevation(trunk, q.cross(forward, UP)),
        "pelvis_tilt": np.arctan2(
            -np.vecdot(spine, forward), np.vecdot(spine, q.cross(forward, left))
        ),
        "pelvis_obliquity": _elevation(left, UP),
        "pelvis_rotation": np.arctan2(forward[..., 0], forward[..., 2]),
    }
