"""One Gauss-Newton step of a body's parameters, from rows that say where its points should move.

A `system` is the `(n, n + 1)` Hessian with the gradient as its last column, for the pose alone or
for all `PARAMETERS`. Only its upper triangle counts. As in the composite rigid body algorithm, rows
are first summed by segment, so that a row costs the same however many joints turn its point.
"""

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.kinematics.armature import JOINT_SEGMENTS, PARENTS
from bonecast.kinematics.body_model import (
    FIRST_HEAD,
    FIRST_SHAPE,
    HALO_UNIT,
    SEGMENT_COUNT,
    SHAPE_COUNT,
    Posed,
)
from bonecast.kinematics.surface import ALONG, ANCHOR, AT, BY_HALO, MISS, WEIGHT
from bonecast.scene.skeleton import JOINT_COUNT

_WRENCH = 6  # a force and its moment about the pelvis
_LIMIT, _DAMPING, _LONGEST_STEP = 300.0, 3.0, 0.6  # two weights, and radians


@kernel
def add_joints(system: np.ndarray, posed: Posed, targets: np.ndarray, weights: np.ndarray) -> None:
    """Add to a system of the pose the squared distances of the joints from `(20, 3)` targets."""
    sums, lever = np.zeros((SEGMENT_COUNT, _WRENCH, _WRENCH + 1)), np.empty(3)
    for joint in range(JOINT_COUNT):
        own, weight = JOINT_SEGMENTS[joint], weights[joint]
        for i in range(3):
            lever[i] = posed.joints[joint, i] - posed.pivots[0, i]
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            miss = posed.joints[joint, i] - targets[joint, i]
            for a, one in ((i, 1.0), (3 + j, lever[k]), (3 + k, -lever[j])):
                for b, other in ((i, 1.0), (3 + j, lever[k]), (3 + k, -lever[j]), (_WRENCH, miss)):
                    sums[own, a, b] += weight * one * other
    _add_sums(system, sums, posed)


@kernel
def add_rows(
    system: np.ndarray,
    rows: np.ndarray,
    posed: Posed,
    basis: np.ndarray,
    bases: np.ndarray,
    segments: np.ndarray,
) -> None:
    """Add rows to a system of all parameters. A point is taken to move with one segment alone.

    Args:
        basis: The model's.
        bases, segments: For each anchor, its `(3, shapes)` basis and the segment that moves it.
    """
    turns, pivots = posed.turns, posed.pivots
    growth = np.zeros((SEGMENT_COUNT, 3, SHAPE_COUNT), np.float32)  # of each segment's shift
    for segment in range(1, SEGMENT_COUNT):
        parent = PARENTS[segment]
        for i in range(3):
            for k in range(SHAPE_COUNT):
                total = growth[parent, i, k]
                for j in range(3):
                    swing = turns[parent, i, j] - turns[segment, i, j]
                    total += swing * basis[FIRST_HEAD + segment, j, k]
                growth[segment, i, k] = total
    # A row's slopes are its wrench, the shape, the halo and the miss. Loops whose length is known
    # while compiling are not vectorised, so these lengths come from the arguments.
    shapes = bases.shape[2]
    width = _WRENCH + shapes + 2
    sums, slopes = np.zeros((SEGMENT_COUNT, _WRENCH, width)), np.empty(width)
    columns = np.empty((width, len(rows)))
    for n in range(len(rows)):
        anchor, scale = np.uint32(rows[n, ANCHOR]), np.sqrt(rows[n, WEIGHT])
        own = np.uint32(segments[anchor])
        nx, ny, nz = scale * rows[n, ALONG], scale * rows[n, ALONG + 1], scale * rows[n, ALONG + 2]
        x, y = rows[n, AT] - pivots[0, 0], rows[n, AT + 1] - pivots[0, 1]
        z = rows[n, AT + 2] - pivots[0, 2]
        slopes[0], slopes[1], slopes[2] = nx, ny, nz
        slopes[3], slopes[4], slopes[5] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
        rx = np.float32(nx * turns[own, 0, 0] + ny * turns[own, 1, 0] + nz * turns[own, 2, 0])
        ry = np.float32(nx * turns[own, 0, 1] + ny * turns[own, 1, 1] + nz * turns[own, 2, 1])
        rz = np.float32(nx * turns[own, 0, 2] + ny * turns[own, 1, 2] + nz * turns[own, 2, 2])
        for k in range(shapes):
            moved = rx * bases[anchor, 0, k] + ry * bases[anchor, 1, k] + rz * bases[anchor, 2, k]
            moved += nx * growth[own, 0, k] + ny * growth[own, 1, k] + nz * growth[own, 2, k]
            slopes[_WRENCH + k] = moved
        slopes[width - 2] = scale * HALO_UNIT * rows[n, BY_HALO]
        slopes[width - 1] = scale * rows[n, MISS]
        for i in range(_WRENCH):
            slope = slopes[i]
            for j in range(width):
                sums[own, i, j] += slope * slopes[j]
        for j in range(_WRENCH, _WRENCH + SHAPE_COUNT + 2):
            columns[j, n] = slopes[j]
    for i in range(_WRENCH, width - 1):
        for j in range(i, width):
            total = 0.0
            for n in range(len(rows)):
                total += columns[i, n] * columns[j, n]
            system[FIRST_SHAPE - _WRENCH + i, FIRST_SHAPE - _WRENCH + j] += total
    _add_sums(system, sums, posed)


