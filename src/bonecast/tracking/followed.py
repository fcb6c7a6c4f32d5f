"""The record of a followed person, and their step into the next frame: predict, follow, doubt."""

import numpy as np

from bonecast.detection.acceptance import DUPLICATE_GAP, FOLLOWED_MIN_SCORE
from bonecast.detection.follower import FOLLOWED_FIELDS, follow, total_confidence
from bonecast.detection.forest.working_image import WorkingImage
from bonecast.detection.refiner import Weights
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, TRUNK_JOINTS

PERSON = np.dtype(
    [
        *FOLLOWED_FIELDS,
        ("previous", float, (JOINT_COUNT, 3)),  # the positions in the frame before
        ("velocity", float, (JOINT_COUNT, 3)),  # metres a second
        ("correction", float, (JOINT_COUNT, 3)),  # metres that are added to the output
        ("wanted_correction", float, (JOINT_COUNT, 3)),  # towards the forest's last modes
        ("usual_good_joints", float),  # the most since the last search
        ("side_evidence", float),  # see `reconciliation.mend`
        ("detected", float),  # the time at which the refiner last found them
        ("corroborated", float),  # the time at which the forest alone last did
    ],
    align=True,
)

_DOUBTFUL_DROP = 3.0
"""Good joints lost since a search that call for the next. Higher saves time, and mends later."""
_DOUBTFUL_JUMP = 0.2
"""Metres by which a trunk may miss its prediction. Higher lets a pose slide onto a neighbour."""
_VELOCITY_TIME = 0.008
"""Seconds over which velocity is averaged. Higher predicts more steadily, and later."""
_CORRECTION_TIME = 0.15
"""Seconds over which a correction takes hold. Higher is steadier, and applies a staler one."""
_LEAD, _BRISK = 1.1, 0.6
"""The share of a joint's velocity that is predicted, which halves at that many metres a second.
Higher `_LEAD` keeps up with faster limbs, and overshoots. Higher `_BRISK` lessens jitter."""


@kernel
def advance(
    weights: Weights, stages: int, image: WorkingImage, people: np.ndarray, step: float
) -> bool:
    """Predict and follow `people`, `step` seconds on. Returns whether any is in doubt."""
    predicted = np.empty((len(people), 3))
    for n in range(len(people)):
        _predict(people[n], step)
        for axis in range(3):
            predicted[n, axis] = _trunk(people[n]["positions"], axis)
    follow(weights, stages, image, people)

    is_doubtful, gain = False, -np.expm1(-step / _VELOCITY_TIME)
    easing = -np.expm1(-step / _CORRECTION_TIME)
    jumps = np.zeros(len(people))
    for n in range(len(people)):
        person, good_joints = people[n], total_confidence(people[n])
        positions, previous, velocity = person["positions"], person["previous"], person["velocity"]
        for joint in range(JOINT_COUNT):
            for axis in range(3):
                newest = (positions[joint, axis] - previous[joint, axis]) / step
                velocity[joint, axis] += gain * (newest - velocity[joint, axis])
                due = person["wanted_correction"][joint, axis] - person["correction"][joint, axis]
                person["correction"][joint, axis] += easing * due
        for axis in range(3):
            jumps[n] += (_trunk(positions, axis) - predicted[n, axis]) ** 2
        for other in range(n):  # of two poses on one person, the one that jumped there goes
            if trunk_gap(person, people[other]) < DUPLICATE_GAP:
                people[n if jumps[n] > jumps[other] else other]["score"] = 0
                is_doubtful = True
        is_doubtful |= not person["score"] >= FOLLOWED_MIN_SCORE
        is_doubtful |= good_joints < person["usual_good_joints"] - _DOUBTFUL_DROP
        is_doubtful |= jumps[n] > _DOUBTFUL_JUMP**2
        person["usual_good_joints"] = max(person["usual_good_joints"], good_joints)
    return is_doubtful


@inline
def _predict(person: np.void, step: float) -> None:
    """Move each joint along its own velocity as far as it is trusted, and else with the trunk."""
    positions, previous, velocity = person["positions"], person["previous"], person["velocity"]
    for joint in range(JOINT_COUNT):
        trust, squared_speed = person["confidence"][joint], 0.0
        for axis in range(3):
            squared_speed += velocity[joint, axis] ** 2
        lead = _LEAD * step * squared_speed / (squared_speed + _BRISK**2)
        for axis in range(3):
            previous[joint, axis] = positions[joint, axis]
            speed = trust * velocity[joint, axis] + (1 - trust) * _trunk(velocity, axis)
            positions[joint, axis] += lead * speed


@inline
def _trunk(joints: np.ndarray, axis: int) -> float:
    """The mean of the trunk's joints along one axis."""
    total = 0.0
    for joint in range(TRUNK_JOINTS):
        total += joints[joint, axis]
    return total / TRUNK_JOINTS


@kernel
def trunk_gap(one: np.void, other: np.void) -> float:
    """Metres between the middles of the trunks of two records that have `positions`."""
    squared = 0.0
    for axis in range(3):
        apart = 0.0
        for joint in range(TRUNK_JOINTS):
            apart += one["positions"][joint, axis] - other["positions"][joint, axis]
        squared += apart * apart
    return np.sqrt(squared) / TRUNK_JOINTS
