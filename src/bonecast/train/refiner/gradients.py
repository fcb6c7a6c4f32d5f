"""A batch's gradients: in shares on the CPU's cores, or as one CUDA graph on a GPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import torch
from torch import Tensor

Loss = Callable[[Tensor], Tensor]
"""The mean loss of some rows of a round."""

_SHARES = 4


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
