"""The refiner and the follower in PyTorch: what learns, and the reference for `pose.refiner`."""

from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bonecast.core.skeleton import JOINT_COUNT
from bonecast.pose import config as layout
from bonecast.pose.config import HEAD_SIZE, HEADS, RefinerConfig
from bonecast.pose.glimpses import SIGNS
from bonecast.pose.refiner import Refiner
from bonecast.train.torch_device import to_device

OUTPUT_LAYERS = ("prefilter_head", "head")
_GAINS = {"prefilter_head": 0.05, "head": 0.05, "context": 0.3, "out_proj": 0.3, "fc2": 0.3}
# Biases are stored this much smaller, so that Adam moves them about as fast as Muon does the rest.
_BIAS_GAIN, _ATTENTION_BIAS_GAIN = 6.0, 10.0
_MIN_SCORE = 0.025
_STEP = np.column_stack([SIGNS, SIGNS**2, SIGNS**2]) * layout.STEP_SCALE


class Inputs(Protocol):
    """What the network reads of a batch of examples. See `pose.glimpses`."""

    @property
    def modes(self) -> np.ndarray:
        """`(examples, 20, MODES, 4)`. Each joint starts at its first."""

    def coarse_patches(self) -> np.ndarray:
        """`(examples, PREFILTER_SIZE)`."""

    def glimpses(self, rows: np.ndarray, joints: np.ndarray, spacing: float) -> np.ndarray:
        """`(rows, 20, GLIMPSE_SIZE)`, around the `joints` of those `rows`."""


class StageOutput(NamedTuple):
    """One stage's results, for the examples that got as far."""

    rows: np.ndarray  # (examples,): their indices in the batch
    score: Tensor  # (examples,) logits of being a person
    joints: Tensor  # (examples, 20, 3) metres
    confidence: Tensor  # (examples, 20) logits


class _Layer(nn.Module):
    def __init__(self, name: str, rows: int, outputs: int) -> None:
        super().__init__()
        biases = 1 if name.startswith(("prefilter", "context")) else JOINT_COUNT
        spread = _GAINS.get(name, 1.0) / (rows - biases) ** 0.5
        self.weight = nn.Parameter(torch.randn(outputs, rows - biases) * spread)
        self.bias = nn.Parameter(torch.randn(biases, outputs) * 0.05 * (name == "embed"))

    def forward(self, inputs: Tensor) -> Tensor:
        """In the precision of the `inputs`."""
        weight, bias = self.weight.to(inputs.dtype), (_BIAS_GAIN * self.bias).to(inputs.dtype)
        return functional.linear(inputs, weight).add_(bias)

    def export(self) -> Tensor:
        return torch.cat([self.weight.T, _BIAS_GAIN * self.bias])

    def restore(self, exported: Tensor) -> None:
        self.weight.copy_(exported[: -len(self.bias)].T)
        self.bias.copy_(exported[-len(self.bias) :] / _BIAS_GAIN)


