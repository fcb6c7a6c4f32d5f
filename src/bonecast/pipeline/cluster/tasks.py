"""An unordered parallel map that survives the death of workers."""

import logging
from collections.abc import Callable, Iterator, Sequence
from queue import Empty, SimpleQueue
from typing import TypeVar

from distributed import Client, Future, KilledWorker, get_worker

from bonecast.pipeline.cluster.broadcast import version_check
from bonecast.system.errors import BonecastError

Item = TypeVar("Item")
Result = TypeVar("Result")

_POLL_SECONDS = 5.0  # seconds without a result, before asking whether any worker is left


def spread(
    client: Client, function: Callable[[Item], Result], items: Sequence[Item], ahead: int = 0
) -> Iterator[tuple[Item, Result | KilledWorker]]:
    """Each item with its result, as they finish.

    A dead worker's items go to others. One that has been there at several deaths is given up.
    With `ahead`, only that many are begun, counting from the first that has not been yielded.
    """
    check = version_check()

    def checked(item: Item) -> Result:
        check(get_worker())  # Dask ignores a plugin's error on a worker that joins late
        return function(item)

    pending: dict[Future, int] = {}  # the items' indices, in order
    finished: SimpleQueue[Future] = SimpleQueue()
    begun, has_warned = 0, False
    while pending or begun < len(items):
        first = next(iter(pending.values()), begun)
        if batch := items[begun : first + (ahead or len(items))]:
            for future in client.map(checked, batch, pure=False):
                pending[future], begun = begun, begun + 1
                future.add_done_callback(finished.put)
        try:
            future = finished.get(timeout=_POLL_SECONDS)
        except Empty:
            if not has_warned and not client.nthreads():
                has_warned = True
                logging.getLogger("bonecast").warning("Waiting for a worker to join the cluster")
            continue
        try:
            result: Result | KilledWorker = future.result()
        except KilledWorker as death:
            result = death
        future.release()
        yield items[pending.pop(future)], result


def spread_all(
    client: Client, function: Callable[[Item], Result], items: Sequence[Item], ahead: int = 0
) -> Iterator[tuple[Item, Result]]:
    """The same, but an item that is given up is an error."""
    for item, result in spread(client, function, items, ahead):
        if isinstance(result, KilledWorker):
            raise BonecastError(
                "workers keep dying; add workers or memory, and run the same command to resume"
            )
        yield item, result
