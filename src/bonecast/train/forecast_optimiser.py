"""The forecaster's Muon and Adam, apart from the assembler's so that each can be tuned alone."""

import torch

from bonecast.train.forecast_network import ForecastNetwork
from bonecast.train.optimiser import orthogonalise

_MUON_RATE, _ADAM_RATE, _DECAY = 0.012, 0.002, 0.015
_MOMENTUM, _SQUARE_MOMENTUM = 0.92, 0.99


class ForecastOptimiser:
    def __init__(self, network: ForecastNetwork) -> None:
        self._steps = 0
        self._state = [
            (p, p.ndim == 2 and "guesses" not in name, torch.zeros_like(p), torch.zeros_like(p))
            for name, p in network.named_parameters()
        ]

    @torch.no_grad()
    def step(self, pace: float) -> None:
        """Apply and clear the gradients, at `pace` times the full learning rate."""
        self._steps += 1
        warmth = 1 - _SQUARE_MOMENTUM**self._steps
        for weights, is_hidden, mean, square in self._state:
            gradient, weights.grad = weights.grad, None
            mean.lerp_(gradient, 1 - _MOMENTUM)
            if is_hidden:
                gain = max(1, weights.shape[0] / weights.shape[1]) ** 0.5
                direction = orthogonalise(gradient.lerp_(mean, _MOMENTUM))
                weights.mul_(1 - pace * _MUON_RATE * _DECAY)
                weights.add_(direction, alpha=-pace * _MUON_RATE * gain)
            else:
                size = (square.lerp_(gradient**2, 1 - _SQUARE_MOMENTUM) / warmth).sqrt() + 1e-8
                weights.addcdiv_(mean, size, value=-pace * _ADAM_RATE)
