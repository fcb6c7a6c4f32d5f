"""Render shards on every core."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing.queues import Queue
from typing import Any, TypeVar

from bonecast.system.concurrency import follow_parent, limit_library_threads
from bonecast.train.synth.assets import Assets

Result = TypeVar("Result")
Seed = tuple[int, ...]

_shared: dict[str, Any] = {}  # in each rendering process


def render_all(
    job: Callable[[Assets, Seed], Result], seeds: list[Seed], assets: Assets, cores: int, ahead: int
) -> Generator[tuple[Seed, Result], None, None]:
    """Each seed with its `job`'s result, in order. At most `ahead` are begun and not yet read."""
    limit_library_threads()
    context = multiprocessing.get_context("spawn")
    # As arguments, these would make each process wait for the last one to start and read them.
    supplies = context.Queue()
    supplies.cancel_join_thread()
    for _ in range(min(cores, len(seeds))):
        supplies.put((job, assets))
    pool = ProcessPoolExecutor(cores, context, initializer=_start, initargs=(supplies,))
    futures = (pool.submit(_run, seed) for seed in seeds)
    try:
        running = deque(islice(futures, ahead - 1))
        for seed in seeds:
            running.extend(islice(futures, 1))
            yield seed, running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start(supplies: Queue) -> None:
    follow_parent()
    _shared["job"], _shared["assets"] = supplies.get()


def _run(seed: Seed) -> Any:
    return _shared["job"](_shared["assets"], seed)
