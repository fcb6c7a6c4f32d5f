"""What the networks read of their examples: `detection.glimpses` in PyTorch, for whole batches.

The refiner's examples are warped first, so that each pass over them shows it something new.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from bonecast.detection import glimpses
from bonecast.detection.candidates import INVERSE_DISTANCE
from bonecast.detection.glimpses import CHEST_CODE, CODE_STEP, EMPTY, SIGNS, UNSEEN
from bonecast.detection.mean_shift import WEIGHT, XYZ
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, PARTS, mirror_order
from bonecast.train.refiner.examples import COLUMNS, LEFT, PIXEL, ROWS, TOP
from bonecast.train.torch_device import constant, fused

FLIPS = constant(np.column_stack([SIGNS, SIGNS**2, SIGNS**2]))
"""`(20, 3)`: times a vector of each joint's, mirrors those of the right side."""
_COARSE_PATCH, _PATTERN = constant(glimpses.COARSE_PATCH), constant(glimpses.PATTERN)
_CHANNELS, _OTHERS = constant(glimpses.CHANNELS), constant(glimpses.OTHER_JOINTS)

_ROLL, _GROWTH = math.radians(4), 0.035  # standard deviations
JOINT_TWINS = constant(np.array(mirror_order(JOINTS)))
_SUMMARY_TWINS = constant(np.array([*mirror_order(PARTS), INVERSE_DISTANCE]))


class Inputs(NamedTuple):
    """The examples of a whole round, of which a batch is some `rows`.

    Attributes:
        read_codes: `glimpses.read_codes` for some rows, at points `(rows, 2, count)`.
    """

    read_codes: Callable[[Tensor, Tensor], Tensor]
    summaries: Tensor  # (examples, SUMMARY_SIZE)
    modes: Tensor  # (examples, 20, MODES, 4); each joint starts at its first

    def coarse_patches(self, rows: Tensor) -> Tensor:
        """`(rows, PREFILTER_SIZE)`."""
        points = _COARSE_PATCH(rows.device).repeat(len(rows), 1, 1)
        with torch.no_grad():  # so not fused, which would compile the readers for another shape
            codes = self.read_codes(rows, points)
        channels = embedding(_channel_rows(codes, CHEST_CODE), _CHANNELS(rows.device))
        pairs = torch.stack([channels[..., 0] - channels[..., 3], channels[..., 3]], dim=2)
        return torch.cat([self.summaries[rows], pairs.flatten(1)], dim=1)

    def glimpses(self, rows: Tensor, joints: Tensor, spacing: float, dtype: torch.dtype) -> Tensor:
        """`(rows, 20, GLIMPSE_SIZE)`, around the `joints` of those `rows`."""
        inverse_distances, flips = self.summaries[rows, INVERSE_DISTANCE], FLIPS(rows.device)
        offsets = spacing * flips.T[:2, :, None] * _PATTERN(rows.device)[:, None]
        codes = self.read_codes(rows, _glimpse_points(joints, inverse_distances, offsets))
        tables = (_CHANNELS(rows.device).to(dtype), _OTHERS(rows.device), flips)
        return _encoded(codes, joints, self.modes[rows], inverse_distances, *tables)


@fused
def _glimpse_points(joints: Tensor, inverse_distances: Tensor, offsets: Tensor) -> Tensor:
    """`(examples, 2, 20 * POINTS)`, from `offsets` `(2, 20, POINTS)` in metres."""
    shrink = 1 / (1 + joints[..., 2] * inverse_distances[:, None]).clamp(min=0.2)
    centres = joints.mT[:, :2].contiguous()
    return ((centres[..., None] + offsets) * shrink[:, None, :, None]).flatten(2)


@fused
def _encoded(
    codes: Tensor,
    joints: Tensor,
    modes: Tensor,
    inverse_distances: Tensor,
    channels: Tensor,
    others: Tensor,
    flips: Tensor,
) -> Tensor:
    levels = (joints[..., 2:] / CODE_STEP + CHEST_CODE + 0.5).clamp(0, EMPTY).int()
    depth = embedding(_channel_rows(codes.unflatten(1, (JOINT_COUNT, -1)), levels), channels)
    gaps = (joints[:, others] - joints[:, :, None]) * flips[:, None]
    gaps = gaps * (2.5 / (1 + gaps.norm(dim=3, keepdim=True)))
    leads, densities = (modes[..., XYZ] - joints[:, :, None]) * flips[:, None], modes[..., WEIGHT:]
    leads = leads * (6 * (densities > 0) / (1 + 3 * leads.norm(dim=3, keepdim=True)))
    nearness = 2 * inverse_distances[:, None, None].expand(-1, JOINT_COUNT, 1)
    parts = (depth, gaps, torch.cat([leads, densities], dim=3), joints * flips, nearness)
    return torch.cat([part.flatten(2).to(channels.dtype) for part in parts], dim=2)


def _channel_rows(codes: Tensor, levels: Tensor | int) -> Tensor:
    rows = codes - (levels - EMPTY)
    return rows.masked_fill_(codes == EMPTY, 2 * EMPTY).masked_fill_(codes == UNSEEN, 0)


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
