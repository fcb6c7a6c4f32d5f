"""Render and grow on a cluster. Its workers need no motion capture and no shared disk."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bonecast.pipeline.cluster import Client, connect, own_copy, spread_all, supply
from bonecast.sources.reader import one_line
from bonecast.system.errors import BonecastError
from bonecast.train.backend import Job, Progress, Rendered, Result, Seed
from bonecast.train.cluster import shard_store
from bonecast.train.cluster.shard_store import ShardStore
from bonecast.train.forest.queries import Query
from bonecast.train.forest.shards import Shard
from bonecast.train.forest.worker import Level
from bonecast.train.synth.assets import Assets

_QUERY_BYTES = 150_000_000  # bytes of rows for each worker, which holds four copies at worst
_ATTEMPTS = 6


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
            rendered = spread_all(self._client, partial(shard_store.render, self._name), missing)
            for done, _ in enumerate(rendered, start=len(locations) + 1):
                self._report(done, self._shards)
        shares: dict[str, list[int]] = {}
        for number, address in locations.items():
            shares.setdefault(address, []).append(number)
        self._call(list(shares), "join", shares, self._levels)
        self._addresses = list(shares)

    def _locations(self) -> dict[int, str]:
        """One worker for each shard that exists, although a retried task may have left two."""
        held = self._client.run(shard_store.shard_numbers, self._name, on_error="ignore")
        return {number: address for address, numbers in held.items() for number in numbers}

    def _call(self, workers: list[str], method: str, *arguments: object) -> list[Any]:
        """Returns, or raises, only when every one of them has finished or died."""
        replies = self._client.run(
            shard_store.call, self._name, method, *arguments, workers=workers
        )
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
