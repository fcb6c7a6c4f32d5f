"""Formats that hold one person at one frame rate."""

import glob
import logging
import math
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import numpy as np

from bonecast.export.files import OutputFile, plain_file, set_aside
from bonecast.export.resample import Timeline
from bonecast.export.writer import Destination, WriteOptions, Writer, listed, measured_positions
from bonecast.scene.body import Body
from bonecast.scene.scene import Scene, Space
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

# Rows are encoded many at a time, which is far quicker: so many, or those of so many seconds' work.
_MOST_WAITING, _LONGEST_WAIT = 256, 0.1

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
        """What `rows` needs of the person's next body. It is interpolated between frames."""
        return measured_positions(body)

    @abstractmethod
    def rows(self, number: int, times: np.ndarray, poses: np.ndarray) -> list[bytes]:
        """The next frames, from the one with this number, counted from 1. NaN is missing."""

    @abstractmethod
    def head(self, count: int) -> bytes:
        """What comes before `count` rows. Always equally long."""

    def tail(self, count: int) -> bytes:
        """What comes after them."""
        return b""

    def write_companions(self, path: Path) -> str | None:
        """Write any files that belong beside the finished one at `path`, and say what they are."""
        return None


def text_rows(template: str, values: np.ndarray, decimals: int) -> list[bytes]:
    """Each row of a table in a template of `%` fields, with no negative zeros."""
    line = template.encode()
    return [line % tuple(row) for row in (values.round(decimals) + 0.0).tolist()]


@dataclass
class _PersonFile:
    path: Path
    file: OutputFile
    encoder: Encoder
    start: float
    waiting: list[tuple[int, float, np.ndarray]] = field(default_factory=list)

    def add(self, time: float, pose: np.ndarray) -> None:
        self.waiting.append(
            ((self.waiting[-1][0] if self.waiting else self.file.pieces) + 1, time, pose)
        )
        if len(self.waiting) >= _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        # Some are written already if the last flush was cut short.
        if due := [row[1:] for row in self.waiting if row[0] > self.file.pieces]:
            times, poses = map(np.array, zip(*due, strict=True))
            rows = self.encoder.rows(self.file.pieces + 1, times, poses)
            try:
                self._write(rows)
            except BonecastError:  # keep as many as the disk has room for
                for row in rows:
                    self._write([row])
        self.waiting.clear()

    def _write(self, rows: list[bytes]) -> None:
        total = self.file.pieces + len(rows)
        head, tail = self.encoder.head(total), self.encoder.tail(total)
        self.file.write(b"".join(rows), count=len(rows), head=head, tail=tail)


class PerPersonWriter(Writer):
    """The first person goes to `path`, and each later one to `NAME.person-ID.EXT` beside it.

    A file begins when its person first appears, and is always whole. Nobody gives no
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
        self._first = self._claim(self._path)
        self._files: dict[int, _PersonFile] = {}
        self._open_files: set[int] = set()
        self._flushed_at = -math.inf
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
            if np.isnan(pose[:, 0]).all():
                continue
            for time, sample in self._timeline.ticks(scene, body.id, pose):
                (self._files.get(body.id) or self._open(body.id, time)).add(time, sample)
                self._open_files.add(body.id)
        is_due = monotonic() - self._flushed_at > _LONGEST_WAIT
        gone = self._open_files - {body.id for body in scene.bodies}
        for person in self._open_files if is_due else gone:
            self._files[person].flush()
        for person in gone:  # a day's visitors would use up the file handles
            self._files[person].file.pause()
        self._open_files -= gone
        self._flushed_at = monotonic() if is_due else self._flushed_at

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
            own.flush()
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
        for own in self._files.values():
            with suppress(BonecastError):
                own.flush()
        files = [own.file for own in self._files.values()] or [self._first]
        return [kept for file in files if (kept := file.abandon())]
