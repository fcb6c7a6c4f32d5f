"""Where scenes are rendered and trees are grown. This machine's cores are the default."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from bonecast.train.forest.shards import Shard
from bonecast.train.forest.worker import Worker
from bonecast.train.forest.worker_group import ThreadGroup, WorkerGroup
from bonecast.train.render_pool import Seed, render_all
from bonecast.train.synth.assets import Assets

Result = TypeVar("Result")
Job = Callable[[Assets, Seed], Result]
Rendered = Generator[tuple[Seed, Result], None, None]
Report = Callable[[int, int], None]


class Backend(Protocol):
    """This machine or a cluster. Each gives the same bytes for the same seeds."""

    def render(self, job: Job[Result], seeds: list[Seed], ahead: int = 0) -> Rendered[Result]:
        """Each seed with its job's result, in any order.

        Work goes on between reads. `ahead` limits it to that many seeds, from the first unread.
        """

    def worker_group(
        self, job: Job[Shard], seeds: list[Seed], tree_seed: int, report: Report
    ) -> AbstractContextManager[WorkerGroup]:
        """Render a shard from each seed, which a worker group holds until the block ends."""


@dataclass(frozen=True)
class LocalBackend:
    """Renders in processes, and grows trees in this one, which holds all the shards."""

    assets: Assets
    cores: int

    def render(self, job: Job[Result], seeds: list[Seed], ahead: int = 0) -> Rendered[Result]:
        return render_all(job, seeds, self.assets, self.cores, ahead or 2 * self.cores + 1)

    @contextmanager
    def worker_group(
        self, job: Job[Shard], seeds: list[Seed], tree_seed: int, report: Report
    ) -> Iterator[WorkerGroup]:
        shards = []
        for _, shard in self.render(job, seeds):
            shards.append(shard)
            report(len(shards), len(seeds))
        shares = np.array_split(np.arange(len(seeds)), min(self.cores, len(seeds)))
        workers = [Worker({int(n): shards[n] for n in share}, tree_seed) for share in shares]
        with ThreadPoolExecutor(self.cores) as executor:
            yield ThreadGroup(workers, executor)
