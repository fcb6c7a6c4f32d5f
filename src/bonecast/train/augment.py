"""Vary the assembler's examples, so that each pass over them shows it something new."""

from itertools import product

import numpy as np

from bonecast.pose.evidence import CROP_HEIGHT, CROP_PIXEL, CROP_WIDTH
from bonecast.skeleton import JOINTS, PARTS, mirror_order
from bonecast.train.examples import Examples

_BLIND_SHARE = 0.08  # of examples lose each of the forest's inputs, which real frames degrade


def augment(rng: np.random.Generator, examples: Examples) -> None:
    count = len(examples.presence)
    mirror(examples, np.flatnonzero(rng.random(count) < 0.5))
    steps = rng.choice([-1, 0, 0, 1], (count, 2))
    for step in product((-1, 0, 1), repeat=2):
        shift(examples, np.flatnonzero((steps == step).all(axis=1)), *step)
    examples.grid[rng.random(count) < _BLIND_SHARE] = 0
    examples.modes[rng.random(count) < _BLIND_SHARE] = 0


def mirror(examples: Examples, rows: np.ndarray) -> None:
    """Swap left and right in some examples."""
    joints, parts = mirror_order(JOINTS), mirror_order(PARTS)
    examples.summary[rows] = examples.summary[rows][:, [*parts, -1]]
    examples.crop[rows] = examples.crop[rows, :, ::-1]
    examples.grid[rows] = examples.grid[rows, :, ::-1].take(parts, axis=3)
    for field in (examples.modes, examples.joints):
        field[rows] = field[rows][:, joints]
        field[rows, ..., 0] *= -1


def shift(examples: Examples, rows: np.ndarray, right: int, down: int) -> None:
    """Move some examples' contents by whole crop pixels. The part grid is too coarse to follow."""
    from_rows = (np.arange(CROP_HEIGHT) - down).clip(0, CROP_HEIGHT - 1)
    from_columns = (np.arange(CROP_WIDTH) - right).clip(0, CROP_WIDTH - 1)
    examples.crop[rows] = examples.crop[rows].take(from_rows, axis=1).take(from_columns, axis=2)
    step, per_distance = (
        np.array([right, down]) * CROP_PIXEL,
        examples.summary[rows, -1, None, None],
    )
    examples.joints[rows, :, :2] += step * (1 + examples.joints[rows, :, 2:] * per_distance)
    modes = examples.modes[rows].astype(np.float32)
    modes[..., :2] += step * (1 + modes[..., 2:3] * per_distance[..., None]) * (modes[..., 3:] > 0)
    examples.modes[rows] = modes
