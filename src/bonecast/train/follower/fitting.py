"""Fit the follower to shards of examples, starting from the refiner's weights."""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from bonecast.detection.config import UNSURE_GOOD_JOINTS, USUAL_STAGES, RefinerConfig
from bonecast.detection.refiner import Refiner
from bonecast.train.descent import Round, Schedule, descend, held_out, joined
from bonecast.train.follower.inputs import BodyViews
from bonecast.train.follower.starts import draw_starts, with_nearer_sides
from bonecast.train.refiner.fitting import calibrated, stage_loss, stage_weight
from bonecast.train.refiner.network import Network, StageOutput
from bonecast.train.shard_loaders import ShardLoader, Shards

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
    memory: dict[int, Tensor] = {}  # the last answers to each shard

    def prepare(shards: Shards, _: float) -> Round:
        examples = _joined(shards)
        last = [memory[n] if n in memory else _no_answers(shard) for n, shard in shards.items()]
        answers = torch.cat(last)
        if loader.is_sliding:
            memory.clear()
        memory.update(zip(shards, answers.split(list(map(len, last))), strict=True))
        return Round(len(answers), _Trial(network, examples, answers).loss)

    descend(network, schedule, loader, prepare, memory)
    torch.manual_seed(schedule.seed)
    examples = _joined(held_out(loader, schedule.device))
    answers, people = _no_answers(examples), (examples.scores > 0.5).nonzero()[:, 0]
    with torch.no_grad():
        for _ in range(_CALIBRATION_PASSES):
            trial = _Trial(network, examples, answers)
            batches = [trial.run(rows) for rows in people.split(schedule.batch)]
        return calibrated(network, batches, trial.truth)


class _Trial:
    """`Examples` of tensors with a start for each, drawn from the network's last `answers`."""

    def __init__(self, network: Network, examples: Any, answers: Tensor) -> None:
        joints, scores = examples.joints, examples.scores
        positions, confidence = draw_starts(joints, scores, answers, examples.detected)
        self._network, self._examples, self._answers = network, examples, answers
        self._views = BodyViews(examples[:3], positions, confidence, torch.rand_like(scores) < 0.5)
        self.truth = self._views.to_view(joints)
        self._targets = self._views.to_view(with_nearer_sides(joints, positions))
        self._wanted, self._person_weights = scores > 0, torch.full_like(scores, _PERSON_WEIGHT)

    def run(self, rows: Tensor) -> list[StageOutput]:
        """Each stage's output. The last that an example got becomes its answer."""
        views = self._views
        _, outputs = self._network(views.inputs, rows, self._wanted, UNSURE_GOOD_JOINTS)
        with torch.no_grad():
            for own, kept, _, joints, logits in (
                outputs[:USUAL_STAGES][-1:] + outputs[USUAL_STAGES:]
            ):
                errors = views.from_view(joints, own) - self._examples.joints[own]
                answers = torch.dstack([errors, views.sided(logits.sigmoid(), own)]).half()
                self._answers[own] = torch.where(kept[:, None, None], answers, self._answers[own])
        return outputs

    def loss(self, rows: Tensor) -> Tensor:
        labels = (self._targets, self.truth, self._examples.scores, self._person_weights)
        total = self.truth.new_zeros(())
        for stage, output in enumerate(self.run(rows), start=1):
            weight = 1 if stage >= USUAL_STAGES else stage_weight(self._network.config, stage)
            total = total + weight * stage_loss(output, *labels)
        return total / len(rows)


def _no_answers(examples: Any) -> Tensor:
    return torch.full_like(examples.detected, torch.nan)


def _joined(shards: Shards) -> Any:
    offsets = accumulate((len(shard.pixels) for shard in shards.values()), initial=0)
    starts = [
        shard.starts + offset for shard, offset in zip(shards.values(), offsets, strict=False)
    ]
    return joined(shards)._replace(starts=torch.cat(starts))
