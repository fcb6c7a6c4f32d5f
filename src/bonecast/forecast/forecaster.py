"""The learned whole-body forecaster: its file, and the network that it runs.

A residual MLP, the trunk, reads the whole body and gives each joint a context vector. A head,
shared by the joints, reads that and the joint's own path. For each horizon it gives weights for
the joint's past velocities, a free offset, and the size of the likely error.
The forecast is the mean of an ensemble of two such networks, which the gate then corrects.
"""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bonecast.forecast.features import BODY_FEATURES, JOINT_FEATURES, KNOTS, SPANS, Features
from bonecast.forecast.gate import GATE_SIZES, Gate, correct, gather_evidence
from bonecast.forecast.neighbours import Neighbours
from bonecast.jit import kernel
from bonecast.nn.layers import accumulate, convolve, dense, pack_halves, rectify
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.system.errors import BonecastError
from bonecast.system.files import check_arrays, read_versioned, write_arrays

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parents[1] / "data" / "forecaster.npz"
HORIZON_SCALES = (0.04 * KNOTS**0.6).astype(np.float32)
"""The seconds by which each horizon's outputs are scaled."""
MIN_SPEED = 0.01  # metres a second, so that even a statue's future is a little uncertain
# A knot's outputs: a weight for each span's velocity, an offset, log deviations, and a stretch.
_OFFSET_AT, _LOG_DEVIATION_AT, _STRETCH_AT = SPANS, SPANS + 3, SPANS + 6
OUTPUTS_PER_KNOT = _STRETCH_AT + 1
NETWORKS = 2
_PIXELS = 24  # the joints, rounded up to what `convolve` takes
_WIDTH, _CONTEXT, _JOINT_WIDTH = 192, 32, 64
LAYER_SIZES = {
    "from_body": (BODY_FEATURES, _WIDTH),
    "first_in": (_WIDTH, _WIDTH),
    "first_out": (_WIDTH, _WIDTH),
    "second_in": (_WIDTH, _WIDTH),
    "second_out": (_WIDTH, _WIDTH),
    "context": (_WIDTH, JOINT_COUNT * _CONTEXT),
    "from_joint": (JOINT_FEATURES + _CONTEXT, _JOINT_WIDTH),
    "mix": (_JOINT_WIDTH, _JOINT_WIDTH),
    "guesses": (_JOINT_WIDTH, len(KNOTS) * OUTPUTS_PER_KNOT),
}
_MAX_MOVE = 40.0  # times HORIZON_SCALES: beyond any sprint, and a bound for absurd input
_COUPLING_SHAPE = (len(KNOTS), 3 * JOINT_COUNT, 3 * JOINT_COUNT)
_FIX = "copy it again, or make one with `bonecast train-forecaster`"


class Layers(NamedTuple):
    """One network's weights, each `(inputs + 1, outputs)` with the bias as its last row.

    The names are the keys in stored files and in `LAYER_SIZES`.
    """

    from_body: np.ndarray  # the trunk's input layer
    first_in: np.ndarray  # its two residual blocks
    first_out: np.ndarray
    second_in: np.ndarray
    second_out: np.ndarray
    context: np.ndarray  # its output layer
    from_joint: np.ndarray  # the head's input layer
    mix: np.ndarray  # its residual layer
    guesses: np.ndarray  # its output layer


class NetworkOutput(NamedTuple):
    """Each is `(knots, joints, 3)`, in metres and the body's axes.

    A joint's covariance is `diag(deviations ** 2) + outer(stretches, stretches)`.
    """

    moves: np.ndarray  # the displacement from the last pose
    deviations: np.ndarray
    stretches: np.ndarray  # more uncertainty along the move


