"""Causal smoothing of a track's skeleton: its jitter, and its bone lengths."""

import numpy as np

from bonecast.detection.measurements import joint_gap
from bonecast.jit import inline, kernel
from bonecast.scene.anatomy import TWINS
from bonecast.scene.skeleton import BONES, JOINT_COUNT

FIELDS = [
    ("output", float, (JOINT_COUNT, 3)),  # metres: the body's positions
    ("filtered", float, (JOINT_COUNT, 3)),  # the same, before bone lengths are corrected
    ("correction", float, (JOINT_COUNT, 3)),  # metres that are added first; it eases to the `pull`
    ("drift", float, (JOINT_COUNT, 3)),  # each joint's recent steps, in metres a second
    ("weight", float, JOINT_COUNT),  # the running mean of the measurements' weights
    ("bone_length", float, len(BONES)),  # metres: the running mean, the same on both sides
    ("length_evidence", float, len(BONES)),  # seconds of confident measurements in that
]
"""Of a track."""

_MAX_STEP = 0.35
"""Seconds after which smoothing starts again. Higher bridges longer gaps, with staler poses."""
_DRIFT_TIME = 0.14
"""Seconds over which steps are averaged, and a correction takes hold. Higher is steadier, and
notices a move later."""
_SLOW_SPEED = 0.17
"""Metres a second at which a joint is averaged over `smoothing`, half as long as a still one.
Higher smooths brisk moves, with lag."""
_MAX_SPEEDUP = 60.0
"""The most that speed adds to the filter's rate. Higher gives fast joints less lag, more jitter."""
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

_BONES = np.array(BONES)


@kernel
def smooth(track: np.void, step: float, has_turned: bool, smoothing: float) -> None:
    """Make a track's `output` from its new `positions`.

    Args:
        step: Seconds since its last. If that is long, or it `has_turned`, smoothing starts again.
            If it is 0, the bone lengths are forgotten too.
        smoothing: Seconds over which a slow joint is averaged.
    """
    output, confidence = track["output"], track["confidence"]
    if has_turned or not 0 < step <= _MAX_STEP:
        for joint in range(JOINT_COUNT):
            for axis in range(3):
                output[joint, axis] = track["positions"][joint, axis]
                track["filtered"][joint, axis] = output[joint, axis]
                track["drift"][joint, axis] = track["correction"][joint, axis] = 0
            track["weight"][joint] = _weight(confidence[joint])
        if step == 0:
            _first_lengths(track, output)
        return
    _low_pass(track, step, smoothing)
    _learn_lengths(track, output, confidence, step)
    if smoothing > 0:
        for _ in range(_SWEEPS):
            _correct_lengths(track, output)


@inline
def _weight(confidence: float) -> float:
    return confidence**2 + 0.02


@inline
def _low_pass(track: np.void, step: float, smoothing: float) -> None:
    """An exponential average, weighted by confidence. As in the 1€ filter, speed shortens it."""
    positions, output, filtered = track["positions"], track["output"], track["filtered"]
    drift, correction, gain = track["drift"], track["correction"], -np.expm1(-step / _DRIFT_TIME)
    for joint in range(JOINT_COUNT):
        squared_speed = 0.0
        for axis in range(3):
            newest = (positions[joint, axis] - track["previous"][joint, axis]) / step
            drift[joint, axis] += gain * (newest - drift[joint, axis])
            correction[joint, axis] += gain * (track["pull"][joint, axis] - correction[joint, axis])
            squared_speed += drift[joint, axis] ** 2
        speedup = (squared_speed / _SLOW_SPEED**2) ** 2
        rate = (1 + min(speedup, _MAX_SPEEDUP)) / 2
        kept = np.exp(-step * rate / smoothing) if smoothing > 0 else 0.0
        old, new = kept * track["weight"][joint], (1 - kept) * _weight(track["confidence"][joint])
        track["weight"][joint] = old + new
        lead = step * speedup / (1 + speedup)
        for axis in range(3):
            measured = positions[joint, axis] + correction[joint, axis]
            predicted = filtered[joint, axis] + lead * drift[joint, axis]
            output[joint, axis] = measured + old / (old + new) * (predicted - measured)
            filtered[joint, axis] = output[joint, axis]


@inline
def _first_lengths(track: np.void, positions: np.ndarray) -> None:
    for bone in range(len(_BONES)):
        track["bone_length"][bone] = joint_gap(
            positions, _BONES[bone, 0], positions, _BONES[bone, 1]
        )
        track["length_evidence"][bone] = 0


@inline
def _learn_lengths(
    track: np.void, positions: np.ndarray, confidence: np.ndarray, step: float
) -> None:
    """A running mean of each bone and its twin. Doubted and unlikely lengths count less."""
    mean, evidence = track["bone_length"], track["length_evidence"]
    for bone in range(len(_BONES)):
        parent, child, twin = _BONES[bone, 0], _BONES[bone, 1], TWINS[bone]
        error = joint_gap(positions, child, positions, parent) - mean[bone]
        trust = confidence[parent] * confidence[child]
        weight = step * (trust**4 + 1e-3)
        if abs(error) > _REFUTING_ERROR:
            evidence[bone] *= 1 - trust * step / _REFUTING_TIME
        if evidence[bone] > _SETTLED:
            weight /= 1 + (error / _LENGTH_SCATTER) ** 2
        evidence[bone] = evidence[twin] = min(evidence[bone] + weight, _LENGTH_MEMORY)
        mean[bone] = mean[twin] = mean[bone] + weight / evidence[bone] * error


@inline
def _correct_lengths(track: np.void, positions: np.ndarray) -> None:
    """Move each bone's ends towards its mean length, the end of lower weight further."""
    weight, mean = track["weight"], track["bone_length"]
    for bone in range(len(_BONES)):
        parent, child = _BONES[bone, 0], _BONES[bone, 1]
        length = joint_gap(positions, child, positions, parent)
        change = min(max(mean[bone] - length, -_MAX_CORRECTION), _MAX_CORRECTION)
        stretch = change / max(length, 0.02)
        share = weight[parent] / (weight[parent] + _CHILD_INERTIA * weight[child])
        for axis in range(3):
            shift = stretch * (positions[child, axis] - positions[parent, axis])
            positions[child, axis] += share * shift
            positions[parent, axis] -= (1 - share) * shift
