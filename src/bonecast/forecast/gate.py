"""The gate: a small network that corrects each joint's forecast by what its neighbours say.

The neighbours are averaged in three pools: the whole body's nearest, and two sizes of the joint's
limb's. For each horizon the gate gives weights for each pool's error, for the forecast itself and
for the offsets, and then the logarithms of factors for the deviations and for the stretch.
"""

from typing import NamedTuple

import numpy as np

from bonecast.forecast.features import KNOTS
from bonecast.forecast.neighbours import (
    KEY_LAGS,
    KEY_WEIGHTS,
    LIMB_JOINTS,
    LIMBS,
    MIRROR,
    NEIGHBOURS,
    Neighbours,
)
from bonecast.jit import inline, kernel
from bonecast.nn.layers import accumulate, convolve, rectify
from bonecast.nn.simd import MAX_LANES
from bonecast.scene.skeleton import JOINT_COUNT

_POOL_SIZES = np.array([5, 3, NEIGHBOURS])
POOLS, _PARTS = len(_POOL_SIZES), len(KEY_LAGS)
OFFSETS = POOLS * _PARTS
_MAX_ERROR = 6.0  # deviations. More follows sudden moves further, and a tracker's glitches too
_SHOWN_KNOTS = np.array([1, 3, 5])
_KINDS = np.minimum(np.arange(JOINT_COUNT), MIRROR)
_POOL_INPUTS = _PARTS + 4 * len(_SHOWN_KNOTS) + 5
_OWN_INPUTS = _PARTS + 2 * len(_SHOWN_KNOTS) + 3 + int(_KINDS.max()) + 1
INPUTS = _OWN_INPUTS + POOLS * _POOL_INPUTS
_ROWS = 24  # the joints, rounded up to what `convolve` takes


class Evidence(NamedTuple):
    """All is float32. Vectors are in metres and the body's axes."""

    inputs: np.ndarray  # (24, INPUTS): how well each pool matches, and how far its members agree
    errors: np.ndarray  # (joints, POOLS, knots, 3): what followed each pool, less the forecast
    offsets: np.ndarray  # (joints, OFFSETS, 3): the present's key, less each pool's


class _Sighting(NamedTuple):
    """A joint at a past moment, and the heading of the body then."""

    joint: int
    frame: int
    cos: float
    sin: float
    is_mirrored: bool


def gather_evidence(
    past: np.ndarray, neighbours: Neighbours, moves: np.ndarray, deviations: np.ndarray
) -> Evidence:
    """For a forecast with these `(knots, joints, 3)` `moves` and `deviations`."""
    return Evidence(*_gather(past, tuple(neighbours), moves.astype(np.float32), deviations))


