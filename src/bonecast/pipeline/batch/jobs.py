"""The work on one recording of a batch, in whichever process does it."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bonecast.pipeline.batch.manifest import Origin, content_hash
from bonecast.pipeline.destinations import Destinations
from bonecast.pipeline.run import track
from bonecast.pipeline.settings import Settings
from bonecast.sources import open_depth
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.tracking.tracker import Tracker


@dataclass(frozen=True)
class Job:
    """A recording, and those of its outputs that are unfinished."""

    origin: Origin
    outputs: tuple[Path, ...]
    number: int


@dataclass
class Outcome:
    frames: int = 0
    error: str | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    """What holds for every recording of a batch. The destinations name no files."""

    settings: Settings
    destinations: Destinations
    source_options: dict[str, Any]

    @property
    def camera_file(self) -> Path | None:
        """The file of intrinsics that was given, if any."""
        camera = self.source_options.get("camera")
        return Path(camera) if isinstance(camera, str | Path) and Path(camera).is_file() else None

    def digest(self) -> str:
        """Changes with anything here that could change an output."""
        from bonecast.detection.model import SHIPPED

        model = content_hash(self.settings.model or SHIPPED)
        for other in filter(None, [self.destinations.opensim_model, *self.destinations.learned]):
            model += content_hash(other)
        if (poses := Path(self.source_options.get("poses") or "")).is_file():
            model += content_hash(poses)
        settings = replace(self.settings, model=None, threads=1)
        options = sorted(self.source_options.items())
        parts = (version("bonecast"), model, settings, self.destinations, options)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def run(self, job: Job, folder: Path) -> Outcome:
        """Track into a new folder. No failure escapes, since the other recordings must go on."""
        outcome = Outcome()
        try:
            folder.mkdir()
            with _warnings_into(outcome.warnings):
                outcome.frames = self._track(job, folder)
        except (BonecastError, OSError) as error:
            outcome.error = str(error)
        except Exception as error:
            outcome.error = f"{error!r}; track it alone to see where, and report that as a bug"
        return outcome

    def _track(self, job: Job, folder: Path) -> int:
        files = [folder / output.name for output in job.outputs]
        destinations, settings = replace(self.destinations, files=files), self.settings
        options = self.source_options
        with open_depth(job.origin.source, **options) as recording:
            tracker = _tracker(settings, job.origin.settings, threading.get_ident())
            summary = track(
                recording, destinations, settings, source_options=options, tracker=tracker
            )
        return summary.frames


@lru_cache(maxsize=64)
def _tracker(settings: Settings, digest: str, thread: int) -> "Tracker":
    """One for each thread, since loading the model takes longer than many a recording."""
    return settings.tracker()


@contextmanager
def _warnings_into(lines: list[str]) -> Iterator[None]:
    thread, log = threading.get_ident(), logging.getLogger("bonecast")

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            lines.append(record.getMessage())
        return record.thread != thread

    log.addFilter(keep)
    try:
        yield
    finally:
        log.removeFilter(keep)
