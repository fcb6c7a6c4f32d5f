"""Fit the refiner to shards of examples."""

import numpy as np
import torch
from torch import Tensor

from bonecast.pose.config import RefinerConfig
from bonecast.pose.refiner import Refiner
from bonecast.train.refiner.augment import random_warps, warped
from bonecast.train.refiner.calibration import calibrated
from bonecast.train.refiner.crops import CropInputs
from bonecast.train.refiner.descent import BATCH, Round, Schedule, descend
from bonecast.train.refiner.examples import Examples
from bonecast.train.refiner.losses import loss
from bonecast.train.refiner.network import Network
from bonecast.train.shard_loaders import ShardLoader, Shards

_PERSON_WEIGHT = ((0, 0.5, 0.9), (0.04, 0.04, 0.2))  # shares of the fit, and the weights at them


def fit_refiner(loader: ShardLoader, start: RefinerConfig | Refiner, schedule: Schedule) -> Refiner:
    """Fit to the `loader`'s rounds, and calibrate the confidences on what it holds out."""
    torch.manual_seed(schedule.seed)
    network = Network.of(start) if isinstance(start, Refiner) else Network(start)

    def prepare(shards: Shards, rng: np.random.Generator) -> Round:
        examples = _joined(shards)
        warps = random_warps(rng, len(examples.score))

        def batch_loss(progress: float, rows: np.ndarray) -> Tensor:
            batch = warped(examples, rows, warps[rows])
            inputs = CropInputs(batch.crop, warps[rows], batch.summary, batch.modes)
            person_weight = float(np.interp(progress, *_PERSON_WEIGHT))
            prefilter, outputs = network(inputs, batch.score > 0)
            return loss(network.config, prefilter, outputs, batch, person_weight)

        return Round(len(warps), batch_loss)

    descend(network, schedule, loader, prepare, memory={})
    examples, batches = _joined(*loader.load([loader.held_out])), []
    people = np.flatnonzero(examples.score * examples.is_best > 0.5)
    with torch.no_grad():
        for rows in np.array_split(people, len(people) // BATCH + 1):
            still = np.tile(np.eye(2, dtype=np.float32), (len(rows), 1, 1))
            batch = warped(examples, rows, still)
            inputs = CropInputs(batch.crop, still, batch.summary, batch.modes)
            batches.append((network(inputs, batch.score > 0)[1], batch.joints))
    return calibrated(network, batches)


def _joined(shards: Shards) -> Examples:
    return Examples(*map(np.concatenate, zip(*shards.values(), strict=True)))
