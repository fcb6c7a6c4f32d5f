"""Fill leaves with part probabilities and with votes for joints (Girshick et al. 2011)."""

import numpy as np

from bonecast.detection.forest import trees
from bonecast.jit import kernel
from bonecast.scene.skeleton import CHEST, JOINT_COUNT

_RADIUS, _CHEST_RADIUS = 11.0, 20.0  # the mean shift's bandwidths, in centimetres
_SEEDS = 12
_LEAST_WEIGHT = 0.12
_LEAST_FOREGROUND = 0.04
_WEIGHT = 3  # in a mode, after x, y and z


def fill_leaves(counts: np.ndarray, modes: np.ndarray) -> np.ndarray:
    """Leaf rows from each leaf's pixels per part and its `offset_modes`."""
    leaves = np.zeros((len(counts), trees.LEAF_SIZE), dtype=np.uint8)
    people = counts[:, 1:]
    foreground = people.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True).clip(min=1)
    likeliest = np.argsort(-people, axis=1, kind="stable")[:, : trees.LEAF_PARTS]
    kept = np.take_along_axis(people, likeliest, axis=1)
    probabilities = (255 * foreground * kept / kept.sum(axis=1, keepdims=True).clip(min=1)) // 1
    leaves[:, trees.PARTS_AT : trees.PROBABILITIES_AT] = (likeliest + 1) * (probabilities > 0)
    leaves[:, trees.PROBABILITIES_AT : trees.FOREGROUND_AT] = probabilities
    leaves[:, trees.FOREGROUND_AT] = probabilities.sum(axis=1)

    agreement = modes[..., _WEIGHT].copy()
    agreement[:, CHEST] = np.inf
    joints = np.argsort(-agreement, axis=1, kind="stable")[:, : trees.LEAF_VOTES]
    chosen = np.take_along_axis(modes, joints[..., None], axis=1)
    votes = np.empty((*joints.shape, trees.VOTE_SIZE), dtype=np.uint8)
    votes[..., trees.VOTE_JOINT] = joints
    votes[..., trees.VOTE_WEIGHT] = np.rint(255 * chosen[..., _WEIGHT])
    votes[..., trees.VOTE_OFFSET :] = np.rint(chosen[..., :3]) + trees.OFFSET_ZERO
    votes[(chosen[..., _WEIGHT] < _LEAST_WEIGHT) & (joints != CHEST)] = 0
    leaves[:, trees.VOTES_AT :] = votes.reshape(len(leaves), -1)
    leaves[foreground[:, 0] < _LEAST_FOREGROUND] = 0
    return leaves


@kernel
def offset_modes(offsets: np.ndarray, order: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """`(leaves, joints, 4)`: by mean shift, the mode of the offsets to each joint, and its weight.

    Leaf n's pixels are the rows `order[bounds[n] : bounds[n + 1]]` of `offsets`.
    """
    modes = np.zeros((len(bounds) - 1, JOINT_COUNT, 4), dtype=np.float32)
    for leaf in range(len(modes)):
        rows = order[bounds[leaf] : bounds[leaf + 1]]
        own = np.empty((JOINT_COUNT, 3, len(rows)), dtype=np.int32)
        for n in range(len(rows)):
            for joint in range(JOINT_COUNT):
                for axis in range(3):
                    own[joint, axis, n] = offsets[rows[n], joint, axis]
        for joint in range(JOINT_COUNT if len(rows) else 0):
            radius = _CHEST_RADIUS if joint == CHEST else _RADIUS
            points = own[joint]
            best = (0, 0, 0, 0)
            for seed in range(0, len(rows), max(len(rows) // _SEEDS, 1)):
                found = _kernel_sums(
                    points, points[0, seed], points[1, seed], points[2, seed], radius
                )
                if found[_WEIGHT] > best[_WEIGHT]:
                    best = found
            for _ in range(2):
                x, y, z = (
                    round(best[0] / best[_WEIGHT]),
                    round(best[1] / best[_WEIGHT]),
                    round(best[2] / best[_WEIGHT]),
                )
                found = _kernel_sums(points, x, y, z, radius)
                if found[_WEIGHT] > 0:
                    best = found
            for axis in range(3):
                modes[leaf, joint, axis] = best[axis] / best[_WEIGHT]
            modes[leaf, joint, _WEIGHT] = best[_WEIGHT] / (radius**2 * (len(rows) + 3))
    return modes


@kernel
def _kernel_sums(
    points: np.ndarray, x: int, y: int, z: int, radius: float
) -> tuple[int, int, int, int]:
    """Weighted sums of the points' x, y, z and 1, under an Epanechnikov kernel at (x, y, z)."""
    sum_x = sum_y = sum_z = total = 0
    for n in range(points.shape[1]):
        apart = (points[0, n] - x) ** 2 + (points[1, n] - y) ** 2 + (points[2, n] - z) ** 2
        weight = max(int(radius**2) - apart, 0)
        sum_x += weight * points[0, n]
        sum_y += weight * points[1, n]
        sum_z += weight * points[2, n]
        total += weight
    return sum_x, sum_y, sum_z, total
