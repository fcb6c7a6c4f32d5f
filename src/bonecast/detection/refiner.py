"""The refiner: a small transformer that moves a skeleton from the forest's modes onto the depth.

Each joint is a token. A stage embeds a glimpse of the depth around each joint, runs some
transformer blocks, and moves the joints. It also scores the candidate as a person, so most that
are not cost one stage at most. A small perceptron, the prefilter, turns others away before that.
"""

from typing import NamedTuple

import numpy as np

from bonecast.detection import glimpses
from bonecast.detection.candidates import INVERSE_DISTANCE
from bonecast.detection.config import (
    CONFIDENCE,
    HEADS,
    PERSON_SCORE,
    STEP_SCALE,
    USUAL_STAGES,
    RefinerConfig,
)
from bonecast.detection.forest.working_image import WorkingImage
from bonecast.detection.mean_shift import X, Y, Z
from bonecast.detection.view import from_view, to_view, view_of
from bonecast.jit import kernel
from bonecast.nn.layers import dense, pack_dense, rectify, sigmoid
from bonecast.nn.linear import (
    Linear,
    add_linear,
    linear,
    pack_linear,
    padded,
    quantise,
    quantise_normalised,
)
from bonecast.nn.transformer import Blocks, pack_attention_bias, transformer_block
from bonecast.scene.skeleton import JOINT_COUNT

_EMBED_WIDTH, _PREFILTER_WIDTH = padded(glimpses.GLIMPSE_SIZE), padded(glimpses.PREFILTER_SIZE)
_INPUT_STEPS = np.float32(64)  # in each unit


class Prefilter(NamedTuple):
    """A perceptron that reads a candidate's summary and coarse patch."""

    fc1: Linear
    fc2: np.ndarray  # for `dense`, as the next is
    head: np.ndarray


class Weights(NamedTuple):
    """All that `forward` needs of a model."""

    prefilter: Prefilter
    context: np.ndarray  # from the prefilter's features to every token's first state
    embed: Linear  # for each stage
    blocks: Blocks
    head: Linear  # for each stage
    stage_blocks: np.ndarray  # (stages,): how many blocks each has
    spacings: np.ndarray  # (stages,): metres between the points of each one's glimpses


class Refiner:
    """A trained refiner. `layers` have the names and shapes of `config.layer_shapes()`."""

    def __init__(self, config: RefinerConfig, layers: dict[str, np.ndarray]) -> None:
        self.config, self.layers = config, layers

        def packed(name: str) -> Linear:
            return pack_linear(layers[name][:, :-JOINT_COUNT], layers[name][:, -JOINT_COUNT:])

        bias = layers["attention_bias"].reshape(-1, HEADS, JOINT_COUNT, JOINT_COUNT)
        first = layers["prefilter_fc1"][None]
        self.weights = Weights(
            prefilter=Prefilter(
                fc1=pack_linear(first[:, :-1], first[:, -1:]),
                fc2=pack_dense(layers["prefilter_fc2"]),
                head=pack_dense(layers["prefilter_head"]),
            ),
            context=pack_dense(layers["context"]),
            embed=packed("embed"),
            blocks=Blocks(
                qkv=packed("qkv"),
                attention_bias=pack_attention_bias(bias),
                out_proj=packed("out_proj"),
                fc1=packed("fc1"),
                fc2=packed("fc2"),
            ),
            head=packed("head"),
            stage_blocks=np.array(config.blocks),
            spacings=np.array(config.spacings),
        )

    def __reduce__(self) -> tuple[type, tuple[RefinerConfig, dict[str, np.ndarray]]]:
        """Packed weights suit one processor, so a cluster's workers pack their own."""
        return Refiner, (self.config, self.layers)


