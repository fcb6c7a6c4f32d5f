"""Following: carry known people from frame to frame, and say when to search for them afresh.

Between searches, the follower moves each person's predicted pose onto the new depth. A search is
due several times a second, and at once when anybody is in doubt. It adds newcomers, and
`reconciliation` lets it mend the poses that were followed.
"""

import math

import numpy as np

from bonecast.detection import acceptance
from bonecast.detection.config import USUAL_STAGES
from bonecast.detection.follower import follow
from bonecast.detection.forest.working_image import WorkingImage
from bonecast.detection.forest_output import ForestOutput, candidate_modes
from bonecast.detection.refiner import Refiner
from bonecast.detection.visibility import seen_joints
from bonecast.floor.fitting import UPRIGHT
from bonecast.scene.body import Body
from bonecast.scene.limits import Limits
from bonecast.scene.motion import MAX_HIDDEN, SAME_TIME
from bonecast.scene.skeleton import CHEST, JOINT_COUNT, TRUNK_JOINTS
from bonecast.tracking.followed import PERSON, advance
from bonecast.tracking.reconciliation import mend, pair_up, weigh_modes

_NOBODY = np.zeros(0, PERSON)
_TRUNK_MEAN = (np.arange(JOINT_COUNT) < TRUNK_JOINTS) / TRUNK_JOINTS
_MIN_SCORE = acceptance.FOLLOWED_MIN_SCORE

RECOVERY_TIME = 0.2
"""Seconds within which a search must find a newcomer or a wrong limb. Higher saves time."""
_MAX_STEP = 0.15
"""Seconds between frames beyond which nobody is followed. Higher starts from worse predictions."""
_MAX_ROUTINE_STEP = 0.075
"""Seconds between frames beyond which each is searched in full. Higher saves time at low rates,
where predictions are poor."""
_MAX_UNREFINED = 1.0
"""Seconds for which sparse searches and the forest's word will do. Higher saves time, and leaves
small faults and faint newcomers for longer."""
_SAME_CHEST = 0.35
"""Metres from a person to their candidates. Higher saves time, and overlooks close newcomers."""
_MIN_SEEN = 5
"""Joints of somebody whom only other cameras know, to be tried. Higher saves time, and follows
fewer who are half hidden."""


