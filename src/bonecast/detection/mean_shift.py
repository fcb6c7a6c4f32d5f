"""Mean shift over weighted points."""

import numpy as np

from bonecast.jit import inline, int64, kernel
from bonecast.nn.simd import LANES, MAX_LANES, load, sum_lanes, zeros_like

X, Y, Z, WEIGHT = range(4)
"""The fields of a vote and of a mode. They are plain float32, so that loops vectorise."""
XYZ = slice(WEIGHT)

PADDING = MAX_LANES
"""Loops over votes are padded to a multiple of this, which spares them a slow scalar tail."""

SEEDS = 6  # tried for each mode
STEPS = 3  # from the best seed


@kernel
def find_modes(votes: np.ndarray, count: int, radius: float, modes: np.ndarray) -> None:
    """Fill `modes` `(most, 4)`, strongest first, and with zeros once the votes run out.

    The votes are the first `count` columns of `votes` `(4, count + PADDING or more)`, in metres.
    Each mode removes those within `radius` of it, so `votes` is overwritten.
    """
    sharpness = np.float32(1 / radius**2)
    zero, seeds = np.float32(0), np.empty(SEEDS, np.uint32)
    modes[:] = 0
    for rank in range(len(modes)):
        padded = -(-count // PADDING) * PADDING
        x, y, z = votes[X, :padded], votes[Y, :padded], votes[Z, :padded]
        weights = votes[WEIGHT, :padded]
        for n in range(count, padded):
            x[n] = y[n] = z[n] = weights[n] = zero
        total = zeros_like(load(weights, 0))
        for n in range(0, padded, LANES):
            total += load(weights, n)
        # Seeds are spread evenly over the remaining weight, so a heavy cluster gets at least one.
        stride = sum_lanes(total) / np.float32(SEEDS)
        due = stride / np.float32(2)
        seeded = np.uint64(0)
        for n in range(count):
            due -= weights[n]
            if due < 0 and seeded < SEEDS:
                seeds[seeded], due, seeded = n, due + stride, seeded + np.uint64(1)
        best = (zero, zero, zero, zero)
        for seed in range(seeded):  # apart from the scan, so that the shifts overlap
            at = seeds[seed]
            found = _shift(x, y, z, weights, x[at], y[at], z[at], sharpness)
            best = found if found[WEIGHT] > best[WEIGHT] else best
        if best[WEIGHT] <= 0:
            break
        for _ in range(STEPS):
            best = _shift(x, y, z, weights, best[X], best[Y], best[Z], sharpness)
        kept = np.uint64(0)
        for n in range(count if rank + 1 < len(modes) else 0):
            at_x, at_y, at_z = x[n], y[n], z[n]
            x[kept], y[kept], z[kept], weights[kept] = at_x, at_y, at_z, weights[n]
            dx, dy, dz = at_x - best[X], at_y - best[Y], at_z - best[Z]
            kept += np.uint64((dx * dx + dy * dy + dz * dz) * sharpness > 1)
        count = int64(kept)
        place = rank
        while place > 0 and modes[place - 1, WEIGHT] < best[WEIGHT]:
            for column in range(4):
                modes[place, column] = modes[place - 1, column]
            place -= 1
        for column in range(4):
            modes[place, column] = best[column]


@inline
def _shift(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    weights: np.ndarray,
    at_x: np.float32,
    at_y: np.float32,
    at_z: np.float32,
    sharpness: np.float32,
) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """One step: the mean of the votes under an Epanechnikov kernel, and their weight."""
    sum_x = sum_y = sum_z = total = none = zeros_like(load(weights, 0))
    for n in range(0, len(weights), LANES):
        dx, dy, dz = load(x, n) - at_x, load(y, n) - at_y, load(z, n) - at_z
        weight = load(weights, n) * max(none + 1 - (dx * dx + dy * dy + dz * dz) * sharpness, 0)
        sum_x += weight * dx
        sum_y += weight * dy
        sum_z += weight * dz
        total += weight
    whole = sum_lanes(total)
    scale = np.float32(1) / (whole + np.float32(1e-20))
    at_x, at_y = at_x + sum_lanes(sum_x) * scale, at_y + sum_lanes(sum_y) * scale
    return at_x, at_y, at_z + sum_lanes(sum_z) * scale, whole
