"""Steady one person's skeleton with their earlier ones: sides, jitter and bone lengths."""

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.motion.identity import distance
from bonecast.skeleton import BONES, JOINT_COUNT, JOINTS, mirror_order

MIRROR = np.array(mirror_order(JOINTS))
PATIENCE = 0.25
"""The most seconds for which earlier frames can hold out against new ones about left and right."""
FRESH = 0.35
"""After more seconds than this, an earlier pose says nothing about the new one."""

# A person's memory is (rows, joints, 3). The rows are the smoothed and the last given positions,
# the velocities, and then per joint its noise, its trust and the length of the bone that it ends.
_LEVEL, _LAST, _VELOCITY, _SCALARS, _BODY = range(5)
_NOISE, _TRUST, _LENGTH = range(3)
_FAITH, _AGE = range(2)  # in the first line of _BODY
_SIDED = np.array(
    [n for n, j in enumerate(JOINTS) if j.endswith(("shoulder", "hip", "elbow", "knee"))]
)
_BONES = np.array(BONES)
_VELOCITY_TIME, _NOISE_TIME, _LENGTH_TIME = 0.07, 0.5, 1.0  # seconds
_BRISK, _BRISK_PER_NOISE = 0.25, 10.0  # the speed at which smoothing is halved
_MOST_CORRECTION = 0.03  # metres that a bone's length is changed by


def no_memory() -> np.ndarray:
    return np.zeros((_BODY + 1, JOINT_COUNT, 3))


@kernel
def steady(
    memory: np.ndarray, positions: np.ndarray, confidence: np.ndarray, step: float, smoothing: float
) -> bool:
    """Steady `positions` in place, `step` seconds after the last, and say if the sides swapped.

    With a step of 0 or a long one, they stay as they are and the memory starts again.
    """
    if not 0 < step <= FRESH:
        _restart(memory, positions, confidence)
        return False
    swapped = _settle_sides(memory, positions, step)
    if swapped:
        for joint in range(JOINT_COUNT):
            twin = MIRROR[joint]
            if joint < twin:
                confidence[joint], confidence[twin] = confidence[twin], confidence[joint]
                for axis in range(3):
                    here, there = positions[joint, axis], positions[twin, axis]
                    positions[joint, axis], positions[twin, axis] = there, here
    if memory[_BODY, 0, _FAITH] < 0:
        _restart(memory, positions, confidence)
        return False
    _filter(memory, positions, confidence, step, smoothing)
    if smoothing > 0:
        _keep_lengths(memory, positions, step)
    return swapped


@kernel
def _restart(memory: np.ndarray, positions: np.ndarray, confidence: np.ndarray) -> None:
    for joint in range(JOINT_COUNT):
        for axis in range(3):
            memory[_LEVEL, joint, axis] = memory[_LAST, joint, axis] = positions[joint, axis]
            memory[_VELOCITY, joint, axis] = 0
        memory[_SCALARS, joint, _NOISE] = 0.015
        memory[_SCALARS, joint, _TRUST] = _trust(confidence[joint])
    memory[_BODY, 0, _FAITH] = memory[_BODY, 0, _AGE] = 0


@inline
def _trust(confidence: float) -> float:
    return confidence**2 + 0.02


@inline
def _settle_sides(memory: np.ndarray, positions: np.ndarray, step: float) -> bool:
    """Whether the skeleton continues the last one only with left and right swapped.

    That is how taking a back for a front shows. Each frame that agrees adds its time to the faith
    in the sides so far, and each that does not takes it away.
    """
    straight = crossed = 0.0
    for joint in _SIDED:
        straight += distance(positions, joint, memory[_LAST], joint) / len(_SIDED)
        crossed += distance(positions, MIRROR[joint], memory[_LAST], joint) / len(_SIDED)
    swapped = crossed < 0.7 * straight and straight > 0.12
    memory[_BODY, 0, _FAITH] = min(
        memory[_BODY, 0, _FAITH] + (-step if swapped else step), PATIENCE
    )
    return swapped


@inline
def _filter(
    memory: np.ndarray, positions: np.ndarray, confidence: np.ndarray, step: float, smoothing: float
) -> None:
    """A low-pass filter that lets go as a joint's speed rises above its own noise."""
    level, last, velocity, scalars = (
        memory[_LEVEL],
        memory[_LAST],
        memory[_VELOCITY],
        memory[_SCALARS],
    )
    velocity_gain, noise_gain = -np.expm1(-step / _VELOCITY_TIME), -np.expm1(-step / _NOISE_TIME)
    for joint in range(JOINT_COUNT):
        surprise = squared = 0.0
        for axis in range(3):
            unexpected = positions[joint, axis] - last[joint, axis] - velocity[joint, axis] * step
            velocity[joint, axis] += velocity_gain * unexpected / step
            last[joint, axis] = positions[joint, axis]
            surprise += unexpected**2
            squared += velocity[joint, axis] ** 2
        noise = scalars[joint, _NOISE]
        noise += noise_gain * (min(np.sqrt(surprise), 2.5 * noise + 0.002, 0.06) - noise)
        haste = squared / (_BRISK + _BRISK_PER_NOISE * noise) ** 2
        kept = np.exp(-step * (1 + haste) / smoothing) if smoothing > 0 else 0.0
        old, new = kept * scalars[joint, _TRUST], (1 - kept) * _trust(confidence[joint])
        scalars[joint, _NOISE], scalars[joint, _TRUST] = noise, old + new
        for axis in range(3):
            positions[joint, axis] += (
                old / (old + new) * (level[joint, axis] - positions[joint, axis])
            )
            level[joint, axis] = positions[joint, axis]


@inline
def _keep_lengths(memory: np.ndarray, positions: np.ndarray, step: float) -> None:
    """Move each bone's ends, the less trusted one further, towards its usual length."""
    scalars = memory[_SCALARS]
    memory[_BODY, 0, _AGE] += step
    gain = step / min(memory[_BODY, 0, _AGE], _LENGTH_TIME)
    for bone in range(len(_BONES)):
        parent, child = _BONES[bone, 0], _BONES[bone, 1]
        usual = scalars[child, _LENGTH]
        usual += gain * (distance(memory[_LEVEL], child, memory[_LEVEL], parent) - usual)
        scalars[child, _LENGTH] = usual
        length = distance(positions, child, positions, parent)
        change = min(max(usual - length, -_MOST_CORRECTION), _MOST_CORRECTION) / max(length, 0.02)
        share = scalars[parent, _TRUST] / (scalars[parent, _TRUST] + 0.5 * scalars[child, _TRUST])
        for axis in range(3):
            shift = change * (positions[child, axis] - positions[parent, axis])
            positions[child, axis] += share * shift
            positions[parent, axis] -= (1 - share) * shift
