"""Fit a forecaster."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from bonecast.forecast.features import KNOTS
from bonecast.forecast.forecaster import Forecaster
from bonecast.scene.motion import RADIUS_90, covariances_of, matrix_power
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.train.forecaster.examples import ExampleMaker, Examples
from bonecast.train.forecaster.gate_examples import draw_gate_examples
from bonecast.train.forecaster.network import (
    OUTPUT_LAYERS,
    ForecastNetwork,
    by_rows,
    fit_gate,
    loss,
)
from bonecast.train.optimisers import Optimisers, training_steps

MEMBERS = ((0.14, 0.1), (0.2, 0.3))
"""For each network of the ensemble, its share of tracked motion and its dropout.

Real trackers' recordings are few, and a network overfits them. Two unlike ones do so in
different ways, which their mean partly cancels.
"""
_BATCH, _MICROBATCH = 768, 256  # gradients accumulate over parts that fit the cache
_BATCHES_A_DRAW = 16
_WEIGHT_DECAY = 0.015
_COUPLING_EXAMPLES = 8000
_GATE_EXAMPLES_A_STEP, _MOST_GATE_EXAMPLES = 200, 1_000_000  # 1.2 kB each


def fit_forecaster(
    captures: list[np.ndarray],
    tracked: list[np.ndarray],
    *,
    steps: int,
    seed: int,
    report: Callable[[str, int, int], None],
) -> Forecaster:
    """Learn from runs of clean motion capture and of real trackers' output, at 30 fps."""
    networks = []
    for member, (tracked_share, dropout) in enumerate(MEMBERS):
        maker = ExampleMaker(captures, tracked, seed + member, tracked_share)
        stage = partial(report, f"Training network {member + 1} of {len(MEMBERS)}")
        networks.append(fit_network(maker, dropout, steps, seed + member, stage))
        if member == 0:
            coupling = _coupling(networks[0], maker.draw(min(_COUPLING_EXAMPLES, steps * _BATCH)))
    recipe = _recipe(captures, tracked, steps, seed)
    return Forecaster(tuple(network.export() for network in networks), coupling, recipe)


def with_new_gate(
    forecaster: Forecaster,
    captures: list[np.ndarray],
    tracked: list[np.ndarray],
    *,
    steps: int,
    seed: int,
    report: Callable[[str, int, int], None],
) -> Forecaster:
    """Keep the networks, and learn how far to correct them by what a person did before."""
    count = min(steps * _GATE_EXAMPLES_A_STEP, _MOST_GATE_EXAMPLES)
    stage = partial(report, "Finding similar moments")
    examples = draw_gate_examples(forecaster, captures, tracked, count, seed, stage)
    gate = fit_gate(examples, steps, seed, partial(report, "Training the gate"))
    recipe = forecaster.recipe | {"gate": _recipe(captures, tracked, steps, seed)}
    return replace(forecaster, gate=gate, recipe=recipe)


def _recipe(
    captures: list[np.ndarray], tracked: list[np.ndarray], steps: int, seed: int
) -> dict[str, int]:
    return {
        "steps": steps,
        "seed": seed,
        "capture_frames": sum(map(len, captures)),
        "tracked_frames": sum(map(len, tracked)),
    }


def fit_network(
    maker: ExampleMaker, dropout: float, steps: int, seed: int, report: Callable[[int, int], None]
) -> ForecastNetwork:
    torch.manual_seed(seed)
    network = ForecastNetwork(dropout)
    optimisers = Optimisers(network, OUTPUT_LAYERS, _WEIGHT_DECAY)
    for step in training_steps(optimisers, steps, 0.6, report):
        if step % _BATCHES_A_DRAW == 0:
            drawn = maker.draw(_BATCH * min(_BATCHES_A_DRAW, steps - step))
            microbatches = zip(
                *(torch.from_numpy(column).split(_MICROBATCH) for column in drawn), strict=True
            )
        for _ in range(_BATCH // _MICROBATCH):
            *features, moves, weights = next(microbatches)
            loss(network(*features), moves, weights).backward()
    return network.eval()


def _coupling(network: ForecastNetwork, examples: Examples) -> np.ndarray:
    """For each knot, a square root of the correlations between the whitened errors."""
    *features, targets, _ = map(torch.from_numpy, examples)
    with torch.no_grad():
        moves, log_deviations, stretches = network(*features)
    errors, deviations, stretches = (
        part.numpy().astype(float).swapaxes(1, 2)
        for part in (by_rows(targets) - moves, log_deviations.exp(), stretches)
    )
    roots = []
    for knot in range(len(KNOTS)):
        whitening = matrix_power(covariances_of(deviations[knot], stretches[knot]), -0.5)
        white = (whitening @ errors[knot, ..., None]).reshape(-1, JOINT_COUNT, 3)
        radii = np.linalg.norm(white, axis=2, keepdims=True)
        white = white / np.maximum(radii / RADIUS_90, 1)  # or a few glitches would decide it all
        white = white[examples.weights[:, knot] > 0].reshape(-1, 3 * JOINT_COUNT)
        moments = white.T @ white + np.eye(3 * JOINT_COUNT)
        scale = np.sqrt(moments.diagonal())
        roots.append(matrix_power(moments / scale / scale[:, None], 0.5))
    return np.array(roots, np.float32)
