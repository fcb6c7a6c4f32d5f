"""Causal smoothing of one person's skeleton: left-right flips, jitter and bone lengths."""

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.scene.anatomy import TWINS
from bonecast.scene.skeleton import BONES, JOINT_COUNT, JOINTS, MIRROR

SMOOTHER = np.dtype(
    [
        ("filtered", float, (JOINT_COUNT, 3)),  # metres, before bone lengths are corrected
        ("measured", float, (JOINT_COUNT, 3)),  # the last input, with any flip undone
        ("velocity", float, (JOINT_COUNT, 3)),  # metres a second
        ("weight", float, JOINT_COUNT),  # the running mean of the measurements' weights
        ("bone_length", float, len(BONES)),  # metres: the running mean, the same on both sides
        ("length_evidence", float, len(BONES)),  # seconds of confident measurements in that
        ("side_evidence", float),  # seconds for which frames have agreed about left and right
    ]
)

MAX_SIDE_EVIDENCE = 0.25
"""Seconds. Higher undoes longer left-right flips, and keeps a wrong start for longer."""
_FLIP_RATIO = 0.7
"""A skeleton is flipped if swapping its sides cuts its jump below this share. Higher catches more
flips, and takes more fast turns for one."""
_FLIP_DISTANCE = 0.12
"""Metres that the sided joints must jump in a flip. Higher ignores noise, and misses side views."""
_MAX_STEP = 0.35
"""Seconds after which smoothing starts again. Higher bridges longer gaps, with staler poses."""
_VELOCITY_TIME = 0.14
"""Seconds over which velocity is averaged. Higher is steadier, and notices a move later."""
_SLOW_SPEED = 0.17
"""Metres a second at which a joint is averaged over `smoothing`, half as long as a still one.
Higher smooths brisk moves, with lag."""
_MAX_SPEEDUP = 60.0
"""The most that speed adds to the filter's rate. Higher gives fast joints less lag, more jitter."""
_LEAD = 1.0
"""The share of a fast joint's step that is extrapolated. Higher lags less, and overshoots more."""
_LENGTH_MEMORY = 10.0
"""The most seconds of evidence in a bone's length. Higher is steadier, and slower to mend."""
_SETTLED, _LENGTH_SCATTER = 0.3, 0.03
"""After so many seconds of evidence, a length that is so many metres off counts half. Raising
either recovers sooner from a bad start, and lets wrong poses in."""
_REFUTING_ERROR, _REFUTING_TIME = 0.06, 0.7
"""A length that is so many metres off wears the evidence away in so many seconds. Higher holds
through longer wrong poses, and keeps a wrong length for longer."""
_MAX_CORRECTION, _SWEEPS = 0.04, 2
"""Metres by which a bone's length is changed, and how often. Higher is more rigid, and spreads a
joint's error."""
_CHILD_INERTIA = 1.5
"""How much less a bone's far end is moved. Higher leaves hands and feet, and moves the trunk."""

_SIDED = np.array(
    [n for n, j in enumerate(JOINTS) if j.endswith(("shoulder", "hip", "elbow", "knee"))]
)
_BONES = np.array(BONES)


@kernel
def smooth(
    smoothers: np.ndarray,
    slot: int,
    positions: np.ndarray,
    confidence: np.ndarray,
    step: float,
    smoothing: float,
    undoes_flips: bool,
) -> bool:
    """Smooth one person's new skeleton in place, and say whether its sides were swapped.

    Args:
        smoothers, slot: An array of `SMOOTHER`, and this person's index in it.
        positions, confidence: `(joints, 3)` in metres, and `(joints,)`.
        step: Seconds since their last skeleton. If it is long, smoothing starts again, and if it
            is 0, their bone lengths are forgotten too.
        smoothing: Seconds over which a slow joint is averaged.
        undoes_flips: If false, the sides are taken as given, and a flip starts smoothing again.
    """
    state = smoothers[slot]
    is_continued, is_flipped = 0 < step <= _MAX_STEP, False
    if is_continued:
        is_flipped = _is_flipped(state["measured"], positions)
        evidence = state["side_evidence"] + (-step if is_flipped else step)
        state["side_evidence"] = min(evidence, MAX_SIDE_EVIDENCE if undoes_flips else 0.0)
    if not is_continued or state["side_evidence"] < 0:
        _restart(state, positions, confidence)
        if step == 0:
            _first_lengths(state, positions)
        return False
    if is_flipped:
        _swap_sides(positions, confidence)
    _low_pass(state, positions, confidence, step, smoothing)
    _learn_lengths(state, positions, confidence, step)
    if smoothing > 0:
        for _ in range(_SWEEPS):
            _correct_lengths(state, positions)
    return is_flipped


@inline
def _restart(state: np.void, positions: np.ndarray, confidence: np.ndarray) -> None:
    for joint in range(JOINT_COUNT):
        for axis in range(3):
            state["filtered"][joint, axis] = state["measured"][joint, axis] = positions[joint, axis]
            state["velocity"][joint, axis] = 0
        state["weight"][joint] = _weight(confidence[joint])
    state["side_evidence"] = 0


