"""Formats that hold one person at one frame rate."""

import glob
import logging
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonecast.export.files import OutputFile, plain_file, set_aside
from bonecast.export.resample import Timeline
from bonecast.export.writer import Destination, WriteOptions, Writer, listed
from bonecast.scene.body import Body
from bonecast.scene.scene import Scene, Space
from bonecast.system.files import is_among

_log = logging.getLogger("bonecast")


def is_later_persons(other: Path, path: Path) -> bool:
    """Whether `other` has a name that a `PerPersonWriter` for `path` may write."""
    pattern = rf"{re.escape(path.stem)}\.person-[0-9]+{re.escape(path.suffix)}"
    return bool(re.fullmatch(pattern, other.name)) and is_among(other.parent, [path.parent])


def later_persons_files(path: Path) -> list[Path]:
    """The existing files of that kind."""
    found = path.parent.glob(f"{glob.escape(path.stem)}.person-*")
    return sorted(other for other in found if is_later_persons(other, path) and other.is_file())


class Encoder(ABC):
    """Turns one person's evenly timed poses into the bytes of a file.

    Attributes:
        space: The axes that the format always has, if any.
    """

    space: Space | None = None

    def __init__(self, options: WriteOptions) -> None:
        self.name, self.fps, self.about = "", options.fps, options.about

    def pose(self, body: Body, time: float) -> np.ndarray:
        """What `row` needs of the person's next body. It is interpolated between frames."""
        return np.asarray(body.positions, dtype=float)

    @abstractmethod
    def row(self, number: int, time: float, pose: np.ndarray) -> bytes:
        """The frame with this number, counted from 1. `pose` is NaN where it is missing."""

    @abstractmethod
    def head(self, count: int) -> bytes:
        """What comes before `count` rows. Always equally long."""

    def tail(self, count: int) -> bytes:
        """What comes after them."""
        return b""

    def write_companions(self, path: Path) -> str | None:
        """Write any files that belong beside the finished one at `path`, and say what they are."""
        return None


@dataclass
class _PersonFile:
    path: Path
    file: OutputFile
    encoder: Encoder
    start: float


class PerPersonWriter(Writer):
    """The first person goes to `path`, and each later one to `NAME.person-ID.EXT` beside it.

    A file begins when its person first appears, and is whole after every frame. Nobody gives no
    file. After a finished run, files of these names that it did not write are set aside as `.old`.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(
        self, path: Destination | None, options: WriteOptions, encoder: type[Encoder]
    ) -> None:
        super().__init__(encoder.space or options.space or "world")
        self._path = plain_file(path)
        self._timeline = Timeline(self._path, options)
        encoder(options)  # refuses bad options before any file is touched
        self._encoders = defaultdict[int, Encoder](lambda: encoder(options))
        self._is_staged = self._path.exists()  # then a failed run must not add to the old files
        self._first = OutputFile(self._path)
        self._files: dict[int, _PersonFile] = {}
        self._present: set[int] = set()
        self._companions: set[str | None] = set()

    def written(self) -> list[str]:
        return [
            f"{own.path} (from {own.start:.2f} s)" if own.start else str(own.path)
            for own in self._files.values()
        ] + list(filter(None, self._companions))

    def _add(self, scene: Scene) -> None:
        self._timeline.advance(scene)
        for body in scene.bodies:
            pose = self._encoders[body.id].pose(body, scene.time)
            for time, sample in self._timeline.ticks(scene, body.id, pose):
                own = self._files.get(body.id) or self._open(body.id, time)
                count = own.file.pieces + 1
                own.file.write(
                    own.encoder.row(count, time, sample),
                    head=own.encoder.head(count),
                    tail=own.encoder.tail(count),
                )
        present = {body.id for body in scene.bodies if body.id in self._files}
        for person in self._present - present:  # a day's visitors would use up the file handles
            self._files[person].file.pause()
        self._present = present

    def _open(self, person: int, start: float) -> _PersonFile:
        path, file = self._path, self._first
        if self._files:
            path = path.with_name(f"{path.stem}.person-{person}{path.suffix}")
            file = OutputFile(path, staged=self._is_staged)
        self._encoders[person].name = path.name
        self._files[person] = _PersonFile(path, file, self._encoders[person], start)
        return self._files[person]

    def _finish(self) -> None:
        if not self._files:
            self._first.abandon()
        for own in self._files.values():
            own.file.finish()
        current = {own.path for own in self._files.values()}
        outdated = [
            str(set_aside(path))
            for path in (self._path, *later_persons_files(self._path))
            if path not in current and path.is_file()
        ]
        if outdated:
            _log.warning(f"Set aside an earlier run's leftover files: {listed(outdated)}")
        for own in self._files.values():
            self._companions.add(own.encoder.write_companions(own.path))

    def _abandon(self) -> list[Path]:
        files = [own.file for own in self._files.values()] or [self._first]
        return [kept for file in files if (kept := file.abandon())]
