"""Decide which candidates are people, and give each a skeleton."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bonecast.forest.resample import FOCAL, HOLE, OUTSIDE
from bonecast.jit import kernel
from bonecast.limits import Limits
from bonecast.pose.assembler import Assembler, assemble, screen
from bonecast.pose.crew import Crew
from bonecast.pose.evidence import from_view
from bonecast.pose.survey import Survey
from bonecast.skeleton import CHEST, JOINT_COUNT, JOINTS

_LEAST_SCREEN, _LEAST_PRESENCE = 0.1, 0.7
_SAME_PERSON = 0.25  # metres between two trunks' joints, on average
_TRUNK = 4  # the first joints
_LIMIT_SLACK = 0.4  # the most that the assembler is expected to move a chest
_COVER = {"pelvis": 0.25, "chest": 0.25, "hip": 0.2, "neck": 0.17, "head": 0.17, "shoulder": 0.15}
# How far in front of a joint its own skin and clothes may be, in metres.
_FLESH = np.array([_COVER.get(joint.split("_")[-1], 0.11) for joint in JOINTS])
_SLIP = 0.025  # how far beside a limb a joint may lie and still count as seen


class Skeleton(NamedTuple):
    candidate: int
    presence: float
    positions: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray


def find_people(
    found: Survey, assembler: Assembler, limits: Limits, *, refine: bool, crew: Crew
) -> list[Skeleton]:
    """The people within `limits`, nearest first."""
    chests, _, summaries = found.candidates
    hopeful = [
        candidate
        for candidate, chance in enumerate(screen(assembler, summaries, found.crops).tolist())
        if chance >= _LEAST_SCREEN
        and limits.near - _LIMIT_SLACK <= chests[candidate, 2] <= limits.far + _LIMIT_SLACK
    ]
    skeletons = crew.map(partial(_examine, found, assembler, refine), hopeful)
    people: list[Skeleton] = []
    for skeleton in sorted(filter(None, skeletons), key=_merit, reverse=True):
        if all(_trunk_gap(skeleton.positions, p.positions) > _SAME_PERSON for p in people):
            people.append(skeleton)
    admitted = [person for person in people if limits.admits(person.positions[CHEST])]
    return sorted(admitted, key=lambda person: person.positions[CHEST, 2])[: limits.max_people]


def _merit(skeleton: Skeleton) -> float:
    return skeleton.presence * skeleton.confidence.sum()


def _examine(found: Survey, assembler: Assembler, refine: bool, candidate: int) -> Skeleton | None:
    shown = found.evidence(candidate)
    presence, joints, confidence = assemble(assembler, *shown, _LEAST_PRESENCE)
    if not len(joints):
        return None
    if not refine:
        strongest = np.where(shown.modes[:, 0, 3:] > 0, shown.modes[:, 0, :3], joints)
        confidence *= np.exp(-(((strongest - joints) / 0.1) ** 2).sum(axis=1) / 2)
        joints = strongest
    positions = from_view(joints, found.candidates.chests[candidate])
    seen = seen_joints(found.image, found.centre, positions)
    return Skeleton(candidate, presence, positions, confidence, seen)


@kernel
def seen_joints(image: np.ndarray, centre: tuple[float, float], joints: np.ndarray) -> np.ndarray:
    """Whether the camera measured a surface just in front of each joint."""
    seen = np.zeros(JOINT_COUNT, dtype=np.bool_)
    for joint in range(JOINT_COUNT):
        x, y, z = joints[joint]
        if not z > 0.1:
            continue
        for across, down in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)):
            column = round(centre[0] + FOCAL * (x + across * _SLIP) / z)
            row = round(centre[1] + FOCAL * (y + down * _SLIP) / z)
            if 0 <= row < image.shape[0] and 0 <= column < image.shape[1]:
                depth = image[row, column]
                if depth != OUTSIDE and depth != HOLE:
                    seen[joint] |= -0.06 < z - depth / 1000 < _FLESH[joint]
    return seen


@kernel
def _trunk_gap(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for joint in range(_TRUNK):
        squared = 0.0
        for axis in range(3):
            squared += (one[joint, axis] - other[joint, axis]) ** 2
        total += np.sqrt(squared)
    return total / _TRUNK
