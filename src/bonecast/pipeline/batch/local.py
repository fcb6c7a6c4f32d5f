"""Run a batch's jobs in processes on this machine.

The standard pools will not do: a recording that crashes its process must fail alone, and Ctrl-C
must not wait for the recordings under way.
"""

import multiprocessing
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from bonecast.pipeline.batch.jobs import Job, Outcome, Task
from bonecast.system.concurrency import follow_parent, limit_library_threads


def run_locally(
    processes: int, task: Task, jobs: list[Job], staging: Path
) -> Generator[tuple[Job, Outcome], None, None]:
    """Each job as it ends, with its files in `staging / NUMBER`."""
    limit_library_threads()
    waiting = deque(jobs)
    children: dict[Any, BaseProcess] = {}
    busy: dict[Any, Job] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < processes:
                idle = children.keys() - busy.keys()
                pipe = idle.pop() if idle else _start(children, task, staging)
                busy[pipe] = waiting.popleft()
                with suppress(ConnectionError):  # its death shows below
                    pipe.send(busy[pipe])
            for pipe in wait(list(busy)):
                yield busy.pop(pipe), _outcome(pipe, children)
    finally:
        for child in children.values():
            child.kill()
        for child in children.values():
            child.join()


def _start(children: dict[Any, BaseProcess], task: Task, staging: Path) -> Connection:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_serve, args=(theirs, task, staging), daemon=True)
    with _ignoring_ctrl_c():  # inherited, so it holds from the child's start
        child.start()
        children[ours] = child
    theirs.close()
    return ours


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread may set a handler
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _outcome(pipe: Any, children: dict[Any, BaseProcess]) -> Outcome:
    try:
        return pipe.recv()
    except (EOFError, ConnectionError):
        child = children.pop(pipe)
        child.join()
        return Outcome(
            error=f"its process died with status {child.exitcode}; "
            "if memory ran out, give fewer `cores`"
        )


def _serve(pipe: Connection, task: Task, staging: Path) -> None:
    follow_parent()
    with suppress(EOFError, ConnectionError):
        while True:
            job = pipe.recv()
            pipe.send(task.run(job, staging / str(job.number)))
