"""Threads that share a frame's work, and child processes that never outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class ThreadPool:
    """The calling thread and `size - 1` workers.

    Jobs last about as long as a thread takes to wake, so the caller never waits for a worker that
    has not started: each thread takes the next item until none is left.
    """

    def __init__(self, size: int = 1) -> None:
        self.size = size
        self._workers = ThreadPoolExecutor(size - 1, "bonecast") if size > 1 else None

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self._workers is None or len(items) < 2:
            return [job(item) for item in items]
        results: list[Any] = [None] * len(items)
        turns = iter(range(len(items)))

        def work() -> None:
            for turn in turns:
                results[turn] = job(items[turn])

        futures = [self._workers.submit(work) for _ in range(min(self.size, len(items)) - 1)]
        work()
        for future in futures:
            if not future.cancel():
                future.result()
        return results


def limit_library_threads() -> None:
    """Give each later child's numerical libraries one thread, or they would fight over cores."""
    for library in ("OPENBLAS", "MKL", "OMP"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def follow_parent() -> None:
    """In a child: leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
