"""Calibrate a fitted network's confidences on examples that it has not seen."""

import numpy as np
import torch
from torch import Tensor

from bonecast.detection.config import CONFIDENCE
from bonecast.detection.refiner import Refiner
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
    """The slope and offset that make `logits` fit `hits` best, by damped Newton steps."""
    inputs = np.column_stack([logits, np.ones(len(logits))])
    fit = np.zeros(2)
    for _ in range(20):
        chances = 0.5 + 0.5 * np.tanh(inputs @ fit / 2)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + np.eye(2)
        fit += np.linalg.solve(curvature, inputs.T @ (hits - chances))
    return fit
