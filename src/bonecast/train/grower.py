"""Grow one tree, level by level, from what its workers report."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from bonecast.forest.trees import Tree
from bonecast.skeleton import BACKGROUND
from bonecast.train.leaves import fill_leaves, offset_modes
from bonecast.train.splitting import THRESHOLDS, best_splits, entropy_table, feature_pool
from bonecast.train.worker import CERTAIN, Worker

_POOL = 8192  # features a level, of which each node tries a run
_NODE_PIXELS = 1500  # about this many of a node's pixels choose its split
_LEAF_PIXELS = 80  # and this many of a leaf's choose its votes
_BATCH_BYTES = 700_000_000  # of responses at a time
_LEAST_PEOPLE = 0.025  # a node with a smaller share of people's pixels is a background leaf
_CHUNKS = 64


@dataclass(frozen=True)
class Growth:
    """Args:
    depth: Levels at most. More fit rare poses, and make the slowest pixels slower.
    least_pixels: Smaller nodes are not split. Raising it shrinks the model and coarsens it.
    features: Tried at each node. More find better splits and take longer.
    """

    depth: int
    least_pixels: int
    features: int


class Grower:
    """Args:
    workers: In the order of their shards. The tree does not depend on how many there are.
    executor: Runs the workers' calls and the grower's own kernels side by side.
    """

    def __init__(
        self, workers: Sequence[Worker], executor: Executor, growth: Growth, seed: int
    ) -> None:
        self._workers, self._executor, self._growth, self._seed = workers, executor, growth, seed
        self._counts = np.sum(self._ask("count_parts", 0, 1), axis=0)
        self._children = np.zeros(0, dtype=np.int32)
        self._probes = np.zeros((0, 4), dtype=np.int8)
        self._thresholds = np.zeros(0, dtype=np.int16)

    def grow(self, report: Callable[[int, int], None]) -> Tree:
        for level in range(self._growth.depth):
            report(level, self._growth.depth)
            if len(self._children) < len(self._counts):
                self._split_level(np.random.default_rng((self._seed, level)))
        report(self._growth.depth, self._growth.depth)
        splits = np.flatnonzero(self._children)
        is_split = np.isin(np.arange(len(self._counts)), splits)
        leaves = self._fill(np.flatnonzero(~is_split))
        return Tree(is_split, self._probes[splits], self._thresholds[splits], leaves)

    def _split_level(self, rng: np.random.Generator) -> None:
        first, total = len(self._children), len(self._counts)
        self._children = np.pad(self._children, (0, total - first))
        self._probes = np.pad(self._probes, ((0, total - first), (0, 0)))
        self._thresholds = np.pad(self._thresholds, (0, total - first))
        sizes = self._counts.sum(axis=1)
        people = sizes - self._counts[:, BACKGROUND]
        worthwhile = (sizes >= self._growth.least_pixels) & (people > _LEAST_PEOPLE * sizes)
        nodes = first + np.flatnonzero(worthwhile[first:])
        width = self._growth.features * (4 if len(nodes) <= 512 else 1)  # the top is cheap
        pool = feature_pool(rng, _POOL + width)
        windows = rng.integers(_POOL, size=total)
        batch_of = np.cumsum(np.minimum(sizes[nodes], _NODE_PIXELS)) * width // _BATCH_BYTES
        splits = [np.zeros(0, dtype=int)]
        for batch in (nodes[batch_of == number] for number in np.unique(batch_of)):
            feature, step = self._choose(batch, sizes, windows, pool, width).T
            self._probes[batch] = pool[:, windows[batch] + feature].T
            self._thresholds[batch] = THRESHOLDS[step]
            splits.append(batch[feature >= 0])
        split = np.concatenate(splits)
        self._children[split] = total + 2 * np.arange(len(split))
        self._ask("descend", self._children, self._probes, self._thresholds)
        counts = np.sum(self._ask("count_parts", total, 2 * len(split)), axis=0)
        self._counts = np.concatenate([self._counts, counts])

    def _choose(
        self,
        nodes: np.ndarray,
        sizes: np.ndarray,
        windows: np.ndarray,
        pool: np.ndarray,
        width: int,
    ) -> np.ndarray:
        answers = self._ask("respond", _chances(nodes, sizes, _NODE_PIXELS), windows, pool, width)
        owners, parts, bins = map(np.concatenate, zip(*answers, strict=True))
        del answers
        table = entropy_table(int(np.bincount(owners, minlength=1).max()))
        return self._by_node(partial(best_splits, bins, parts, table=table), owners, nodes)

    def _fill(self, leaves: np.ndarray) -> np.ndarray:
        people = self._counts.sum(axis=1) - self._counts[:, BACKGROUND]
        answers = self._ask("sample_offsets", _chances(leaves, people, _LEAF_PIXELS))
        owners, offsets = map(np.concatenate, zip(*answers, strict=True))
        del answers
        modes = self._by_node(partial(offset_modes, offsets), owners, leaves)
        return fill_leaves(self._counts[leaves], modes)

    def _by_node(
        self, solve: Callable[..., np.ndarray], owners: np.ndarray, nodes: np.ndarray
    ) -> np.ndarray:
        """Group rows by the node that owns them, and `solve(order, bounds)` in parallel."""
        order = np.argsort(owners, kind="stable")
        bounds = np.append(np.searchsorted(owners[order], nodes), len(order))
        step = -(-len(nodes) // _CHUNKS)
        chunks = [bounds[start : start + step + 1] for start in range(0, len(nodes), step)]
        return np.concatenate(list(self._executor.map(partial(solve, order), chunks)))

    def _ask(self, method: str, *arguments: object) -> Any:
        return list(self._executor.map(methodcaller(method, *arguments), self._workers))


def _chances(nodes: np.ndarray, sizes: np.ndarray, wanted: int) -> np.ndarray:
    """Chances that draw about `wanted` pixels from each of `nodes`, and none from the rest."""
    chances = np.zeros(len(sizes), dtype=np.int64)
    chances[nodes] = CERTAIN * wanted // sizes[nodes].clip(min=1)
    return chances
