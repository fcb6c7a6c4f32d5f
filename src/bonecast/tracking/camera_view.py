"""The skeletons that one camera sees, frame after frame, before they have ids."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from bonecast.detection import acceptance
from bonecast.detection.forest.search import Known
from bonecast.detection.forest.working_image import levelling_for, resampler_for, unresampled
from bonecast.detection.forest_output import ForestOutput
from bonecast.detection.overlap import good_joints, merged
from bonecast.detection.people import Detector, Lap, is_near, nearest_first, trunk_of
from bonecast.detection.refiner import Refiner
from bonecast.scene.body import Body
from bonecast.scene.frame import DepthFrame
from bonecast.tracking.following import Following
from bonecast.tracking.mounting import Mounting
from bonecast.tracking.roll_schedule import RollSchedule

_UNTIMED_STEP = 1 / 30


class CameraView:
    """Follows people, and searches when need be. Without a `follower`, it always searches.

    Attributes:
        mounting: Which way is up.
    """

    def __init__(self, detector: Detector, follower: Refiner | None) -> None:
        self._detector, self._follower = detector, follower
        self._sure_good_joints = acceptance.sure_good_joints(detector.finder.preset)
        self.reset()

    def reset(self) -> None:
        self.mounting, self._rolls = Mounting(), RollSchedule(self._sure_good_joints)
        self._following: Following | None = None
        self._people: list[Body] = []
        self._searched: dict[int, np.ndarray] = {}  # by roll, the image of the last full search
        self._clock = 0.0  # for the mounting and the rolls, which must go on without times too
        if (follower := self._follower) is not None:
            self._following = Following(
                follower, follower.config.stages_for(self._detector.finder.preset)
            )

    def skeletons(
        self,
        frame: DepthFrame,
        expected: Callable[[float], np.ndarray],
        lap: Lap,
        found: ForestOutput | None = None,
    ) -> list[Body]:
        """Unsmoothed, in the camera's axes, nearest first, and each with an id of -1.

        Args:
            expected: From a time to `(people, 3)`, where known people's trunks should be then.
            found: The frame's forest output at a roll of 0, if that is known already.
        """
        following, time, is_search = self._following, frame.time, True
        clock = self._clock = time if frame.has_time else self._clock + _UNTIMED_STEP
        if following is not None:
            image = unresampled(frame.millimetres, resampler_for(frame.camera, 0))
            is_search = following.advance(image, time, self.mounting.down)
            people = [] if is_search else following.bodies()
            lap("following")
        if is_search:
            people = self._search(frame, expected(time), lap, found)
        if probes := self._rolls.probes(clock, is_search, people):
            people = self._probe(frame, probes, people)
            lap("other rolls")
        if is_search or probes:
            roll = self.mounting.roll
            self.mounting.observe(frame, clock, people)
            if self.mounting.roll != roll:  # what was found at the old roll is not to be trusted
                people = [body for body in people if _is_credible(body)]
                people = merged(people, self._detect(frame, self.mounting.roll), lambda _: True)
            self._rolls.observe(people)
        self._people = nearest_first(people, self._detector.limits)
        return self._people

    def keep(self, confirmed: Sequence[bool], awaits_newcomer: bool) -> None:
        """Say which of the last `skeletons` are real people. See `Following.keep`."""
        if self._following is not None:
            self._following.keep(list(compress(self._people, confirmed)), awaits_newcomer)

    def guide(self, poses: np.ndarray) -> None:
        """After `keep`, take what other cameras know. See `Following.guide`."""
        if self._following is not None:
            self._following.guide(poses, self._detector.limits)

    def refined(self, poses: np.ndarray) -> dict[int, Body]:
        """What the last frame shows of `poses` from other cameras. See `Following.refined`."""
        following = self._following
        return {} if following is None else following.refined(poses, self._detector.limits)

    def _search(
        self, frame: DepthFrame, expected: np.ndarray, lap: Lap, found: ForestOutput | None
    ) -> list[Body]:
        """Search at the mounting's roll, and at those of the people who are not upright."""
        detector, following, upright = self._detector, self._following, self.mounting.roll
        detections: list[Body] = []
        is_routine = following is not None and following.is_routine
        if not is_routine:
            self._searched.clear()

        def is_wanted(body: Body) -> bool:
            is_known = is_near(trunk_of(body), expected.tolist(), acceptance.SEARCH_RADIUS)
            return is_known or _is_credible(body)

        for roll in (upright, *sorted(self._rolls.of_people - {upright})):
            if roll in self._searched:
                known = Known(self._searched[roll], expected @ levelling_for(roll).T)
                output = detector.run_forest(frame, roll, lap, known)
            else:
                output = found if found and not roll else detector.run_forest(frame, roll, lap)
                self._searched[roll] = output.image
            missing, skipped, followed = expected, set[int](), set[int]()
            if following is not None:
                missing, skipped, followed = following.corroborate(
                    output, levelling_for(roll), expected
                )
            people = detector.people(output, roll, missing, skipped, followed)
            detections = people if roll == upright else merged(detections, people, is_wanted)
            lap("skeletons")
        if following is None:
            return detections
        newcomers = following.reconcile(detections)
        if known_people := following.bodies():
            newcomers = merged(known_people, newcomers, lambda _: True)
        lap("reconciling")
        return newcomers

    def _probe(self, frame: DepthFrame, turns: Sequence[int], people: list[Body]) -> list[Body]:
        """Search at the mounting's roll plus each of `turns`, until somebody is sure."""
        for turn in turns:
            rivals = self._detect(frame, (self.mounting.roll + turn) % 360)
            people = merged(people, rivals, _is_credible)
            if any(good_joints(body) >= self._sure_good_joints for body in rivals):
                break
        return people

    def _detect(self, frame: DepthFrame, roll: int) -> list[Body]:
        return self._detector.people(self._detector.run_forest(frame, roll, lambda _: None), roll)


def _is_credible(body: Body) -> bool:
    return acceptance.is_credible(body.score, good_joints(body))
