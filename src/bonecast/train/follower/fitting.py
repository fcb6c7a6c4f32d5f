"""Fit the follower to shards of examples, starting from the refiner's weights."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from bonecast.core.skeleton import JOINT_COUNT
from bonecast.pose.config import UNSURE_GOOD_JOINTS, USUAL_STAGES, RefinerConfig
from bonecast.pose.refiner import Refiner
from bonecast.train.follower.examples import Examples
from bonecast.train.follower.inputs import ImageInputs
from bonecast.train.follower.starts import draw_starts, with_nearer_sides
from bonecast.train.refiner.calibration import calibrated
from bonecast.train.refiner.descent import BATCH, Round, Schedule, descend
from bonecast.train.refiner.losses import pose_loss, stage_weight
from bonecast.train.refiner.network import Network, StageOutput
from bonecast.train.shard_loaders import ShardLoader, Shards
from bonecast.train.torch_device import to_device

_SPACINGS = (0.05, 0.038, 0.028, 0.05, 0.032)  # metres; the fourth looks further, for lost limbs
_PERSON_WEIGHT = 0.1
_CALIBRATION_PASSES = 4  # so that most starts are the network's own answers


def completed(follower: Refiner | None, refiner: Refiner) -> Refiner:
    """The follower to start a fit from. Whichever stages it lacks are the refiner's."""
    blocks = refiner.config.blocks[: len(_SPACINGS)]
    fast_stages = max(min(len(blocks), USUAL_STAGES) - 1, 1)
    config = RefinerConfig(refiner.config.width, blocks, _SPACINGS[: len(blocks)], fast_stages)
    layers = {n: refiner.layers[n][:rows].copy() for n, (rows, *_) in config.layer_shapes().items()}
    for name, own in follower.layers.items() if follower else ():
        layers[name][: len(own)] = own
    return Refiner(config, layers)


def fit_follower(loader: ShardLoader, start: Refiner, schedule: Schedule) -> Refiner:
    """Fit to the `loader`'s rounds, and calibrate the confidences on what it holds out."""
    network = Network.of(start)
    memory: dict[int, np.ndarray] = {}  # the last answers to each shard

    def prepare(shards: Shards, rng: np.random.Generator) -> Round:
        examples, sizes = _joined(shards), {n: len(shard.scores) for n, shard in shards.items()}
        answers = np.concatenate([memory.get(n, _no_answers(size)) for n, size in sizes.items()])
        if loader.is_sliding:
            memory.clear()
        views = np.split(answers, np.cumsum(list(sizes.values()))[:-1])
        memory.update(zip(shards, views, strict=True))
        trial = _Trial(network, examples, answers, rng)

        def batch_loss(_: float, rows: np.ndarray) -> Tensor:
            outputs, inputs, answers[rows] = trial.run(rows)
            truth = examples.joints[rows]
            target = with_nearer_sides(truth, trial.positions[rows])
            labels = (inputs.to_view(target), inputs.to_view(truth), examples.scores[rows])
            return _loss(network.config, outputs, *(to_device(a, network.device) for a in labels))

        return Round(len(answers), batch_loss)

    descend(network, schedule, loader, prepare, memory)
    held_out = _joined(*loader.load([loader.held_out]))
    return _calibrated(network, held_out, np.random.default_rng(schedule.seed))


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
        _, outputs = self._network(inputs, examples.scores[rows] > 0, UNSURE_GOOD_JOINTS)
        joints, logits = outputs[0].joints.detach(), outputs[0].confidence.detach()
        for output in outputs[1:]:  # each example's last stage stands
            places = to_device(output.rows, joints.device)
            joints = joints.index_copy(0, places, output.joints.detach())
            logits = logits.index_copy(0, places, output.confidence.detach())
        errors = inputs.from_view(joints.numpy(force=True)) - examples.joints[rows]
        confidence = inputs.sided(logits.sigmoid().numpy(force=True))
        return outputs, inputs, np.dstack([errors, confidence])


def _no_answers(count: int) -> np.ndarray:
    return np.full((count, JOINT_COUNT, 4), np.nan, dtype=np.float16)


def _loss(
    config: RefinerConfig, outputs: list[StageOutput], target: Tensor, truth: Tensor, scores: Tensor
) -> Tensor:
    total = scores.new_zeros(())
    for stage, output in enumerate(outputs, start=1):
        rows = to_device(output.rows, scores.device)
        pose = scores[rows] @ pose_loss(output, target[rows], truth[rows])
        person = cross_entropy(output.score, scores[rows], reduction="sum")
        weight = 1 if stage >= USUAL_STAGES else stage_weight(config, stage)
        total = total + weight * (pose + _PERSON_WEIGHT * person)
    return total / len(scores)


@torch.no_grad()
def _calibrated(network: Network, examples: Examples, rng: np.random.Generator) -> Refiner:
    people, last = np.flatnonzero(examples.scores > 0.5), _no_answers(len(examples.scores))
    for _ in range(_CALIBRATION_PASSES):
        trial, batches = _Trial(network, examples, last, rng), []
        for rows in np.array_split(people, len(people) // BATCH + 1):
            outputs, inputs, last[rows] = trial.run(rows)
            batches.append((outputs, inputs.to_view(examples.joints[rows])))
    return calibrated(network, batches)


def _joined(shards: Shards) -> Examples:
    moved, start = [], 0
    for examples in shards.values():
        images = examples.images.copy()
        images["start"] += start
        start += len(examples.pixels)
        moved.append(examples._replace(images=images))
    return Examples(*map(np.concatenate, zip(*moved, strict=True)))
