"""The forecaster and its gate in PyTorch, as the reference for `forecast`, and their training."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bonecast.forecast.features import KNOTS, SPANS
from bonecast.forecast.forecaster import (
    HORIZON_SCALES,
    LAYER_SIZES,
    MIN_SPEED,
    OUTPUTS_PER_KNOT,
    Forecaster,
    Layers,
)
from bonecast.forecast.gate import (
    GATE_OUTPUTS,
    GATE_SIZES,
    MAX_OUTPUT,
    OFFSET_SCALES,
    OFFSETS,
    POOLS,
    Gate,
)
from bonecast.scene.motion import RADIUS_90, covariances_of, matrix_power
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.train.forecaster.examples import ExampleMaker, Examples
from bonecast.train.forecaster.gate_examples import GateExamples, draw_gate_examples
from bonecast.train.optimisers import Optimisers, training_steps

OUTPUT_LAYERS = ("layers.guesses",)
_INIT_GAINS = {"guesses": 0.03, "first_out": 0.3, "second_out": 0.3}
_KNOT_WEIGHTS = torch.tensor([0.3, 1.1, 1.3, 1.5, 0.6, 0.2, 0.2])
_REGION_LOSS_WEIGHT = 0.015
_SOFTPLUS_BETA = 8.0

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


class ForecastNetwork(nn.Module):
    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__()
        self._dropout = dropout
        self.layers = linear_layers(LAYER_SIZES, _INIT_GAINS)
        self._scales = torch.from_numpy(HORIZON_SCALES)[:, None, None]

    def forward(
        self, body: Tensor, joints: Tensor, spans: Tensor, speeds: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Moves, log deviations and stretches as `(knots, 3, examples * joints)`.

        With that axis last, every step of the loss runs along long rows.
        """
        layers = self.layers
        trunk = layers["from_body"](functional.dropout(body, self._dropout, self.training))
        for block in ("first", "second"):
            trunk = trunk + layers[f"{block}_out"](layers[f"{block}_in"](trunk).relu())
        trunk = functional.dropout(trunk.relu(), self._dropout, self.training)
        context = layers["context"](trunk).view(len(body) * JOINT_COUNT, -1)
        hidden = layers["from_joint"](torch.cat([joints.flatten(0, 1), context], dim=1))
        hidden = hidden + layers["mix"](hidden.relu()).relu()
        last = layers["guesses"]
        outputs = torch.addmm(last.bias[:, None], last.weight, hidden.T)
        weights, offset, spread, along = outputs.view(len(KNOTS), OUTPUTS_PER_KNOT, -1).split(
            [SPANS, 3, 3, 1], dim=1
        )
        speeds = speeds.flatten()
        moves = offset * speeds
        for weight, velocity in zip(weights.split(1, dim=1), by_rows(spans), strict=True):
            moves = torch.addcmul(moves, weight, velocity)
        moves = moves * self._scales
        log_deviations = spread.clamp(-5, 5) + (self._scales * (speeds + MIN_SPEED)).log()
        return moves, log_deviations, moves.detach() * along

    def export(self) -> Layers:
        return Layers(**exported(self.layers))


def linear_layers(sizes: dict[str, tuple[int, int]], gains: dict[str, float]) -> nn.ModuleDict:
    """With random weights that keep the size of their input, times any gain."""
    layers = nn.ModuleDict()
    for name, (inputs, outputs) in sizes.items():
        layers[name] = layer = nn.Linear(inputs, outputs)
        layer.weight.data.normal_(std=gains.get(name, 1.0) / inputs**0.5)
        layer.bias.data.zero_()
    return layers


def exported(layers: nn.ModuleDict) -> dict[str, np.ndarray]:
    """Each as `(inputs + 1, outputs)`, with the bias as its last row."""
    stacked = {name: torch.cat([fc.weight.T, fc.bias[None]]) for name, fc in layers.items()}
    return {name: layer.detach().contiguous().numpy() for name, layer in stacked.items()}


def by_rows(values: Tensor) -> Tensor:
    """From `(examples, joints, k, 3)` to `(k, 3, examples * joints)`."""
    return values.flatten(0, 1).flatten(1).T.contiguous().unflatten(0, (-1, 3))


