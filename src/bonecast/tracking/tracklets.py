"""Multi-person tracking: from each frame's detections to bodies that keep their ids."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bonecast.forecast.filters import check_option
from bonecast.forecast.predictor import Predictor
from bonecast.scene.body import Body
from bonecast.scene.motion import MAX_HIDDEN, MAX_SMOOTHING, Motion, elapsed
from bonecast.scene.skeleton import JOINT_COUNT, MIRROR
from bonecast.tracking.association import (
    MAX_TRACKLETS,
    TRACKLET,
    associate,
    predict_trunks,
    reidentify,
)
from bonecast.tracking.smoothing import SMOOTHER, smooth


@dataclass(slots=True)
class _Person:
    """The part of a tracklet that kernels do not need."""

    time: float  # of the last detection
    id: int | None = None  # given once the tracklet is confirmed
    motion: Motion | None = None


class Tracklets:
    """Associates, smooths and predicts each person. `Tracker` describes the arguments.

    Args:
        undoes_flips: Keep left and right through brief flips. Following has done that already.

    Attributes:
        confirmed: For each of the last frame's skeletons, whether it was taken for a real person.
        awaits_newcomer: Whether the next frames will decide that for any of them.
    """

    def __init__(self, smoothing: float, predictor: Predictor, undoes_flips: bool = True) -> None:
        check_option("`smoothing`, in seconds,", smoothing, 0, MAX_SMOOTHING)
        self._smoothing, self._predictor = float(smoothing), predictor
        self._undoes_flips = undoes_flips
        self.reset()

    def reset(self) -> None:
        # All four are indexed by slot.
        self._tracklets = np.zeros(MAX_TRACKLETS, TRACKLET)
        self._smoothers = np.zeros(MAX_TRACKLETS, SMOOTHER)
        self._bone_lengths = self._smoothers["bone_length"]
        self._people: dict[int, _Person] = {}
        self._time, self._next_id = -math.inf, 0
        self.confirmed: list[bool] = []
        self.awaits_newcomer = False

    def check_time(self, time: float) -> None:
        """Raise if a frame at `time` cannot come next."""
        elapsed(self._time, time)

    def expected(self, time: float) -> np.ndarray:
        """`(people, 3)`: where the trunks of those who have an id should be at `time`."""
        if not 0 < elapsed(self._time, time) <= MAX_HIDDEN:
            return np.zeros((0, 3))
        return predict_trunks(self._tracklets, float(time))

    def update(
        self, skeletons: Sequence[Body], time: float, levelling: np.ndarray | None = None
    ) -> list[Body]:
        """The confirmed people, in the order of `skeletons`.

        `levelling` `(3, 3)` turns their axes into ones whose y is down, as predictors need.
        """
        step = elapsed(self._time, time)
        time = self._time = float(time) if step else self._time
        poses = np.array([s.positions for s in skeletons], float).reshape(-1, JOINT_COUNT, 3)
        confidences = np.array([s.confidence for s in skeletons], float).reshape(-1, JOINT_COUNT)
        person_scores = np.array([s.score for s in skeletons], float)
        is_first = not 0 < step <= MAX_HIDDEN  # no earlier frame can confirm or refute anybody
        matches = associate(self._tracklets, poses, confidences, person_scores, time, is_first)

        may_have_returned = bool(self._people)
        bodies, self.confirmed, self.awaits_newcomer = [], [], False
        for n, (slot, is_new, is_confirmed, is_on_trial) in enumerate(matches.tolist()):
            self.confirmed.append(is_confirmed)
            self.awaits_newcomer |= is_on_trial
            if is_new:
                self._people[slot] = _Person(time)
            person, positions, confidence = self._people[slot], poses[n], confidences[n]
            swapped = smooth(
                self._smoothers,
                slot,
                positions,
                confidence,
                time - person.time,
                self._smoothing,
                self._undoes_flips,
            )
            person.time = time
            person.motion = self._predictor.advance(
                person.motion, positions.copy(), time, levelling
            )
            if not is_confirmed:
                continue
            if person.id is None:
                person.id = self._id_for(slot, may_have_returned)
            seen = skeletons[n].seen
            bodies.append(
                Body(
                    id=person.id,
                    positions=positions,
                    confidence=confidence,
                    seen=seen[MIRROR] if swapped else seen,
                    score=float(skeletons[n].score),
                    motion=person.motion,
                    settled_lengths=self._bone_lengths[slot].copy(),
                    levelling=levelling,
                )
            )
        return bodies

    def _id_for(self, slot: int, may_have_returned: bool) -> int:
        """For a newly confirmed tracklet: that of somebody who has returned, or else a new one."""
        earlier = reidentify(self._tracklets, slot) if may_have_returned else None
        if earlier is not None and (returned := self._people.pop(earlier).id) is not None:
            return returned
        self._next_id += 1
        return self._next_id - 1
