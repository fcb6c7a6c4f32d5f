"""Confidence answers to the frame. The networks place every joint, even one that is not there.

A limb that a person lacks, or that the networks have lost, ends up in one of four places: where
the camera sees empty space, inside another limb, sunk into the trunk, or behind the body for as
long as it likes.
"""

import numpy as np

from bonecast.detection.forest.working_image import FOCAL, HOLE, OUTSIDE, WorkingImage, depth_at
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, both

FIELDS = [
    ("doubt", float, JOINT_COUNT),  # log-odds that are taken off, for having been out of sight
    ("tempered", float, JOINT_COUNT),  # the body's confidence
]
"""Of a track."""

_REFUTED = 0.1
"""The most confidence in a joint that the frame contradicts."""
_BESIDE, _BEYOND = 0.06, 0.15
"""Metres around a joint and behind it that must be empty. Higher forgives more, as noise needs."""
_AROUND = np.array([(0, 0), *((np.cos(a), np.sin(a)) for a in np.arange(8) * np.pi / 4)])
_RELIEF, _STEP = 0.03, 0.1
"""Mean metres by which a hand lies before what is beside it, and the most that a side counts.
Higher `_RELIEF` doubts absent hands more, and also real ones that rest on something."""
_LEVEL = 0.02  # metres within which a hand is level with one side alone, as on a hip's outline
_DOUBTS = {"elbow": 1.0, "knee": 1.0, "wrist": 3.5, "hand": 3.5, "ankle": 2.5, "foot": 2.5}
_MOST_DOUBT = np.array([_DOUBTS.get(joint.rpartition("_")[2], 0) for joint in JOINTS])
_MELTS = np.array([joint.endswith(("elbow", "wrist", "hand")) for joint in JOINTS])
_DOUBT_TIME = 0.3
"""Seconds out of sight in which a joint loses those log-odds. Higher trusts hidden limbs longer."""
_VOUCHED, _RECOVERY_TIME = 0.99, 0.15
"""A sighting of that confidence clears the doubt, and others do so over that many seconds. Higher
doubts absent limbs more, and also real ones that show only now and then."""
_ARMS = np.transpose([both(name) for name in ("shoulder", "elbow", "wrist", "hand")])
_LEGS = np.transpose([both(name) for name in ("hip", "knee", "ankle", "foot")])
_IN_ARM, _IN_LEG = 0.36, 0.12
"""As shares of a forearm and a shin: no wrist gets so near an upper arm, and no ankle a leg."""


@kernel
def refute(sightings: np.ndarray, image: WorkingImage) -> None:
    """Take the confidence from measured joints that are in empty space, and mark those `in_sight`.

    That is more than are `seen`, since a stereo camera melts a hand into what lies behind it.
    """
    for row in range(len(sightings)):
        sighting = sightings[row]
        if not sighting["log_odds"] > -np.inf:
            continue
        positions, in_sight = sighting["positions"], sighting["in_sight"]
        for joint in range(JOINT_COUNT):
            in_sight[joint] = sighting["seen"][joint]
            if in_sight[joint]:
                continue
            if _is_in_empty_space(image, positions, joint):
                sighting["confidence"][joint] = min(sighting["confidence"][joint], _REFUTED)
            elif _MELTS[joint]:
                in_sight[joint] = _behind(image, positions, joint, 0.0, 0.0) >= 0
        for arm in _ARMS:
            if _is_sunk(image, positions, arm):
                in_sight[arm[2]] = in_sight[arm[3]] = 0


@kernel
def _behind(image: WorkingImage, positions: np.ndarray, joint: int, dx: float, dy: float) -> float:
    """Metres from a joint back to the reading that is so far beside it, or NaN if there is none."""
    x, y, z = positions[joint, 0] + dx, positions[joint, 1] + dy, positions[joint, 2]
    column, row = image.cx + FOCAL * x / z + 0.5, image.cy + FOCAL * y / z + 0.5
    if not (z > 0.1 and 0 <= row < image.height and 0 <= column < image.width):
        return np.nan
    depth = depth_at(image.pixels, image.sources, int(row) * image.width + int(column))
    return depth / 1000 - z if OUTSIDE < depth < HOLE else np.nan