class Network(nn.Module):
    """A refiner or a follower with random weights. `of` gives it a trained one's.

    Attributes:
        precision: Of the tokens and their products. Weights, attention and heads stay float32.
    """

    def __init__(self, config: RefinerConfig) -> None:
        super().__init__()
        self.precision = torch.float32
        self.config, shapes = config, config.layer_shapes()
        self.attention_bias = nn.Parameter(torch.zeros(shapes.pop("attention_bias")))
        self.layers = {
            name: [_Layer(name, *shape[-2:]) for _ in range(int(np.prod(shape[:-2])))]
            for name, shape in shapes.items()
        }
        for name, layers in self.layers.items():
            self.add_module(name, nn.ModuleList(layers))

    @classmethod
    @torch.no_grad()
    def of(cls, trained: Refiner) -> Self:
        """With the weights of a `trained` one: the inverse of `export`."""
        network = cls(trained.config)
        arrays = {name: torch.tensor(array).float() for name, array in trained.layers.items()}
        network.attention_bias.copy_(arrays["attention_bias"] / _ATTENTION_BIAS_GAIN)
        for name, layers in network.layers.items():
            stacked = arrays[name].view(-1, *arrays[name].shape[-2:])
            for layer, exported in zip(layers, stacked, strict=True):
                layer.restore(exported)
        return network

    @property
    def device(self) -> torch.device:
        return self.attention_bias.device

    def forward(
        self, inputs: Inputs, wanted: np.ndarray, sure_good_joints: float | None = None
    ) -> tuple[Tensor, list[StageOutput]]:
        """The prefilter's logits and each stage's output.

        To save time, examples that are not `wanted` drop out well below the score at which
        tracking would drop them. Inputs are made on the CPU, so each stage waits for the last.

        Args:
            sure_good_joints: For the follower. Every example gets its usual stages, and those
                whose confidences sum to this get no more.
        """
        layers, tensor = self.layers, partial(to_device, device=self.device)
        hidden = layers["prefilter_fc1"][0](tensor(inputs.coarse_patches())).relu()
        hidden = layers["prefilter_fc2"][0](hidden).relu()
        prefilter = logits = layers["prefilter_head"][0](hidden)[:, 0]
        x = layers["context"][0](hidden)[:, None].to(self.precision)
        rows, joints = np.arange(len(wanted)), tensor(inputs.modes[:, :, 0, :3].copy())
        outputs: list[StageOutput] = []
        blocks, step = iter(range(len(self.attention_bias))), tensor(_STEP)
        for stage, spacing in enumerate(self.config.spacings):
            kept = wanted[rows] | (logits.sigmoid() > _MIN_SCORE).numpy(force=True)
            if sure_good_joints is not None and stage < layout.USUAL_STAGES:
                kept[:] = True
            elif sure_good_joints is not None:
                good_joints = outputs[-1].confidence.sigmoid().sum(dim=1)
                kept &= good_joints.numpy(force=True) < sure_good_joints
            if not kept.all():
                places = tensor(kept.nonzero()[0])
                rows, joints, x = rows[kept], joints[places], x.index_select(0, places)
            glimpses = inputs.glimpses(rows, joints.numpy(force=True), spacing)
            x = layers["embed"][stage](tensor(glimpses).to(self.precision)).add_(x)
            for _ in range(self.config.blocks[stage]):
                x = self._block(next(blocks), x)
            head = layers["head"][stage](_layer_norm(x.float()))
            joints = joints + head[..., :3] * step
            logits = head[..., layout.PERSON_SCORE].mean(dim=1)
            outputs.append(StageOutput(rows, logits, joints, head[..., layout.CONFIDENCE]))
        return prefilter, outputs

    def export(self) -> dict[str, np.ndarray]:
        """The layers in the shapes of `RefinerConfig.layer_shapes`."""
        shapes, exported = (
            self.config.layer_shapes(),
            {"attention_bias": _ATTENTION_BIAS_GAIN * self.attention_bias},
        )
        for name, layers in self.layers.items():
            exported[name] = torch.stack([layer.export() for layer in layers]).view(shapes[name])
        return {name: layer.numpy(force=True) for name, layer in exported.items()}

    def _block(self, block: int, x: Tensor) -> Tensor:
        """`nn.transformer.transformer_block`, on `(examples, joints, width)`."""
        qkv, out_proj, fc1, fc2 = (self.layers[n][block] for n in ("qkv", "out_proj", "fc1", "fc2"))
        projected = qkv(_layer_norm(x)).view(len(x), JOINT_COUNT, 3, HEADS, HEAD_SIZE)
        queries, keys, values = _as(projected.permute(2, 0, 3, 1, 4), torch.float32)
        bias = _ATTENTION_BIAS_GAIN * self.attention_bias[block].view(HEADS, JOINT_COUNT, -1)
        mixed = torch.add(bias, queries @ keys.mT, alpha=HEAD_SIZE**-0.5).softmax(3) @ values
        x = out_proj(_as(mixed.transpose(1, 2), x.dtype).flatten(2)).add_(x)
        return fc2(fc1(_layer_norm(x)).relu_()).add_(x)


def _as(x: Tensor, dtype: torch.dtype) -> Tensor:
    """A contiguous copy, made in one pass."""
    return x.to(dtype, memory_format=torch.contiguous_format, copy=True)


def _layer_norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])
