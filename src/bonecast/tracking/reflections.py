"""Evidence against people in mirrors.

A depth camera sees a reflection as somebody behind the glass, whom no single frame can tell from a
person. What gives them away is a twin on the camera's side who makes each movement with them, with
the other hand.
"""

import numpy as np

from bonecast.detection.calibration import SURE, UNLIKELY
from bonecast.detection.measurements import NOBODY, joint_gap, trunk
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, MIRROR
from bonecast.tracking.view import CameraView

PAIRING = np.dtype(
    [
        ("twin", np.int64),  # the row of the track that this one mirrors, or -1
        ("start", float, (JOINT_COUNT, 3)),  # the twin's joints from its pelvis, when that began
        ("misfit", float),  # the most metres by which the two have differed since, on average
    ],
    align=True,
)

_REFUTED = -15 * SURE  # outweighs every other source
_ALIKE, _EXACT, _UNLIKE = 0.06, 0.03, 0.15
"""Mean metres between a twin's joints and their mirror images: for a pair, for one that is closer
than two people come, and for a reflection to be taken for a person again."""
_LOPSIDED, _EVEN = 0.08, 0.3
"""Metres by which a joint must move to give a reflection away: if its other side keeps still, and
if both move, as they would for two who exercise in time. Higher waits longer."""
_SURE_JOINT = 0.7


class Reflections:
    """A `Source` that measures nobody, as number `place`."""

    def __init__(self, view: CameraView, place: int) -> None:
        self._sightings, self._place = view.sightings, place
        self._pairings = np.zeros(len(view.sightings), PAIRING)
        self._pairings["twin"], self._verdicts = -1, np.zeros(len(view.sightings))

    def is_due(self) -> bool:
        return _judge(self._sightings, self._place, self._pairings, self._verdicts)

    def measure(self) -> np.ndarray:
        return NOBODY

    def weigh(self, missed: np.ndarray) -> np.ndarray:
        return self._verdicts[missed]


@kernel
def _judge(sightings: np.ndarray, place: int, pairings: np.ndarray, verdicts: np.ndarray) -> bool:
    """Fill in `verdicts`, and say whether any differs from the one that stands."""
    has_changed = False
    for row in range(len(sightings)):
        sighting, pairing = sightings[row], pairings[row]
        standing = verdicts[row] = sighting["verdicts"][place]
        if not sighting["is_live"]:
            pairing["twin"] = -1
        if not sighting["is_live"] or not sighting["log_odds"] > UNLIKELY:
            continue
        twin, least = -1, np.inf
        for other in range(len(sightings)):
            is_real = sightings[other]["was_shown"] and sightings[other]["log_odds"] > UNLIKELY
            if other != row and is_real:
                misfit = _misfit(sightings[other], sighting)
                if misfit < least:
                    twin, least = other, misfit
        if standing < 0:  # it stays a reflection while its twin is out of view
            is_compared = pairing["twin"] >= 0 and sightings[pairing["twin"]]["log_odds"] > 0
            verdicts[row] = 0.0 if is_compared and least > _UNLIKE else standing
        elif least > _ALIKE:
            pairing["twin"] = -1
        elif twin != pairing["twin"]:
            pairing["twin"], pairing["misfit"] = twin, least
            pose = sightings[twin]["positions"]
            for joint in range(JOINT_COUNT):
                for axis in range(3):
                    pairing["start"][joint, axis] = pose[joint, axis] - pose[0, axis]
        else:
            pairing["misfit"] = max(pairing["misfit"], least)
            verdicts[row] = _REFUTED * _has_moved(sightings[twin], sighting, pairing)
        has_changed |= verdicts[row] != standing
    return has_changed


@kernel
def _mirrored(twin: np.ndarray, image: np.ndarray) -> np.ndarray:
    """A pose in the plane midway between it and its `image`. NaN unless that is the far side."""
    normal, squared, offset = np.empty(3), 1e-9, 0.0
    for axis in range(3):
        normal[axis] = trunk(image, axis) - trunk(twin, axis)
        squared += normal[axis] ** 2
        offset += normal[axis] * (trunk(image, axis) + trunk(twin, axis)) / 2
    mirrored = np.empty((JOINT_COUNT, 3))
    for joint in range(JOINT_COUNT):
        height = -offset if offset > 0 else np.nan
        for axis in range(3):
            height += normal[axis] * twin[joint, axis]
        for axis in range(3):
            mirrored[MIRROR[joint], axis] = twin[joint, axis] - 2 * height / squared * normal[axis]
    return mirrored


@kernel
def _misfit(twin: np.void, image: np.void) -> float:
    """The mean metres from the joints of `image` to where a mirror would show those of `twin`."""
    mirrored, total, weights = _mirrored(twin["positions"], image["positions"]), 0.0, 1e-9
    for joint in range(JOINT_COUNT):
        weight = image["confidence"][joint] * twin["confidence"][MIRROR[joint]]
        total += weight * joint_gap(mirrored, joint, image["positions"], joint)
        weights += weight
    return total / weights


@kernel
def _has_moved(twin: np.void, image: np.void, pairing: np.void) -> bool:
    """Whether the two have made a movement together that people would not."""
    mirrored = _mirrored(twin["positions"], image["positions"])
    for joint in range(JOINT_COUNT):
        other = MIRROR[joint]
        moved = _travel(twin["positions"], pairing["start"], joint)
        is_sure = min(twin["confidence"][joint], image["confidence"][other]) > _SURE_JOINT
        if is_sure and joint_gap(mirrored, other, image["positions"], other) < moved / 2:
            is_lopsided = _travel(twin["positions"], pairing["start"], other) < moved / 2
            is_exact = pairing["misfit"] < _EXACT
            if (is_lopsided and moved > _LOPSIDED) or (is_exact and moved > _EVEN):
                return True
    return False


@inline
def _travel(pose: np.ndarray, start: np.ndarray, joint: int) -> float:
    squared = 0.0
    for axis in range(3):
        squared += (pose[joint, axis] - pose[0, axis] - start[joint, axis]) ** 2
    return np.sqrt(squared)
