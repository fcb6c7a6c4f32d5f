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


class CsvWriter:
    """Streams one row per joint to a file, or to standard output if `path` is None.

    Use it in a `with` block. If an exception ends the block, an existing file at `path` stays as
    it was, the whole frames written so far are kept, and a note on the exception says where.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._output = None if path is None else OutputFile(Path(path))
        # The header waits for the first rows, so that a run that fails before any leaves nothing.
        self._header = ",".join(COLUMNS) + "\n"

    def write(self, frame: int, time: float, bodies: Sequence[Body]) -> None:
        """Write the bodies of the frame with this index and time. No bodies give no rows."""
        if bodies:
            self._emit("".join(row for body in bodies for row in _rows(frame, time, body)))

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


def _rows(frame: int, time: float, body: Body) -> Iterator[str]:
    start = f"{frame},{time:.6f},{body.id}"
    columns = body.positions.tolist(), body.confidence.tolist(), body.seen.tolist()
    for joint, point, confidence, seen in zip(JOINTS, *columns, strict=True):
        numbers = ",".join(f"{n:z.4f}" if math.isfinite(n) else "" for n in (*point, confidence))
        yield f"{start},{joint},{numbers},{int(seen)}\n"
