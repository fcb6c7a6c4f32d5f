"""An output file that survives a failed run."""

import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bonecast.system.errors import BonecastError
from bonecast.system.files import draft_of, put_in_place


def is_standard_output(path: str | os.PathLike[str]) -> bool:
    """Whether `path` names this process's standard output, which must not be opened by name.

    That would replace a file that the shell appends to, and give standard error while a camera's
    logs are diverted.
    """
    return Path(path).as_posix() in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


class _Whole(NamedTuple):
    """A file after its last complete piece. Replaced in one step, which Ctrl-C cannot split."""

    pieces: int = 0
    size: int = 0
    head: bytes = b""
    tail: bytes = b""


class OutputFile:
    """A file written in whole pieces, which never destroys an existing one before `finish`.

    A new file is written in place. An existing one stays as it is while the text goes to a
    sibling, `NAME.partial.EXT`, which `finish` then moves over it. Pipes and devices are
    written directly.

    Args:
        staged: Use the sibling even for a new file, which belongs with others that exist.

    Attributes:
        is_stream: Whether it is a pipe or a device, where nothing written can be changed.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(self, path: Path, *, staged: bool = False) -> None:
        self._path = path
        self._replaces: Path | None = None
        self._whole = _Whole()
        self._is_finished = False
        try:
            self.is_stream = path.exists() and not path.is_file()
            self._file = self._open(staged)
        except OSError as error:
            no_folder = isinstance(error, FileNotFoundError)
            fix = "create its folder first" if no_folder else "choose another output file"
            raise BonecastError(f"cannot write {path} ({error.strerror}); {fix}") from error

    @property
    def pieces(self) -> int:
        """How many have been written whole."""
        return self._whole.pieces

    def write(
        self, piece: str | bytes, *, count: int = 1, head: bytes = b"", tail: bytes = b""
    ) -> None:
        """Hand a piece to the operating system. If that is cut short, `abandon` drops the piece.

        Args:
            count: How many `pieces` it counts as.
            head: The start of the file, such as a header that counts the pieces. It replaces the
                earlier head, which must be as long. Not for streams.
            tail: The end of the file, until the next piece takes its place.
        """
        data = piece.encode() if isinstance(piece, str) else piece
        start = self._whole.size or len(head)
        try:
            if self.is_stream:
                self._put(data)
            else:
                self._put(data + tail, start)
                self._put(head, 0)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise no_room(self._path, error) from error
        self._whole = _Whole(self.pieces + count, start + len(data), head, tail)

    @contextmanager
    def rewritten(self) -> Iterator[BinaryIO]:
        """A new file to fill, which takes the place of all pieces if the block succeeds."""
        self.pause()
        try:
            with draft_of(self._path) as draft, draft.open("wb") as file:
                yield file
        finally:  # also if Ctrl-C comes just after the renaming
            self._status = self._path.stat()
            self._whole = _Whole(1, self._status.st_size)

    def pause(self) -> None:
        """Give the file's handle back until it is next needed."""
        if not self._file.closed:
            self._status = os.fstat(self._file.fileno())
            self._file.close()

    def finish(self) -> None:
        """Close the file, and put it in the place of any earlier one."""
        if self.is_stream:
            self._put(self._whole.tail)
        else:
            self._drop_broken_piece()
        if self._replaces:
            os.fsync(self._handle().fileno())
        self._file.close()
        self._is_finished = True
        if self._replaces:
            put_in_place(self._path, self._replaces)

    def abandon(self) -> Path | None:
        """Close the file after a failure. Returns where the whole pieces are, if there are any."""
        if self.is_stream or self._is_finished:
            self._file.close()
            return None
        if not self._whole.size:
            self._file.close()
            self._path.unlink(missing_ok=True)
            return None
        with (
            suppress(BonecastError, OSError),
            self._handle(),
        ):  # the first failure is the one to tell
            self._drop_broken_piece()
        return self._path

    def _drop_broken_piece(self) -> None:
        _, size, head, tail = self._whole  # all of this has had its room on the disk before
        self._handle().truncate(size + len(tail))
        self._put(tail, size)
        self._put(head, 0)

    def _handle(self) -> FileIO:
        if self._file.closed:
            if not os.path.samestat(self._status, self._path.stat()):
                raise BonecastError(
                    f"another program replaced {self._path} while it was being written; "
                    "give each its own file"
                )
            self._file = FileIO(self._path, "r+")
        return self._file

    def _put(self, data: bytes, at: int | None = None) -> None:
        file, written = self._handle(), 0
        if data and at is not None:
            file.seek(at)
        while written < len(data):
            written += file.write(data[written:])

    def _open(self, staged: bool) -> FileIO:
        if self.is_stream:
            return FileIO(self._path, "w")
        if self._path.is_symlink():
            self._path = Path(os.path.realpath(self._path))
        if self._path.exists():
            FileIO(self._path, "a").close()  # refuses a write-protected or locked file
        elif not staged:
            return FileIO(self._path, "x")
        self._replaces = self._path
        self._path = _unused(self._path, f"{self._path.stem}.partial", self._path.suffix)
        return FileIO(self._path, "x")


def no_room(path: Path, error: OSError) -> BonecastError:
    return BonecastError(f"cannot write {path} ({error.strerror}); free space, or use another disk")


def plain_file(path: str | os.PathLike[str] | None) -> Path:
    """For a format that must go back over what it has written."""
    if path is None:
        raise BonecastError(
            "this format needs a file of its own, which no pipe can be; name a file"
        )
    path = Path(path)
    if (path.exists() and not path.is_file() and not path.is_dir()) or is_standard_output(path):
        raise BonecastError(f"{path} is a pipe or a device; give this format a plain file")
    return path


def set_aside(path: Path) -> Path:
    """Rename an outdated file to `NAME.EXT.old`, or `.old-2` and so on. Returns the new path."""
    try:
        return path.rename(_unused(path, f"{path.name}.old"))
    except OSError as error:
        raise BonecastError(
            f"{path} is from an earlier run, and cannot be renamed ({error.strerror}); remove it"
        ) from error


def _unused(beside: Path, stem: str, suffix: str = "") -> Path:
    stems = itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))
    paths = (beside.with_name(stem + suffix) for stem in stems)
    return next(path for path in paths if not os.path.lexists(path))


class StandardOutput:
    """Standard output in the role of an `OutputFile`. Each piece is flushed."""

    def __init__(self) -> None:
        self.pieces, self._tail = 0, b""

    def write(self, piece: str, *, tail: bytes = b"") -> None:
        sys.stdout.write(piece)
        self.pieces, self._tail = self.pieces + 1, tail
        sys.stdout.flush()

    def finish(self) -> None:
        if self._tail:
            self.write(self._tail.decode())

    def abandon(self) -> None:
        with suppress(OSError):
            self.finish()
