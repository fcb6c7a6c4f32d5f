"""Work out a sequence's next items on background threads."""

import atexit
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")


class ReadAhead(Generic[Item]):
    """Iterates over the results of a generator's jobs, keeping up to `count` under way or ready.

    Results and any error come in the generator's own order. The threads start only when a second
    item is asked for, so that seeking to one frame decodes no other.

    Args:
        at_once: How many jobs may run at a time. With 1, each ends before the generator is asked
            for the next. With more, the caller does a later job instead of waiting, and counts as
            one: more threads than cores would only take the GIL from each other.
    """

    def __init__(
        self, jobs: Generator[Callable[[], Item], None, None], count: int, at_once: int = 1
    ) -> None:
        self._jobs, self._taking, self._helps = jobs, threading.Lock(), at_once > 1
        # A queue for the outcome of each job that has been taken, and None for each ended thread.
        self._taken: SimpleQueue[SimpleQueue[Item | BaseException] | None] = SimpleQueue()
        self._room: SimpleQueue[None] = SimpleQueue()  # a semaphore, but without Python's overhead
        self._make_room(count)
        self._is_stopped = False
        # An executor would refuse work once the main thread has ended, while others still read.
        self._threads = [
            threading.Thread(target=self._work, name="bonecast-read", daemon=True)
            for _ in range(max(at_once - 1, 1))
        ]

    def __iter__(self) -> Generator[Item, None, None]:
        try:
            if (first := next(self._jobs, None)) is None:
                return
            yield first()
            atexit.register(self.stop)
            for thread in self._threads:
                thread.start()
            for _ in self._threads:
                while outcome := self._taken.get():
                    yield self._result(outcome)
            yield from (job() for job in self._jobs)  # what is left after `stop`
        finally:
            self.stop()
            atexit.unregister(self.stop)
            if threading.current_thread() not in self._threads:
                self._jobs.close()

    def stop(self) -> None:
        """End the threads. Iteration can go on without them."""
        self._is_stopped = True
        self._make_room(1)
        # The garbage collector can end an abandoned iteration from one of the threads themselves.
        if threading.current_thread() not in self._threads:
            for thread in filter(threading.Thread.is_alive, self._threads):
                thread.join()

    def _result(self, outcome: "SimpleQueue[Item | BaseException]") -> Item:
        with suppress(Empty):
            while self._helps and outcome.empty():
                self._room.get_nowait()
                if not self._do_next_job(holding=Exception):  # Ctrl-C must not wait its turn
                    break
        if isinstance(item := outcome.get(), BaseException):
            raise item
        self._make_room(1)
        return item

    def _work(self) -> None:
        self._room.get()
        while self._do_next_job(holding=BaseException):
            self._room.get()
        self._taken.put(None)

    def _do_next_job(self, holding: type[BaseException]) -> bool:
        """False if there is none to do. Errors of the type `holding` are raised in their turn."""
        outcome: SimpleQueue[Item | BaseException] = SimpleQueue()
        with self._taking:
            try:
                job = None if self._is_stopped else next(self._jobs, None)
            except holding as error:
                outcome.put(error)
                self._taken.put(outcome)
                return True
            if job is None:
                self._make_room(1)  # for the next thread to find the same
                return False
            self._taken.put(outcome)
        try:
            outcome.put(job())
        except holding as error:
            outcome.put(error)
        return True

    def _make_room(self, count: int) -> None:
        for _ in range(count):
            self._room.put(None)
