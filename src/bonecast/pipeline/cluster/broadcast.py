"""Broadcast a value to every worker, even one that joins later."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from typing import Any
from uuid import uuid4

from distributed import Client, Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_worker

from bonecast.system.errors import BonecastError

_FIX = "install the same Bonecast, with the cluster extra, for the scheduler and every worker"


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