def loss(output: tuple[Tensor, Tensor, Tensor], targets: Tensor, weights: Tensor) -> Tensor:
    """The mean distance, plus a term that is least for the smallest region that holds 90%.

    In that term the log volume falls by 3 as a region's log radius does, and each outcome outside
    costs 30 for the same step, so they balance when one outcome in ten is outside.
    """
    moves, log_deviations, stretches = output
    errors = by_rows(targets) - moves
    weights = weights.T.repeat_interleave(targets.shape[1], dim=1)
    distances = ((errors * errors).sum(dim=1) + 1e-8).sqrt()

    precisions = (-log_deviations).exp()
    errors, stretches = errors.detach() * precisions, stretches * precisions
    swell = 1 + (stretches * stretches).sum(dim=1)
    squared = (errors * errors).sum(dim=1) - (errors * stretches).sum(dim=1) ** 2 / swell
    beyond = (squared.clamp(min=1e-4) / RADIUS_90**2).log() / 2
    spread = log_deviations.sum(dim=1) + swell.log() / 2
    spread = spread + 30 * functional.softplus(beyond, beta=_SOFTPLUS_BETA)
    accuracy = (distances * weights).mean(dim=1) @ _KNOT_WEIGHTS / _KNOT_WEIGHTS.sum()
    return accuracy + _REGION_LOSS_WEIGHT * (spread * (weights > 0)).mean()


_GATE_BATCH = 1024
_GATE_DECAY = 0.03


class GateNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = linear_layers(GATE_SIZES, {"gate_out": 0.01})
        self._scales = torch.from_numpy(OFFSET_SCALES)[:, None]

    def forward(
        self, inputs: Tensor, errors: Tensor, offsets: Tensor, forecasts: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Moves, log deviations and stretches as `(knots, 3, examples)`."""
        hidden = self.layers["gate_in"](inputs)
        hidden = hidden + self.layers["gate_mix"](hidden.relu()).relu()
        outputs = self.layers["gate_out"](hidden).clamp(-MAX_OUTPUT, MAX_OUTPUT)
        of_errors, of_move, of_offsets, factors = outputs.view(-1, len(KNOTS), GATE_OUTPUTS).split(
            [POOLS, 1, OFFSETS, 2], dim=2
        )
        moves, deviations, stretches = forecasts.unbind(1)
        moves = moves * (1 + of_move) + self._scales * (of_offsets @ offsets)
        for weight, error in zip(of_errors.split(1, dim=2), errors.unbind(1), strict=True):
            moves = torch.addcmul(moves, weight, error)
        widening, stretching = factors.split(1, dim=2)
        return (
            by_rows(moves[:, None]),
            by_rows((deviations.log() + widening)[:, None]),
            by_rows((stretches * stretching.exp())[:, None]),
        )


def fit_gate(
    examples: GateExamples, steps: int, seed: int, report: Callable[[int, int], None]
) -> Gate:
    torch.manual_seed(seed)
    network, columns = GateNetwork(), list(map(torch.from_numpy, examples))
    optimisers = Optimisers(network, ("layers.gate_out",), _GATE_DECAY)
    for _ in training_steps(optimisers, steps, 0.5, report):
        rows = torch.randint(len(examples.inputs), (_GATE_BATCH,))
        *evidence, moves, weights = (column.index_select(0, rows) for column in columns)
        loss(network(*evidence), moves[:, None], weights).backward()
    return Gate(**exported(network.layers))


def fit_forecaster(
    captures: list[np.ndarray],
    tracked: list[np.ndarray],
    rendered: list[np.ndarray],
    kept: Forecaster | None,
    steps: int,
    gate_steps: int,
    seed: int,
    report: Callable[[str, int, int], None],
) -> Forecaster:
    """Learn from runs of clean motion capture and of real trackers' output, at 30 fps.

    The networks come first, unless they are `kept`. Then the gate learns how far to correct them by
    what a person did before, from the `rendered` runs too.
    """

    def recipe(runs: list[np.ndarray], steps: int) -> dict[str, Any]:
        clean, noisy = (sum(map(len, own)) for own in (captures, runs))
        return {"steps": steps, "seed": seed, "capture_frames": clean, "tracked_frames": noisy}

    networks = []
    for n, (tracked_share, dropout) in enumerate(() if kept else MEMBERS):
        maker = ExampleMaker(captures, tracked, seed + n, tracked_share)
        stage = partial(report, f"Training network {n + 1} of {len(MEMBERS)}")
        networks.append(fit_network(maker, dropout, steps, seed + n, stage))
        if n == 0:
            coupling = _coupling(networks[0], maker.draw(min(_COUPLING_EXAMPLES, steps * _BATCH)))
    kept = kept or Forecaster(tuple(n.export() for n in networks), coupling, recipe(tracked, steps))
    runs, count = tracked + rendered, min(gate_steps * _GATE_EXAMPLES_A_STEP, _MOST_GATE_EXAMPLES)
    stage = partial(report, "Finding similar moments")
    examples = draw_gate_examples(kept, captures, runs, count, seed, stage)
    gate = fit_gate(examples, gate_steps, seed, partial(report, "Training the gate"))
    return replace(kept, gate=gate, recipe=kept.recipe | {"gate": recipe(runs, gate_steps)})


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
