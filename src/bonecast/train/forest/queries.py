"""The grower's queries about a tree's nodes, each as a map and a reduce.

Each worker maps its pixels to rows, and a node's rows from all workers reduce to its answer. Nodes
are reduced independently, so any thread or machine can own any of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Protocol

import numpy as np

from bonecast.train.forest.leaves import offset_modes
from bonecast.train.forest.splitting import best_splits, entropy_table
from bonecast.train.forest.worker import Level, Worker

Rows = Sequence[np.ndarray]
"""Arrays of one length. The first has each row's node."""

Solver = Callable[[np.ndarray], np.ndarray]
"""The reduce step: from nodes in rising order to one answer each. It may take them in chunks."""


@dataclass(frozen=True)
class Query(ABC):
    nodes: np.ndarray  # in rising order

    @abstractmethod
    def rows(self, worker: Worker) -> Rows:
        """The map step."""

    @abstractmethod
    def solver(self, partitions: Sequence[Rows]) -> Solver:
        """`partitions` hold every worker's rows for some of the nodes, in any order of workers."""


@dataclass(frozen=True)
class CountQuery(Query):
    """`(nodes, parts)`: the pixels of each part in some consecutive nodes."""

    def rows(self, worker: Worker) -> Rows:
        counts = worker.count_parts(int(self.nodes[0]), len(self.nodes))
        reached = counts.any(axis=1)
        return self.nodes[reached], counts[reached].astype(np.uint32)

    def solver(self, partitions: Sequence[Rows]) -> Solver:
        owners, counts = _joined(partitions)
        return _by_node(partial(_totals, counts), owners, np.argsort(owners))


@dataclass(frozen=True)
class SplitQuery(Query):
    """`(nodes, 2)`: each node's best feature and threshold. `Worker.respond` has the fields."""

    chances: np.ndarray
    windows: np.ndarray
    pool: np.ndarray
    width: int

    def rows(self, worker: Worker) -> Rows:
        return worker.respond(self.nodes, self.chances, self.windows, self.pool, self.width)

    def solver(self, partitions: Sequence[Rows]) -> Solver:
        owners, parts, bins = _joined(partitions)
        table = entropy_table(int(np.bincount(owners, minlength=1).max()))
        solve = partial(best_splits, bins, parts, table=table)
        return _by_node(solve, owners, np.argsort(owners, kind="stable"))


@dataclass(frozen=True)
class VoteQuery(Query):
    """`(leaves, joints, 4)`: each leaf's `offset_modes`, from a sample of its pixels."""

    chances: np.ndarray

    def rows(self, worker: Worker) -> Rows:
        return worker.sample_offsets(self.nodes, self.chances)

    def solver(self, partitions: Sequence[Rows]) -> Solver:
        owners, shards, offsets = _joined(partitions)
        order = np.lexsort((shards, owners))  # the modes depend on the order of a leaf's pixels
        return _by_node(partial(offset_modes, offsets), owners, order)


def _joined(partitions: Sequence[Rows]) -> list[np.ndarray]:
    return [np.concatenate(column) for column in zip(*partitions, strict=True)]


def _by_node(solve: Callable[..., np.ndarray], owners: np.ndarray, order: np.ndarray) -> Solver:
    ordered = owners[order]

    def solver(nodes: np.ndarray) -> np.ndarray:
        edges = np.append(nodes, nodes[-1] + 1).astype(ordered.dtype)
        return solve(order, np.searchsorted(ordered, edges))

    return solver


def _totals(counts: np.ndarray, order: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    running = counts[order[bounds[0] : bounds[-1]]].cumsum(axis=0, dtype=np.int64)
    return np.diff(np.pad(running, ((1, 0), (0, 0)))[bounds - bounds[0]], axis=0)


_CHUNKS = 64


class WorkerGroup(Protocol):
    @property
    def max_query_bytes(self) -> int:
        """The most bytes of rows that one query may map to."""

    def answer(self, query: Query) -> np.ndarray:
        """A row for each of the query's nodes."""

    def descend(self, level: Level) -> None:
        """Send the pixels of the nodes that split to their children."""


class ThreadGroup:
    """Workers in this process, side by side on the executor's threads."""

    max_query_bytes = 700_000_000

    def __init__(self, workers: Sequence[Worker], executor: Executor) -> None:
        self._workers, self._executor = workers, executor

    def answer(self, query: Query) -> np.ndarray:
        solver = query.solver(list(self._executor.map(query.rows, self._workers)))
        chunks = np.array_split(query.nodes, min(_CHUNKS, len(query.nodes)))
        return np.concatenate(list(self._executor.map(solver, chunks)))

    def descend(self, level: Level) -> None:
        list(self._executor.map(methodcaller("descend", level), self._workers))
