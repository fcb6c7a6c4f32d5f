"""The refiner's training loss."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from bonecast.core.skeleton import BONES, JOINT_COUNT
from bonecast.pose.config import RefinerConfig
from bonecast.train.refiner.examples import Examples
from bonecast.train.refiner.network import StageOutput
from bonecast.train.torch_device import to_device

HIT = 0.1  # metres; confidence is the chance of being this near
_BONES = np.zeros((len(BONES), JOINT_COUNT), np.float32)  # times joints, gives each bone's vector
for _bone, _ends in enumerate(BONES):
    _BONES[_bone, list(_ends)] = -1, 1


def loss(
    config: RefinerConfig,
    prefilter: Tensor,
    outputs: list[StageOutput],
    examples: Examples,
    person_weight: float,
) -> Tensor:
    """The mean over the examples.

    `person_weight` weighs telling people from ghosts, whose noisy gradient slows learning the pose.
    """
    labels = (examples.joints, examples.score, examples.is_best, examples.weight)
    joints, score, is_best, weight = (to_device(label, prefilter.device) for label in labels)
    total = 0.2 * cross_entropy(prefilter, score * is_best, weight, reduction="sum")
    for stage, output in enumerate(outputs, start=1):
        rows = to_device(output.rows, prefilter.device)
        person = cross_entropy(output.score, score[rows], weight[rows], reduction="sum")
        total = total + stage_weight(config, stage) * (
            score[rows] @ pose_loss(output, joints[rows], joints[rows]) + person_weight * person
        )
    return total / len(score)


def stage_weight(config: RefinerConfig, stage: int) -> float:
    """Counting from 1. The stages at which a preset stops weigh most."""
    return 1 if stage == config.stages else 0.7 if stage == config.fast_stages else 0.2


def pose_loss(output: StageOutput, joints: Tensor, truth: Tensor) -> Tensor:
    """`(examples,)`, for moving to `joints` and for predicting whether that is near the `truth`.

    The error's logarithm makes an unsure joint commit to one place, not to the mean of two.
    """
    squares = (output.joints - joints).square().sum(dim=2)
    misplaced = torch.log1p((squares + 1e-4).sqrt() / HIT).mean(dim=1)
    bones = to_device(_BONES, joints.device)
    found, wanted = (
        ((bones @ p).square().sum(dim=2) + 1e-6).sqrt() for p in (output.joints, joints)
    )
    hits = (output.joints.detach() - truth).square().sum(dim=2) < HIT**2
    calibration = cross_entropy(output.confidence, hits.float(), reduction="none")
    return misplaced + (found - wanted).abs().mean(dim=1) + 0.2 * calibration.mean(dim=1)
