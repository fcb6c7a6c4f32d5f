"""Reach a scheduler, or start one."""

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask.config
from distributed import Client, LocalCluster, Worker, WorkerPlugin

from bonecast.sources.reader import one_line
from bonecast.system.errors import BonecastError

_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    # By default, a worker that takes over 15 s to restart is dropped for good.
    "distributed.deploy.lost-worker-timeout": "365 days",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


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
