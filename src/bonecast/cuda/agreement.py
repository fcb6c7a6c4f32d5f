"""How closely surveys from the GPU match those from the CPU."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bonecast.limits import Limits
from bonecast.pose.assembler import Assembler
from bonecast.pose.crew import Crew
from bonecast.pose.people import find_people
from bonecast.pose.survey import Survey

_TOLERANCE = 0.001  # metres


class Agreement(NamedTuple):
    frames: int
    other_leaves: int  # frames that differ in a working pixel, a sample or a leaf
    other_people: int  # frames that differ in who was found
    people: int  # those whom both found, and whose joints were compared
    other_joints: int  # those of them with a joint over 1 mm off
    worst_joint_mm: float

    @property
    def holds(self) -> bool:
        return self.other_leaves == self.other_people == self.other_joints == 0


def compare(pairs: Iterable[tuple[Survey, Survey]], assembler: Assembler) -> Agreement:
    """Compare the two surveys of each frame, and the unsmoothed skeletons that they lead to."""
    frames = other_leaves = other_people = 0
    gaps = []
    for pair in pairs:
        frames += 1
        exact = [(found.image, found.samples.pixels, found.samples.reached) for found in pair]
        other_leaves += not all(map(np.array_equal, *exact))
        one, other = (
            {
                person.candidate: person.positions
                for person in find_people(found, assembler, Limits(), refine=True, crew=Crew())
            }
            for found in pair
        )
        other_people += one.keys() != other.keys()
        gaps += [np.linalg.norm(one[n] - other[n], axis=1).max() for n in one.keys() & other.keys()]
    other_joints = sum(not gap <= _TOLERANCE for gap in gaps)
    worst = round(1000 * float(np.max(gaps, initial=0)), 4)
    return Agreement(frames, other_leaves, other_people, len(gaps), other_joints, worst)
