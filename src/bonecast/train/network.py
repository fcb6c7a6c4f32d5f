"""The assembler in PyTorch: the version that learns, and the reference for `pose.assembler`."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bonecast.pose import assembler
from bonecast.pose.assembler import CELL_COLUMNS, CELL_ROWS, LAYER_SIZES
from bonecast.pose.evidence import GRID_HEIGHT, GRID_WIDTH, MODES, PATCH
from bonecast.skeleton import JOINT_COUNT

OUTPUT_LAYERS = ("screen_out", "verdict", "guesses")
_RESIDUAL_LAYERS = ("fine", "middle", "first_out", "second_out", "context", "informed")


class Answer(NamedTuple):
    screen: Tensor  # logits, like presence and confidence
    presence: Tensor
    joints: Tensor
    confidence: Tensor


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleDict({name: nn.Linear(*size) for name, size in LAYER_SIZES.items()})
        for name, layer in self.layers.items():
            gain = 0.05 if name in OUTPUT_LAYERS else 0.3 if name in _RESIDUAL_LAYERS else 1.0
            nn.init.normal_(layer.weight, std=gain / layer.in_features**0.5)
            nn.init.zeros_(layer.bias)
        self._channels = torch.from_numpy(assembler.DEPTH_CHANNELS)
        self._pooling = torch.eye(3)[:, [0, 2]].repeat(PATCH * PATCH, 1) / PATCH**2
        self._anchors = torch.from_numpy(assembler.ANCHORS)

    def forward(
        self, summary: Tensor, modes: Tensor, crop: Tensor, grid: Tensor, people: int
    ) -> Answer:
        """Only the first `people` rows get joints and confidences, which saves time."""
        layers, count = self.layers, len(summary)
        working = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        patches = crop.view(count, GRID_HEIGHT, PATCH, GRID_WIDTH, PATCH).transpose(2, 3).int()
        depth = functional.embedding(patches, self._channels.to(working)).flatten(3)
        fine = layers["stem"](torch.cat([depth, grid.to(working) / 64], dim=3))
        glance = (depth @ self._pooling.to(working)).flatten(1)
        screen = layers["screen_in"](torch.cat([summary, glance], dim=1))
        screen = layers["screen_out"](layers["screen_hidden"](screen.relu()).relu()).float()
        fine = fine + self._convolve("fine", fine)
        middle = self._convolve("to_middle", fine, stride=2)
        middle = middle + self._convolve("middle", middle)
        coarse = self._convolve("to_coarse", middle, stride=2)

        trunk = layers["from_image"](coarse.relu().flatten(1))
        trunk = trunk + layers["from_modes"](modes.flatten(1)) + layers["from_summary"](summary)
        trunk = trunk + layers["first_out"](layers["first_in"](trunk).relu())
        trunk = (trunk + layers["second_out"](layers["second_in"](trunk).relu())).relu()
        verdict = layers["verdict"](trunk).float()

        blocks = (people, CELL_ROWS // 2, 2, CELL_COLUMNS // 2, 2, middle.shape[3])
        context = layers["context"](trunk[:people]).view(*blocks[:2], 1, blocks[3], 1, blocks[5])
        middle = (middle[:people].reshape(blocks) + context).view(people, *middle.shape[1:])
        middle = middle + self._convolve("informed", middle)
        guesses = layers["guesses"](middle.relu()).flatten(1, 2)
        confidence, mode_scores = verdict[:people, 1:].tensor_split([JOINT_COUNT], dim=1)
        joints, trust = self._blend(guesses, mode_scores, modes[:people], summary[:people, -1])
        return Answer(screen[:, 0], verdict[:, 0], joints, confidence + trust)

    def export(self) -> dict[str, np.ndarray]:
        """Each layer as `(inputs + 1, outputs)`, with the bias last."""
        return {
            name: torch.cat([layer.weight.T, layer.bias[None]]).detach().contiguous().numpy()
            for name, layer in self.layers.items()
        }

    def _convolve(self, name: str, image: Tensor, stride: int = 1) -> Tensor:
        """Rectify, then a 3x3 convolution, on `(count, height, width, channels)`."""
        layer = self.layers[name]
        weight = layer.weight.view(layer.out_features, 3, 3, -1).permute(0, 3, 1, 2)
        image = image.relu().permute(0, 3, 1, 2)
        return functional.conv2d(image, weight, layer.bias, stride, padding=1).permute(0, 2, 3, 1)

    def _blend(
        self, guesses: Tensor, mode_scores: Tensor, modes: Tensor, per_distance: Tensor
    ) -> tuple[Tensor, Tensor]:
        planes = guesses.transpose(1, 2)[:, : 5 * JOINT_COUNT].float().contiguous()
        scores, across, down, behind, trust = planes.split(JOINT_COUNT, dim=1)
        mode_scores = mode_scores.reshape(len(modes), JOINT_COUNT, MODES) + assembler.MODE_BONUS
        mode_scores = mode_scores.masked_fill(modes[..., 3] <= 0, -1e4)
        weights = torch.cat([scores, mode_scores], dim=2).softmax(dim=2)
        of_cells, of_modes = weights.split([len(self._anchors), MODES], dim=2)
        behind = behind * assembler.OFFSET_SCALE
        in_perspective = of_cells * (1 + behind * per_distance[:, None, None])
        x, y = (
            (in_perspective * (anchor + assembler.OFFSET_SCALE * offset)).sum(dim=2)
            for anchor, offset in zip(self._anchors.T.contiguous(), (across, down), strict=True)
        )
        joints = torch.stack([x, y, (of_cells * behind).sum(dim=2)], dim=2)
        joints = joints + (of_modes[..., None] * modes[..., :3]).sum(dim=2)
        return joints, (of_cells.detach() * trust).sum(dim=2)
