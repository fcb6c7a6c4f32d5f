"""Bone rotations from joint positions."""

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rotations as q
from bonecast.scene.bone_turns import turn_bones
from bonecast.scene.skeleton import PARENTS, checked_poses


def orientations(positions: ArrayLike) -> np.ndarray:
    """Each bone's rotation from `REST_POSE`, as `(..., 20, 4)` quaternions w, x, y, z.

    Row `j` is the bone that ends at joint `j`, and row 0 the pelvis itself. Each takes a direction
    in the rest pose to that direction in the axes of `positions`, `(..., 20, 3)`. A bone that
    depends on a missing joint is NaN.
    """
    poses = checked_poses(positions)
    turns = np.empty((*poses.shape[:-1], 4))
    if poses.ndim == 2:
        from bonecast.scene.compiled_rotations import turn_one_pose

        turn_one_pose(np.ascontiguousarray(poses), turns)
    else:
        turn_bones(*(np.moveaxis(array, (-2, -1), (0, 1)) for array in (poses, turns)))
    return turns


def local_orientations(positions: ArrayLike) -> np.ndarray:
    """`orientations`, each relative to the row of its joint's parent. Row 0 is the same."""
    return relative_to(orientations(positions), np.array(PARENTS))


def relative_to(turns: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Rotations `(..., n, 4)` in the axes of the rows that `parents` names; -1 names none."""
    bases = np.where((parents < 0)[:, None], q.IDENTITY, turns[..., parents, :])
    return q.multiply(q.inverse(bases), turns)
