"""Fit the follower to stored examples, starting from the refiner's first stages."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from bonecast.core.skeleton import JOINT_COUNT
from bonecast.core.storage import read_arrays
from bonecast.pose.config import RefinerConfig
from bonecast.pose.refiner import Refiner
from bonecast.train.follower.examples import Examples
from bonecast.train.follower.inputs import ImageInputs
from bonecast.train.follower.starts import draw_starts, with_nearer_sides
from bonecast.train.refiner.calibration import calibrated
from bonecast.train.refiner.descent import BATCH, FIX, Round, Schedule, descend
from bonecast.train.refiner.losses import pose_loss, stage_weight
from bonecast.train.refiner.network import Network, StageOutput

_SPACINGS = (0.05, 0.038, 0.028)  # metres; finer than the refiner's, since it starts nearer
_PERSON_WEIGHT = 0.1
_CALIBRATION_PASSES = 4  # so that most starts are the network's own answers


def first_stages(refiner: Refiner) -> Refiner:
    """An untrained follower: up to three of the refiner's stages, with their weights."""
    blocks = refiner.config.blocks[: len(_SPACINGS)]
    stages = len(blocks)
    config = RefinerConfig(refiner.config.width, blocks, _SPACINGS[:stages], max(stages - 1, 1))
    shapes = config.layer_shapes()
    return Refiner(config, {name: refiner.layers[name][: shapes[name][0]] for name in shapes})


def fit_follower(shards: list[Path], start: Refiner, schedule: Schedule) -> Refiner:
    """Fit to all but a fiftieth of the shards, and calibrate the confidences on those."""
    network = Network.of(start)
    held_out, shards = shards[: len(shards) // 50 + 1], shards[len(shards) // 50 + 1 :]
    sizes = [len(_read([shard]).scores) for shard in shards]
    rows_of = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    answers = _no_answers(sum(sizes))

    def load(numbers: np.ndarray, rng: np.random.Generator) -> Round:
        examples = _read(shards[n] for n in numbers)
        places = np.concatenate([rows_of[n] for n in numbers])
        trial = _Trial(network, examples, answers[places], rng)

        def batch_loss(_: float, rows: np.ndarray) -> Tensor:
            outputs, inputs, answers[places[rows]] = trial.run(rows)
            truth = examples.joints[rows]
            target = with_nearer_sides(truth, trial.positions[rows])
            labels = (inputs.to_view(target), inputs.to_view(truth), examples.scores[rows])
            return _loss(network.config, outputs, *map(torch.from_numpy, labels))

        return Round(len(places), batch_loss)

    descend(network, schedule, len(shards), load, memory={"answers": answers})
    return _calibrated(network, _read(held_out), np.random.default_rng(schedule.seed))


class _Trial:
    """Examples with a start for each, drawn from the network's `last` answers to them."""

    def __init__(
        self, network: Network, examples: Examples, last: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._network, self._examples = network, examples
        self.positions, self._confidence = draw_starts(
            rng, examples.joints, examples.scores, last, examples.detected
        )
        self._mirrored = rng.random(len(last)) < 0.5

    def run(self, rows: np.ndarray) -> tuple[list[StageOutput], ImageInputs, np.ndarray]:
        """Each stage's output, the inputs, and the answers in the form of `last`."""
        examples, start = self._examples, (self.positions[rows], self._confidence[rows])
        inputs = ImageInputs(examples.pixels, examples.images[rows], *start, self._mirrored[rows])
        _, outputs = self._network(inputs, np.ones(len(rows), dtype=bool))
        errors = inputs.from_view(outputs[-1].joints.numpy(force=True)) - examples.joints[rows]
        confidence = inputs.sided(outputs[-1].confidence.sigmoid().numpy(force=True))
        return outputs, inputs, np.dstack([errors, confidence])


def _no_answers(count: int) -> np.ndarray:
    return np.full((count, JOINT_COUNT, 4), np.nan, dtype=np.float16)


def _loss(
    config: RefinerConfig, outputs: list[StageOutput], target: Tensor, truth: Tensor, scores: Tensor
) -> Tensor:
    total = torch.zeros(())
    for stage, output in enumerate(outputs, start=1):
        pose = scores @ pose_loss(output, target, truth) / len(scores)
        person = cross_entropy(output.score, scores)
        total = total + stage_weight(config, stage) * (pose + _PERSON_WEIGHT * person)
    return total


@torch.no_grad()
def _calibrated(network: Network, examples: Examples, rng: np.random.Generator) -> Refiner:
    people, last = np.flatnonzero(examples.scores > 0.5), _no_answers(len(examples.scores))
    for _ in range(_CALIBRATION_PASSES):
        trial, batches = _Trial(network, examples, last, rng), []
        for rows in np.array_split(people, len(people) // BATCH + 1):
            outputs, inputs, last[rows] = trial.run(rows)
            batches.append((outputs, inputs.to_view(examples.joints[rows])))
    return calibrated(network, batches)


def _read(shards: Iterable[Path]) -> Examples:
    loaded, start = [Examples(**read_arrays(shard, fix=FIX)) for shard in shards], 0
    for examples in loaded:
        examples.images["start"] += start
        start += len(examples.pixels)
    return Examples(*map(np.concatenate, zip(*loaded, strict=True)))