class Following:
    """The people in one camera's view. For each frame, call these in order:

    1. `advance`, which says whether to search.
    2. If so, `corroborate` with the forest's output, and `reconcile` with what the refiner found.
    3. `bodies`.
    4. `keep`, once it is known who is a real person.

    Attributes:
        is_routine: Whether a search of this frame only confirms what is known, and may be sparse.
    """

    def __init__(self, follower: Refiner, stages: int) -> None:
        # The later stages add little where the next frame goes on mending. They also raise a pose's
        # confidence, so `mend` would favour whichever of two rivals had got them.
        self._weights, self._stages = follower.weights, min(stages, USUAL_STAGES)
        self._people = _NOBODY
        self._bodies: list[Body] = []  # the same people, as `bodies` gave them
        self._kept: list[Body] = []
        self._time = self._searched = self._searched_densely = self._lost = -math.inf
        self._awaits_newcomer = self.is_routine = False

    def advance(self, image: WorkingImage, time: float, down: np.ndarray = UPRIGHT) -> bool:
        """Follow everybody into the next frame. Returns whether it must be searched too.

        `down` is the mounting's.
        """
        step, self._image, self._down = time - self._time, image, down
        can_follow = self._can_follow = SAME_TIME < step <= _MAX_STEP
        if not can_follow:
            self._people = _NOBODY
        elif self._kept != self._bodies:
            self._people = self._records(self._kept)
        self._time = time
        # A weak newcomer needs two frames after the search to be confirmed.
        is_due = time - self._searched + 2 * step > RECOVERY_TIME + 0.1 * step
        is_urgent = self._awaits_newcomer or not SAME_TIME < step <= _MAX_ROUTINE_STEP
        if len(self._people):
            is_urgent |= advance(self._weights, self._stages, image, self._people, step)
        is_recent = (
            time - self._searched_densely < _MAX_UNREFINED and time - self._lost > MAX_HIDDEN
        )
        self.is_routine = is_recent and len(self._people) > 0 and not is_urgent
        return is_due or is_urgent

    def corroborate(
        self, found: ForestOutput, levelling: np.ndarray, expected: np.ndarray
    ) -> tuple[np.ndarray, set[int], set[int]]:
        """Spare the refiner those followed people whose poses the forest's votes bear out.

        `levelling` `(3, 3)` turns the camera's axes into those of `found`. Returns the rows of
        `expected` `(people, 3)` that are not such people's trunks, those people's candidates, and
        the candidates of everybody who is followed.
        """
        chests, people, skipped = found.candidates.chests, self._people, set[int]()
        followed = set[int]()
        if not len(people):
            return expected, skipped, followed
        candidates, missing = (chests @ levelling).tolist(), expected.tolist()
        for n, chest in enumerate(people["positions"][:, CHEST].tolist()):
            own = [c for c, at in enumerate(candidates) if math.dist(at, chest) < _SAME_CHEST]
            if not own:
                continue
            followed.update(own)
            person, modes = people[n], candidate_modes(found, own[0])
            is_disputed = weigh_modes(people, n, modes, chests[own[0]], levelling)
            good_joints = sum(person["confidence"].tolist())
            is_sure = acceptance.is_credible(person["score"], good_joints) and (
                good_joints >= acceptance.SURE_GOOD_JOINTS or not self._sits_still(person)
            )
            if is_sure and not is_disputed and self.is_routine:
                skipped.update(own)
                person["corroborated"] = self._time
                person["side_evidence"] += self._time - self._searched
                trunk = (_TRUNK_MEAN @ person["positions"]).tolist()
                missing = [at for at in missing if math.dist(at, trunk) > acceptance.FOUND_RADIUS]
        return np.array(missing).reshape(-1, 3), skipped, followed

    def reconcile(self, detections: list[Body]) -> list[Body]:
        """Mend those followed by this frame's search, and drop the lost. Returns the newcomers."""
        time, people = self._time, self._people
        since, self._searched = min(time - self._searched, RECOVERY_TIME), time
        if not self.is_routine:
            self._searched_densely = time
        if not len(people):
            return list(filter(self._bears_out, detections))
        alive = [n for n, s in enumerate(people["score"].tolist()) if s >= _MIN_SCORE]
        newcomers = []
        if detections:
            detected = np.array([body.positions for body in detections])
            pairs = pair_up(detected, people["positions"][alive]).tolist()
            for body, pair in zip(detections, pairs, strict=True):
                if pair >= 0:
                    mend(people[alive[pair] : alive[pair] + 1], body, since, self._follow)
                    people[alive[pair]]["detected"] = time
                elif self._bears_out(body):
                    newcomers.append(body)
        people["usual_good_joints"] = people["confidence"].sum(axis=1)
        held = [n for n in alive if self._is_held(people[n])]
        if len(held) < len(people):
            self._people, self._lost = people[held], time
        return newcomers

    def bodies(self) -> list[Body]:
        """Each with an id of -1."""
        people = self._people
        poses, confidences = people["positions"] + people["correction"], people["confidence"].copy()
        seen, scores = people["seen"].astype(bool), people["score"].tolist()
        self._bodies = [
            Body(id=-1, positions=poses[n], confidence=confidences[n], seen=seen[n], score=score)
            for n, score in enumerate(scores)
        ]
        return self._bodies

    def keep(self, people: list[Body], awaits_newcomer: bool) -> None:
        """Follow these `people` next. Those from `bodies` keep their velocities.

        Give only the confirmed, since the follower can be slow to doubt a ghost. While a tracker
        `awaits_newcomer`, every frame is searched.
        """
        self._kept, self._awaits_newcomer = people, awaits_newcomer

    def guide(self, poses: np.ndarray, limits: Limits) -> None:
        """After `keep`, go on from `poses`: records with positions, confidence and velocity.

        The first are those who were kept. The rest are followed too, if this frame shows them.
        """
        known = len(self._kept)
        shown = self.refined(poses[known:], limits) if len(poses) > known else {}
        if (kept := [*self._kept, *shown.values()]) != self._bodies:
            self._people = self._records(kept)
        self._bodies = self._kept = kept
        for field in ("positions", "confidence", "velocity") if known else ():
            self._people[field][:known] = poses[field][:known]
        if shown:
            self._people["velocity"][known:] = poses["velocity"][known:][list(shown)]

    def refined(self, poses: np.ndarray, limits: Limits) -> dict[int, Body]:
        """Those of such records that this frame shows, moved onto its depth, by their index."""
        shown = {}
        for n, positions in enumerate(poses["positions"]):
            is_near = limits.admits(positions[CHEST].tolist())
            if is_near and np.count_nonzero(seen_joints(self._image, positions)) >= _MIN_SEEN:
                tried = np.zeros(1, PERSON)
                tried["positions"], tried["confidence"] = positions, poses["confidence"][n]
                self._follow(tried)
                if (score := float(tried["score"][0])) >= acceptance.UNDETECTED_MIN_SCORE:
                    shown[n] = Body(
                        id=-1,
                        positions=tried["positions"][0],
                        confidence=tried["confidence"][0],
                        seen=tried["seen"][0] > 0,
                        score=score,
                    )
        return shown

    def _records(self, bodies: list[Body]) -> np.ndarray:
        people = np.zeros(len(bodies), PERSON)
        for n, body in enumerate(bodies):
            if body in self._bodies:
                people[n] = self._people[self._bodies.index(body)]
                continue
            person = people[n]
            person["positions"], person["confidence"] = body.positions, body.confidence
            person["usual_good_joints"], person["detected"] = body.confidence.sum(), self._time
            person["corroborated"] = -math.inf
        return people

    def _is_held(self, person: np.void) -> bool:
        missed_for = self._time - max(person["detected"], person["corroborated"])
        evidence = (person["score"], person["usual_good_joints"], missed_for)
        return not missed_for or acceptance.is_held(*evidence, self._sits_still(person))

    def _sits_still(self, person: np.void) -> bool:
        return acceptance.sits_still(person["positions"], person["velocity"], self._down)

    def _bears_out(self, detection: Body) -> bool:
        """Whether the follower agrees to somebody who was accepted only for being expected."""
        if detection.score >= acceptance.UNCHECKED_SCORE or not self._can_follow:
            return True
        self._follow(trial := self._records([detection]))
        return bool(trial["score"][0] >= _MIN_SCORE)

    def _follow(self, people: np.ndarray) -> None:
        follow(self._weights, self._stages, self._image, people)
