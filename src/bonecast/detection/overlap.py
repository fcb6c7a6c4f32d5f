"""Choose between skeletons that explain the same depth, as searches at different rolls give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bonecast.detection import acceptance
from bonecast.detection.follower import long_axis
from bonecast.scene.body import Body
from bonecast.scene.skeleton import TRUNK_JOINTS


@dataclass(frozen=True, kw_only=True, eq=False)
class Detection(Body):
    """A skeleton from a search.

    Attributes:
        good_joints: Before polishing, which can make a ghost or a wrong roll look sure.
    """

    good_joints: float


def good_joints(body: Body) -> float:
    """How many of its joints should lie within 10 cm."""
    return body.good_joints if isinstance(body, Detection) else sum(body.confidence.tolist())


def is_duplicate(one: Body, other: Body) -> bool:
    """Whether two skeletons have the same trunk."""
    gaps = list(
        map(
            math.dist,
            one.positions[:TRUNK_JOINTS].tolist(),
            other.positions[:TRUNK_JOINTS].tolist(),
        )
    )
    return sum(gaps) / len(gaps) <= acceptance.DUPLICATE_GAP


def overlaps(one: Body, other: Body) -> bool:
    """Whether two skeletons are duplicates, or lie on one body and point different ways."""
    if math.dist(one.positions[0].tolist(), other.positions[0].tolist()) > acceptance.BODY_LENGTH:
        return False
    if is_duplicate(one, other):
        return True
    if long_axis(one.positions) @ long_axis(other.positions) > acceptance.PARALLEL_COSINE:
        return False
    gaps = np.linalg.norm(one.positions[:, None] - other.positions, axis=2)
    nearest = np.sort([gaps.min(axis=0), gaps.min(axis=1)])
    return bool(nearest[:, len(gaps) // 2].min() < acceptance.OVERLAP_GAP)


def merged(
    people: list[Body], rivals: Sequence[Body], admits: Callable[[Body], bool]
) -> list[Body]:
    """`people`, with the `rivals` that clearly beat those whom they overlap.

    A rival that overlaps nobody is added if `admits` says so.
    """
    for rival in sorted(rivals, key=good_joints, reverse=True):
        beaten = [body for body in people if overlaps(body, rival)]
        needed = max(map(good_joints, beaten), default=0) + acceptance.OVERLAP_MARGIN
        if good_joints(rival) > needed if beaten else admits(rival):
            people = [*(body for body in people if body not in beaten), rival]
    return people
