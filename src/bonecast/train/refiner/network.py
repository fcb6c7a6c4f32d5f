"""The refiner and the follower in PyTorch: what learns, and the kernels' reference."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bonecast.detection import config as layout
from bonecast.detection.config import HEAD_SIZE, HEADS, RefinerConfig
from bonecast.detection.refiner import Refiner
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.train.descent import Fitted
from bonecast.train.refiner.inputs import FLIPS, Inputs
from bonecast.train.torch_device import fused

_GAINS = {"prefilter_head": 0.05, "head": 0.05, "context": 0.3, "out_proj": 0.3, "fc2": 0.3}
# Biases are stored this much smaller, so that Adam moves them about as fast as Muon does the rest.
_BIAS_GAIN, _ATTENTION_BIAS_GAIN = 6.0, 10.0
_MIN_SCORE = 0.025


class StageOutput(NamedTuple):
    """One stage's results."""

    rows: Tensor  # (examples,): their indices in the `Inputs`
    kept: Tensor  # (examples,): whether each got as far. A CPU leaves the others out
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


class Network(Fitted):
    """A refiner or a follower with random weights. `of` gives it a trained one's.

    Attributes:
        precision: Of the tokens and their products. Weights and heads stay float32.
    """

    output_layers = ("prefilter_head", "head")

    def __init__(self, config: RefinerConfig) -> None:
        super().__init__()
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
        self, inputs: Inputs, rows: Tensor, wanted: Tensor, sure_good_joints: float | None = None
    ) -> tuple[Tensor, list[StageOutput]]:
        """The prefilter's logits and each stage's output, for some `rows` of the `inputs`.

        Examples that are not `wanted`, which has a flag for each of the `inputs`, drop out well
        below the score at which tracking would drop them. A GPU only marks them, since its CUDA
        graph needs fixed shapes.

        Args:
            sure_good_joints: For the follower. Every example gets its usual stages, and those
                whose confidences sum to this get no more.
        """
        layers, kept = self.layers, torch.ones_like(rows, dtype=torch.bool)
        hidden = layers["prefilter_fc1"][0](inputs.coarse_patches(rows)).relu()
        hidden = layers["prefilter_fc2"][0](hidden).relu()
        prefilter = logits = layers["prefilter_head"][0](hidden)[:, 0]
        x = layers["context"][0](hidden)[:, None].to(self.precision).repeat(1, JOINT_COUNT, 1)
        joints, outputs = inputs.modes[rows, :, 0, :3].contiguous(), list[StageOutput]()
        blocks = iter(range(len(self.attention_bias)))
        for stage, spacing in enumerate(self.config.spacings):
            if sure_good_joints is None or stage >= layout.USUAL_STAGES:
                kept = kept & (wanted[rows] | (logits.sigmoid() > _MIN_SCORE))
                if sure_good_joints is not None:
                    kept = kept & (outputs[-1].confidence.sigmoid().sum(dim=1) < sure_good_joints)
                if kept.is_cpu and not kept.all():
                    places = kept.nonzero()[:, 0]
                    rows, joints, x, kept = (
                        t.index_select(0, places) for t in (rows, joints, x, kept)
                    )
            glimpses = inputs.glimpses(rows, joints.detach(), spacing, self.precision)
            x = _embedded(x, glimpses, layers["embed"][stage])
            for _ in range(self.config.blocks[stage]):
                block = next(blocks)
                own = (layers[name][block] for name in ("qkv", "out_proj", "fc1", "fc2"))
                x = _block(x, self.attention_bias[block], *own)
            head = _head(x, layers["head"][stage])
            joints = joints + layout.STEP_SCALE * head[..., :3] * FLIPS(rows.device)
            logits = head[..., layout.PERSON_SCORE].mean(dim=1)
            outputs.append(StageOutput(rows, kept, logits, joints, head[..., layout.CONFIDENCE]))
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


@fused
def _embedded(x: Tensor, glimpses: Tensor, embed: _Layer) -> Tensor:
    return embed(glimpses).add_(x)


@fused
def _block(
    x: Tensor, attention_bias: Tensor, qkv: _Layer, out_proj: _Layer, fc1: _Layer, fc2: _Layer
) -> Tensor:
    """`nn.transformer.transformer_block`, on `(examples, joints, width)`."""
    projected = qkv(_layer_norm(x)).view(len(x), JOINT_COUNT, 3, HEADS, HEAD_SIZE)
    bias = _ATTENTION_BIAS_GAIN * attention_bias.view(1, HEADS, JOINT_COUNT, -1)
    mixed = _attention(projected.permute(2, 0, 3, 1, 4), bias)
    x = out_proj(_as(mixed.transpose(1, 2), x.dtype).flatten(2)).add_(x)
    return fc2(fc1(_layer_norm(x)).relu_()).add_(x)


def _attention(projected: Tensor, bias: Tensor) -> Tensor:
    """PyTorch's own saves a GPU a third of each step, and has no fast gradient on a CPU."""
    if projected.is_cuda:
        queries, keys, values = projected.unbind()
        mask = bias.to(projected.dtype).expand(len(queries), -1, -1, -1)
        return functional.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)
    queries, keys, values = _as(projected, torch.float32)
    return torch.add(bias, queries @ keys.mT, alpha=HEAD_SIZE**-0.5).softmax(3) @ values


@fused
def _head(x: Tensor, head: _Layer) -> Tensor:
    return head(_layer_norm(x.float()))


def _as(x: Tensor, dtype: torch.dtype) -> Tensor:
    """A contiguous copy, made in one pass."""
    return x.to(dtype, memory_format=torch.contiguous_format, copy=True)


def _layer_norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])
