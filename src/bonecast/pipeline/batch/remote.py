"""Run a batch's jobs on a cluster. Its workers read the recordings, and send the files back."""

from collections.abc import Generator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bonecast.pipeline.batch.jobs import Job, Outcome, Task
from bonecast.pipeline.batch.manifest import fingerprint
from bonecast.pipeline.cluster import connect, own_copy, spread, supply


def run_on_cluster(
    scheduler: str, task: Task, jobs: list[Job], staging: Path
) -> Generator[tuple[Job, Outcome], None, None]:
    """Each job as it ends, with its files in `staging / NUMBER`."""
    with connect(scheduler) as client, supply(client, _Kit(task)) as name:
        for job, result in spread(client, partial(_run, name), jobs):
            if isinstance(result, Exception):
                yield job, Outcome(error="each worker that took it died; track it alone to see why")
                continue
            outcome, files = result
            (folder := staging / str(job.number)).mkdir()
            for file, content in files.items():
                (folder / Path(file).name).write_bytes(content)
            yield job, outcome


class _Kit:
    """A task that carries its model with it, unless that is the shipped one."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._model = task.settings.model.read_bytes() if task.settings.model else b""

    @cached_property
    def task(self) -> Task:
        if (model := self._task.settings.model) is None:
            return self._task
        self._folder = TemporaryDirectory()  # goes when the worker drops this
        (path := Path(self._folder.name, model.name)).write_bytes(self._model)
        return replace(self._task, settings=replace(self._task.settings, model=path))


def _run(name: str, job: Job) -> tuple[Outcome, dict[str, bytes]]:
    task, source = own_copy(name).task, Path(job.origin.source)
    try:
        is_same = fingerprint(source, task.camera_file) == job.origin.fingerprint
    except OSError:
        is_same = False
    if not is_same:
        fix = "put it, and any `camera` file, at the same path on every worker"
        return Outcome(error=f"its worker lacks it, or has another version; {fix}"), {}
    with TemporaryDirectory() as scratch:
        outcome = task.run(job, folder := Path(scratch, "files"))
        files = [] if outcome.error else folder.iterdir()
        return outcome, {file.name: file.read_bytes() for file in files}
