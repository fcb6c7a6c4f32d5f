"""An output file that survives a failed run."""

import itertools
import os
import shutil
from io import FileIO
from pathlib import Path

from bonecast.errors import BonecastError


class OutputFile:
    """A file written in whole pieces, which never destroys an existing one before `finish`.

    A new file is written in place. An existing one stays as it is while the text goes to a
    sibling, `NAME.partial.EXT`, which `finish` then moves over it. Pipes and devices are
    written directly.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._replaces: Path | None = None
        self._size = 0
        try:
            self._is_stream = path.exists() and not path.is_file()
            self._file = self._open()
        except OSError as error:
            no_folder = isinstance(error, FileNotFoundError)
            fix = "create its folder first" if no_folder else "choose another output file"
            raise BonecastError(f"cannot write {path} ({error.strerror}); {fix}") from error

    def write(self, text: str) -> None:
        """Hand a piece to the operating system. If that is cut short, `abandon` drops the piece."""
        piece = text.encode()
        written = 0
        try:
            while written < len(piece):
                written += self._file.write(piece[written:])
        except BrokenPipeError:
            raise
        except OSError as error:
            raise BonecastError(
                f"cannot write {self._path} ({error.strerror}); free space, or use another disk"
            ) from error
        self._size += written

    def finish(self) -> None:
        """Close the file, and put it in the place of any earlier one."""
        if self._replaces:
            os.fsync(self._file.fileno())
        self._file.close()
        if not self._replaces:
            return
        try:
            shutil.copymode(self._replaces, self._path)
            self._path.replace(self._replaces)
        except OSError as error:
            raise BonecastError(
                f"cannot replace {self._replaces} ({error.strerror}); "
                f"the complete result is in {self._path}"
            ) from error

    def abandon(self) -> Path | None:
        """Close the file after a failure. Returns where the whole pieces are, if there are any."""
        with self._file:
            if self._is_stream:
                return None
            self._file.truncate(self._size)
        if self._size:
            return self._path
        self._path.unlink(missing_ok=True)
        return None

    def _open(self) -> FileIO:
        if self._is_stream:
            return FileIO(self._path, "w")
        if self._path.is_symlink():
            self._path = Path(os.path.realpath(self._path))
        if not self._path.exists():
            return FileIO(self._path, "x")
        FileIO(self._path, "a").close()  # refuses a write-protected or locked file
        self._replaces = old = self._path
        for count in itertools.count(1):
            label = "partial" if count == 1 else f"partial-{count}"
            self._path = old.with_name(f"{old.stem}.{label}{old.suffix}")
            if not os.path.lexists(self._path):
                break
        return FileIO(self._path, "x")