@inline
def _weight(confidence: float) -> float:
    return confidence**2 + 0.02


@inline
def _joint_gap(one: np.ndarray, i: int, other: np.ndarray, j: int) -> float:
    """Metres from `one[i]` to `other[j]`. Taking those rows as views would double a call's time."""
    x, y, z = one[i, 0] - other[j, 0], one[i, 1] - other[j, 1], one[i, 2] - other[j, 2]
    return np.sqrt(x * x + y * y + z * z)


@inline
def _is_flipped(last: np.ndarray, positions: np.ndarray) -> bool:
    """Whether `positions` continue `last` only with sides swapped: a back was taken for a front."""
    straight = crossed = 0.0
    for joint in _SIDED:
        straight += _joint_gap(positions, joint, last, joint) / len(_SIDED)
        crossed += _joint_gap(positions, MIRROR[joint], last, joint) / len(_SIDED)
    return crossed < _FLIP_RATIO * straight and straight > _FLIP_DISTANCE


@inline
def _swap_sides(positions: np.ndarray, confidence: np.ndarray) -> None:
    for joint in range(JOINT_COUNT):
        twin = MIRROR[joint]
        if joint < twin:
            confidence[joint], confidence[twin] = confidence[twin], confidence[joint]
            for axis in range(3):
                here, there = positions[joint, axis], positions[twin, axis]
                positions[joint, axis], positions[twin, axis] = there, here


@inline
def _low_pass(
    state: np.void, positions: np.ndarray, confidence: np.ndarray, step: float, smoothing: float
) -> None:
    """An exponential average, weighted by confidence. As in the 1€ filter, speed shortens it."""
    filtered, measured, velocity = state["filtered"], state["measured"], state["velocity"]
    velocity_gain = -np.expm1(-step / _VELOCITY_TIME)
    for joint in range(JOINT_COUNT):
        squared_speed = 0.0
        for axis in range(3):
            newest = (positions[joint, axis] - measured[joint, axis]) / step
            velocity[joint, axis] += velocity_gain * (newest - velocity[joint, axis])
            measured[joint, axis] = positions[joint, axis]
            squared_speed += velocity[joint, axis] ** 2
        speedup = (squared_speed / _SLOW_SPEED**2) ** 2
        rate = (1 + min(speedup, _MAX_SPEEDUP)) / 2
        kept = np.exp(-step * rate / smoothing) if smoothing > 0 else 0.0
        old, new = kept * state["weight"][joint], (1 - kept) * _weight(confidence[joint])
        state["weight"][joint] = old + new
        lead = _LEAD * step * speedup / (1 + speedup)
        for axis in range(3):
            predicted = filtered[joint, axis] + lead * velocity[joint, axis]
            positions[joint, axis] += old / (old + new) * (predicted - positions[joint, axis])
            filtered[joint, axis] = positions[joint, axis]


@inline
def _first_lengths(state: np.void, positions: np.ndarray) -> None:
    for bone in range(len(_BONES)):
        state["bone_length"][bone] = _joint_gap(
            positions, _BONES[bone, 0], positions, _BONES[bone, 1]
        )
        state["length_evidence"][bone] = 0


@inline
def _learn_lengths(
    state: np.void, positions: np.ndarray, confidence: np.ndarray, step: float
) -> None:
    """A running mean of each bone and its twin. Doubted and unlikely lengths count less."""
    mean, evidence = state["bone_length"], state["length_evidence"]
    for bone in range(len(_BONES)):
        parent, child, twin = _BONES[bone, 0], _BONES[bone, 1], TWINS[bone]
        error = _joint_gap(positions, child, positions, parent) - mean[bone]
        trust = confidence[parent] * confidence[child]
        weight = step * (trust**4 + 1e-3)
        if abs(error) > _REFUTING_ERROR:
            evidence[bone] *= 1 - trust * step / _REFUTING_TIME
        if evidence[bone] > _SETTLED:
            weight /= 1 + (error / _LENGTH_SCATTER) ** 2
        evidence[bone] = evidence[twin] = min(evidence[bone] + weight, _LENGTH_MEMORY)
        mean[bone] = mean[twin] = mean[bone] + weight / evidence[bone] * error


@inline
def _correct_lengths(state: np.void, positions: np.ndarray) -> None:
    """Move each bone's ends towards its mean length, the end of lower weight further."""
    weight, mean = state["weight"], state["bone_length"]
    for bone in range(len(_BONES)):
        parent, child = _BONES[bone, 0], _BONES[bone, 1]
        length = _joint_gap(positions, child, positions, parent)
        change = min(max(mean[bone] - length, -_MAX_CORRECTION), _MAX_CORRECTION)
        stretch = change / max(length, 0.02)
        share = weight[parent] / (weight[parent] + _CHILD_INERTIA * weight[child])
        for axis in range(3):
            shift = stretch * (positions[child, axis] - positions[parent, axis])
            positions[child, axis] += share * shift
            positions[parent, axis] -= (1 - share) * shift
