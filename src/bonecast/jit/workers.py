"""Compile the plan's kernels into the cache, in other processes, on all cores.

The caller waits, so no worker outlives the call. Workers are new interpreters that run `serve`, and
never the user's script. Whatever they cannot do is left to compile when it is called.
"""

import gc
import hashlib
import json
import math
import os
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from bonecast.jit.cache import BUILT_IN, KernelCache, own_folders, stem_of
from bonecast.jit.plan import Job, read_plan
from bonecast.jit.progress import showing_progress
from bonecast.system.concurrency import usable_cores

_SHARE = 70  # the cost that repays a worker's start
_MOST_WORKERS = 6  # of some 200 MB each. More gain little
_PATIENCE = 60.0  # seconds to wait for another program that is compiling the same kernels
_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from bonecast.jit.workers import serve; serve()"
_DONE, _FAILED = b"done\n", b"failed\n"

_tried: set[int] = set()  # steps


def compile_in_workers() -> None:
    """From now on, a kernel that the cache lacks is compiled with the others of its step."""
    KernelCache.on_miss = _compile_step_of


def _compile_step_of(kernel: str) -> None:
    plan = read_plan()
    step = min((job.step for job in plan if job.kernel == kernel), default=None)
    _compile_missing([job for job in plan if job.step == step])


def compile_everything() -> None:
    _compile_missing(read_plan())


def _compile_missing(jobs: list[Job]) -> None:
    jobs = [job for job in jobs if job.step not in _tried]
    _tried.update(job.step for job in jobs)
    # An application that embeds Python, or is frozen, gives itself as the executable.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if getattr(sys, "frozen", False) or not is_python or not _is_worth_it(_missing(jobs)):
        return
    with suppress(OSError), _taking_turn(jobs):
        if _is_worth_it(missing := _missing(jobs)):
            compile_jobs(missing)


def _is_worth_it(jobs: list[Job]) -> bool:
    return len(jobs) > 1 and sum(job.cost for job in jobs) > 2 * _SHARE


def _missing(jobs: list[Job]) -> list[Job]:
    """By the number of each kernel's entries, since naming one would import its types' modules."""
    names = set[str]()
    for folder in (BUILT_IN, *own_folders()):
        with suppress(OSError):  # as in another user's home
            names.update(path.name for path in folder.glob("*.kernel"))
    entries = Counter(name.rpartition("-")[0] for name in names)
    wanted = Counter(job.kernel for job in jobs)
    return [job for job in jobs if entries[stem_of(job.kernel)] < wanted[job.kernel]]


@contextmanager
def _taking_turn(jobs: list[Job]) -> Iterator[None]:
    """Of programs that start together, one compiles.

    Raises:
        OSError: No folder can be written, so a worker's results would be lost.
    """
    from filelock import FileLock, Timeout

    name = hashlib.sha256("".join(stem_of(job.kernel) for job in jobs).encode()).hexdigest()[:12]
    with ExitStack() as stack:
        for folder in own_folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{name}.lock").touch()
                with suppress(Timeout, NotImplementedError):  # some disks have no locks
                    stack.enter_context(FileLock(folder / f"{name}.lock", timeout=_PATIENCE))
                break
        else:
            raise PermissionError
        yield


def compile_jobs(jobs: list[Job], environment: Mapping[str, str] = {}) -> list[Job]:
    """In workers that have these extra variables. Returns the jobs that were not done."""
    costs, waiting, left = [job.cost for job in jobs], _Waiting(jobs), list(jobs)
    total = sum(costs)
    count = min(usable_cores(), _MOST_WORKERS, math.ceil(total / max(_SHARE, *costs)))
    finished: SimpleQueue[Job | None] = SimpleQueue()
    with ExitStack() as stack, showing_progress() as show:
        for _ in range(count):
            stack.enter_context(_worker(waiting.for_a_worker(), finished, environment))
        while count:
            with suppress(Empty):
                if job := finished.get(timeout=0.2):  # on Windows, Ctrl-C would not end a wait
                    left.remove(job)
                    show(1 - sum(job.cost for job in left) / total)
                else:
                    count -= 1
    return left


class _Waiting:
    """Hands out the longest jobs first, but keeps each worker to one package for as long as it can.

    A package's kernels share callees, which a worker translates only once.
    """

    def __init__(self, jobs: list[Job]) -> None:
        self._jobs, self._lock = list(jobs), threading.Lock()
        self._begun: set[str] = set()

    def for_a_worker(self) -> Iterator[Job]:
        own: set[str] = set()

        def merit(job: Job) -> tuple[bool, int]:
            return job.package in own or job.package not in self._begun, job.cost

        while True:
            with self._lock:
                if not self._jobs:
                    return
                self._jobs.remove(job := max(self._jobs, key=merit))
                own.add(job.package)
                self._begun.add(job.package)
            yield job


@contextmanager
def _worker(
    jobs: Iterator[Job], finished: SimpleQueue[Job | None], environment: Mapping[str, str]
) -> Iterator[None]:
    """Puts each job that it did in `finished`, and at last None."""
    process = subprocess.Popen(
        [sys.executable, "-c", _SERVE, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )

    def feed() -> None:
        assert process.stdin and process.stdout
        replies = (line for line in process.stdout if line in (_DONE, _FAILED))
        with suppress(OSError, StopIteration), process.stdin, process.stdout:
            for job in jobs:
                process.stdin.write(f"{json.dumps(job)}\n".encode())
                process.stdin.flush()
                if next(replies) == _DONE:
                    finished.put(job)
        finished.put(None)

    try:
        threading.Thread(target=feed, daemon=True).start()
        yield
    finally:
        process.kill()
        process.wait()


def serve() -> None:
    """A worker's life. If its parent is killed, it ends with the kernel that it is on."""
    for line in sys.stdin:
        try:
            Job(*json.loads(line)).compile()
            reply = _FAILED if KernelCache.has_lost_any else _DONE
        except Exception:  # the plan is out of date, or the kernel's first call will report it
            reply = _FAILED
        sys.stdout.buffer.write(b"\n" + reply)
        sys.stdout.flush()
        gc.collect()
        gc.freeze()  # Numba keeps the rest, so no later collection need visit it
