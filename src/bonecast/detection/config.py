"""The refiner's sizes, and the shapes of its layers."""

import json
from dataclasses import dataclass

from bonecast.detection.glimpses import GLIMPSE_SIZE, PREFILTER_SIZE
from bonecast.detection.presets import Preset
from bonecast.nn.transformer import HEAD_SIZE
from bonecast.scene.skeleton import JOINT_COUNT

HEADS = 4
STEP_SCALE = 0.15  # metres that a joint moves for each unit of a head's output
# A head's outputs for each joint, after its step in x, y and z. Both are logits.
CONFIDENCE, PERSON_SCORE, OUTPUTS = 3, 4, 5
USUAL_STAGES, UNSURE_GOOD_JOINTS = 3, 18.5
"""The follower's later stages are for poses whose confidences still sum to less than the second.
Raising that mends more limbs, and costs time."""
_PREFILTER_HIDDEN, _PREFILTER_FEATURES = 96, 64


@dataclass(frozen=True)
class RefinerConfig:
    width: int  # of each joint's token; a multiple of 32
    blocks: tuple[int, ...]  # how many transformer blocks each stage has
    spacings: tuple[float, ...]  # metres between the points of each stage's glimpses
    fast_stages: int  # how many the fast preset runs

    @property
    def stages(self) -> int:
        return len(self.blocks)

    @classmethod
    def parse(cls, text: str) -> "RefinerConfig":
        """From its fields as JSON. Raises ValueError unless the kernels can run it."""
        match json.loads(text):
            case {
                "width": int(width),
                "blocks": list(blocks),
                "spacings": list(spacings),
                "fast_stages": int(fast_stages),
            } if (
                width > 0
                and width % 32 == 0
                and 1 <= fast_stages <= len(blocks) == len(spacings)
                and all(type(count) is int and count > 0 for count in blocks)
                and all(type(spacing) is float and 0 < spacing < 1 for spacing in spacings)
            ):
                return cls(width, tuple(blocks), tuple(spacings), fast_stages)
        raise ValueError("the refiner's config is malformed")

    def stages_for(self, preset: Preset) -> int:
        return self.fast_stages if preset.stops_early else self.stages

    def layer_shapes(self) -> dict[str, tuple[int, ...]]:
        """Each layer's shape. A first axis of three counts stages or blocks.

        Rows are inputs and then biases: one where there are two axes, or else one for each joint.
        """
        width, stages, blocks, inner = self.width, self.stages, sum(self.blocks), HEADS * HEAD_SIZE
        return {
            "prefilter_fc1": (PREFILTER_SIZE + 1, _PREFILTER_HIDDEN),
            "prefilter_fc2": (_PREFILTER_HIDDEN + 1, _PREFILTER_FEATURES),
            "prefilter_head": (_PREFILTER_FEATURES + 1, 1),
            "context": (_PREFILTER_FEATURES + 1, width),
            "embed": (stages, GLIMPSE_SIZE + JOINT_COUNT, width),
            "head": (stages, width + JOINT_COUNT, OUTPUTS),
            "qkv": (blocks, width + JOINT_COUNT, 3 * inner),
            "out_proj": (blocks, inner + JOINT_COUNT, width),
            "fc1": (blocks, width + JOINT_COUNT, 2 * width),
            "fc2": (blocks, 2 * width + JOINT_COUNT, width),
            "attention_bias": (blocks, HEADS * JOINT_COUNT, JOINT_COUNT),  # a row for each query
        }
