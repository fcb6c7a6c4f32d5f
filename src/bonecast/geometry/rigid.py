"""Rigid transforms, as `(..., 4, 4)` matrices that multiply column vectors. Lengths are metres."""

import numpy as np
from numpy.typing import ArrayLike

from bonecast.system.errors import BonecastError

_TOLERANCE = 0.01  # in a rotation's entries, which forgives three decimals
_FARTHEST = 60.0  # metres from a rig's origin


def compose(rotation: np.ndarray, offset: ArrayLike) -> np.ndarray:
    """The transform that takes a point `p` to `rotation @ p + offset`."""
    pose = np.zeros((*rotation.shape[:-2], 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rotation, offset, 1
    return pose


def invert(pose: np.ndarray) -> np.ndarray:
    back = pose[..., :3, :3].swapaxes(-1, -2)
    return compose(back, -(back @ pose[..., :3, 3:])[..., 0])


def apply(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`(..., n, 3)` points, transformed."""
    return points @ pose[..., :3, :3].swapaxes(-1, -2) + pose[..., None, :3, 3]


def fit(points: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The transform that takes `(..., n, 3)` points nearest to their targets (Kabsch's method)."""
    shares = (weights / (weights.sum(axis=-1, keepdims=True) + 1e-30))[..., None, :]
    middle, target_middle = shares @ points, shares @ targets
    spread = ((targets - target_middle).swapaxes(-1, -2) * shares) @ (points - middle)
    rotation = nearest_rotation(spread)
    return compose(rotation, (target_middle - middle @ rotation.swapaxes(-1, -2))[..., 0, :])


def degrees_between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The angle by which two transforms' rotations differ."""
    gap = np.linalg.norm(one[..., :3, :3] - other[..., :3, :3], axis=(-2, -1))
    return np.degrees(2 * np.arcsin(np.minimum(gap / np.sqrt(8), 1)))


def checked_pose(given: ArrayLike, name: str, farthest: float = _FARTHEST) -> np.ndarray:
    """A user's `(4, 4)` matrix, with its rotation made exact. Errors call it `name`."""
    try:
        pose = np.array(given, dtype=float)
    except (TypeError, ValueError):
        pose = np.zeros(0)
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise BonecastError(f"{name} is not a 4x4 matrix; give four rows of four finite numbers")
    rotation, offset = pose[:3, :3], pose[:3, 3]
    if np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise BonecastError(
            f"{name} does not end with the row 0, 0, 0, 1; give the camera's position as the last "
            "column, and transpose a matrix that has it in the last row"
        )
    with np.errstate(all="ignore"):
        is_rigid = np.abs(rotation @ rotation.T - np.eye(3)).max() <= _TOLERANCE
    if not is_rigid:
        raise BonecastError(
            f"{name} is not rigid, since it scales or shears; give a rotation and a position, "
            "to at least three decimals"
        )
    if np.linalg.det(rotation) < 0:
        raise BonecastError(
            f"{name} is not rigid, since it mirrors; give right-handed axes, where the camera's "
            "are x right, y down and z forward"
        )
    if (distance := np.abs(offset).max()) > farthest:
        raise BonecastError(
            f"{name} puts the camera {distance:.0f} m from the origin; give metres, not "
            "millimetres or centimetres"
        )
    return compose(nearest_rotation(rotation), offset)


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right
