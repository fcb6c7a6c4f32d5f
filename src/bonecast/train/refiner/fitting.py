"""Fit the refiner to shards of examples. The follower shares its losses and its calibration."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from bonecast.detection.config import CONFIDENCE, RefinerConfig
from bonecast.detection.refiner import Refiner
from bonecast.scene.skeleton import BONES, JOINT_COUNT
from bonecast.train.calibration import logistic_regression
from bonecast.train.descent import Round, Schedule, descend, held_out, joined
from bonecast.train.refiner.inputs import random_warps, warped
from bonecast.train.refiner.network import Network, StageOutput
from bonecast.train.shard_loaders import ShardLoader, Shards
from bonecast.train.torch_device import constant, fused

_PERSON_WEIGHT = ((0, 0.5, 0.9), (0.04, 0.04, 0.2))  # shares of the fit, and the weights at them
_PREFILTER_WEIGHT = 0.2

HIT = 0.1  # metres; confidence is the chance of being this near
_JOINTS = np.eye(JOINT_COUNT, dtype=np.float32)
BONE_VECTORS = constant(np.array([_JOINTS[child] - _JOINTS[parent] for parent, child in BONES]))
"""Times a pose's joints, gives each bone's vector."""


def fit_refiner(loader: ShardLoader, start: RefinerConfig | Refiner, schedule: Schedule) -> Refiner:
    """Fit to the `loader`'s rounds, and calibrate the confidences on what it holds out."""
    torch.manual_seed(schedule.seed)
    network = Network.of(start) if isinstance(start, Refiner) else Network(start)

    def prepare(shards: Shards, progress: float) -> Round:
        examples = joined(shards)
        scores, weights = examples.score.float(), examples.weight.float()
        warps = random_warps(len(scores), schedule.device)
        inputs, joints = warped(warps, *examples[:4])
        person_weights = float(np.interp(progress, *_PERSON_WEIGHT)) * weights
        best, wanted = scores * examples.is_best, scores > 0

        def loss(rows: Tensor) -> Tensor:
            prefilter, outputs = network(inputs, rows, wanted)
            total = cross_entropy(prefilter, best[rows], weights[rows], reduction="sum")
            total = _PREFILTER_WEIGHT * total
            for stage, output in enumerate(outputs, start=1):
                own = stage_loss(output, joints, joints, scores, person_weights)
                total = total + stage_weight(network.config, stage) * own
            return total / len(rows)

        return Round(len(scores), loss)

    descend(network, schedule, loader, prepare, memory={})
    examples = joined(held_out(loader, schedule.device))
    still = torch.eye(2, device=schedule.device).expand(len(examples.score), 2, 2)
    inputs, joints = warped(still, *examples[:4])
    people = examples.score * examples.is_best > 0.5
    with torch.no_grad():
        batches = people.nonzero()[:, 0].split(schedule.batch)
        return calibrated(network, [network(inputs, rows, people)[1] for rows in batches], joints)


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


def calibrated(network: Network, batches: list[list[StageOutput]], truth: Tensor) -> Refiner:
    """The network with a new slope and offset for each stage's confidence.

    Each of `batches` is every stage's output for some people. `truth` has their rows' joints.
    """
    layers = network.export()
    for stage, head in enumerate(layers["head"]):
        rows, kept, _, joints, logits = map(
            torch.cat, zip(*(b[stage] for b in batches), strict=True)
        )
        hits = (joints - truth[rows]).norm(dim=2) < HIT
        slope, offset = platt_scaling(*(t[kept].numpy(force=True).ravel() for t in (logits, hits)))
        head[:, CONFIDENCE] *= slope
        head[network.config.width :, CONFIDENCE] += offset
    return Refiner(network.config, layers)


def platt_scaling(logits: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """The slope and offset that make `logits` fit `hits` best."""
    ones = np.ones(len(logits))
    return logistic_regression(np.column_stack([logits, ones]), hits, ones, np.zeros(2))
