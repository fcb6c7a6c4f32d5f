"""The follower: a network like the refiner, which moves a predicted pose onto a frame's depth.

It needs nothing from the forest. The predicted joints take the place of the modes, and the view
turns with the body, so that the network sees everybody head up, however the camera is mounted and
whether they stand or lie. Video runs its first three stages. The rest polish unsure stills.
"""

import math

import numpy as np

from bonecast.detection.candidates import INVERSE_DISTANCE, SUMMARY_SIZE
from bonecast.detection.config import UNSURE_GOOD_JOINTS
from bonecast.detection.forest.working_image import WorkingImage
from bonecast.detection.joint_votes import MODES
from bonecast.detection.mean_shift import WEIGHT
from bonecast.detection.refiner import Weights, forward
from bonecast.detection.view import view_of
from bonecast.detection.visibility import seen_joints
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import CHEST, JOINT_COUNT, JOINTS

FOLLOWED_FIELDS = [
    ("positions", float, (JOINT_COUNT, 3)),  # metres in the camera's axes
    ("confidence", float, (JOINT_COUNT,)),  # the chance that each joint is within 10 cm
    ("score", float, ()),  # the chance that somebody is there
    ("seen", np.uint8, (JOINT_COUNT,)),  # 0 or 1, since Numba's records hold no arrays of bool
]
"""Of a record for one person. `follow` reads the first two, and writes them all."""

NEAREST_CHEST = 0.3  # metres; the view of a chest that is nearer is not defined
LEAST_WEIGHT, SURE_WEIGHT = 0.05, 0.5  # of a predicted joint as a mode, and what certainty adds
_HEIGHTS = {"head": -1, "neck": -1, "chest": -1, "pelvis": 0.8, "hip": 0.4, "knee": 0.5}
LONG_AXIS = np.array([(_HEIGHTS | {"ankle": 0.2}).get(name.split("_")[-1], 0) for name in JOINTS])
"""Weights that sum to 0. Times a pose, they give the body's long axis, towards the feet."""


def long_axis(positions: np.ndarray) -> np.ndarray:
    """`(3,)`: the unit vector along a pose `(20, 3)`, towards its feet."""
    axis = LONG_AXIS @ positions
    return axis / (math.hypot(*axis.tolist()) + 1e-9)


@inline
def total_confidence(pose: np.void) -> float:
    """The good joints of a record that has `confidence`."""
    total = 0.0
    for joint in range(JOINT_COUNT):
        total += pose["confidence"][joint]
    return total


@kernel
def follow(weights: Weights, stages: int, image: WorkingImage, poses: np.ndarray) -> None:
    """Move each of `poses`, records with `FOLLOWED_FIELDS`, from its prediction onto the image."""
    summary = np.zeros(SUMMARY_SIZE, dtype=np.float32)
    modes = np.zeros((JOINT_COUNT, MODES, 4), dtype=np.float32)
    for pose in poses:
        positions = pose["positions"]
        x, y, z = positions[CHEST, 0], positions[CHEST, 1], positions[CHEST, 2]
        if not z > NEAREST_CHEST:
            pose["score"] = 0
            continue
        rotation, distance = body_view(positions)
        summary[INVERSE_DISTANCE] = 1 / distance
        start_modes(positions, pose["confidence"], rotation, modes)
        score, joints, confidence = forward(
            weights, stages, 0.0, UNSURE_GOOD_JOINTS, image, rotation, distance, summary, modes
        )
        for joint in range(JOINT_COUNT):
            positions[joint, 0], positions[joint, 1], positions[joint, 2] = x, y, z
            for axis in range(3):
                for along in range(3):
                    positions[joint, axis] += rotation[along, axis] * joints[joint, along]
        seen = seen_joints(image, positions)
        for joint in range(JOINT_COUNT):
            pose["confidence"][joint], pose["seen"][joint] = confidence[joint], seen[joint]
        pose["score"] = score


@kernel
def body_view(positions: np.ndarray) -> tuple[np.ndarray, float]:
    """`view_of` the chest of `positions` `(20, 3)`, rolled so that the body's long axis is y."""
    chest = np.empty(3, dtype=np.float32)
    for axis in range(3):
        chest[axis] = positions[CHEST, axis]
    rotation, distance = view_of(chest)
    across, down = 0.0, 1e-6
    for joint in range(JOINT_COUNT):
        for axis in range(3):
            across += LONG_AXIS[joint] * positions[joint, axis] * rotation[0, axis]
            down += LONG_AXIS[joint] * positions[joint, axis] * rotation[1, axis]
    length = np.sqrt(across * across + down * down)
    sin, cos = across / length, down / length
    for axis in range(3):
        x, y = rotation[0, axis], rotation[1, axis]
        rotation[0, axis], rotation[1, axis] = cos * x - sin * y, sin * x + cos * y
    return rotation, distance


@kernel
def start_modes(
    positions: np.ndarray, confidence: np.ndarray, rotation: np.ndarray, modes: np.ndarray
) -> None:
    """Make each joint's first mode its predicted place in the view, weighted by its confidence."""
    for joint in range(JOINT_COUNT):
        for along in range(3):
            total = 0.0
            for axis in range(3):
                total += rotation[along, axis] * (positions[joint, axis] - positions[CHEST, axis])
            modes[joint, 0, along] = total
        modes[joint, 0, WEIGHT] = LEAST_WEIGHT + SURE_WEIGHT * confidence[joint]
