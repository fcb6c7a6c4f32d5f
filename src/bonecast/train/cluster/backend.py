"""Render and grow on a cluster. Its workers need no motion capture and no shared disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from distributed import Client

from bonecast.pipeline.cluster.broadcast import own_copy, supply
from bonecast.pipeline.cluster.connection import connect
from bonecast.pipeline.cluster.tasks import spread_all
from bonecast.train.backend import Job, Rendered, Report, Result
from bonecast.train.cluster.shard_store import ShardStore
from bonecast.train.cluster.worker_group import ClusterGroup
from bonecast.train.forest.shards import Shard
from bonecast.train.render_pool import Seed
from bonecast.train.synth.assets import Assets


@dataclass(frozen=True)
class ClusterBackend:
    client: Client
    assets: str  # the name of their broadcast

    def render(self, job: Job[Result], seeds: list[Seed], ahead: int = 0) -> Rendered[Result]:
        with supply(self.client, job) as name:
            yield from spread_all(self.client, partial(_run, name, self.assets), seeds, ahead)

    @contextmanager
    def worker_group(
        self, job: Job[Shard], seeds: list[Seed], tree_seed: int, report: Report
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
