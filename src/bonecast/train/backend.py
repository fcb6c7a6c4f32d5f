"""Where scenes are rendered and trees are grown. This machine's cores are the default."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from multiprocessing.queues import Queue
from typing import Any, Protocol, TypeVar

import numpy as np

from bonecast.system.concurrency import follow_parent, limit_library_threads
from bonecast.train.forest.queries import ThreadGroup, WorkerGroup
from bonecast.train.forest.shards import Shard
from bonecast.train.forest.worker import Worker
from bonecast.train.synth.assets import Assets

Result = TypeVar("Result")
Seed = tuple[int, ...]
Job = Callable[[Assets, Seed], Result]
Rendered = Generator[tuple[Seed, Result], None, None]
Progress = Callable[[int, int], None]

_shared: dict[str, Any] = {}  # in each rendering process


class Backend(Protocol):
    """This machine or a cluster. Each gives the same bytes for the same seeds."""

    def render(self, job: Job[Result], seeds: list[Seed], ahead: int = 0) -> Rendered[Result]:
        """Each seed with its job's result, in any order.

        Work goes on between reads. `ahead` limits it to that many seeds, from the first unread.
        """

    def worker_group(
        self, job: Job[Shard], seeds: list[Seed], tree_seed: int, report: Progress
    ) -> AbstractContextManager[WorkerGroup]:
        """Render a shard from each seed, which a worker group holds until the block ends."""


@dataclass(frozen=True)
class LocalBackend:
    """Renders in processes, and grows trees in this one, which holds all the shards."""

    assets: Assets
    cores: int

    def render(self, job: Job[Result], seeds: list[Seed], ahead: int = 0) -> Rendered[Result]:
        limit_library_threads()
        context = multiprocessing.get_context("spawn")
        # As arguments, these would make each process wait for the last one to start and read them.
        supplies = context.Queue()
        supplies.cancel_join_thread()
        for _ in range(min(self.cores, len(seeds))):
            supplies.put((job, self.assets))
        pool = ProcessPoolExecutor(self.cores, context, initializer=_start, initargs=(supplies,))
        futures = (pool.submit(_run, seed) for seed in seeds)
        try:
            running = deque(islice(futures, ahead - 1 if ahead else 2 * self.cores))
            for seed in seeds:
                running.extend(islice(futures, 1))
                yield seed, running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def worker_group(
        self, job: Job[Shard], seeds: list[Seed], tree_seed: int, report: Progress
    ) -> Iterator[WorkerGroup]:
        shards = []
        for _, shard in self.render(job, seeds):
            shards.append(shard)
            report(len(shards), len(seeds))
        shares = np.array_split(np.arange(len(seeds)), min(self.cores, len(seeds)))
        workers = [Worker({int(n): shards[n] for n in share}, tree_seed) for share in shares]
        with ThreadPoolExecutor(self.cores) as executor:
            yield ThreadGroup(workers, executor)


def _start(supplies: Queue) -> None:
    follow_parent()
    _shared["job"], _shared["assets"] = supplies.get()


def _run(seed: Seed) -> Any:
    return _shared["job"](_shared["assets"], seed)
