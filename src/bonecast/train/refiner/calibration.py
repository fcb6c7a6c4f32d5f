"""Calibrate a fitted network's confidences on examples that it has not seen."""

import numpy as np
import torch
from torch import Tensor

from bonecast.detection.config import CONFIDENCE
from bonecast.detection.refiner import Refiner
from bonecast.train.calibration import logistic_regression
from bonecast.train.refiner.losses import HIT
from bonecast.train.refiner.network import Network, StageOutput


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
