"""The training loop of the networks that find people: gradient descent, a few shards at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bonecast.system.errors import BonecastError
from bonecast.system.files import read_arrays, write_arrays
from bonecast.train.optimisers import Optimisers
from bonecast.train.shard_loaders import FIX, ShardLoader, Shards
from bonecast.train.torch_device import fastest_precision

Loss = Callable[[Tensor], Tensor]
"""The mean loss of some rows of a round."""

_SHARES = 4
_MEMORY = "memory-"  # and a shard's number, in a checkpoint
_WEIGHT_DECAY = 0.03
_RATE_MULTIPLIER = ((0, 0.01, 0.2, 1), (0.02, 1, 1, 0.01))  # shares of the fit, and their values
_GPU_ROUNDS_A_CHECKPOINT = 16


class Schedule(NamedTuple):
    lr_multiplier: float  # at its peak
    batch: int
    seed: int
    cores: int
    device: torch.device
    checkpoint: Path  # resumed from if it exists
    report: Callable[[int, int], None]  # called with the rounds done, and their total


class Fitted(nn.Module):
    """A network that `descend` can fit.

    Attributes:
        output_layers: How the names of the output layers' parameters start.
        has_even_batches: Whether every batch has one shape, and its loss draws no random numbers.
            Only then is a batch shared among cores, or replayed as a CUDA graph.
    """

    output_layers: tuple[str, ...]
    has_even_batches = True
    precision = torch.float32


class Round(NamedTuple):
    """Some shards on the device."""

    size: int  # how many examples they hold
    loss: Loss


def descend(
    network: Fitted,
    schedule: Schedule,
    loader: ShardLoader,
    prepare: Callable[[Shards, float], Round],
    memory: dict[int, Tensor],
) -> None:
    """Move `network` to the device, and fit it in place.

    No interruption changes the result. With even batches, neither do the cores.

    Args:
        prepare: Makes a round of some shards of tensors, given the share of the fit that is done.
            PyTorch's generator is seeded for it.
        memory: What rounds keep about each shard, which so belongs in the checkpoint.
    """
    torch.set_num_threads(1 if network.has_even_batches else schedule.cores)
    device, rounds = schedule.device, len(loader.rounds)
    network.to(device)
    network.precision = fastest_precision(device)
    optimisers = Optimisers(network, network.output_layers, _WEIGHT_DECAY, network.precision)
    first = _resume(schedule, optimisers, memory) if schedule.checkpoint.exists() else 0
    sizes = np.cumsum([0, *map(len, loader.rounds)])
    parameters, progress = list[Tensor](network.parameters()), sizes / sizes[-1]
    schedule.report(first, rounds)
    with (
        ThreadPoolExecutor(schedule.cores, initializer=partial(torch.set_num_threads, 1)) as pool,
        closing(loader.load(loader.rounds[first:])) as loaded,
    ):
        is_cpu, held = device.type == "cpu", dict[int, Any]()
        even: SharedGradients | GraphedGradients | None = None
        if network.has_even_batches:
            even = SharedGradients(parameters, pool) if is_cpu else GraphedGradients(parameters)

        def fit(number: int, size: int, loss: Loss) -> None:
            batch = min(schedule.batch, size)
            batches = torch.randperm(size, device=device)[: size // batch * batch].view(-1, batch)
            done = np.linspace(progress[number], progress[number + 1], len(batches), endpoint=False)
            gradients_at = even.of(loss, batch) if even else partial(gradients, loss, parameters)
            for rows, rate in zip(batches, np.interp(done, *_RATE_MULTIPLIER), strict=True):
                for parameter, gradient in zip(parameters, gradients_at(rows), strict=True):
                    parameter.grad = gradient
                optimisers.step(schedule.lr_multiplier * float(rate))

        for number, shards in enumerate(loaded, start=first):
            held = {n: held.get(n) or _on_device(shard, device) for n, shard in shards.items()}
            torch.manual_seed(np.random.SeedSequence((schedule.seed, number)).generate_state(1)[0])
            fit(number, *prepare(held, progress[number]))
            if is_cpu or number % _GPU_ROUNDS_A_CHECKPOINT == 0 or number + 1 == rounds:
                state = optimisers.state_arrays() | {"rounds": np.array(number + 1)}
                state |= {f"{_MEMORY}{n}": kept.numpy(force=True) for n, kept in memory.items()}
                write_arrays(schedule.checkpoint, state)
            schedule.report(number + 1, rounds)


def held_out(loader: ShardLoader, device: torch.device) -> Shards:
    """The shards that no round takes, as tensors."""
    (shards,) = loader.load([loader.held_out])
    return {n: _on_device(shard, device) for n, shard in shards.items()}


def joined(shards: Shards) -> Any:
    """One shard of tensors, with the rows of them all."""
    kind = type(next(iter(shards.values())))
    return kind(*map(torch.cat, zip(*shards.values(), strict=True)))


def _on_device(shard: Any, device: torch.device) -> Any:
    return shard._make(torch.from_numpy(field).to(device) for field in shard)


def _resume(schedule: Schedule, optimisers: Optimisers, memory: dict[int, Tensor]) -> int:
    arrays = read_arrays(schedule.checkpoint, fix=FIX)
    try:
        optimisers.restore(arrays)
        for name, array in arrays.items():
            if name.startswith(_MEMORY):
                memory[int(name.removeprefix(_MEMORY))] = torch.tensor(array).to(schedule.device)
        return int(arrays["rounds"])
    except KeyError as error:
        raise BonecastError(f"{schedule.checkpoint} is damaged (it lacks {error}); {FIX}") from None


class SharedGradients:
    """The shares of a batch go to the `pool`, and add up in order, whatever its size."""

    def __init__(self, parameters: list[Tensor], pool: Executor) -> None:
        self._parameters, self._pool = parameters, pool

    def of(self, loss: Loss, batch: int) -> Callable[[Tensor], Sequence[Tensor]]:
        def mean(rows: Tensor) -> Sequence[Tensor]:
            shares = rows.tensor_split(_SHARES)
            found = self._pool.map(lambda share: gradients(loss, self._parameters, share), shares)
            return [sum(rest, first) / _SHARES for first, *rest in zip(*found, strict=True)]

        return mean


class GraphedGradients:
    """A step is over a thousand small kernels, which run faster than Python can launch them."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self._parameters, self._stream = parameters, torch.cuda.Stream()
        self._last: Any = None  # the latest graph, whose memory the next one takes over
        self._batch = 0

    def of(self, loss: Loss, batch: int) -> Callable[[Tensor], Sequence[Tensor]]:
        """For `batch` rows at a time. Each call overwrites the gradients that the last one gave."""
        chosen, graph = torch.arange(batch, device="cuda"), torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            if batch != self._batch:  # to compile, which cannot be done while capturing
                gradients(loss, self._parameters, chosen)
            graph.capture_begin(self._last.pool() if self._last else None)
            found = gradients(loss, self._parameters, chosen)
            graph.capture_end()
        torch.cuda.current_stream().wait_stream(self._stream)
        self._last, self._batch = graph, batch

        def replay(rows: Tensor) -> Sequence[Tensor]:
            chosen.copy_(rows)
            graph.replay()
            return found

        return replay


def gradients(loss: Loss, parameters: list[Tensor], rows: Tensor) -> Sequence[Tensor]:
    return torch.autograd.grad(loss(rows), parameters, materialize_grads=True)
