"""Fit the assembler to stored examples, a few shards at a time."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from bonecast.pose.assembler import Assembler
from bonecast.skeleton import BONES, JOINT_COUNT
from bonecast.storage import read_arrays, write_arrays
from bonecast.train.augment import augment
from bonecast.train.examples import Examples
from bonecast.train.network import Answer, Network
from bonecast.train.optimiser import Optimiser

HIT = 0.1  # metres; confidence is the chance of being this near
_BATCH, _SHARES = 512, 4  # a batch's shares go to the cores, and add up in a fixed order
_SHARDS_A_ROUND = 20
_FIX = "delete it and train again"
_PARENTS, _CHILDREN = map(list, zip(*BONES, strict=True))


def fit_assembler(
    shards: list[Path],
    checkpoint: Path,
    *,
    epochs: int,
    seed: int,
    cores: int,
    report: Callable[[int, int], None],
) -> Assembler:
    """Fit to all but a thirtieth of the shards, and calibrate the confidences on those."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    # Without hardware support, bfloat16 is many times slower than float32.
    half = any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    network = Network()
    optimiser = Optimiser(network, torch.bfloat16 if half else torch.float32)
    held_out, shards = shards[: len(shards) // 30 + 1], shards[len(shards) // 30 + 1 :]
    rng = np.random.default_rng(seed)
    queue = [shards[n] for _ in range(epochs) for n in rng.permutation(len(shards))]
    rounds = -(-len(queue) // _SHARDS_A_ROUND)
    first = _resume(checkpoint, optimiser) if checkpoint.exists() else 0
    with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as executor:
        for number in range(first, rounds):
            report(number, rounds)
            rng = np.random.default_rng((seed, number))
            examples = _load(queue[number * _SHARDS_A_ROUND :][:_SHARDS_A_ROUND], executor.map)
            augment(rng, examples)
            order = rng.permutation(len(examples.presence))
            whole = max(len(order) // _BATCH, 1)
            batches = np.split(order[: whole * _BATCH], whole)
            learn = partial(_gradients, network, half, examples)
            for step, rows in enumerate(batches):
                gradients = list(executor.map(learn, np.array_split(rows, _SHARES)))
                progress = (number + step / len(batches)) / rounds
                pace = min(progress / 0.01 + 0.01, 1, (1 - progress) / 0.75 + 0.01)
                optimiser.step(gradients, pace, executor)
            state = {name: tensor.numpy() for name, tensor in optimiser.state.items()}
            write_arrays(checkpoint, state | {"rounds": np.array(number + 1)})
    report(rounds, rounds)
    return _calibrated(network, _load(held_out))


def _gradients(
    network: Network, half: bool, examples: Examples, rows: np.ndarray
) -> Sequence[Tensor]:
    rows = rows[np.argsort(examples.presence[rows] == 0, kind="stable")]
    # Few different sizes mean few different convolution plans.
    people = min(np.count_nonzero(examples.presence[rows]) // 8 * 8 + 8, len(rows))
    batch = _tensors(examples, rows)
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        answer = network(*batch[:4], people)
    return torch.autograd.grad(_loss(answer, *batch[4:]), list(network.layers.parameters()))


def _resume(checkpoint: Path, optimiser: Optimiser) -> int:
    arrays = read_arrays(checkpoint, fix=_FIX)
    for name, tensor in optimiser.state.items():
        tensor.copy_(torch.from_numpy(arrays[name]))
    return int(arrays["rounds"])


def _load(shards: list[Path], map_: Callable[..., Iterable] = map) -> Examples:
    loaded = [Examples(**arrays) for arrays in map_(partial(read_arrays, fix=_FIX), shards)]
    return Examples(*map(np.concatenate, zip(*loaded, strict=True)))


def _tensors(examples: Examples, rows: np.ndarray) -> list[Tensor]:
    tensors = (torch.from_numpy(field[rows]) for field in examples)
    return [tensor.float() if tensor.is_floating_point() else tensor for tensor in tensors]


def _loss(
    answer: Answer, joints: Tensor, presence: Tensor, is_best: Tensor, weight: Tensor
) -> Tensor:
    """The error's logarithm makes an unsure joint commit to one place, not to the mean of two."""
    joints = joints[: len(answer.joints)]
    misses = answer.joints - joints
    errors = (misses.square().sum(dim=2) + 1e-4).sqrt()
    lengths = [(p[:, _CHILDREN] - p[:, _PARENTS]).norm(dim=2) for p in (answer.joints, joints)]
    pose = torch.log1p(errors / HIT).mean(dim=1) + 2 * (lengths[0] - lengths[1]).abs().mean(dim=1)
    hits = (misses.norm(dim=2) < HIT).float()
    trust = cross_entropy(answer.confidence, hits, reduction="none").mean(dim=1)
    person = cross_entropy(answer.presence, presence, weight)
    person = person + cross_entropy(answer.screen, presence * is_best, weight)
    return (presence[: len(joints)] * (pose + 0.3 * trust)).sum() / len(presence) + 0.4 * person


def _calibrated(network: Network, examples: Examples) -> Assembler:
    """Refit a slope and an offset of the confidence on unseen examples (Platt scaling)."""
    people = np.flatnonzero(examples.presence * examples.is_best > 0.5)
    logits, hits = [], []
    with torch.no_grad():
        for rows in np.array_split(people, len(people) // _BATCH + 1):
            *inputs, joints = _tensors(examples, rows)[:5]
            answer = network(*inputs, len(rows))
            logits.append(answer.confidence.numpy().ravel())
            hits.append(((answer.joints - joints).norm(dim=2) < HIT).numpy().ravel())
    slope, offset = platt_scaling(np.concatenate(logits), np.concatenate(hits))
    layers = network.export()
    layers["verdict"][:, 1 : 1 + JOINT_COUNT] *= slope
    layers["verdict"][-1, 1 : 1 + JOINT_COUNT] += offset
    layers["guesses"][:, 4 * JOINT_COUNT : 5 * JOINT_COUNT] *= slope
    return Assembler(**layers)


def platt_scaling(logits: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """The slope and offset that make `logits` fit `hits` best, by damped Newton steps."""
    design = np.column_stack([logits, np.ones(len(logits))])
    fit = np.zeros(2)
    for _ in range(20):
        chances = 0.5 + 0.5 * np.tanh(design @ fit / 2)
        curvature = (design.T * chances * (1 - chances)) @ design + np.eye(2)
        fit += np.linalg.solve(curvature, design.T @ (hits - chances))
    return fit
