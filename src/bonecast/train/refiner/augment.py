"""Vary the refiner's examples, so that each pass over them shows it something new."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from bonecast.detection.candidates import INVERSE_DISTANCE
from bonecast.detection.glimpses import CHEST_CODE, EMPTY, UNSEEN
from bonecast.scene.skeleton import JOINTS, PARTS, mirror_order
from bonecast.train.refiner.examples import COLUMNS, LEFT, PIXEL, ROWS, TOP
from bonecast.train.refiner.inputs import Inputs
from bonecast.train.torch_device import constant, fused

_ROLL, _GROWTH = math.radians(4), 0.035  # standard deviations
JOINT_TWINS = constant(np.array(mirror_order(JOINTS)))
_SUMMARY_TWINS = constant(np.array([*mirror_order(PARTS), INVERSE_DISTANCE]))


def random_warps(count: int, device: torch.device) -> Tensor:
    """`(count, 2, 2)`: each turns and scales a little, and half of them mirror."""
    growth, roll, side = torch.randn(3, count, device=device)
    cos, sin = (_ROLL * roll).cos(), (_ROLL * roll).sin()
    signs = torch.where(side < 0, -1, 1)
    turns = torch.stack([signs * cos, -signs * sin, sin, cos], dim=1).view(-1, 2, 2)
    return turns * (_GROWTH * growth).exp()[:, None, None]


def warped(
    warps: Tensor, summaries: Tensor, modes: Tensor, crops: Tensor, joints: Tensor
) -> tuple[Inputs, Tensor]:
    """The inputs and joints of scenes whose x and y were multiplied by `warps`.

    Depth is scaled alike. The other arguments are the fields of `Examples`.
    """
    areas = warps[:, 0, 0] * warps[:, 1, 1] - warps[:, 0, 1] * warps[:, 1, 0]
    scales, mirrored = areas.abs().sqrt()[:, None], areas < 0

    def moved(points: Tensor) -> Tensor:
        flat = sided(points, mirrored, JOINT_TWINS(warps.device)).flatten(1, -2).float()
        across = flat[..., :1] * warps[:, None, :, 0] + flat[..., 1:2] * warps[:, None, :, 1]
        fields = [across, flat[..., 2:3] * scales[:, None], flat[..., 3:]]
        return torch.cat(fields, dim=2).view(points.shape)

    summaries = sided(summaries, mirrored, _SUMMARY_TWINS(warps.device)).float()
    summaries[:, INVERSE_DISTANCE] /= scales[:, 0]
    return Inputs(partial(read_crops, crops, warps), summaries, moved(modes)), moved(joints)


def sided(values: Tensor, mirrored: Tensor, twins: Tensor) -> Tensor:
    """`(examples, len(twins), ...)`, with the sides of the `mirrored` examples swapped."""
    return torch.where(mirrored.view(-1, *[1] * (values.dim() - 1)), values[:, twins], values)


def read_crops(crops: Tensor, warps: Tensor, rows: Tensor, points: Tensor) -> Tensor:
    """`Inputs.read_codes`, in warped crops. Beyond a crop, its edge repeats."""
    return _read_crops(crops.flatten(1).index_select(0, rows), warps[rows], points)


@fused
def _read_crops(crops: Tensor, warps: Tensor, points: Tensor) -> Tensor:
    squared = warps[:, 0].square().sum(dim=1, keepdim=True)
    back, (across, down) = warps[..., None] / (PIXEL * squared[..., None, None]), points.unbind(1)
    columns = (back[:, 0, 0] * across + back[:, 1, 0] * down - LEFT / PIXEL).clamp(0, COLUMNS - 1)
    rows = (back[:, 0, 1] * across + back[:, 1, 1] * down - TOP / PIXEL).clamp(0, ROWS - 1)
    codes = crops.gather(1, (rows.int() * COLUMNS + columns.int()).long()).int()
    scaled = (CHEST_CODE + 0.5 + squared.sqrt() * (codes - CHEST_CODE)).clamp(1, EMPTY).int()
    return torch.where((codes == UNSEEN) | (codes == EMPTY), codes, scaled)
