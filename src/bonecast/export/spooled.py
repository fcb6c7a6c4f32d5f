"""Formats whose files cannot be added to, but must be written whole."""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic
from typing import IO, BinaryIO

import numpy as np

from bonecast.export.files import no_room, plain_file
from bonecast.export.writer import Destination, Writer
from bonecast.scene.scene import Scene, Space
from bonecast.system.errors import BonecastError

_CHUNK = 512  # rows in memory at once
_SAVING_SHARE, _SHORTEST_PAUSE = 0.05, 1.0  # of the time that saving as it goes may take; seconds


class SpooledWriter(Writer):
    """Rows of one dtype wait in a temporary file beside `path`.

    The file is put together from that at the end, also after a failure, in room that was set aside
    for it. In case the process is killed, that is done now and then on the way too, in short steps.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(
        self, path: Destination | None, row: np.dtype, space: Space, ahead: float | None = None
    ) -> None:
        super().__init__(space, ahead)
        self._path, self._row = plain_file(path), row
        self._output = self._claim(self._path)
        self._count = self._saved = 0  # rows
        self._saving: Generator[None, None, None] | None = None
        self._save_at, self._spent = monotonic() + _SHORTEST_PAUSE, 0.0
        try:
            with self._on_disk():
                self._spool, self._ballast = (
                    self._held.enter_context(TemporaryFile(buffering=0, dir=self._path.parent))  # noqa: SIM115
                    for _ in range(2)
                )
        except BonecastError:
            with self._held:
                self._output.abandon()
            raise

    def add(self, scene: Scene) -> None:
        super().add(scene)
        if self._count > self._saved and (now := monotonic()) > self._save_at:
            self._save_a_step(now)

    @abstractmethod
    def _assemble(self, file: BinaryIO, count: int) -> Iterator[None]:
        """Fill an empty file with the first `count` rows. More may come between the steps."""

    def _keep(self, rows: np.ndarray, room: int) -> None:
        """Add rows, which make the finished file larger by at most `room` bytes."""
        with self._on_disk():
            _put(self._ballast, bytes(room))
            self._spool.seek(self._count * self._row.itemsize)
            _put(self._spool, rows.tobytes())
        self._count += rows.size

    def _chunks(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """The rows with these numbers, some at a time."""
        for first in range(start, stop, _CHUNK):
            self._spool.seek(first * self._row.itemsize)
            size = min(_CHUNK, stop - first) * self._row.itemsize
            yield np.frombuffer(self._spool.read(size), self._row)

    def _finish(self) -> None:
        self._save()
        self._output.finish()

    def _abandon(self) -> list[Path]:
        with suppress(BonecastError):
            if self._count:
                self._save()
        return [kept] if (kept := self._output.abandon()) else []

    def _save_a_step(self, now: float) -> None:
        self._saving, is_done = self._saving or self._steps(), True
        with suppress(BonecastError):  # the last save is the one that has its room for sure
            is_done = next(self._saving, True) is not None
        self._spent += monotonic() - now
        if is_done:
            self._save_at = monotonic() + max(self._spent / _SAVING_SHARE, _SHORTEST_PAUSE)
            self._saving, self._spent = None, 0.0

    def _save(self) -> None:
        with suppress(BonecastError):  # closing its draft may need room too
            if self._saving:
                self._saving.close()
        self._ballast.close()
        for _ in self._steps():
            pass

    def _steps(self) -> Generator[None, None, None]:
        count = self._count
        with self._on_disk(), self._output.rewritten() as file:
            yield from self._assemble(file, count)
        self._saved = count

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        try:
            yield
        except BonecastError:
            raise
        except OSError as error:
            raise no_room(self._path, error) from error


def _put(file: IO[bytes], data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
