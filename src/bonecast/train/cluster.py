"""Render scenes and grow trees on a Dask cluster.

Its workers need no motion capture and no shared disk. Each keeps the shards that it has rendered,
and shuffles rows with its peers.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bonecast.pipeline.cluster import Client, connect, copy_on, own_copy, spread_all, supply
from bonecast.pipeline.cluster import Worker as Server
from bonecast.sources.reader import one_line
from bonecast.system.errors import BonecastError
from bonecast.train.backend import Job, Progress, Rendered, Result, Seed
from bonecast.train.forest.queries import Query, Rows
from bonecast.train.forest.shards import Shard
from bonecast.train.forest.worker import Level, Worker
from bonecast.train.synth.assets import Assets

_QUERY_BYTES = 150_000_000  # bytes of rows for each worker, which holds four copies at worst
_ATTEMPTS = 6
_PEERS_AT_ONCE = 16


class ClusterGroup:
    """The `WorkerGroup` of the Dask workers that hold shards.

    If one dies, the rest render its shards again.

    Args:
        name: That of the broadcast of `ShardStore`s.
        shards: How many the tree has.
    """

    def __init__(self, client: Client, name: str, shards: int, report: Progress) -> None:
        self._client, self._name, self._shards, self._report = client, name, shards, report
        self._addresses: list[str] = []
        self._levels: list[Level] = []
        self._with_retries(lambda: None)

    @property
    def max_query_bytes(self) -> int:
        return _QUERY_BYTES * len(self._addresses)

    def answer(self, query: Query) -> np.ndarray:
        return self._with_retries(partial(self._answer, query))

    def descend(self, level: Level) -> None:
        self._with_retries(lambda: self._call(self._addresses, "descend", level))
        self._levels.append(level)

    def _answer(self, query: Query) -> np.ndarray:
        self._call(self._addresses, "map", query)
        shares = self._call(self._addresses[: len(query.nodes)], "reduce", self._name)
        answers = np.empty((len(query.nodes), *shares[0].shape[1:]), shares[0].dtype)
        for rank, share in enumerate(shares):
            answers[rank :: len(self._addresses)] = share
        return answers

    def _with_retries(self, step: Callable[[], Result]) -> Result:
        """After a failure, every member starts the step again from the levels so far."""
        for _ in range(_ATTEMPTS):
            try:
                if not self._addresses:
                    self._form_group()
                return step()
            except OSError as error:
                if self._client.status != "running":
                    raise
                self._addresses, cause = [], one_line(error)
                logging.getLogger("bonecast").warning("Lost touch with a worker; making up for it")
        raise BonecastError(
            f"the cluster keeps failing ({cause}); check that the workers have memory to spare "
            "and can reach each other, and run the same command to resume"
        )

    def _form_group(self) -> None:
        """Render the shards that no worker holds, and tell each worker its share and its peers."""
        while len(locations := self._locations()) < self._shards:
            missing = [number for number in range(self._shards) if number not in locations]
            rendered = spread_all(self._client, partial(_render_shard, self._name), missing)
            for done, _ in enumerate(rendered, start=len(locations) + 1):
                self._report(done, self._shards)
        shares: dict[str, list[int]] = {}
        for number, address in locations.items():
            shares.setdefault(address, []).append(number)
        self._call(list(shares), "join", shares, self._levels)
        self._addresses = list(shares)

    def _locations(self) -> dict[int, str]:
        """One worker for each shard that exists, although a retried task may have left two."""
        held = self._client.run(_shard_numbers, self._name, on_error="ignore")
        return {number: address for address, numbers in held.items() for number in numbers}

    def _call(self, workers: list[str], method: str, *arguments: object) -> list[Any]:
        """Returns, or raises, only when every one of them has finished or died."""
        replies = self._client.run(_call_store, self._name, method, *arguments, workers=workers)
        return [replies[address] for address in workers]


@dataclass(frozen=True)
class ClusterBackend:
    client: Client
    assets: str  # the name of their broadcast

    def render(self, job: Job[Result], seeds: list[Seed], ahead: int = 0) -> Rendered[Result]:
        with supply(self.client, job) as name:
            yield from spread_all(self.client, partial(_run, name, self.assets), seeds, ahead)

    @contextmanager
    def worker_group(
        self, job: Job[Shard], seeds: list[Seed], tree_seed: int, report: Progress
    ) -> Iterator[ClusterGroup]:
        with supply(self.client, ShardStore(self.assets, job, seeds, tree_seed)) as name:
            yield ClusterGroup(self.client, name, len(seeds), report)


@contextmanager
def cluster_backend(where: str | int, assets: Assets) -> Iterator[ClusterBackend]:
    """`where` is a scheduler's address, or a number of workers to start on this machine."""
    with connect(where) as client, supply(client, assets) as name:
        yield ClusterBackend(client, name)


def _run(job: str, assets: str, seed: Seed) -> Any:
    return own_copy(job)(own_copy(assets), seed)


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

    async def join(self, server: Server, shares: dict[str, list[int]], levels: list[Level]) -> None:
        """Keep only this worker's share of the shards, and take its pixels down the tree so far."""
        server.handlers["bonecast_partition"] = lambda name, rank: _partition(server, name, rank)
        share = shares[server.address]
        if not self.shards.keys() >= set(share):
            raise StateLost("a worker has lost its shards")
        self.shards = {number: self.shards[number] for number in share}
        self._addresses, self._worker = list(shares), Worker(dict(self.shards), self.tree_seed)
        for level in levels:
            await self.descend(server, level)

    async def descend(self, server: Server, level: Level) -> None:
        await asyncio.to_thread(_present(self._worker).descend, level)

    async def map(self, server: Server, query: Query) -> None:
        """Make this worker's rows, in a partition for each owner of nodes."""
        members, worker = self._addresses, _present(self._worker)
        self._mapped = None
        self._mapped = query, await asyncio.to_thread(_partitions, query, worker, len(members))

    async def reduce(self, server: Server, name: str) -> np.ndarray:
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


def _render_shard(name: str, number: int) -> None:
    """As a task: make a shard, which stays on whichever worker does so."""
    store = own_copy(name)
    store.shards[number] = store.job(own_copy(store.assets), store.seeds[number])


def _shard_numbers(name: str, dask_worker: Server) -> list[int]:
    store = copy_on(dask_worker, name)
    return list(store.shards) if store else []


async def _call_store(name: str, method: str, *arguments: object, dask_worker: Server) -> Any:
    return await getattr(_present(copy_on(dask_worker, name)), method)(dask_worker, *arguments)


def _partition(server: Server, name: str, rank: int) -> list[object]:
    from distributed.protocol import to_serialize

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


def _present(state: Result | None) -> Result:
    if state is None:
        raise StateLost("a worker has lost its place in the tree")
    return state
