"""Muon (Jordan et al. 2024) for hidden weight matrices, and Adam for all other parameters."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_MUON_RATE, _ADAM_RATE = 0.012, 0.002
_MOMENTUM, _SQUARE_MOMENTUM = 0.92, 0.99


class Optimisers:
    """Both optimisers for one network.

    Args:
        output_layers: How the names of the output layers' parameters start. They get Adam.
        weight_decay: For the hidden weights only.
        precision: Of Muon's products.
    """

    def __init__(
        self,
        network: nn.Module,
        output_layers: tuple[str, ...],
        weight_decay: float,
        precision: torch.dtype = torch.float32,
    ) -> None:
        self._network, named = network, dict(network.named_parameters())
        matrices = [n for n in named if n.endswith("weight") and named[n].ndim > 1]
        hidden = [n for n in matrices if not n.startswith(output_layers)]
        rest = [n for n in named if n not in hidden]
        muon = Muon([(n, named[n]) for n in hidden], _MUON_RATE, weight_decay, _MOMENTUM)
        muon.precision = precision
        adam = torch.optim.Adam(
            [(n, named[n]) for n in rest], _ADAM_RATE, (_MOMENTUM, _SQUARE_MOMENTUM)
        )
        self._optimisers = muon, adam

    def step(self, lr_multiplier: float) -> None:
        """Apply each parameter's `grad` at that share of the full learning rates, and clear it."""
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = lr_multiplier * optimiser.defaults["lr"]
            optimiser.step()
            optimiser.zero_grad()

    def state_arrays(self) -> dict[str, np.ndarray]:
        """A checkpoint for `write_arrays`: the weights by name, and their state as `name:key`."""
        tensors = dict(self._network.state_dict())
        for optimiser in self._optimisers:
            names = optimiser.param_groups[0]["param_names"]
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{names[index]}:{key}": value for key, value in state.items()}
        return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go back to what `state_arrays` gave. Raises `KeyError` if a weight is missing."""
        weights = {name: torch.tensor(arrays[name]) for name in self._network.state_dict()}
        self._network.load_state_dict(weights)
        for optimiser in self._optimisers:
            saved = optimiser.state_dict() | {"state": {}}
            for index, name in enumerate(optimiser.param_groups[0]["param_names"]):
                saved["state"][index] = {
                    key.removeprefix(f"{name}:"): torch.tensor(array)
                    for key, array in arrays.items()
                    if key.startswith(f"{name}:")
                }
            optimiser.load_state_dict(saved)


class Muon(torch.optim.Optimizer):
    """Muon for matrices and convolutions, with the Newton-Schulz iteration in any `precision`.

    PyTorch's own takes only matrices, and always uses bfloat16, which took 17 times as long on an
    AVX2 processor.
    """

    precision = torch.float32

    def __init__(self, named: list[tuple[str, Any]], lr: float, decay: float, momentum: float):
        super().__init__(named, {"lr": lr, "weight_decay": decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike: defaultdict[tuple[int, ...], list[Tensor]] = defaultdict(list)
            for weights in (p for p in group["params"] if p.grad is not None):
                alike[tuple(sorted((len(weights), weights[0].numel())))].append(weights)
            for matrices in alike.values():
                self._step(matrices, group["lr"], group["momentum"], group["weight_decay"])

    def _step(self, matrices: list[Tensor], rate: float, momentum: float, decay: float) -> None:
        """For those of one shape or its transpose together, which spares a GPU many launches."""
        for weights in (m for m in matrices if not self.state[m]):
            self.state[weights]["momentum_buffer"] = torch.zeros_like(weights)
        means = [self.state[weights]["momentum_buffer"] for weights in matrices]
        gradients: list[Any] = [weights.grad for weights in matrices]
        torch._foreach_lerp_(means, gradients, 1 - momentum)
        ahead = [m.flatten(1) for m in torch._foreach_lerp(gradients, means, momentum)]
        wide = torch.stack([m.T if len(m) > m.shape[1] else m for m in ahead])
        directions = _orthogonalise(wide.to(self.precision)).float()
        torch._foreach_mul_(matrices, 1 - rate * decay)
        for weights, direction in zip(matrices, directions, strict=True):
            tallness = len(weights) / weights[0].numel()
            step = direction.T if tallness > 1 else direction
            weights.add_(step.reshape(weights.shape), alpha=-rate * max(1, tallness) ** 0.5)


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Push wide matrices' singular values towards 1 with Muon's quintic Newton-Schulz iteration."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def training_steps(
    optimisers: Optimisers, steps: int, peak: float, report: Callable[[int, int], None]
) -> Iterator[int]:
    """Count the steps of a fit. Each applies the gradients that the loop's body has left.

    The learning rates warm up to their `peak` share, and then fall to nothing.
    """
    torch.set_num_threads(1)  # the result then does not depend on the number of cores
    for step in range(steps):
        yield step
        optimisers.step(peak * min((step + 1) / 30, 1, 1.3 * (1 - step / steps)))
        report(step + 1, steps)
