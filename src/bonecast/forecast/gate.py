"""The gate: a small network that corrects each joint's forecast by its `Evidence`.

For each horizon it gives weights for each pool's error, for the forecast itself and for the
offsets, and then the logarithms of factors for the deviations and for the stretch.
"""

from typing import NamedTuple

import numpy as np

from bonecast.forecast.evidence import INPUTS, OFFSETS, POOLS
from bonecast.forecast.features import KNOTS
from bonecast.jit import kernel
from bonecast.nn.layers import accumulate, convolve, rectify
from bonecast.scene.skeleton import JOINT_COUNT

OUTPUTS_PER_KNOT = POOLS + 1 + OFFSETS + 2
OFFSET_SCALES = ((KNOTS / 9) ** 0.6).astype(np.float32)
MAX_OUTPUT = 2.0  # a bound for input unlike any in training
_WIDTH = 64
GATE_SIZES = {
    "gate_in": (INPUTS, _WIDTH),
    "gate_mix": (_WIDTH, _WIDTH),
    "gate_out": (_WIDTH, len(KNOTS) * OUTPUTS_PER_KNOT),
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
            at, end = knot * OUTPUTS_PER_KNOT, (knot + 1) * OUTPUTS_PER_KNOT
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
