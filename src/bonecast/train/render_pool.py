"""Render shards on every core."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from bonecast.synth.assets import load_assets
from bonecast.synth.scenes import SceneMaker

Result = TypeVar("Result")
Seed = tuple[int, ...]

_shared: dict[str, Any] = {}  # in each rendering process


def render_all(
    job: Callable[[SceneMaker, Seed], Result],
    seeds: list[Seed],
    is_staged: Callable[[Seed], bool],
    clips: list[Path],
    cores: int,
) -> Iterator[Result]:
    """`job` on the scenes of each seed, in order. The clips' assets must be cached already."""
    for library in ("OPENBLAS", "MKL", "OMP"):  # the processes would fight over the cores
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(cores, context, initializer=_start, initargs=(job, clips))
    running: deque[Future[Result]] = deque()
    try:
        for seed in seeds:
            running.append(pool.submit(_run, seed, is_staged(seed)))
            if len(running) > 2 * cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start(job: Callable[[SceneMaker, Seed], object], clips: list[Path]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    _shared.update(job=job, assets=load_assets(clips, "train", lambda *_: None))


def _run(seed: Seed, staged: bool) -> Any:
    return _shared["job"](SceneMaker(_shared["assets"], seed, staged=staged), seed)