@kernel
def refine(
    weights: Weights,
    stages: int,
    min_score: float,
    image: WorkingImage,
    exact_chest: np.ndarray,
    exact_summary: np.ndarray,
    exact_modes: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """`forward` for one candidate in a working image, in the view of its chest."""
    chest, summary, modes = round_inputs(exact_chest, exact_summary, exact_modes)
    rotation, distance = view_of(chest)
    score, joints, confidence = forward(
        weights, stages, min_score, np.inf, image, rotation, distance, summary, modes
    )
    return score, to_view(from_view(joints, chest), exact_chest), confidence


@kernel
def forward(
    weights: Weights,
    stages: int,
    min_score: float,
    sure_good_joints: float,
    image: WorkingImage,
    rotation: np.ndarray,
    distance: float,
    summary: np.ndarray,
    modes: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The estimate after `stages`, or after the first that scores under `min_score`.

    That is the chance of a person, the joints `(20, 3)` in metres in the view with that `rotation`
    and `distance`, and the chance `(20,)` that each is within 10 cm. Once those sum to
    `sure_good_joints`, no stage beyond the `USUAL_STAGES` is run.
    """
    inverse_distance = summary[INVERSE_DISTANCE]
    features = _features(weights.prefilter, image, rotation, distance, summary)
    context = dense(features, weights.context)

    x = np.empty((JOINT_COUNT, len(context)), dtype=np.float32)
    joints = np.empty((JOINT_COUNT, 3), dtype=np.float32)
    for joint in range(JOINT_COUNT):
        for n in range(len(context)):
            x[joint, n] = context[n]
        for axis in range(3):
            joints[joint, axis] = modes[joint, 0, axis]

    inputs = np.zeros((JOINT_COUNT, _EMBED_WIDTH), dtype=np.float32)
    block, score, confidence = 0, 0.0, np.zeros(JOINT_COUNT)
    for stage in range(stages):
        points = glimpses.glimpse_points(joints, inverse_distance, weights.spacings[stage])
        codes = glimpses.read_codes(image, rotation, distance, points)
        glimpses.encode_glimpses(codes, joints, modes, inverse_distance, inputs)
        add_linear(quantise(inputs), weights.embed, stage, x)

        for _ in range(weights.stage_blocks[stage]):
            transformer_block(x, weights.blocks, block)
            block += 1

        outputs, logit, good_joints = linear(quantise_normalised(x), weights.head, stage), 0.0, 0.0
        for joint in range(JOINT_COUNT):
            joints[joint, X] += STEP_SCALE * outputs[joint, X] * glimpses.SIGNS[joint]
            joints[joint, Y] += STEP_SCALE * outputs[joint, Y]
            joints[joint, Z] += STEP_SCALE * outputs[joint, Z]
            confidence[joint] = sigmoid(outputs[joint, CONFIDENCE])
            good_joints += confidence[joint]
            logit += outputs[joint, PERSON_SCORE] / JOINT_COUNT
        score = sigmoid(logit)
        is_sure = stage + 1 >= USUAL_STAGES and good_joints >= sure_good_joints
        if is_sure or not score >= min_score:
            break
    return score, joints, confidence


@kernel
def round_inputs(
    chest: np.ndarray, summary: np.ndarray, modes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Copies rounded to 1/64, which is well within the forest's own error.

    A last bit can move a glimpse to another pixel, and so a joint by millimetres. Rounded, the
    inputs are nearly always the same on a GPU as on the CPU.
    """
    chest, summary, modes = chest.copy(), summary.copy(), modes.copy()
    for values in (chest, summary, modes.reshape(-1)):
        for n in range(len(values)):
            values[n] = np.rint(values[n] * _INPUT_STEPS) / _INPUT_STEPS
    _, distance = view_of(chest)
    summary[INVERSE_DISTANCE] = 1 / distance
    return chest, summary, modes


@kernel
def prefilter_score(
    weights: Weights, image: WorkingImage, chest: np.ndarray, summary: np.ndarray
) -> float:
    """A cheap probability that a candidate is some person's best."""
    rotation, distance = view_of(chest)
    features = _features(weights.prefilter, image, rotation, distance, summary)
    return sigmoid(dense(features, weights.prefilter.head)[0])


@kernel
def _features(
    prefilter: Prefilter,
    image: WorkingImage,
    rotation: np.ndarray,
    distance: float,
    summary: np.ndarray,
) -> np.ndarray:
    """The prefilter's last hidden layer for one candidate."""
    inputs = np.zeros((1, _PREFILTER_WIDTH), dtype=np.float32)
    codes = glimpses.read_codes(image, rotation, distance, glimpses.COARSE_PATCH)
    glimpses.encode_coarse_patch(summary, codes, inputs[0])
    return rectify(dense(rectify(linear(quantise(inputs), prefilter.fc1, 0)), prefilter.fc2))
