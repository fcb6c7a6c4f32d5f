"""A batch from start to summary: skip what is finished, track the rest, and list the failures."""

import logging
import os
import shutil
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any
from uuid import uuid4

from bonecast.export.formats import EXTENSIONS, format_of
from bonecast.export.opensim.model import read_model
from bonecast.pipeline.batch.jobs import Job, Outcome, Task
from bonecast.pipeline.batch.local import run_locally
from bonecast.pipeline.batch.manifest import (
    Origin,
    OutputFolder,
    absolute,
    fingerprint,
    output_names,
)
from bonecast.pipeline.destinations import Destinations
from bonecast.pipeline.settings import Settings
from bonecast.sources.live.driver import CAMERAS
from bonecast.system.concurrency import usable_cores
from bonecast.system.errors import BonecastError

Runner = Callable[[Task, list[Job], Path], Generator[tuple[Job, Outcome], None, None]]


_log = logging.getLogger("bonecast")

_PREFIX = "unfinished-"


@dataclass(frozen=True)
class BatchSummary:
    """What a batch did.

    Attributes:
        tracked, skipped: How many recordings were tracked, and how many were already finished.
        failures: The cause for each of the others, by its absolute path.
        frames: How many frames were tracked in all.
    """

    tracked: int
    skipped: int
    failures: dict[str, str]
    frames: int
    seconds: float