@inline
def _is_in_empty_space(image: WorkingImage, positions: np.ndarray, joint: int) -> bool:
    """A hole proves nothing, since dark cloth gives none."""
    for n in range(len(_AROUND)):
        dx, dy = _BESIDE * _AROUND[n, 0], _BESIDE * _AROUND[n, 1]
        if not _behind(image, positions, joint, dx, dy) >= _BEYOND:
            return False
    return True


@inline
def _is_sunk(image: WorkingImage, positions: np.ndarray, arm: np.ndarray) -> bool:
    """Whether the wrist and the hand are both level with the surface beside them."""
    elbow, wrist = positions[arm[1]], positions[arm[2]]
    dx, dy = wrist[1] * elbow[2] - elbow[1] * wrist[2], elbow[0] * wrist[2] - wrist[0] * elbow[2]
    scale = _BESIDE / np.sqrt(dx * dx + dy * dy + 1e-12)
    is_flat, is_on_edge = True, _behind(image, positions, arm[2], 0.0, 0.0) < _LEVEL
    for joint in arm[2:]:
        one = _behind(image, positions, joint, scale * dx, scale * dy)
        other = _behind(image, positions, joint, -scale * dx, -scale * dy)
        is_flat &= one > -_STEP and other > -_STEP
        is_flat &= min(one, _STEP) + min(other, _STEP) < 2 * _RELIEF
        is_on_edge &= one > -_BESIDE and other > -_BESIDE and min(one, other) < _LEVEL
    return is_flat or is_on_edge


@kernel
def temper(track: np.void, sightings: np.ndarray, cameras: np.ndarray, step: float) -> None:
    """Make a track's `tempered` confidence, `step` seconds after its last, or else 0.

    Args:
        sightings, cameras: Its sighting in each camera, and the indices of those that count.
    """
    confidence, seen, doubts = track["confidence"], track["seen"], track["doubt"]
    positions, tempered = track["positions"], track["tempered"]
    for joint in range(JOINT_COUNT):
        tempered[joint] = confidence[joint]
    for side in range(2):
        arm, leg, other = _ARMS[side], _LEGS[side], _LEGS[1 - side]
        is_folded = _is_within(positions, arm, arm[0], arm[1], _IN_ARM)
        is_merged = _is_within(positions, leg, leg[0], leg[1], _IN_LEG)
        if confidence[leg[2]] + confidence[leg[3]] <= confidence[other[2]] + confidence[other[3]]:
            is_merged |= _is_within(positions, leg, other[1], other[2], _IN_LEG)
        for end in range(2, 4):
            if is_folded:
                seen[arm[end]], tempered[arm[end]] = 0, min(confidence[arm[end]], _REFUTED)
            if is_merged:
                seen[leg[end]], tempered[leg[end]] = 0, min(confidence[leg[end]], _REFUTED)
    for joint in range(JOINT_COUNT):
        in_sight = False
        for camera in cameras:
            in_sight |= sightings[camera]["in_sight"][joint] > 0
        in_sight &= tempered[joint] == confidence[joint]
        if not step or (seen[joint] and confidence[joint] > _VOUCHED):
            doubts[joint] = 0 if step or in_sight else _MOST_DOUBT[joint] / 2  # from the next frame
            continue
        change = _MOST_DOUBT[joint] * step / (-_RECOVERY_TIME if in_sight else _DOUBT_TIME)
        doubts[joint] = min(max(doubts[joint] + change, 0.0), _MOST_DOUBT[joint])
        sure = tempered[joint]
        tempered[joint] = sure / (sure + (1 - sure) * np.exp(doubts[joint]))


@kernel
def _is_within(positions: np.ndarray, limb: np.ndarray, start: int, end: int, share: float) -> bool:
    """Whether a limb's third joint is nearer to a bone than a `share` of its own bone's length."""
    along = length = own = gap = 0.0
    for axis in range(3):
        bone = positions[end, axis] - positions[start, axis]
        along += bone * (positions[limb[2], axis] - positions[start, axis])
        length += bone * bone
        own += (positions[limb[2], axis] - positions[limb[1], axis]) ** 2
    along = min(max(along / (length + 1e-12), 0.0), 1.0)
    for axis in range(3):
        nearest = (1 - along) * positions[start, axis] + along * positions[end, axis]
        gap += (positions[limb[2], axis] - nearest) ** 2
    return gap < share * share * own
