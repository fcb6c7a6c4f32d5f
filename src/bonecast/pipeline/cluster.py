"""Work on a Dask cluster: reach it, give its workers values, and spread tasks over them.

Importing this needs the `cluster` extra.
"""

import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from uuid import uuid4

from bonecast.sources.reader import one_line
from bonecast.system.errors import BonecastError

try:
    import dask.config
    from distributed import (
        Client,
        Future,
        KilledWorker,
        LocalCluster,
        Scheduler,
        SchedulerPlugin,
        Worker,
        WorkerPlugin,
        get_worker,
    )
except ModuleNotFoundError:
    raise BonecastError(
        'a cluster needs the cluster extra; in the Bonecast folder, pip install ".[cluster]"'
    ) from None

_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    # By default, a worker that takes over 15 s to restart is dropped for good.
    "distributed.deploy.lost-worker-timeout": "365 days",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}

_FIX = "install the same Bonecast, with the cluster extra, for the scheduler and every worker"

Item = TypeVar("Item")
Result = TypeVar("Result")

_POLL_SECONDS = 5.0  # seconds without a result, before asking whether any worker is left


@contextmanager
def connect(where: str | int) -> Iterator[Client]:
    """A client of the scheduler at an address, or of so many new workers on this machine."""
    with ExitStack() as stack:
        for name in ("distributed", "distributed.client"):  # we repair or report what they tell of
            log = logging.getLogger(name)
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        address = where
        if isinstance(where, int):
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            address = stack.enter_context(_local_cluster(where)).scheduler_address
        try:
            client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BonecastError(
                f"cannot reach a scheduler at {address} ({one_line(error)}); "
                "give the address that `dask scheduler` prints, like tcp://10.0.0.5:8786"
            ) from None
        stack.callback(client.close)
        if isinstance(where, int):
            client.register_plugin(_IgnoreInterrupt())
        try:
            yield client
        except Exception:
            if client.status == "running":
                raise
            raise BonecastError(
                "the scheduler has gone; start it again and run the same command"
            ) from None


def _local_cluster(workers: int) -> LocalCluster:
    """Worker processes of one thread each, which only this machine can reach."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",  # Dask binds this even without a dashboard
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,  # Dask would pause a worker that is full of shards, and spill to pickles
        silence_logs=logging.CRITICAL,
    )


class _IgnoreInterrupt(WorkerPlugin):
    """Our own workers share the terminal, but it is for this process to stop them."""

    def setup(self, worker: Worker) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def supply(client: Client, value: object) -> Iterator[str]:
    """Give each worker its own copy of `value`, under the name that this yields.

    They drop it when the block ends, or when this process is killed.
    """
    name = f"bonecast-{uuid4().hex}"
    try:
        client.register_plugin(_CleanUp(client.id, name), name=name)
        with suppress(OSError):  # a worker died meanwhile; the others have it
            client.register_plugin(_Broadcast(value), name=name)
    except ImportError as error:
        raise BonecastError(f"the cluster cannot run Bonecast ({error}); {_FIX}") from None
    yield name
    with suppress(OSError):
        client.unregister_worker_plugin(name)
        client.unregister_scheduler_plugin(name)


def version_check() -> Callable[[Worker], None]:
    """A function that refuses a worker with another Bonecast than this process has.

    It is a closure, which Dask sends whole, so it does not depend on that worker's own code.
    """
    wanted, fix = metadata.version("bonecast"), _FIX

    def check(worker: Worker) -> None:
        if not hasattr(worker, "bonecast_version"):
            worker.bonecast_version = metadata.version("bonecast")
        if (own := worker.bonecast_version) != wanted:
            raise BonecastError(
                f"the worker {worker.address} has Bonecast {own}, not {wanted}; {fix}"
            )

    return check


def copy_on(worker: Worker, name: str) -> Any:
    """A worker's copy, or None if it has only just joined."""
    return getattr(worker.plugins.get(name), "value", None)


def own_copy(name: str) -> Any:
    """In a task: the copy of the worker that runs it."""
    return copy_on(get_worker(), name)


class _Broadcast(WorkerPlugin):
    def __init__(self, value: object) -> None:
        self.value, self._check = value, version_check()

    def setup(self, worker: Worker) -> None:
        self._check(worker)


class _CleanUp(SchedulerPlugin):
    """Removes a broadcast when its client leaves without doing so."""

    def __init__(self, client: str, name: str) -> None:
        self._client, self._name = client, name

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._name)
            if self._name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._name)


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
