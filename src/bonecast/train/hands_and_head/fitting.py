"""The networks of `detection.hands_and_head.network` in PyTorch, and their training."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bonecast.detection.hands_and_head.network import (
    CONVOLUTIONS,
    CROWN,
    DEPTH_GAIN,
    ERROR,
    FACING,
    Layers,
    layer_shapes,
)
from bonecast.detection.hands_and_head.patches import EMPTY
from bonecast.train.hands_and_head.examples import Examples
from bonecast.train.optimisers import Optimisers, training_steps
from bonecast.train.torch_device import fastest_precision

BATCH = 256
_WEIGHT_DECAY = 0.03
# In a mirror, left and right swap. So the shoulders' direction keeps its x, and no other does.
_MIRRORED_CONTEXT = np.array([1, -1, -1, 1, 1], dtype=np.float32)
_MIRRORED_AXES = np.array([-1, 1, 1] * 2, dtype=np.float32)


class PatchNetwork(nn.Module):
    """Every layer is a matrix, as Muon and the kernels want it."""

    def __init__(self, part: str) -> None:
        super().__init__()
        *hidden, last = layer_shapes(part)
        self.hidden = nn.ModuleList(nn.Linear(*shape) for shape in hidden)
        self.output = nn.Linear(*last)
        for layer in self._layers()[:-1]:
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, depth: Tensor, context: Tensor) -> Tensor:
        is_there, layers = depth != EMPTY, self._layers()
        x = torch.stack([(depth * is_there).float() * DEPTH_GAIN, is_there.float()], dim=3)
        x = x.permute(0, 3, 1, 2)
        for layer, (size, stride, outputs) in zip(layers, CONVOLUTIONS, strict=False):
            weight = layer.weight.view(outputs, size, size, -1).permute(0, 3, 1, 2)
            x = functional.conv2d(x, weight, layer.bias, stride).relu_()
        x = torch.cat([x.permute(0, 2, 3, 1).flatten(1), context.to(x.dtype)], dim=1)
        for layer in layers[len(CONVOLUTIONS) : -1]:
            x = layer(x).relu_()
        return self.output(x).float()

    def export(self) -> Layers:
        stacks = (torch.vstack([layer.weight.T, layer.bias]) for layer in self._layers())
        return tuple(stack.numpy(force=True) for stack in stacks)

    def _layers(self) -> list[nn.Linear]:
        return [layer for layer in self.modules() if isinstance(layer, nn.Linear)]


def fit_network(
    part: str, examples: Examples, steps: int, seed: int, report: Callable[[int, int], None]
) -> PatchNetwork:
    """Learn to read a "hand" or the "head", from `steps` batches."""
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), PatchNetwork(part)
    optimisers = Optimisers(network, ("output",), _WEIGHT_DECAY)
    loss = _head_loss if part == "head" else functional.cross_entropy
    has_bfloat16 = fastest_precision(torch.device("cpu")) == torch.bfloat16
    order = np.empty(0, dtype=int)
    for _ in training_steps(optimisers, steps, 1, report):
        if len(order) < BATCH:
            order = rng.permutation(len(examples.depth))
        batch, order = Examples(*(column[order[:BATCH]] for column in examples)), order[BATCH:]
        depth, context, targets = map(torch.from_numpy, _half_mirrored(batch))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16):
            outputs = network(depth, context)
        loss(outputs, targets).backward()
    return network.eval()


def _half_mirrored(batch: Examples) -> Examples:
    depth, context, targets = batch
    depth[::2] = depth[::2, :, ::-1]
    context[::2] *= _MIRRORED_CONTEXT
    if targets.ndim == 2:
        targets[::2] *= _MIRRORED_AXES
    return batch


def _head_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """How far both axes are off, and how far off the network's estimate of the first is."""
    facing, crown = (
        (functional.normalize(outputs[:, axis]) - targets[:, axis]).norm(dim=1)
        for axis in (FACING, CROWN)
    )
    return (facing + 0.6 * crown + (outputs[:, ERROR] - facing.detach()).square()).mean()
