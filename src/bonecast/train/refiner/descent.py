"""The training loop of the refiner and the follower: gradient descent, a few shards at a time."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bonecast.core.errors import BonecastError
from bonecast.core.storage import read_arrays, write_arrays
from bonecast.train.optimisers import Optimisers, fastest_precision
from bonecast.train.refiner.network import OUTPUT_LAYERS, Network

BATCH = 256
FIX = "delete it and train again"
_SHARES = 4  # a batch's shares go to the cores, and add up in a fixed order
_SHARDS_A_ROUND = 32
_WEIGHT_DECAY = 0.03
_RATE_MULTIPLIER = ((0, 0.01, 0.2, 1), (0.02, 1, 1, 0.01))  # shares of the fit, and their values


class Schedule(NamedTuple):
    epochs: int
    lr_multiplier: float  # at its peak
    seed: int
    cores: int
    checkpoint: Path  # written after each round, and resumed from if it exists
    report: Callable[[int, int], None]  # called with the rounds done, and their total


class Round(NamedTuple):
    """Some shards in memory."""

    size: int  # how many examples they hold
    loss: Callable[[float, np.ndarray], Tensor]  # from the share of the fit that is done, and rows


def descend(
    network: Network,
    schedule: Schedule,
    shard_count: int,
    load: Callable[[np.ndarray, np.random.Generator], Round],
    memory: Mapping[str, np.ndarray],
) -> None:
    """Fit `network` in place. The result depends on neither the cores nor any interruption.

    Args:
        load: Makes a round from the numbers of its shards.
        memory: Arrays that rounds update in place, and so belong in the checkpoint.
    """
    torch.set_num_threads(1)
    network.precision = fastest_precision()
    optimisers = Optimisers(network, OUTPUT_LAYERS, _WEIGHT_DECAY, network.precision)
    rng, rounds = np.random.default_rng(schedule.seed), []
    for _ in range(schedule.epochs):
        rounds += np.array_split(rng.permutation(shard_count), -(-shard_count // _SHARDS_A_ROUND))
    first = _resume(schedule.checkpoint, optimisers, memory) if schedule.checkpoint.exists() else 0
    with ThreadPoolExecutor(schedule.cores, initializer=partial(torch.set_num_threads, 1)) as pool:
        for number in range(first, len(rounds)):
            schedule.report(number, len(rounds))
            rng = np.random.default_rng((schedule.seed, number))
            size, loss = load(rounds[number], rng)
            steps = max(size // BATCH, 1)
            for step, rows in enumerate(np.split(rng.permutation(size)[: steps * BATCH], steps)):
                progress = (number + step / steps) / len(rounds)
                learn = partial(_gradients, network, partial(loss, progress))
                gradients = zip(*pool.map(learn, np.array_split(rows, _SHARES)), strict=True)
                for parameter, shares in zip(network.parameters(), gradients, strict=True):
                    parameter.grad = sum(shares[1:], shares[0]) / _SHARES
                rate = float(np.interp(progress, *_RATE_MULTIPLIER))
                optimisers.step(schedule.lr_multiplier * rate)
            done = {"rounds": np.array(number + 1)}
            write_arrays(schedule.checkpoint, {**optimisers.state_arrays(), **memory, **done})
    schedule.report(len(rounds), len(rounds))


def _gradients(
    network: Network, loss: Callable[[np.ndarray], Tensor], rows: np.ndarray
) -> Sequence[Tensor]:
    return torch.autograd.grad(loss(rows), list(network.parameters()), materialize_grads=True)


def _resume(checkpoint: Path, optimisers: Optimisers, memory: Mapping[str, np.ndarray]) -> int:
    arrays = read_arrays(checkpoint, fix=FIX)
    try:
        optimisers.restore(arrays)
        for name, array in memory.items():
            array[...] = arrays[name]
        return int(arrays["rounds"])
    except KeyError as error:
        raise BonecastError(f"{checkpoint} is damaged (it lacks {error}); {FIX}") from None
