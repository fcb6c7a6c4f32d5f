"""Fit the refiner to shards of examples."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from bonecast.detection.config import RefinerConfig
from bonecast.detection.refiner import Refiner
from bonecast.train.descent import Round, Schedule, descend, held_out, joined
from bonecast.train.refiner.augment import random_warps, warped
from bonecast.train.refiner.calibration import calibrated
from bonecast.train.refiner.losses import stage_loss, stage_weight
from bonecast.train.refiner.network import Network
from bonecast.train.shard_loaders import ShardLoader, Shards

_PERSON_WEIGHT = ((0, 0.5, 0.9), (0.04, 0.04, 0.2))  # shares of the fit, and the weights at them
_PREFILTER_WEIGHT = 0.2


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