def track_batch(
    sources: Sequence[str | os.PathLike[str]],
    output_folder: str | os.PathLike[str],
    destinations: Destinations | None = None,
    settings: Settings | None = None,
    *,
    source_options: Mapping[str, Any] | None = None,
    cores: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> BatchSummary:
    """Track recordings side by side, skipping those that are finished. Each one fails alone.

    It starts processes, so a script must call it under `if __name__ == "__main__":`.

    Args:
        destinations: The `formats` to write, by default CSV, and their options. It names no files.
        source_options: For `open_depth`.
        cores: How many of this machine's to use, instead of all.
        scheduler: The address of a Dask cluster to use instead.

    Raises:
        BonecastError: The options are wrong.
    """
    start, paths = perf_counter(), [Path(source) for source in sources]
    task = Task(settings or Settings(), destinations or Destinations(), dict(source_options or {}))
    task, extensions = _checked(paths, task)
    runner = _runner(task, cores, scheduler)
    names = output_names(paths)
    batch = _Batch(OutputFolder(Path(output_folder)), task)
    remove_abandoned(batch.folder.private)
    try:
        if jobs := batch.plan(names, extensions, partial(progress, "Checking")):
            batch.track(jobs, runner, partial(progress, "Tracking recordings"))
    except KeyboardInterrupt as interruption:
        interruption.add_note("Run the same command to resume")
        raise
    finally:
        for source, cause in sorted(batch.failures.items()):
            _log.error(f"Failed: {cause}" if source in cause else f"Failed: {source}: {cause}")
    skipped = len(names) - batch.tracked - len(batch.failures)
    seconds = perf_counter() - start
    return BatchSummary(batch.tracked, skipped, batch.failures, batch.frames, seconds)


@dataclass
class _Batch:
    folder: OutputFolder
    task: Task
    tracked: int = 0
    frames: int = 0
    failures: dict[str, str] = field(default_factory=dict)

    def plan(
        self, names: dict[Path, Path], extensions: list[str], report: Callable[[int, int], None]
    ) -> list[Job]:
        jobs, settings = [], self.task.digest()
        for number, (source, name) in enumerate(names.items()):
            report(number, len(names))
            with self._failing_alone(str(source)):
                if not source.exists():
                    raise BonecastError(f"{source} does not exist; check its name")
                if self.folder.path.resolve().is_relative_to(source.resolve()):
                    raise BonecastError(
                        f"{source} holds the output folder; give each recording, as in "
                        "FOLDER/*.mkv, and an `output_folder` outside them"
                    )
                origin = Origin(str(source), fingerprint(source, self.task.camera_file), settings)
                outputs = [Path(f"{name}.{extension}") for extension in extensions]
                if left := tuple(o for o in outputs if not self.folder.is_finished(o, origin)):
                    jobs.append(Job(origin, left, number))
        report(len(names), len(names))
        if stale := sum(any((self.folder.path / o).exists() for o in job.outputs) for job in jobs):
            _log.warning(
                f"Tracking {stale} again, as a file is gone, or settings or sources changed"
            )
        return jobs

    def track(self, jobs: list[Job], runner: Runner, report: Callable[[int, int], None]) -> None:
        report(0, len(jobs))
        told: set[str] = set()
        with (
            staging_folder(self.folder.private) as staging,
            closing(runner(self.task, jobs, staging)) as outcomes,
        ):
            for done, (job, outcome) in enumerate(outcomes, start=1):
                source = job.origin.source
                for warning in outcome.warnings:
                    is_clear = source in warning or warning.startswith("Compiling")
                    if (line := warning if is_clear else f"{source}: {warning}") not in told:
                        told.add(line)
                        _log.warning(line)
                with self._failing_alone(source):
                    self._accept(job, outcome, staging / str(job.number))
                report(done, len(jobs))

    def _accept(self, job: Job, outcome: Outcome, staged: Path) -> None:
        if outcome.error:
            raise BonecastError(outcome.error)
        for output in job.outputs:
            self.folder.accept(output, job.origin, staged)
        self.tracked += 1
        self.frames += outcome.frames

    @contextmanager
    def _failing_alone(self, source: str) -> Iterator[None]:
        try:
            yield
        except (BonecastError, OSError) as error:
            self.failures[source] = str(error)


def _checked(sources: Sequence[Path], task: Task) -> tuple[Task, list[str]]:
    """Refuse once what would fail for every recording. Also gives the outputs' extensions."""
    wanted, options = task.destinations, task.source_options
    if wanted.files or wanted.receivers or wanted.dialects or wanted.paced:
        raise BonecastError(
            "`files`, `receivers` and `paced` are for one recording; with `output_folder`, "
            "give only `formats`"
        )
    if wanted.loop or wanted.websocket is not None:
        raise BonecastError("`loop` and `websocket` are for one recording, not `output_folder`")
    for source in sources:
        if str(source).removesuffix(":") in CAMERAS and not source.exists():
            raise BonecastError(f"{source} is a live camera; track it alone")
    formats = dict.fromkeys(format_of(None, name) for name in wanted.formats or ["csv"])
    extensions = [EXTENSIONS[name].removeprefix(".") for name in formats]
    wanted = replace(wanted, formats=None, paced=None)
    replace(wanted, files=[Path(f"tracks.{extension}") for extension in extensions]).check()
    task.settings.tracker()
    if wanted.opensim_model:
        read_model(wanted.opensim_model)
        wanted = replace(wanted, opensim_model=absolute(wanted.opensim_model))
    if task.camera_file:
        options = options | {"camera": str(absolute(task.camera_file))}
    return Task(task.settings, wanted, options), extensions


def _runner(task: Task, cores: int | None, scheduler: str | None) -> Runner:
    if scheduler is None:
        return partial(run_locally, max((cores or usable_cores()) // task.settings.threads, 1))
    if cores:
        raise BonecastError("`cores` is for this machine and `scheduler` for a cluster; give one")
    from bonecast.pipeline.batch.remote import run_on_cluster

    return partial(run_on_cluster, scheduler)


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """A new folder, which is removed at the end of the block."""
    with _owning(parent / f"{_PREFIX}{uuid4().hex}", timeout=-1) as folder:
        folder.mkdir()
        yield folder


def remove_abandoned(parent: Path) -> None:
    """Remove the folders of batches that were killed, but not those of batches under way."""
    for folder in {path.with_suffix("") for path in parent.glob(f"{_PREFIX}*")}:
        with suppress(OSError):  # which includes finding it locked
            if _is_staging(folder):
                with _owning(folder, timeout=0):
                    pass


def _is_staging(folder: Path) -> bool:
    """Manifests lie beside these folders, and a recording may have any name."""
    return "." not in folder.name and not any(folder.rglob("*.receipt"))


@contextmanager
def _owning(folder: Path, timeout: float) -> Iterator[Path]:
    """Lock a folder, and remove it and its lock at the end. A `timeout` of -1 waits for ever."""
    from filelock import FileLock

    lock = folder.with_suffix(".lock")
    held = FileLock(lock, timeout=timeout)
    held.acquire()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        held.release()
        with suppress(OSError):
            lock.unlink()