@kernel
def _add_sums(system: np.ndarray, sums: np.ndarray, posed: Posed) -> None:
    """Add each segment's sums of a wrench times the slopes to the system's rows for the pose."""
    width, axes, pivots = sums.shape[2], posed.axes, posed.pivots
    twists, force = np.zeros((FIRST_SHAPE, _WRENCH)), np.empty(width)
    for i in range(3):
        twists[i, i], j, k = 1, (i + 1) % 3, (i + 2) % 3
        for segment in range(SEGMENT_COUNT):
            y, z = pivots[segment, j] - pivots[0, j], pivots[segment, k] - pivots[0, k]
            for turn in range(3):
                own = 3 + 3 * segment + turn
                twists[own, i] = y * axes[segment, turn, k] - z * axes[segment, turn, j]
                twists[own, 3 + i] = axes[segment, turn, i]
    for segment in range(SEGMENT_COUNT - 1, 0, -1):
        for i in range(_WRENCH):
            for j in range(width):
                sums[PARENTS[segment], i, j] += sums[segment, i, j]
    for own in range(FIRST_SHAPE):
        segment = own // 3 - 1  # or -1, for the place
        for j in range(width):
            total = 0.0
            for i in range(_WRENCH):
                total += twists[own, i] * sums[max(segment, 0), i, j]
            force[j] = total
        for j in range(_WRENCH, width):
            system[own, FIRST_SHAPE - _WRENCH + j] += force[j]
        while segment >= -1:
            for other in range(3 + 3 * segment, min(6 + 3 * segment, own + 1)):
                total = 0.0
                for i in range(_WRENCH):
                    total += twists[other, i] * force[i]
                system[other, own] += total
            segment = PARENTS[segment] if segment >= 0 else -2


@kernel
def system_of(precision: np.ndarray, pull: np.ndarray, now: np.ndarray) -> np.ndarray:
    """That of the cost `x precision x / 2 - pull x`, of as many parameters as `pull` has."""
    size = len(pull)
    system = np.empty((size, size + 1))
    for i in range(size):
        slope = -pull[i]
        for j in range(size):
            system[i, j] = precision[i, j]
            slope += precision[i, j] * now[j]
        system[i, size] = slope
    return system


@kernel
def descend(system: np.ndarray, limits: np.ndarray, parameters: np.ndarray) -> None:
    """Move the parameters by one step. The system's Hessian becomes its Cholesky factor."""
    size = len(system)
    for i in range(FIRST_SHAPE):
        system[i, i] += _DAMPING
    for i in range(3, FIRST_SHAPE):
        beyond = parameters[i] - min(max(parameters[i], limits[0, i - 3]), limits[1, i - 3])
        system[i, i] += _LIMIT * (beyond != 0)
        system[i, size] += _LIMIT * beyond
    _factorize(system)
    move, longest = np.empty(size), _LONGEST_STEP
    for i in range(size - 1, -1, -1):
        rest = system[i, size]
        for j in range(np.uint64(i + 1), np.uint64(size)):
            rest -= system[i, j] * move[j]
        move[i] = rest / system[i, i]
        longest = max(longest, abs(move[i]) * (3 <= i < FIRST_SHAPE))
    for i in range(size):
        parameters[i] -= move[i] * (_LONGEST_STEP / longest if 3 <= i < FIRST_SHAPE else 1.0)


@inline
def _factorize(system: np.ndarray) -> None:
    """Cholesky's method, by rows. It takes the last column through the forward substitution."""
    size = len(system)
    row, end = np.empty(size + 1), np.uint64(size + 1)
    for i in range(size):
        start = np.uint64(i - i % 4)
        for j in range(start, end):
            row[j] = system[i, j]
        for k in range(0, i - 3, 4):  # four at once, which saves loads and stores
            a, b, c, d = system[k, i], system[k + 1, i], system[k + 2, i], system[k + 3, i]
            for j in range(start, end):
                early = a * system[k, j] + b * system[k + 1, j]
                row[j] -= early + c * system[k + 2, j] + d * system[k + 3, j]
        for k in range(i - i % 4, i):
            a = system[k, i]
            for j in range(start, end):
                row[j] -= a * system[k, j]
        scale = 1 / np.sqrt(max(row[i], 1e-9))
        for j in range(np.uint64(i), end):
            system[i, j] = scale * row[j]
