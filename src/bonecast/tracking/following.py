"""The follower as a source of measurements, and as the judge where another source disagrees."""

import numpy as np

from bonecast.detection.calibration import SURE, UNLIKELY
from bonecast.detection.detector import Detector
from bonecast.detection.forest.working_image import WorkingImage
from bonecast.detection.measurements import MEASUREMENT, ONE_PLACE, faces_away, trunk_gap
from bonecast.detection.visibility import seen_joints
from bonecast.jit import kernel
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, MIRROR
from bonecast.tracking.tracks import MAX_STEP
from bonecast.tracking.view import CameraView, copy_pose

_MIN_SEEN = 2
"""Joints that must show of somebody, since the follower can go on with a pose in thin air. Higher
saves time in a rig, and follows fewer who are half hidden."""
_DOUBTFUL_DROP = 3.0
"""Good joints lost since a search that call for the next. Higher saves time, and mends later."""
_DISAGREEMENT = 0.07
"""Metres by which a joint must differ to be tried. Higher saves time, and leaves small faults."""
_HOPELESS = 0.5
"""A measured limb that is less sure by this is not tried. Higher costs time, and mends more."""
_MARGIN = -0.03
"""Confidence that a tried limb must gain; a tie goes to the search.
Higher is steadier, and holds a wrong limb for longer."""
_SIDE_GAIN = 0.5
"""The weight of the squared good joints that a flip gains. Higher trusts the follower more."""

_ARM, _LEG = ("elbow", "wrist", "hand"), ("knee", "ankle", "foot")
_GROUPS = np.array(
    [
        1 + 2 * name.startswith("right") + name.endswith(_LEG) if name.endswith(_ARM + _LEG) else 0
        for name in JOINTS
    ]
)
"""For each joint: 0 in the trunk, shoulders and hips, or else its limb's number."""
_MEMBERS = (np.arange(5)[:, None] == _GROUPS) / np.bincount(_GROUPS)[:, None]
"""Times a value for each joint, it gives each group's mean."""


class Following:
    """A `Source` that moves the predicted pose of everybody in the last scene onto the new depth.

    It leaves unconfirmed tracks alone, since the follower can be slow to doubt a ghost.
    """

    def __init__(self, view: CameraView, detector: Detector) -> None:
        self._view, self._detector = view, detector

    def is_due(self) -> bool:
        return True

    def measure(self) -> np.ndarray:
        view = self._view
        poses = _starts(view.sightings, view.image, 0 < view.gap <= MAX_STEP)
        if len(poses):
            self._detector.follow(view.image, poses)
            view.is_in_doubt |= _doubt(view.sightings, poses)
        view.lap("following")
        return poses

    def weigh(self, missed: np.ndarray) -> float:
        return 0.0

    def judge(self, tracks: np.ndarray, measurements: np.ndarray, since: float) -> None:
        """Mend a followed pose with what is better in one measurement of the same track.

        The follower is run from both, and each limb goes to the start that leaves it surer. Front
        and back are decided by evidence summed over time.

        Args:
            since: Seconds since the measurement's source last looked.
        """
        measurement = measurements[0]
        track, own = tracks[measurement["track"]], self._view.sightings[measurement["track"]]
        positions, confidence = measurement["positions"], measurement["confidence"]
        if faces_away(positions, own["positions"]):
            rival, self._view.is_disputed = self._tried(positions, confidence), True
            advantage = rival["good_joints"] - own["good_joints"]
            track["sides"] -= since * (2 + _SIDE_GAIN * advantage * abs(advantage))
            if track["sides"] < 0:
                self._adopt(own, rival, _GROUPS >= 0)
                own["has_turned"] = True
                return
            positions, confidence = positions[MIRROR], confidence[MIRROR]
        gaps = np.linalg.norm(positions - own["positions"], axis=1)
        differs = (_MEMBERS * (gaps > _DISAGREEMENT)).any(axis=1)
        differs &= _MEMBERS @ (confidence - own["confidence"]) > -_HOPELESS
        if differs.any():
            taken = differs[_GROUPS]
            rival = self._tried(
                np.where(taken[:, None], positions, own["positions"]),
                np.where(taken, confidence, own["confidence"]),
            )
            gains = _MEMBERS @ (rival["confidence"] - own["confidence"])
            self._adopt(own, rival, (differs & (gains > _MARGIN))[_GROUPS])

    def _tried(self, positions: np.ndarray, confidence: np.ndarray) -> np.void:
        poses = np.zeros(1, MEASUREMENT)
        poses["positions"], poses["confidence"] = positions, confidence
        self._detector.follow(self._view.image, poses)
        return poses[0]

    @staticmethod
    def _adopt(own: np.void, rival: np.void, joints: np.ndarray) -> None:
        for field in ("positions", "confidence", "seen"):
            own[field][joints] = rival[field][joints]
        own["pull"][joints], own["has_jumped"][joints] = 0, 1
        own["good_joints"] = own["confidence"].sum()


@kernel
def _starts(sightings: np.ndarray, image: WorkingImage, can_follow: bool) -> np.ndarray:
    """The predicted poses of those who were shown, if this camera had them or now has a view."""
    rows, count = np.empty(len(sightings), np.int64), 0
    for row in range(len(sightings) if can_follow else 0):
        sighting = sightings[row]
        if not sighting["was_shown"]:
            continue
        if sighting["was_held"]:
            usual = max(sighting["usual_good_joints"], sighting["good_joints"])
            sighting["usual_good_joints"] = usual
        else:
            sighting["usual_good_joints"] = 0
        if sighting["was_held"] or _shows(seen_joints(image, sighting["positions"])):
            rows[count], count = row, count + 1
    poses = np.zeros(count, MEASUREMENT)
    for n in range(count):
        copy_pose(sightings[rows[n]], poses[n])
        poses[n]["track"] = rows[n]
    return poses


@kernel
def _doubt(sightings: np.ndarray, poses: np.ndarray) -> bool:
    """Whether any of the followed `poses` calls for a search. It drops those that cannot be."""
    jumps, is_doubtful = np.empty(len(poses)), False
    for n in range(len(poses)):
        pose, predicted = poses[n], sightings[poses[n]["track"]]
        jumps[n] = trunk_gap(pose["positions"], predicted["positions"])
        if not _shows(pose["seen"]):
            pose["log_odds"] = -3 * SURE
        if predicted["was_held"]:
            is_doubtful |= pose["log_odds"] <= UNLIKELY or jumps[n] > ONE_PLACE
            is_doubtful |= pose["good_joints"] < predicted["usual_good_joints"] - _DOUBTFUL_DROP
        elif pose["log_odds"] < SURE:
            pose["track"] = -1
        for other in range(n):  # of two poses on one person, the one that jumped there goes
            is_tracked = pose["track"] >= 0 and poses[other]["track"] >= 0
            if is_tracked and trunk_gap(pose["positions"], poses[other]["positions"]) < ONE_PLACE:
                poses[n if jumps[n] > jumps[other] else other]["track"] = -1
                is_doubtful = True
    return is_doubtful


@kernel
def _shows(seen: np.ndarray) -> bool:
    count = 0
    for joint in range(JOINT_COUNT):
        count += seen[joint]
    return count >= _MIN_SEEN
