"""The training loss of one stage, for the refiner and the follower alike."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from bonecast.detection.config import RefinerConfig
from bonecast.scene.skeleton import BONES, JOINT_COUNT
from bonecast.train.refiner.network import StageOutput
from bonecast.train.torch_device import constant, fused

HIT = 0.1  # metres; confidence is the chance of being this near
_JOINTS = np.eye(JOINT_COUNT, dtype=np.float32)
BONE_VECTORS = constant(np.array([_JOINTS[child] - _JOINTS[parent] for parent, child in BONES]))
"""Times a pose's joints, gives each bone's vector."""


def stage_weight(config: RefinerConfig, stage: int) -> float:
    """Counting from 1. The stages at which a preset stops weigh most."""
    return 1 if stage == config.stages else 0.7 if stage == config.fast_stages else 0.2


def stage_loss(
    output: StageOutput, targets: Tensor, truth: Tensor, scores: Tensor, person_weights: Tensor
) -> Tensor:
    """The sum over the examples that got as far. The labels have a row for each of a round's.

    Args:
        targets: Where the joints are to go.
        truth: What the confidences are about.
        scores: 1 for a person, and 0 for none.
        person_weights: Of telling people from ghosts, whose noisy gradient slows learning the pose.
    """
    found = [output.joints, output.confidence.contiguous(), output.score]
    labels = [label[output.rows] for label in (targets, truth, scores, person_weights)]
    return output.kept.float() @ _losses(*found, *labels, bones=BONE_VECTORS(scores.device))


@fused
def _losses(
    joints: Tensor,
    confidence: Tensor,
    logits: Tensor,
    targets: Tensor,
    truth: Tensor,
    scores: Tensor,
    person_weights: Tensor,
    *,
    bones: Tensor,
) -> Tensor:
    """The error's logarithm makes an unsure joint commit to one place, not to the mean of two."""
    squares = (joints - targets).square().sum(dim=2)
    misplaced = torch.log1p((squares + 1e-4).sqrt() / HIT).mean(dim=1)
    found, wanted = (((bones @ p).square().sum(dim=2) + 1e-6).sqrt() for p in (joints, targets))
    hits = (joints.detach() - truth).square().sum(dim=2) < HIT**2
    calibration = cross_entropy(confidence, hits.float(), reduction="none")
    pose = misplaced + (found - wanted).abs().mean(dim=1) + 0.2 * calibration.mean(dim=1)
    return scores * pose + person_weights * cross_entropy(logits, scores, reduction="none")
