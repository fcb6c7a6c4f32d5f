"""The training loop of the refiner and the follower: gradient descent, a few shards at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bonecast.core.errors import BonecastError
from bonecast.core.storage import read_arrays, write_arrays
from bonecast.train.optimisers import Optimisers
from bonecast.train.refiner.network import OUTPUT_LAYERS, Network
from bonecast.train.shard_loaders import FIX, ShardLoader, Shards
from bonecast.train.torch_device import fastest_precision

BATCH = 256
_SHARES = 4
_MEMORY = "memory-"  # and a shard's number, in a checkpoint
_WEIGHT_DECAY = 0.03
_RATE_MULTIPLIER = ((0, 0.01, 0.2, 1), (0.02, 1, 1, 0.01))  # shares of the fit, and their values


class Schedule(NamedTuple):
    lr_multiplier: float  # at its peak
    seed: int
    cores: int
    device: torch.device
    checkpoint: Path  # written after each round, and resumed from if it exists
    report: Callable[[int, int], None]  # called with the rounds done, and their total


class Round(NamedTuple):
    """Some shards in memory."""

    size: int  # how many examples they hold
    loss: Callable[[float, np.ndarray], Tensor]  # from the share of the fit that is done, and rows


def descend(
    network: Network,
    schedule: Schedule,
    loader: ShardLoader,
    prepare: Callable[[Shards, np.random.Generator], Round],
    memory: dict[int, np.ndarray],
) -> None:
    """Move `network` to the device, and fit it in place.

    The result depends on neither the cores nor any interruption.

    Args:
        prepare: Makes a round of some shards.
        memory: What rounds keep about each shard, which so belongs in the checkpoint.
    """
    torch.set_num_threads(1)
    network.to(schedule.device)
    network.precision = fastest_precision(schedule.device)
    optimisers = Optimisers(network, OUTPUT_LAYERS, _WEIGHT_DECAY, network.precision)
    first = _resume(schedule.checkpoint, optimisers, memory) if schedule.checkpoint.exists() else 0
    rounds = len(loader.rounds)
    schedule.report(first, rounds)
    with (
        ThreadPoolExecutor(schedule.cores, initializer=partial(torch.set_num_threads, 1)) as pool,
        closing(loader.load(loader.rounds[first:])) as loaded,
    ):
        for number, shards in enumerate(loaded, start=first):
            rng = np.random.default_rng((schedule.seed, number))
            size, loss = prepare(shards, rng)
            steps = max(size // BATCH, 1)
            for step, rows in enumerate(np.split(rng.permutation(size)[: steps * BATCH], steps)):
                progress = (number + step / steps) / rounds
                _set_gradients(network, partial(loss, progress), rows, pool)
                rate = float(np.interp(progress, *_RATE_MULTIPLIER))
                optimisers.step(schedule.lr_multiplier * rate)
            state = optimisers.state_arrays() | {f"{_MEMORY}{n}": memory[n] for n in memory}
            write_arrays(schedule.checkpoint, state | {"rounds": np.array(number + 1)})
            schedule.report(number + 1, rounds)


def _set_gradients(
    network: Network, loss: Callable[[np.ndarray], Tensor], rows: np.ndarray, pool: Executor
) -> None:
    """A GPU takes the batch whole. On the CPU, its shares go to the cores and add up in order."""
    parameters = list(network.parameters())

    def learn(rows: np.ndarray) -> Sequence[Tensor]:
        return torch.autograd.grad(loss(rows), parameters, materialize_grads=True)

    if network.device.type == "cpu":
        shares = zip(*pool.map(learn, np.array_split(rows, _SHARES)), strict=True)
        gradients: Sequence[Tensor] = [sum(rest, first) / _SHARES for first, *rest in shares]
    else:
        gradients = learn(rows)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient


def _resume(checkpoint: Path, optimisers: Optimisers, memory: dict[int, np.ndarray]) -> int:
    arrays = read_arrays(checkpoint, fix=FIX)
    try:
        optimisers.restore(arrays)
        for name, array in arrays.items():
            if name.startswith(_MEMORY):
                memory[int(name.removeprefix(_MEMORY))] = array
        return int(arrays["rounds"])
    except KeyError as error:
        raise BonecastError(f"{checkpoint} is damaged (it lacks {error}); {FIX}") from None
