"""Examples as the follower sees them: `detection.follower`'s views in PyTorch, many at once."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from bonecast.detection.candidates import INVERSE_DISTANCE, SUMMARY_SIZE
from bonecast.detection.follower import LEAST_WEIGHT, LONG_AXIS, NEAREST_CHEST, SURE_WEIGHT
from bonecast.detection.forest.working_image import FOCAL, HOLE, OUTSIDE
from bonecast.detection.glimpses import CHEST_CODE, CODE_STEP, EMPTY, UNSEEN
from bonecast.detection.joint_votes import MODES
from bonecast.detection.mean_shift import WEIGHT, XYZ
from bonecast.scene.skeleton import CHEST, JOINT_COUNT
from bonecast.train.refiner.inputs import JOINT_TWINS, Inputs, sided
from bonecast.train.torch_device import constant, fused

_LONG_AXIS = constant(LONG_AXIS.astype(np.float32))


class BodyViews:
    """A view of each example, which looks at the pose that it starts from.

    Args:
        images: The `pixels`, `starts` and `cameras` of `Examples`.
        positions, confidence: `(n, 20, 3)` metres in the camera's axes, and `(n, 20)`.
        mirrored: `(n,)`, whether to show each as in a mirror.
    """

    def __init__(
        self, images: tuple[Tensor, ...], positions: Tensor, confidence: Tensor, mirrored: Tensor
    ) -> None:
        positions = positions.clone()
        positions[..., 2] += (NEAREST_CHEST - positions[:, CHEST, 2:]).clamp(min=0)
        self._images, self._mirrored, self._chests = images, mirrored, positions[:, CHEST, None]
        self._rotations, self._distances = _rotations(positions), self._chests.norm(dim=2)
        self._rotations[:, 0] *= torch.where(mirrored, -1, 1)[:, None]
        self._summaries = positions.new_zeros(len(positions), SUMMARY_SIZE)
        self._summaries[:, INVERSE_DISTANCE] = 1 / self._distances[:, 0]
        self._modes = positions.new_zeros(len(positions), JOINT_COUNT, MODES, 4)
        self._modes[:, :, 0, XYZ] = self.to_view(positions)
        self._modes[:, :, 0, WEIGHT] = LEAST_WEIGHT + SURE_WEIGHT * self.sided(confidence)

    @property
    def inputs(self) -> Inputs:
        return Inputs(self._read_codes, self._summaries, self._modes)

    def sided(self, values: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """`(rows, 20, ...)` with the sides of the mirrored examples swapped, or swapped back."""
        return sided(values, self._mirrored[rows], JOINT_TWINS(values.device))

    def to_view(self, positions: Tensor) -> Tensor:
        return (self.sided(positions) - self._chests) @ self._rotations.mT

    def from_view(self, joints: Tensor, rows: Tensor) -> Tensor:
        return self.sided(joints @ self._rotations[rows] + self._chests[rows], rows)

    def _read_codes(self, rows: Tensor, points: Tensor) -> Tensor:
        (pixels, starts, cameras), distances = self._images, self._distances[rows]
        indices, steps = _pixels_at(
            points, self._rotations[rows], distances, starts[rows], cameras[rows]
        )
        return _codes(pixels.take(indices), steps, distances)


def _rotations(positions: Tensor) -> Tensor:
    """`(n, 3, 3)`: those of `detection.follower.body_view`."""
    ahead = normalize(positions[:, CHEST], dim=1)
    x, y, z = ahead.unbind(1)
    level_down = normalize(torch.stack([-x * y, x * x + z * z, -z * y], dim=1), dim=1)
    axis = (_LONG_AXIS(positions.device)[:, None] * positions).sum(dim=1) + 1e-6 * level_down
    across = normalize(torch.linalg.cross(axis, ahead), dim=1)
    return torch.stack([across, torch.linalg.cross(ahead, across), ahead], dim=1)


@fused
def _pixels_at(
    points: Tensor, rotations: Tensor, distances: Tensor, starts: Tensor, cameras: Tensor
) -> tuple[Tensor, Tensor]:
    """Each point's index in `pixels`, and the steps of its code for each millimetre there."""
    (across, down), (width, height, cx, cy) = points.unbind(1), cameras[..., None].unbind(1)
    x, y, z = (
        column[:, :1] * across + column[:, 1:2] * down + column[:, 2:] * distances
        for column in rotations.unbind(2)
    )
    per_z = 1 / z.clamp(min=1e-3)
    columns = (cx + 0.5 + FOCAL * x * per_z).clamp(min=0).minimum(width - 1).int()
    rows = (cy + 0.5 + FOCAL * y * per_z).clamp(min=0).minimum(height - 1).int()
    return starts[:, None] + (rows * width.int() + columns), per_z * (distances * 0.001 / CODE_STEP)


@fused
def _codes(pixels: Tensor, steps: Tensor, distances: Tensor) -> Tensor:
    depths = pixels.int() & 0xFFFF
    codes = (depths * steps + (CHEST_CODE + 0.5 - distances / CODE_STEP)).clamp(1, EMPTY).int()
    return codes.masked_fill_(depths == HOLE, EMPTY).masked_fill_(depths == OUTSIDE, UNSEEN)
