"""Jumps and falls: what the whole body does against gravity. Lengths are in statures."""

import numpy as np

from bonecast.events.gestures.flags import MIN_CONFIDENCE
from bonecast.events.gestures.vectors import Vector, between, dot, length, plus, unit
from bonecast.jit import kernel
from bonecast.scene.skeleton import JOINTS

_JUMP_TIME = 0.4
"""Seconds in which a jump gains its height. Higher admits more climbing."""
_FEET_RISE, _TRUNK_RISE = 0.045, 0.08
"""How far each foot and the trunk go up. Higher ignores more running, and small hops."""
_TAKE_OFF = 0.42
"""The trunk's speed upwards, in statures a second. Higher ignores more stairs and hops."""
_GROUNDED = 0.3
"""Metres from the floor within which a foot must mostly have been before a jump. Higher
admits jumps on a higher step, and more of the bobbing of somebody who is carried."""

_FALL_TIME, _FALL_DROP = 1.0, 0.38
"""The neck drops so far within so many seconds. A longer time finds slower falls, and takes more
lying down for one."""
_LYING_NECK, _LOW_PELVIS = 0.27, 0.25
"""The heights above the feet's level that both end under. Higher takes more crawling for a fall."""
_TOPPLE_TIME, _TOPPLING_NECK = 0.35, 0.42
"""A drop as quick as this is a fall once the neck is so low, since trackers often lose people as
they land. Higher calls a fall sooner, and takes more ducking for one."""
_UNCERTAIN_TILT = 0.2
"""Radians by which up may be off if only the person shows it. Higher ignores more running without
a floor, and more long jumps."""

_PELVIS, _CHEST, _NECK = (JOINTS.index(name) for name in ("pelvis", "chest", "neck"))
_ANKLES = JOINTS.index("left_ankle"), JOINTS.index("right_ankle")
_STATURE = 1.38  # over the length of the spine, a thigh and a shin


@kernel
def body_axis(poses: np.ndarray) -> Vector:
    """The mean direction from the ankles to the neck, which stands in for up."""
    total = (0.0, 0.0, 0.0)
    for n in range(len(poses)):
        both = plus(between(poses[n], _ANKLES[0], _NECK), between(poses[n], _ANKLES[1], _NECK), 1.0)
        if not np.isnan(length(both)):
            total = plus(total, both, 1.0)
    return unit(total)


@kernel
def stature(poses: np.ndarray) -> float:
    """The mean standing height in metres; NaN if no pose has a spine and legs."""
    total, count = 0.0, 0
    for n in range(len(poses)):
        pose = poses[n]
        size = length(between(pose, _PELVIS, _NECK))
        for ankle in _ANKLES:
            size += length(between(pose, ankle - 2, ankle - 1)) / 2
            size += length(between(pose, ankle - 1, ankle)) / 2
        if not np.isnan(size):
            total, count = total + size, count + 1
    return _STATURE * total / count if count else np.nan


@kernel
def is_jumping(
    times: np.ndarray, poses: np.ndarray, confidences: np.ndarray, up: Vector, height: float
) -> bool:
    """Whether the trunk has just been thrown upwards, and both feet have gone with it.

    Args:
        up: Its direction, divided by the stature in metres.
        height: The metres from the floor up to the origin. NaN if `up` is only a guess.
    """
    now, is_exact = len(times) - 1, not np.isnan(height)
    feet = trunk = speed = 0.0
    for n in range(now - 1, -1, -1):
        if times[now] - times[n] > _JUMP_TIME + 1e-4:
            break
        moved = between(poses[:, _CHEST], n, now)
        doubt = 0.0 if is_exact else _UNCERTAIN_TILT * length(moved) * length(up)
        rise = dot(moved, up) - doubt
        trunk = max(trunk, rise)
        if times[now] - times[n] > 0.09:  # a shorter step's speed is mostly noise
            speed = max(speed, rise / (times[now] - times[n]))
        if _are_feet_known(confidences[n]):
            left = _sole(poses[now], _ANKLES[0], up) - _sole(poses[n], _ANKLES[0], up)
            right = _sole(poses[now], _ANKLES[1], up) - _sole(poses[n], _ANKLES[1], up)
            if left - doubt > feet and right - doubt > feet:
                feet = min(left, right) - doubt
    is_high = feet > _FEET_RISE and trunk > _TRUNK_RISE
    if not (is_high and speed > _TAKE_OFF and _are_feet_known(confidences[now])):
        return False
    # A skeleton that has sunk through the floor in a crouch also rises, but only to where it was.
    # With no floor in view, feet sink more often and farther.
    higher, grounded, clearance = 0, 0, _FEET_RISE / (1 + is_exact)
    for n in range(now):
        higher += _lowest_foot(poses[now], up) - _lowest_foot(poses[n], up) > clearance
        grounded += not _lowest_foot(poses[n], up) / length(up) + height > _GROUNDED
    return 2 * min(grounded, higher) > now


@kernel
def is_falling(times: np.ndarray, poses: np.ndarray, up: Vector) -> bool:
    """Whether the trunk has just dropped to near where the feet were. `up` is as for jumps."""
    neck, pelvis = _height(poses[-1], _NECK, up), _height(poses[-1], _PELVIS, up)
    feet = _lowest_foot(poses[-1], up)
    for n in range(len(times) - 2, -1, -1):
        if times[-1] - times[n] > _FALL_TIME + 1e-4:
            break
        ground = _lowest_foot(poses[n], up)
        ground = feet if feet < ground else ground  # as after a jump
        low_neck = _TOPPLING_NECK if times[-1] - times[n] < _TOPPLE_TIME else _LYING_NECK
        is_down = neck - ground < low_neck and pelvis - ground < _LOW_PELVIS
        if is_down and _height(poses[n], _NECK, up) - neck > _FALL_DROP:
            return True
    return False


@kernel
def _height(pose: np.ndarray, joint: int, up: Vector) -> float:
    return dot((pose[joint, 0], pose[joint, 1], pose[joint, 2]), up)


@kernel
def _sole(pose: np.ndarray, ankle: int, up: Vector) -> float:
    """The height of the ankle or, if they are lower, of its toes."""
    heel, toes = _height(pose, ankle, up), _height(pose, ankle + 1, up)
    return toes if toes < heel else heel


@kernel
def _lowest_foot(pose: np.ndarray, up: Vector) -> float:
    return np.fmin(_sole(pose, _ANKLES[0], up), _sole(pose, _ANKLES[1], up))


@kernel
def _are_feet_known(confidence: np.ndarray) -> bool:
    return not (confidence[_ANKLES[0]] < MIN_CONFIDENCE or confidence[_ANKLES[1]] < MIN_CONFIDENCE)
