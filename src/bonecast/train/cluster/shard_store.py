"""A Dask worker's side of growing a tree. It keeps its shards, and shuffles rows with peers."""

import asyncio
from typing import Any, TypeVar

import distributed
import numpy as np
from distributed.protocol import to_serialize

from bonecast.pipeline.cluster import copy_on, own_copy
from bonecast.train.backend import Job, Seed
from bonecast.train.forest.queries import Query, Rows
from bonecast.train.forest.shards import Shard
from bonecast.train.forest.worker import Level, Worker

State = TypeVar("State")

_PEERS_AT_ONCE = 16


class StateLost(OSError):
    """A worker lacks what it had, as when a new process has taken a dead one's address."""


class ShardStore:
    """One Dask worker's shards, and its part in each query.

    Args:
        assets: The name of the broadcast that `job` renders with.
        seeds: Those of all the tree's shards.
    """

    def __init__(self, assets: str, job: Job[Shard], seeds: list[Seed], tree_seed: int) -> None:
        self.assets, self.job, self.seeds, self.tree_seed = assets, job, seeds, tree_seed
        self.shards: dict[int, Shard] = {}
        self._addresses: list[str] = []  # of the group, in order of rank
        self._worker: Worker | None = None
        self._mapped: tuple[Query, list[Rows]] | None = None

    async def join(
        self, server: distributed.Worker, shares: dict[str, list[int]], levels: list[Level]
    ) -> None:
        """Keep only this worker's share of the shards, and take its pixels down the tree so far."""
        server.handlers["bonecast_partition"] = lambda name, rank: _partition(server, name, rank)
        share = shares[server.address]
        if not self.shards.keys() >= set(share):
            raise StateLost("a worker has lost its shards")
        self.shards = {number: self.shards[number] for number in share}
        self._addresses, self._worker = list(shares), Worker(dict(self.shards), self.tree_seed)
        for level in levels:
            await self.descend(server, level)

    async def descend(self, server: distributed.Worker, level: Level) -> None:
        await asyncio.to_thread(_present(self._worker).descend, level)

    async def map(self, server: distributed.Worker, query: Query) -> None:
        """Make this worker's rows, in a partition for each owner of nodes."""
        members, worker = self._addresses, _present(self._worker)
        self._mapped = None
        self._mapped = query, await asyncio.to_thread(_partitions, query, worker, len(members))

    async def reduce(self, server: distributed.Worker, name: str) -> np.ndarray:
        """Fetch the rows of this worker's nodes from every member, and answer for those nodes."""
        members, (query, _) = self._addresses, _present(self._mapped)
        rank, limit = members.index(server.address), asyncio.Semaphore(_PEERS_AT_ONCE)

        async def fetch(peer: str) -> Rows:
            async with limit:
                return await server.rpc(peer).bonecast_partition(name=name, rank=rank)

        peers = members[rank + 1 :] + members[:rank]  # so that not all ask the same one first
        partitions = [self.partition(rank), *await asyncio.gather(*map(fetch, peers))]
        nodes = query.nodes[rank :: len(members)]
        return await asyncio.to_thread(lambda: query.solver(partitions)(nodes))

    def partition(self, rank: int) -> Rows:
        _, partitions = _present(self._mapped)
        return partitions[rank]


def render(name: str, number: int) -> None:
    """As a task: make a shard, which stays on whichever worker does so."""
    store = own_copy(name)
    store.shards[number] = store.job(own_copy(store.assets), store.seeds[number])


def shard_numbers(name: str, dask_worker: distributed.Worker) -> list[int]:
    store = copy_on(dask_worker, name)
    return list(store.shards) if store else []


async def call(name: str, method: str, *arguments: object, dask_worker: distributed.Worker) -> Any:
    return await getattr(_present(copy_on(dask_worker, name)), method)(dask_worker, *arguments)


def _partition(server: distributed.Worker, name: str, rank: int) -> list[object]:
    return [to_serialize(column) for column in _present(copy_on(server, name)).partition(rank)]


def _partitions(query: Query, worker: Worker, members: int) -> list[Rows]:
    """The query's nodes are dealt out in turn, which evens out the owners' work."""
    rows = query.rows(worker)
    rank_of = np.zeros(query.nodes[-1] + 1, dtype=np.uint16)
    rank_of[query.nodes] = np.arange(len(query.nodes)) % members
    ranks = rank_of[rows[0]]
    order = np.argsort(ranks, kind="stable")
    ends = np.bincount(ranks, minlength=members).cumsum()[:-1]
    columns = [np.split(column.take(order, axis=0), ends) for column in rows]
    return list(zip(*columns, strict=True))


def _present(state: State | None) -> State:
    if state is None:
        raise StateLost("a worker has lost its place in the tree")
    return state
