"""A measurement, which is one skeleton that something found in one frame, and how two compare."""

import numpy as np

from bonecast.detection.follower import FOLLOWED_FIELDS, LONG_AXIS
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, MIRROR, TRUNK_JOINTS, both

MEASUREMENT = np.dtype(
    [
        *FOLLOWED_FIELDS,  # positions, confidence, seen, and the network's own score
        ("log_odds", float),  # that somebody is there, calibrated
        ("good_joints", float),  # the sum of the confidences, before any polishing
        ("track", np.int64),  # the row of its track in a tracker's table, or -1 if that is unknown
        ("candidate", np.int64),  # of a search, as is the next
        ("support", float),  # square metres of the pixels whose votes agree on the chest
    ],
    align=True,
)
NOBODY = np.zeros(0, MEASUREMENT)

ONE_PLACE = 0.25
"""Metres within which two skeletons' joints lie on one body. Higher drops doubles, and one of two
who embrace."""
_PARALLEL = 0.8
"""The cosine between two bodies that point the same way."""
_CLEARLY_BETTER = 2.0
"""Good joints by which a skeleton beats another on the same body. Higher is steadier, and mends
less."""
_FLIP_RATIO = 0.7
"""A skeleton faces away from another if swapping its sides cuts their gap below this share. Higher
catches more flips, and takes more fast turns for one."""
_FEET = np.array([*both("ankle"), *both("foot")])
_SIDED = np.array([n for j in ("shoulder", "hip", "elbow", "knee") for n in both(j)])

# The functions below take poses as `(20, 3)` arrays, and skeletons as records with `positions`.


@inline
def joint_gap(one: np.ndarray, i: int, other: np.ndarray, j: int) -> float:
    """Metres from `one[i]` to `other[j]`. Taking those rows as views would double a call's time."""
    x, y, z = one[i, 0] - other[j, 0], one[i, 1] - other[j, 1], one[i, 2] - other[j, 2]
    return np.sqrt(x * x + y * y + z * z)


@inline
def trunk(joints: np.ndarray, axis: int) -> float:
    """The mean of the trunk's joints along one axis."""
    total = 0.0
    for joint in range(TRUNK_JOINTS):
        total += joints[joint, axis]
    return total / TRUNK_JOINTS


@kernel
def trunk_gap(one: np.ndarray, other: np.ndarray) -> float:
    """Metres between the middles of two trunks."""
    squared = 0.0
    for axis in range(3):
        squared += (trunk(one, axis) - trunk(other, axis)) ** 2
    return np.sqrt(squared)


@kernel
def faces_away(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two poses agree only with sides swapped: one took a back for a front."""
    straight = crossed = 0.0
    for joint in _SIDED:
        straight += joint_gap(one, joint, other, joint)
        crossed += joint_gap(one, MIRROR[joint], other, joint)
    return crossed < _FLIP_RATIO * straight


@kernel
def are_parallel(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two poses' long axes point the same way."""
    product, own, others = 0.0, 0.0, 0.0
    for axis in range(3):
        a = b = 0.0
        for joint in range(JOINT_COUNT):
            a, b = (
                a + LONG_AXIS[joint] * one[joint, axis],
                b + LONG_AXIS[joint] * other[joint, axis],
            )
        product, own, others = product + a * b, own + a * a, others + b * b
    return product > _PARALLEL * np.sqrt(own * others)


@kernel
def is_duplicate(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two poses have the same trunk."""
    total = 0.0
    for joint in range(TRUNK_JOINTS):
        total += joint_gap(one, joint, other, joint)
    return total <= ONE_PLACE * TRUNK_JOINTS


@kernel
def overlap(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two poses lie on one body: with one trunk, on the same feet, or crosswise."""
    straight = crossed = 0.0
    for joint in _FEET:
        straight = max(straight, joint_gap(one, joint, other, joint))
        crossed = max(crossed, joint_gap(one, MIRROR[joint], other, joint))
    if min(straight, crossed) < ONE_PLACE / 3 or is_duplicate(one, other):
        return True
    if are_parallel(one, other):
        return False
    ours = theirs = 0
    for i in range(JOINT_COUNT):
        is_ours = is_theirs = False
        for j in range(JOINT_COUNT):
            is_ours |= joint_gap(one, i, other, j) < ONE_PLACE
            is_theirs |= joint_gap(one, j, other, i) < ONE_PLACE
        ours, theirs = ours + is_ours, theirs + is_theirs
    return 2 * max(ours, theirs) > JOINT_COUNT


@kernel
def beats(one: np.void, other: np.void) -> bool:
    """Whether the first of two skeletons that overlap should take the other's place."""
    return one["good_joints"] > other["good_joints"] + _CLEARLY_BETTER


@kernel
def merged(people: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """`people`, and those `rivals`, given best first, that beat everybody whom they overlap."""
    kept, count = np.empty(len(people) + len(rivals), MEASUREMENT), len(people)
    for n in range(count):
        kept[n] = people[n]
    for rival in rivals:
        wins = True
        for n in range(count):
            wins &= beats(rival, kept[n]) or not overlap(rival["positions"], kept[n]["positions"])
        if wins:
            left = 0
            for n in range(count):
                if not overlap(rival["positions"], kept[n]["positions"]):
                    kept[left] = kept[n]
                    left += 1
            kept[left], count = rival, left + 1
    return kept[:count]
