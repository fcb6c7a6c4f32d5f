"""Grow one tree, level by level, from what its workers report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bonecast.detection.forest.trees import Tree
from bonecast.scene.skeleton import BACKGROUND
from bonecast.train.forest.leaves import fill_leaves
from bonecast.train.forest.queries import CountQuery, SplitQuery, VoteQuery, WorkerGroup
from bonecast.train.forest.splitting import THRESHOLDS, feature_pool
from bonecast.train.forest.worker import CERTAIN, Level

_POOL = 8192  # candidate features for a level; each node tries a window of them
_NODE_PIXELS = 1500  # about this many of a node's pixels choose its split
_LEAF_PIXELS = 80  # and this many of a leaf's choose its votes
_LEAST_PEOPLE = 0.025  # a node with a smaller share of people's pixels is a background leaf


@dataclass(frozen=True)
class Growth:
    """The settings for one tree.

    Args:
        depth: Levels at most. More fit rare poses, and make the slowest pixels slower.
        least_pixels: Smaller nodes are not split. Raising it shrinks the model and coarsens it.
        features: Tried at each node. More find better splits and take longer.
    """

    depth: int
    least_pixels: int
    features: int


class Grower:
    """Breadth-first tree growing. The tree depends on the shards, not on the number of workers."""

    def __init__(self, workers: WorkerGroup, growth: Growth, seed: int) -> None:
        self._workers, self._growth, self._seed = workers, growth, seed
        self._counts = workers.answer(CountQuery(np.arange(1, dtype=np.int32)))
        self._levels: list[Level] = []
        self._first = 0  # of the nodes that may still split

    def grow(self, report: Callable[[int, int], None]) -> Tree:
        for level in range(self._growth.depth):
            report(level, self._growth.depth)
            if self._first < len(self._counts):
                self._split_level(np.random.default_rng((self._seed, level)))
        report(self._growth.depth, self._growth.depth)
        splits, probes, thresholds = map(np.concatenate, zip(*self._levels, strict=True))
        is_split = np.isin(np.arange(len(self._counts)), splits)
        leaves = self._fill(np.flatnonzero(~is_split).astype(np.int32))
        return Tree(is_split, probes, thresholds, leaves)

    def _split_level(self, rng: np.random.Generator) -> None:
        first, total = self._first, len(self._counts)
        sizes = self._counts[first:].sum(axis=1)
        people = sizes - self._counts[first:, BACKGROUND]
        worthwhile = (sizes >= self._growth.least_pixels) & (people > _LEAST_PEOPLE * sizes)
        nodes, sizes = (first + np.flatnonzero(worthwhile)).astype(np.int32), sizes[worthwhile]
        width = self._growth.features * (4 if len(nodes) <= 512 else 1)  # the top is cheap
        pool = feature_pool(rng, _POOL + width)
        windows = rng.integers(_POOL, size=total)[nodes].astype(np.int32)
        chances = _chances(sizes, _NODE_PIXELS)
        batch_of = (
            np.cumsum(np.minimum(sizes, _NODE_PIXELS)) * width // self._workers.max_query_bytes
        )
        best = np.empty((len(nodes), 2), dtype=np.int64)
        for batch in (batch_of == number for number in np.unique(batch_of)):
            query = SplitQuery(nodes[batch], chances[batch], windows[batch], pool, width)
            best[batch] = self._workers.answer(query)
        gains = best[:, 0] >= 0
        feature, step = best[gains].T
        probes = np.ascontiguousarray(pool[:, windows[gains] + feature].T, dtype=np.int8)
        self._levels.append(Level(nodes[gains], probes, THRESHOLDS[step]))
        self._first = total
        if gains.any():
            self._workers.descend(self._levels[-1])
            children = np.arange(total, total + 2 * len(step), dtype=np.int32)
            self._counts = np.concatenate(
                [self._counts, self._workers.answer(CountQuery(children))]
            )

    def _fill(self, leaves: np.ndarray) -> np.ndarray:
        counts = self._counts[leaves]
        people = counts.sum(axis=1) - counts[:, BACKGROUND]
        modes = self._workers.answer(VoteQuery(leaves, _chances(people, _LEAF_PIXELS)))
        return fill_leaves(counts, modes)


def _chances(sizes: np.ndarray, wanted: int) -> np.ndarray:
    """Chances, out of `CERTAIN`, that draw about `wanted` pixels from nodes of these sizes."""
    return CERTAIN * wanted // sizes.clip(min=1)