@dataclass(frozen=True, eq=False)
class Forecaster:
    networks: tuple[Layers, ...]
    coupling: np.ndarray
    """For each knot, a square root of the correlations between the joints' whitened errors."""
    recipe: dict[str, Any]
    """The settings and seed that rebuild it."""
    gate: Gate | None = None
    """Files of format 1 have none, and forecast from the last second alone."""

    def __call__(self, features: Features) -> NetworkOutput:
        """The ensemble's mean output for the first window."""
        body, joints, spans, speeds, _ = features
        shape, share = (len(KNOTS), JOINT_COUNT, 3), 1 / len(self.networks)
        output = NetworkOutput(np.zeros(shape), np.zeros(shape), np.zeros(shape))
        for weights in self._padded:
            _forward(weights, body[0], joints[0], spans[0], speeds[0], share, *output)
        return output

    def correct(self, output: NetworkOutput, past: np.ndarray, neighbours: Neighbours) -> None:
        """Change its `output` in place, by what followed `neighbours` in `past`."""
        evidence = gather_evidence(past, neighbours, output.moves, output.deviations)
        correct(*self._padded_gate, *evidence, *output)

    @cached_property
    def _padded(self) -> list[tuple[np.ndarray, ...]]:
        """Plain tuples, since Numba is slow to recognise named ones."""
        return [tuple(map(pack_halves, layers)) for layers in self.networks]

    @cached_property
    def _padded_gate(self) -> Gate:
        return Gate(*map(pack_halves, self.gate or ()))

    def save(self, path: Path) -> None:
        stacks = map(np.array, zip(*self.networks, strict=True))
        arrays = dict(zip(Layers._fields, stacks, strict=True)) | {"coupling": self.coupling}
        arrays |= self.gate._asdict() if self.gate else {}
        version = FORMAT_VERSION if self.gate else 1
        header = {"bonecast_forecaster": version, "recipe": json.dumps(self.recipe)}
        write_arrays(
            path,
            {name: np.array(value) for name, value in header.items()}
            | {name: array.astype(np.float16) for name, array in arrays.items()},
            compress=True,
        )

    @classmethod
    def load(cls, path: Path) -> "Forecaster":
        shapes: dict[str, tuple[int, ...]] = {
            name: (NETWORKS, rows + 1, columns) for name, (rows, columns) in LAYER_SIZES.items()
        }
        version, arrays = read_versioned(path, "forecaster", range(1, FORMAT_VERSION + 1), fix=_FIX)
        if version > 1:
            shapes |= {name: (rows + 1, columns) for name, (rows, columns) in GATE_SIZES.items()}
        check_arrays(path, arrays, shapes | {"coupling": _COUPLING_SHAPE}, _FIX)
        try:
            recipe = json.loads(str(arrays.get("recipe")))
        except ValueError:
            raise BonecastError(f"{path} is damaged (its recipe is malformed); {_FIX}") from None
        networks = tuple(
            Layers(*(np.ascontiguousarray(arrays[name][n], np.float32) for name in Layers._fields))
            for n in range(NETWORKS)
        )
        gate = Gate(*(arrays[n].astype(np.float32) for n in Gate._fields)) if version > 1 else None
        return cls(networks, arrays["coupling"].astype(np.float32), recipe, gate)


@cache
def shipped_forecaster() -> Forecaster:
    return Forecaster.load(SHIPPED)


@kernel
def _forward(
    weights: tuple[np.ndarray, ...],
    body: np.ndarray,
    joints: np.ndarray,
    spans: np.ndarray,
    speeds: np.ndarray,
    share: float,
    moves: np.ndarray,
    deviations: np.ndarray,
    stretches: np.ndarray,
) -> None:
    """Run one network on one window's `Features`, and add `share` of it to a `NetworkOutput`."""
    layers = Layers(*weights)
    trunk = dense(body, layers.from_body)
    accumulate(trunk, dense(rectify(dense(trunk, layers.first_in)), layers.first_out))
    accumulate(trunk, dense(rectify(dense(trunk, layers.second_in)), layers.second_out))
    context = dense(rectify(trunk), layers.context)
    # The head is a 1x1 convolution over a row of joints, which is the fastest kernel for it.
    inputs = np.zeros((1, _PIXELS, JOINT_FEATURES + _CONTEXT), np.float32)
    for joint in range(JOINT_COUNT):
        for n in range(JOINT_FEATURES):
            inputs[0, joint, n] = joints[joint, n]
        for n in range(_CONTEXT):
            inputs[0, joint, JOINT_FEATURES + n] = context[joint * _CONTEXT + n]
    hidden = convolve(inputs, layers.from_joint, 1, 1)
    accumulate(hidden, rectify(convolve(rectify(hidden).reshape(hidden.shape), layers.mix, 1, 1)))
    outputs = convolve(hidden, layers.guesses, 1, 1)
    for joint in range(JOINT_COUNT):
        for knot in range(len(KNOTS)):
            output, scale = (
                outputs[0, joint, knot * OUTPUTS_PER_KNOT :],
                share * HORIZON_SCALES[knot],
            )
            for axis in range(3):
                move = output[_OFFSET_AT + axis] * speeds[joint]
                for span in range(SPANS):
                    move += output[span] * spans[joint, span, axis]
                move = min(max(move, -_MAX_MOVE), _MAX_MOVE)
                deviation = np.exp(min(max(output[_LOG_DEVIATION_AT + axis], -5.0), 5.0))
                moves[knot, joint, axis] += scale * move
                deviations[knot, joint, axis] += scale * deviation * (speeds[joint] + MIN_SPEED)
                stretches[knot, joint, axis] += scale * move * abs(output[_STRETCH_AT])
