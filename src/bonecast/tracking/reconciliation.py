"""Reconcile the poses that were followed into a frame with those that a search found in it.

Where the two disagree, the follower judges: it is run from the detection too, and each limb goes
to whichever start leaves it surer. Front and back are decided by evidence summed over time.
"""

from collections.abc import Callable

import numpy as np

from bonecast.detection.joint_votes import MODES
from bonecast.detection.mean_shift import WEIGHT
from bonecast.detection.view import from_view
from bonecast.jit import kernel
from bonecast.scene.body import Body
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, MIRROR, TRUNK_JOINTS
from bonecast.tracking.assignment import best_assignment

_STRONG_MODE, _MODE_GAP, _CERTAIN = 0.2, 0.15, 0.97
"""A mode of this weight disputes a joint so many metres away, unless the joint's confidence is
higher than the last. Raising the first two saves time, and leaves a wrong limb for longer."""
_MODE_SHARE, _MODE_REACH = 0.33, 0.18
"""The most of the way that a joint is moved to its mode, and the metres over which that fades.
Higher trusts the forest more, which jitters more."""
_MODE_GAIN = 0.25
"""One search's part in that correction. Higher keeps it fresher, and jitters more."""
_SAME_PERSON = 0.35
"""Metres between trunks. Higher mends a pose that has slid further, and merges close neighbours."""
_DISAGREEMENT = 0.07
"""Metres by which a joint must differ to be tried. Higher saves time, and leaves small faults."""
_HOPELESS = 0.5
"""A detected limb that is less sure by this is not tried. Higher costs time, and mends more."""
_MARGIN = -0.03
"""Confidence that a tried limb must gain; a tie goes to the search.
Higher is steadier, and holds a wrong limb for longer."""
_FLIPPED_RATIO = 0.7
"""A detection whose mirror image is this near, as a share, faces the other way. Higher takes more
side views for flips."""
_MAX_EVIDENCE = 2.5
"""Seconds of agreeing searches that a flip must outweigh. Higher flips less, rightly or not."""
_EVIDENCE_GAIN = 0.5
"""The weight of the squared good joints that a flip gains. Higher trusts the follower more."""

_SIDED = np.array([name.endswith(("shoulder", "hip", "elbow", "knee")) for name in JOINTS])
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


@kernel
def weigh_modes(
    people: np.ndarray, n: int, modes: np.ndarray, chest: np.ndarray, levelling: np.ndarray
) -> bool:
    """Whether a candidate's `joint_modes` put a doubtful joint of `people[n]` somewhere else.

    Modes that are near update the person's `wanted_correction`, since the forest and the follower
    err differently on real depth. `levelling` turns the person's axes into those of `chest`.
    """
    person, is_disputed = people[n], False
    pull, strongest = np.empty(3), from_view(modes.reshape(-1, 4), chest)
    for joint in range(JOINT_COUNT):
        weight, squared = modes[joint, 0, WEIGHT], 0.0
        for axis in range(3):
            pull[axis] = -person["positions"][joint, axis]
            for along in range(3):
                pull[axis] += strongest[joint * MODES, along] * levelling[along, axis]
            squared += pull[axis] ** 2
        is_far = weight > _STRONG_MODE and squared > _MODE_GAP**2
        is_disputed |= is_far and person["confidence"][joint] < _CERTAIN
        share = _MODE_SHARE * np.exp(-squared / _MODE_REACH**2) if weight > 0 else 0.0
        for axis in range(3):
            change = share * pull[axis] - person["wanted_correction"][joint, axis]
            person["wanted_correction"][joint, axis] += _MODE_GAIN * change
    return is_disputed


def pair_up(detected: np.ndarray, followed: np.ndarray) -> np.ndarray:
    """For each of the `detected` poses, the index of the `followed` pose of that person, or -1."""
    apart = detected[:, None, :TRUNK_JOINTS] - followed[:, :TRUNK_JOINTS]
    gaps = np.sqrt((apart.mean(axis=2) ** 2).sum(axis=2))
    return best_assignment(np.maximum(_SAME_PERSON - gaps, 0))


def mend(
    person: np.ndarray, detection: Body, since: float, follow: Callable[[np.ndarray], None]
) -> None:
    """Update `person`, one `followed.PERSON` in an array, with what is better in a `detection`.

    Args:
        since: Seconds since the last search.
        follow: Runs the follower on such an array, in this frame.
    """
    own = person[0]
    positions, confidence = detection.positions, detection.confidence
    gaps = np.linalg.norm(positions - own["positions"], axis=1)
    crossed = np.linalg.norm(positions[MIRROR] - own["positions"], axis=1)
    is_flipped = crossed[_SIDED].sum() < _FLIPPED_RATIO * gaps[_SIDED].sum()
    if is_flipped or own["score"] < 0.5:
        rival = person.copy()
        rival["positions"], rival["confidence"] = positions, confidence
        follow(rival)
        advantage = rival["confidence"].sum() - own["confidence"].sum()
        own["side_evidence"] = min(own["side_evidence"], _MAX_EVIDENCE)
        own["side_evidence"] -= since * (1 + _EVIDENCE_GAIN * advantage * abs(advantage))
        if own["side_evidence"] < 0:
            rival["side_evidence"] = rival["velocity"] = rival["wanted_correction"] = 0
            person[:] = rival
            return
        if is_flipped:
            positions, confidence, gaps = positions[MIRROR], confidence[MIRROR], crossed
    else:
        own["side_evidence"] += since
    differs = (_MEMBERS * (gaps > _DISAGREEMENT)).any(axis=1)
    differs &= _MEMBERS @ (confidence - own["confidence"]) > -_HOPELESS
    if not differs.any():
        return
    rival, taken = person.copy(), differs[_GROUPS]
    rival["positions"][0, taken] = positions[taken]
    rival["confidence"][0, taken] = confidence[taken]
    follow(rival)
    gains = _MEMBERS @ (rival["confidence"][0] - own["confidence"])
    better = (differs & (gains > _MARGIN))[_GROUPS]
    for field in ("positions", "confidence", "seen"):
        own[field][better] = rival[field][0, better]
    own["wanted_correction"][better] = 0
    own["velocity"][better] = own["velocity"][:TRUNK_JOINTS].mean(axis=0)
