"""Skeletons to CSV, a frame at a time."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

from bonecast.export.output import OutputFile
from bonecast.scene import Body
from bonecast.skeleton import JOINTS

COLUMNS = ("frame", "time", "person", "joint", "x", "y", "z", "confidence", "seen")
AHEAD_COLUMNS = ("vx", "vy", "vz", "ahead_x", "ahead_y", "ahead_z")


class CsvWriter:
    """Streams one row per joint to a file, or to standard output if `path` is None.

    Use it in a `with` block. If an exception ends the block, an existing file at `path` stays as
    it was, the whole frames written so far are kept, and a note on the exception says where.

    Args:
        ahead: If given, rows also hold velocities, and the positions predicted so many seconds on.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, ahead: float | None = None
    ) -> None:
        self._ahead = ahead
        self._output = None if path is None else OutputFile(Path(path))
        # The header waits for the first rows, so that a run that fails before any leaves nothing.
        self._header = ",".join(COLUMNS + (() if ahead is None else AHEAD_COLUMNS)) + "\n"

    def write(self, frame: int, time: float, bodies: Sequence[Body]) -> None:
        """Write the bodies of the frame with this index and time. No bodies give no rows."""
        if bodies:
            self._emit("".join(r for body in bodies for r in _rows(frame, time, body, self._ahead)))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self._emit("")
            if self._output:
                self._output.finish()
        elif self._output and (kept := self._output.abandon()):
            error.add_note(f"The rows so far are in {kept}")

    def _emit(self, rows: str) -> None:
        text, self._header = self._header + rows, ""
        if self._output:
            self._output.write(text)
        else:
            sys.stdout.write(text)
            sys.stdout.flush()


def _rows(frame: int, time: float, body: Body, ahead: float | None) -> Iterator[str]:
    start = f"{frame},{time:.6f},{body.id}"
    columns = [body.positions, body.confidence, body.seen]
    if ahead is not None:
        columns += [body.velocities, body.predict(ahead)]
    for joint, point, confidence, seen, *more in zip(
        JOINTS, *(column.tolist() for column in columns), strict=True
    ):
        cells = [start, joint, _cells([*point, confidence]), str(int(seen)), *map(_cells, more)]
        yield ",".join(cells) + "\n"


def _cells(numbers: Sequence[float]) -> str:
    return ",".join(f"{n:z.4f}" if math.isfinite(n) else "" for n in numbers)
