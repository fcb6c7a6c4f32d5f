"""Every threshold that decides whether a candidate is a person, in the order they apply.

A person score is a network's probability that a candidate is a person. Support is the area, in
square metres, of the pixels whose votes agree on its chest. Good joints are the sum of the joints'
confidences: how many of the 20 should lie within 10 cm.

Training shows far more people lying, bending and falling than life does, so the score alone is too
ready to see one in a sofa, or in a stereo camera's ripples. Support and good joints check it.
"""

import math

import numpy as np

from bonecast.detection.presets import Preset
from bonecast.scene.skeleton import JOINTS, SIDES

MIN_CANDIDATE_SUPPORT = 0.009
"""Raising it saves time on clutter, and loses people who are mostly hidden."""
MIN_CANDIDATE_GAP = 0.3
"""Metres between chests, height counting half. Raising it saves time, and loses close pairs."""
RANGE_MARGIN = 0.4
"""Metres beyond `near` and `far` that are refined. Raising it keeps edge cases, and costs time."""

EARLY_EXIT_SCORE, FAST_EARLY_EXIT_SCORE = 0.1, 0.3
"""Needed from the prefilter and from each stage. Raising it saves time, and loses hard poses."""
FIRM_SUPPORT = 0.015
"""Somebody not upright never counts as firm. Raising it drops ghosts, and half-hidden people."""
WEAK_SUPPORT_PRIOR = 0.25
"""Discounts early scores without firm support. Raising it keeps more of those, and costs time."""

MIN_SCORES = ((0.05, 0.5), (0.15, 0.2))
"""Supports, and what the last stage's score must be at each, or in proportion between them.
Raising any drops ghosts on door frames and clutter, and people who lie or sit oddly."""
FAST_MIN_SCORE = 0.5
"""The same for the fast preset, whatever the support, since its last stage is an early one."""
MIN_GOOD_JOINTS = ((0.03, 7), (0.07, 2))
"""Likewise. Raising any drops ghosts, and newcomers who are unsure, small or mostly hidden."""
MIN_GOOD_JOINTS_IF_WEAK = 9
"""Without firm support. Raising it drops sofas and ripples, and people who bend or lie."""
UPRIGHT_COSINE = 0.6
"""Of the trunk's tilt in the view. Raising it drops sofas, and people who bend."""
DOUBTFUL_SCORE, DOUBTFUL_GOOD_JOINTS = 0.5, 3
"""With these, the follower judges somebody who is not upright and fails the above. Raising them
saves time on clutter, and loses people who lie or fall."""
CONFIRMED_SCORE, CONFIRMED_GOOD_JOINTS = 0.98, 8
"""What they need once polished. Raising them drops sofas and ripples, and people who lie."""
DUPLICATE_GAP = 0.25
"""Mean metres between two trunks' joints. Raising it drops doubles, and one of an embrace."""

FOUND_RADIUS = 0.25
"""Metres within which a trunk is the expected one. Raising it saves time, and loses neighbours."""
SEARCH_RADIUS = 0.8
"""Metres searched around a missing person. Raising it finds fast movers, and more ghosts."""
EXPECTED_EARLY_EXIT_SCORE, EXPECTED_MIN_SCORE, EXPECTED_MIN_GOOD_JOINTS = 0.02, 0.1, 3
"""In that search. Raising them ends a ghost sooner, and loses people as they cross."""
UNCHECKED_SCORE = 0.5
"""Under it, the follower must agree to a newcomer in video. Raising it drops more ghosts."""

CREDIBLE_SCORE, CREDIBLE_GOOD_JOINTS = 0.98, 13
"""For somebody new at another roll than the mounting's. Raising them drops ghosts, and people who
lie half hidden."""
SURE_GOOD_JOINTS, FAST_SURE_GOOD_JOINTS = 16.5, 11.0
"""More than a wrong skeleton gets at a wrong roll. Raising them probes more, and costs time."""
BODY_LENGTH, PARALLEL_COSINE, OVERLAP_GAP = 1.5, 0.8, 0.25
"""Skeletons are of one body if their pelvises are within the first in metres, their axes are not
parallel, and half of either's joints are within the last of the other's. Raising that drops
doubles, and somebody who kneels by one who lies."""
OVERLAP_MARGIN = 2.0
"""Good joints by which one must beat the other. Raising it is steadier, and mends less."""

FOLLOWED_MIN_SCORE = 0.3
"""From the follower. Raising it lets go of an empty chair sooner, and of half-hidden people."""
UNDETECTED_TIME, UNDETECTED_MIN_SCORE, UNDETECTED_MIN_GOOD_JOINTS = 0.5, 0.9, 6
"""What it takes to stay followed once searches have missed somebody for so many seconds. Raising
the last two ends ghosts, and loses people whom the forest cannot find, as on the floor."""