@kernel
def _gather(
    past: np.ndarray, neighbours: tuple[np.ndarray, ...], moves: np.ndarray, deviations: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    key, headings, frames, mirrored, distances = neighbours
    inputs = np.zeros((_ROWS, INPUTS), np.float32)
    errors = np.zeros((JOINT_COUNT, POOLS, len(KNOTS), 3), np.float32)
    offsets = np.zeros((JOINT_COUNT, OFFSETS, 3), np.float32)
    now, energies, weights = past.shape[2] - MAX_LANES - 1, _energies(key), _weights(distances)
    variances, mismatch = np.empty(len(KNOTS), np.float32), np.empty(_PARTS, np.float32)
    squares, known = np.empty(len(KNOTS), np.float32), np.empty(len(KNOTS), np.float32)
    for joint in range(JOINT_COUNT):
        out, limb, forecast = inputs[joint], joint // LIMB_JOINTS, moves[:, joint]
        for knot in range(len(KNOTS)):
            variances[knot] = _dot(deviations[knot, joint], deviations[knot, joint])
        out[0], out[1], out[2] = _level(energies[limb]), _level(energies[LIMBS]), np.log(now / 150)
        _describe_joint(out[3:], joint, key[joint], forecast, variances)
        for pool in range(POOLS):
            row, distance, age, mirror_share = limb if pool else LIMBS, 0.0, 0.0, 0.0
            mismatch[:], squares[:], known[:] = 0, 0, 0
            error, offset = errors[joint, pool], offsets[joint, pool * _PARTS :]
            for rank in range(_POOL_SIZES[pool]):
                weight, frame = weights[pool, row, rank], frames[row, rank]
                if weight == 0:
                    break
                is_mirrored = mirrored[row, rank]
                distance += weight * distances[row, rank]
                age += weight * (now - frame)
                mirror_share += weight * is_mirrored
                cos, sin = headings[0, frame], headings[1, frame]
                seen = _Sighting(
                    MIRROR[joint] if is_mirrored else joint, frame, cos, sin, is_mirrored
                )
                _add_offsets(past, seen, weight, key[joint], offset, mismatch)
                _add_errors(past, seen, weight, forecast, variances, error, squares, known)

            at = _put(out, _OWN_INPUTS + pool * _POOL_INPUTS, _level(distance))
            at = _put(out, at, _ratio(distance, energies[row] + 1e-5))
            at = _put(out, at, np.log((age + 10) / 70))
            at = _put(out, at, mirror_share)
            at = _put(out, at, known[-3] + known[-2] + known[-1] - 2)
            for part in range(_PARTS):
                at = _put(out, at, _ratio(mismatch[part], variances[2]))
            for knot in _SHOWN_KNOTS:
                mean, variance = error[knot], float(variances[knot])
                at = _put(out, at, _ratio(_dot(mean, mean), variance))
                at = _put(
                    out, at, _ratio(max(float(squares[knot]) - _dot(mean, mean), 0), variance)
                )
                at = _put(out, at, _cosine(mean, forecast[knot], variance))
                at = _put(out, at, _cosine(mean, errors[joint, 0, knot], variance) if pool else 0)
    return inputs, errors, offsets


@inline
def _describe_joint(
    out: np.ndarray, joint: int, key: np.ndarray, forecast: np.ndarray, variances: np.ndarray
) -> None:
    """Write how far it has moved, how far and how surely it should move, and which kind it is."""
    at = 0
    for part in range(_PARTS):
        at = _put(out, at, _level(_dot(key[part], key[part])))
    for knot in _SHOWN_KNOTS:
        at = _put(out, at, _level(variances[knot]))
        at = _put(out, at, _ratio(_dot(forecast[knot], forecast[knot]), variances[knot]))
    out[at + _KINDS[joint]] = 1


@inline
def _add_offsets(
    past: np.ndarray,
    seen: _Sighting,
    weight: float,
    key: np.ndarray,
    offsets: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add one neighbour to the means of the keys' differences, and of their squares."""
    for part in range(_PARTS):
        x, y, z = _step(past, seen, seen.joint if part else 0, -KEY_LAGS[part])
        x, y, z = x + key[part, 0], y + key[part, 1], z + key[part, 2]
        square = x * x + y * y + z * z
        if square < np.inf:
            _add(offsets[part], weight, x, y, z)
            squares[part] += weight * square


@inline
def _add_errors(
    past: np.ndarray,
    seen: _Sighting,
    weight: float,
    forecast: np.ndarray,
    variances: np.ndarray,
    errors: np.ndarray,
    squares: np.ndarray,
    known: np.ndarray,
) -> None:
    """The same for what followed it. What is missing, or has yet to happen, is not `known`."""
    for knot in range(len(KNOTS)):
        x, y, z = _step(past, seen, seen.joint, KNOTS[knot])
        x, y, z = x - forecast[knot, 0], y - forecast[knot, 1], z - forecast[knot, 2]
        square, most = x * x + y * y + z * z, np.float32(_MAX_ERROR**2) * variances[knot]
        if square < np.inf:
            _add(
                errors[knot], weight * np.sqrt(most / square) if square > most else weight, x, y, z
            )
            squares[knot] += weight * min(square, most)
            known[knot] += weight


@inline
def _energies(key: np.ndarray) -> np.ndarray:
    """For each row of `Neighbours`, the distance to the same pose standing still."""
    energies = np.zeros(LIMBS + 1, np.float32)
    for joint in range(JOINT_COUNT):
        for part in range(1, _PARTS):
            energy = KEY_WEIGHTS[part] * _dot(key[joint, part], key[joint, part])
            energies[joint // LIMB_JOINTS] += energy
            energies[LIMBS] += energy / LIMBS
    return energies


@inline
def _weights(distances: np.ndarray) -> np.ndarray:
    """`(POOLS, LIMBS + 1, NEIGHBOURS)`, which fall with the distance and add up to 1."""
    weights = np.zeros((POOLS, LIMBS + 1, NEIGHBOURS), np.float32)
    for pool in range(POOLS):
        for row in range(LIMBS + 1):
            total = 0.0
            for rank in range(_POOL_SIZES[pool]):
                nearness = (distances[row, 0] + 1e-6) / (distances[row, rank] + 1e-6)
                weights[pool, row, rank] = nearness**2
                total += nearness**2
            for rank in range(_POOL_SIZES[pool]):
                weights[pool, row, rank] /= total
    return weights


@inline
def _step(past: np.ndarray, seen: _Sighting, to: int, later: int) -> tuple[float, float, float]:
    """From the joint `seen` to the joint `to`, `later` frames on, in the body's axes then."""
    joint, frame, cos, sin, is_mirrored = seen
    x = past[to, 0, frame + later] - past[joint, 0, frame]
    y = past[to, 1, frame + later] - past[joint, 1, frame]
    z = past[to, 2, frame + later] - past[joint, 2, frame]
    left = cos * x + sin * z
    return -left if is_mirrored else left, y, cos * z - sin * x


@inline
def _add(total: np.ndarray, weight: float, x: float, y: float, z: float) -> None:
    total[0] += weight * x
    total[1] += weight * y
    total[2] += weight * z


@inline
def _put(out: np.ndarray, at: int, value: float) -> int:
    out[at] = value
    return at + 1


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _cosine(a: np.ndarray, b: np.ndarray, variance: float) -> float:
    """Of the angle between two vectors, faded where they are short beside the likely error."""
    return 2 * _dot(a, b) / np.sqrt((_dot(a, a) + 0.01 * variance) * (_dot(b, b) + 0.01 * variance))


@inline
def _level(square: float) -> float:
    """An input for a squared length: 0 near 7 cm, and 1 more for each factor of 4 in length."""
    return 0.36 * np.log(np.float32(square + 1e-6)) + 1.9


@inline
def _ratio(square: float, other: float) -> float:
    return 0.6 * np.log(np.float32(square / other + 0.003)) + 0.5


GATE_OUTPUTS = POOLS + 1 + OFFSETS + 2
OFFSET_SCALES = ((KNOTS / 9) ** 0.6).astype(np.float32)
MAX_OUTPUT = 2.0  # a bound for input unlike any in training
_WIDTH = 64
GATE_SIZES = {
    "gate_in": (INPUTS, _WIDTH),
    "gate_mix": (_WIDTH, _WIDTH),
    "gate_out": (_WIDTH, len(KNOTS) * GATE_OUTPUTS),
}


class Gate(NamedTuple):
    """Its weights, each `(inputs + 1, outputs)`. The names are the keys in stored files."""

    gate_in: np.ndarray
    gate_mix: np.ndarray  # a residual layer
    gate_out: np.ndarray


@kernel
def correct(
    gate_in: np.ndarray,
    gate_mix: np.ndarray,
    gate_out: np.ndarray,
    inputs: np.ndarray,
    errors: np.ndarray,
    offsets: np.ndarray,
    moves: np.ndarray,
    deviations: np.ndarray,
    stretches: np.ndarray,
) -> None:
    """Run a padded `Gate` on `Evidence`, and change a `NetworkOutput` in place."""
    hidden = convolve(inputs.reshape(1, len(inputs), INPUTS), gate_in, 1, 1)
    accumulate(hidden, rectify(convolve(rectify(hidden).reshape(hidden.shape), gate_mix, 1, 1)))
    outputs = convolve(hidden, gate_out, 1, 1)[0]
    for joint in range(JOINT_COUNT):
        for n in range(outputs.shape[1]):
            outputs[joint, n] = min(max(outputs[joint, n], -MAX_OUTPUT), MAX_OUTPUT)
        for knot in range(len(KNOTS)):
            at, end = knot * GATE_OUTPUTS, (knot + 1) * GATE_OUTPUTS
            widening, stretching = np.exp(outputs[joint, end - 2]), np.exp(outputs[joint, end - 1])
            for axis in range(3):
                change = np.float32(0)
                for n in range(OFFSETS):
                    change += outputs[joint, at + POOLS + 1 + n] * offsets[joint, n, axis]
                change *= OFFSET_SCALES[knot]
                for pool in range(POOLS):
                    change += outputs[joint, at + pool] * errors[joint, pool, knot, axis]
                moves[knot, joint, axis] *= 1 + outputs[joint, at + POOLS]
                moves[knot, joint, axis] += change
                deviations[knot, joint, axis] *= widening
                stretches[knot, joint, axis] *= stretching
