"""How closely the forest's output on the GPU matches that on the CPU."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bonecast.detection.detector import Detector
from bonecast.detection.forest_output import ForestOutput
from bonecast.detection.mean_shift import XYZ
from bonecast.detection.model import Model
from bonecast.detection.presets import Preset
from bonecast.detection.refiner import Refiner
from bonecast.detection.view import from_view

_TOLERANCE = 0.001  # metres
# Now and then `refiner.round_inputs` rounds the other way: in this share of skeletons at most.
_RARE = 0.02


class Agreement(NamedTuple):
    frames: int
    other_leaves: int  # frames that differ in a working pixel, a sample or a leaf
    other_people: int  # frames that differ in who was found
    people: int  # those whom both found, and whose joints were compared
    other_votes: int  # those of them with a joint's strongest mode over 1 mm off
    other_joints: int  # those of them with a joint over 1 mm off
    worst_joint_mm: float

    @property
    def holds(self) -> bool:
        """The GPU's own results must all match. The refiner is the same code on both sides."""
        is_rare = self.other_joints <= _RARE * self.people and np.isfinite(self.worst_joint_mm)
        return bool(self.other_leaves == self.other_people == self.other_votes == 0 and is_rare)


def compare(
    pairs: Iterable[tuple[ForestOutput, ForestOutput]], refiner: Refiner, preset: Preset
) -> Agreement:
    """Compare the two outputs of each frame, and the unsmoothed skeletons that they lead to."""
    frames = other_leaves = other_people = 0
    rows = []
    for pair in pairs:
        frames += 1
        exact = [(found.image, found.samples.pixels, found.samples.reached) for found in pair]
        other_leaves += not all(map(np.array_equal, *exact))
        one, other = (_joints(found, refiner, preset) for found in pair)
        other_people += one.keys() != other.keys()
        for person in one.keys() & other.keys():
            rows.append(np.linalg.norm(one[person] - other[person], axis=2).max(axis=1))
    gaps = np.reshape(rows, (-1, 2))
    votes, joints = np.sum(~(gaps <= _TOLERANCE), axis=0).tolist()
    worst = round(1000 * float(np.max(gaps[:, 1], initial=0)), 4)
    return Agreement(frames, other_leaves, other_people, len(gaps), votes, joints, worst)


def _joints(found: ForestOutput, refiner: Refiner, preset: Preset) -> dict[int, np.ndarray]:
    """Each person's joints as the forest alone places them, and as the refiner does."""
    joints = {}
    for person in Detector(Model((), refiner, {}), preset).people(found):
        candidate = int(person["candidate"])
        strongest = found.ready_modes[candidate][:, 0, XYZ].copy()
        voted = from_view(strongest, found.candidates.chests[candidate])
        joints[candidate] = np.stack([voted, person["positions"]])
    return joints
