"""Candidate features, and the choice among them by information gain."""

import numpy as np

from bonecast.jit import kernel
from bonecast.scene.skeleton import PART_COUNT

_STEPS = (10, 25, 50, 100, 190, 330, 520)
THRESHOLDS = np.array([*(-step for step in reversed(_STEPS)), 0, *_STEPS], dtype=np.int16)
_BIN_COUNT = len(THRESHOLDS) + 1
_LEAST_SHARE = 0.08  # of a node's pixels go to each child, which keeps walks short


def feature_pool(rng: np.random.Generator, count: int) -> np.ndarray:
    """Probes `(4, count)`: ux, uy, vx, vy in centimetres, from very local to a body's length."""
    spread = np.exp(rng.uniform(np.log(5), np.log(65), (2, count)))
    u, v = rng.normal(size=(2, 2, count)) * spread[:, None]
    kind = rng.random(count)
    v = np.where(kind < 0.45, 0, np.where(kind < 0.6, u + rng.normal(0, 8, u.shape), v))
    return np.rint(np.concatenate([u, v])).clip(-127, 127).astype(np.int32)


def entropy_table(largest: int) -> np.ndarray:
    """n log n in fixed point, so that gains are exact and add up in any order."""
    counts = np.arange(largest + 1)
    return np.rint(counts * np.log(counts.clip(min=1)) * 1024).astype(np.int64)


@kernel
def best_splits(
    bins: np.ndarray, parts: np.ndarray, order: np.ndarray, bounds: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """For each node, the feature and threshold with the most gain, or -1 where none gains.

    Node n's pixels are the rows `order[bounds[n] : bounds[n + 1]]` of `bins` and `parts`.
    """
    width = bins.shape[1]
    best = np.full((len(bounds) - 1, 2), -1, dtype=np.int64)
    histogram = np.zeros((PART_COUNT, width, _BIN_COUNT), dtype=np.uint16)
    costs = np.empty((width, _BIN_COUNT), dtype=np.int64)
    below = np.empty((width, _BIN_COUNT), dtype=np.uint32)
    for node in range(len(best)):
        totals = np.zeros(PART_COUNT, dtype=np.uint32)
        for row in order[bounds[node] : bounds[node + 1]]:
            totals[parts[row]] += 1
            counts, row_bins = histogram[parts[row]], bins[row]
            for feature in range(width):
                counts[feature, row_bins[feature]] += 1
        size = bounds[node + 1] - bounds[node]
        least_cost = table[size]
        costs[:] = 0
        below[:] = 0
        for part in range(PART_COUNT):
            total = totals[part]
            if total == 0:
                continue
            least_cost -= table[total]
            for feature in range(width):
                left = np.uint64(0)
                for step in range(_BIN_COUNT - 1):
                    left += histogram[part, feature, step]
                    below[feature, step] += left
                    costs[feature, step] -= table[left] + table[total - left]
            histogram[part] = 0
        for feature in range(width):
            for step in range(_BIN_COUNT - 1):
                first = np.int64(below[feature, step])
                cost = costs[feature, step] + table[first] + table[size - first]
                if cost < least_cost and min(first, size - first) > _LEAST_SHARE * size:
                    least_cost = cost
                    best[node, 0], best[node, 1] = feature, step
    return best
