"""From candidates to skeletons in one compiled call: prefilter, vote, refine and blend."""

import numpy as np

from bonecast.detection.follower import follow, total_confidence
from bonecast.detection.forest.working_image import WorkingImage, resampled
from bonecast.detection.forest_output import ForestOutput, candidate_modes
from bonecast.detection.mean_shift import WEIGHT
from bonecast.detection.measurements import MEASUREMENT
from bonecast.detection.refiner import Weights, prefilter_score, refine
from bonecast.detection.view import from_view
from bonecast.detection.visibility import seen_joints
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT

TRIAL = np.dtype(
    [
        ("candidate", np.int64),
        ("min_prefilter_score", float),
        ("min_score", float),  # after each stage
    ],
    align=True,
)
"""What to try on one candidate."""

_MODE_SHARE, _MODE_REACH = 0.3, 0.18  # of a blend at most, and the metres over which it fades
_MODE_TOLERANCE = 0.1  # metres from the refiner's joint at which a mode's confidence is 0.61 of it
POLISHED_GOOD_JOINTS, _MIN_GAIN = 19.97, 0.1
"""Polishing leaves somebody once they have so many good joints, or a pass gains fewer than the
second. Raising the first or lowering the second mends more limbs, and costs time."""


@kernel
def refine_candidates(
    weights: Weights, stages: int, blends: bool, found: ForestOutput, trials: np.ndarray
) -> np.ndarray:
    """A `MEASUREMENT` for each `TRIAL` that passes the prefilter, in the working camera's axes.

    One that fails a stage has a score of 0, and nothing else. See `use_modes` for `blends`.
    """
    image, candidates = resampled(found.image, found.centre), found.candidates
    chests, supports, _, summaries = candidates
    skeletons, count = np.zeros(len(trials), MEASUREMENT), 0
    for trial in trials:
        candidate, least = trial["candidate"], trial["min_score"]
        chest, summary = chests[candidate], summaries[candidate]
        if prefilter_score(weights, image, chest, summary) < trial["min_prefilter_score"]:
            continue
        skeleton, modes, count = skeletons[count], candidate_modes(found, candidate), count + 1
        score, joints, confidence = refine(weights, stages, least, image, chest, summary, modes)
        if score >= least:
            positions = from_view(joints, chest)
            for joint in range(JOINT_COUNT):
                skeleton["confidence"][joint] = confidence[joint]
                for axis in range(3):
                    skeleton["positions"][joint, axis] = positions[joint, axis]
            skeleton["candidate"], skeleton["score"] = candidate, score
            skeleton["support"], skeleton["track"] = supports[candidate], -1
            complete(skeleton, found, image, blends)
    return skeletons[:count]


@kernel
def complete(skeleton: np.void, found: ForestOutput, image: WorkingImage, blends: bool) -> None:
    """Apply the modes to a network's positions and confidence, and fill the fields that follow."""
    modes = found.ready_modes[skeleton["candidate"]]
    chest = found.candidates.chests[skeleton["candidate"]]
    skeleton["good_joints"] = total_confidence(skeleton)
    strongest = from_view(modes.reshape(-1, 4), chest)[:: modes.shape[1]]
    use_modes(skeleton, strongest, modes[:, 0, WEIGHT], blends)
    seen = seen_joints(image, skeleton["positions"])
    for joint in range(JOINT_COUNT):
        skeleton["seen"][joint] = seen[joint]


@inline
def use_modes(skeleton: np.void, modes: np.ndarray, weights: np.ndarray, blends: bool) -> None:
    """Move each joint to its mode in `modes` `(20, 3)` or, if it `blends`, part of the way.

    On real depth the forest and the networks err differently, so a mean of both is better.
    """
    positions = skeleton["positions"]
    for joint in range(JOINT_COUNT):
        if weights[joint] > 0:
            squared = 0.0
            for axis in range(3):
                squared += (modes[joint, axis] - positions[joint, axis]) ** 2
            share = _MODE_SHARE * np.exp(-squared / _MODE_REACH**2) if blends else 1.0
            for axis in range(3):
                positions[joint, axis] += share * (modes[joint, axis] - positions[joint, axis])
            if not blends:
                skeleton["confidence"][joint] *= np.exp(-squared / _MODE_TOLERANCE**2 / 2)


@kernel
def polish(
    weights: Weights, stages: int, found: ForestOutput, skeletons: np.ndarray, plan: np.ndarray
) -> None:
    """Pass the follower over unsure `skeletons`, in place, as if the video stood still.

    Each pass sees the body head up and afresh, so it mends most for somebody who lies or kicks.
    `plan` `(2, count)` has rows, and the most passes for each.
    """
    image = resampled(found.image, found.centre)
    for turn in range(plan.shape[1]):
        n, before = plan[0, turn], -np.inf
        for _ in range(plan[1, turn]):
            now = total_confidence(skeletons[n])
            if now >= POLISHED_GOOD_JOINTS or now < before + _MIN_GAIN:
                break
            follow(weights, stages, image, skeletons[n : n + 1])
            before = now
        if before > -np.inf:
            complete(skeletons[n], found, image, True)