SEATED_COSINE, STILL_SPEED = 0.7, 0.6
"""Between the trunk and both thighs, and metres a second. Somebody under both is soon let go
unless searches find them, since a chair has their shape. Raising them loses more who crouch."""
RECLINED_COSINE = 0.5
"""Between the trunk and down. Somebody under it lies, however their legs are bent. Raising it holds
more who have fallen, and more reclining chairs."""

_PELVIS, _NECK = JOINTS.index("pelvis"), JOINTS.index("neck")
_THIGHS = [[JOINTS.index(f"{side}_{joint}") for joint in ("hip", "knee")] for side in SIDES]


def early_exit_score(preset: Preset, support: float, is_expected: bool) -> float:
    """The person score under which a candidate gets no further stage."""
    if is_expected:
        return EXPECTED_EARLY_EXIT_SCORE
    score = FAST_EARLY_EXIT_SCORE if preset.stops_early else EARLY_EXIT_SCORE
    return score if support >= FIRM_SUPPORT else score / WEAK_SUPPORT_PRIOR


def min_last_score(preset: Preset, is_expected: bool) -> float:
    """What the preset needs of the last stage that it runs, besides `is_person`."""
    return FAST_MIN_SCORE if preset.stops_early and not is_expected else 0.0


def is_person(
    score: float, upright: float, good_joints: float, support: float, is_expected: bool
) -> bool:
    """Whether the refiner's result is accepted. Polishing can make a ghost look sure too.

    `upright` is the cosine of the trunk's tilt in the view. `is_expected` says that earlier frames
    put a person here, which lowers the thresholds.
    """
    if is_expected:
        return score >= EXPECTED_MIN_SCORE and good_joints >= EXPECTED_MIN_GOOD_JOINTS
    is_firm = upright >= UPRIGHT_COSINE and support >= FIRM_SUPPORT
    needed = _at_support(MIN_GOOD_JOINTS, support) if is_firm else MIN_GOOD_JOINTS_IF_WEAK
    return good_joints >= needed and score >= _at_support(MIN_SCORES, support)


def is_doubtful(score: float, upright: float, good_joints: float) -> bool:
    """Whether the follower, which sees everybody head up, judges what `is_person` refuses."""
    is_likely = score >= DOUBTFUL_SCORE and good_joints >= DOUBTFUL_GOOD_JOINTS
    return is_likely and upright < UPRIGHT_COSINE


def is_confirmed(score: float, good_joints: float) -> bool:
    """Whether a doubtful skeleton is accepted, by the follower's figures."""
    return score >= CONFIRMED_SCORE and good_joints >= CONFIRMED_GOOD_JOINTS


def _at_support(ends: tuple[tuple[float, float], tuple[float, float]], support: float) -> float:
    (scant, first), (ample, last) = ends
    return first + (last - first) * min(max((support - scant) / (ample - scant), 0), 1)


def sure_good_joints(preset: Preset) -> float:
    return FAST_SURE_GOOD_JOINTS if preset.stops_early else SURE_GOOD_JOINTS


def is_credible(score: float, good_joints: float) -> bool:
    return score >= CREDIBLE_SCORE and good_joints >= CREDIBLE_GOOD_JOINTS


def is_held(score: float, good_joints: float, undetected_for: float, sits_still: bool) -> bool:
    """Whether a followed person stays, so many seconds after a search last found them."""
    if sits_still:  # as a chair seems to, but so for a moment does somebody who falls backwards
        return undetected_for <= UNDETECTED_TIME and is_credible(score, good_joints)
    if undetected_for > UNDETECTED_TIME:
        return score >= UNDETECTED_MIN_SCORE and good_joints >= UNDETECTED_MIN_GOOD_JOINTS
    return good_joints >= EXPECTED_MIN_GOOD_JOINTS


def sits_still(positions: np.ndarray, velocities: np.ndarray, down: np.ndarray) -> bool:
    """From `(20, 3)` metres, `(20, 3)` metres a second, and a unit vector in the same axes."""
    if math.hypot(*velocities[_PELVIS].tolist()) > STILL_SPEED:
        return False
    trunk = positions[_PELVIS] - positions[_NECK]
    length = math.hypot(*trunk.tolist())
    if trunk @ down < RECLINED_COSINE * length:
        return False
    limit = SEATED_COSINE * length
    thighs = (positions[knee] - positions[hip] for hip, knee in _THIGHS)
    return all(thigh @ trunk < limit * math.hypot(*thigh.tolist()) for thigh in thighs)
