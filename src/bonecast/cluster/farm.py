"""Render and grow on a cluster. Its workers need no motion capture and no shared disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from distributed import Client

from bonecast.cluster.connection import connect
from bonecast.cluster.holder import Holder
from bonecast.cluster.supplies import own_copy, supply
from bonecast.cluster.tasks import spread_all
from bonecast.cluster.team import ClusterTeam
from bonecast.synth.assets import Assets
from bonecast.train.farm import Count, Job, Result
from bonecast.train.render_pool import Seed
from bonecast.train.shards import Shard


@dataclass(frozen=True)
class ClusterFarm:
    client: Client
    assets: str  # the name of their supply

    def render(self, job: Job[Result], seeds: list[Seed]) -> Iterator[tuple[Seed, Result]]:
        with supply(self.client, job) as name:
            yield from spread_all(self.client, partial(_run, name, self.assets), seeds)

    @contextmanager
    def team(
        self, job: Job[Shard], seeds: list[Seed], tree_seed: int, report: Count
    ) -> Iterator[ClusterTeam]:
        with supply(self.client, Holder(self.assets, job, seeds, tree_seed)) as name:
            yield ClusterTeam(self.client, name, len(seeds), report)


@contextmanager
def cluster_farm(where: str | int, assets: Assets) -> Iterator[ClusterFarm]:
    """`where` is a scheduler's address, or a number of workers to start on this machine."""
    with connect(where) as client, supply(client, assets) as name:
        yield ClusterFarm(client, name)


def _run(job: str, assets: str, seed: Seed) -> Any:
    return own_copy(job)(own_copy(assets), seed)
