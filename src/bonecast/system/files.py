"""Files that appear whole or not at all: named arrays, TOML settings, and where caches go."""

import csv
import os
import shutil
import tomllib
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from bonecast.system.errors import BonecastError


class NotReplacedError(BonecastError, OSError):
    """A finished file could not take another's place, and is kept."""


def cache_folder() -> Path:
    """For files that can be made again."""
    return Path(os.environ.get("BONECAST_CACHE") or Path.home() / ".cache" / "bonecast")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A file to write, which replaces `path` if the block succeeds and is removed if not.

    If `path` cannot be replaced, as on Windows while a program has it open, the draft is kept, and
    `NotReplacedError` says where.
    """
    draft = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        yield draft
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    put_in_place(draft, path)


def put_in_place(finished: Path, path: Path) -> None:
    """Rename a file over another, whose permissions it takes. See `draft_of` for a failure."""
    with suppress(OSError):
        shutil.copymode(path, finished)
    try:
        finished.replace(path)
    except OSError as error:
        raise NotReplacedError(
            f"cannot replace {path} ({error.strerror}); the complete result is in {finished}"
        ) from error


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep other runs from writing a file, with a hidden lock beside it that ends with the process.

    Raises:
        BonecastError: Another run has it.
    """
    from filelock import FileLock, Timeout

    real = Path(os.path.realpath(path))
    name = real.parent / f".{real.name}.lock"
    lock = FileLock(name, timeout=0, thread_local=False)
    try:
        if name.parent.is_dir():  # the lock would create it
            lock.acquire()
    except Timeout:
        raise BonecastError(
            f"another run is writing {path}; wait for it to end, or choose another output file"
        ) from None
    except (OSError, NotImplementedError):
        pass  # the disk has no locks, or cannot be written, which the writing itself will report
    try:
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):  # on Windows, releasing removes it
                name.unlink()
            lock.release()


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """Whether a path leads to the same place as one of the others, be that place empty."""
    return any(
        path.samefile(other)
        if path.exists() and other.exists()
        else os.path.realpath(path) == os.path.realpath(other)
        for other in others
    )


_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, TokenError)
_MAX_WEIGHT = 1e6


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], *, compress: bool = False) -> None:
    """Write a `.npz` whose bytes depend on the arrays alone. It appears whole or not at all."""
    with draft_of(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
            with archive.open(entry, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)


def read_arrays(path: Path, *, fix: str, max_bytes: float = np.inf) -> dict[str, np.ndarray]:
    """Read a whole `.npz` without unpickling. `fix` tells the user what to do if it is damaged."""
    with path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                    raise ValueError(f"it unpacks to more than {max_bytes / 1e6:.0f} MB")
                arrays = {}
                for name in archive.namelist():
                    with archive.open(name) as file:
                        array = np.lib.format.read_array(file, allow_pickle=False)
                        arrays[name.removesuffix(".npy")] = array
                return arrays
        except (*_DAMAGE, OSError, MemoryError) as error:
            cause = " ".join(str(error).split())[:100]
            raise BonecastError(f"{path} is damaged or of another kind ({cause}); {fix}") from None


def read_versioned(
    path: Path,
    kind: str,
    formats: range,
    *,
    fix: str,
    upgrade: str = "train it again",
    max_bytes: float = 1e8,
) -> tuple[int, dict[str, np.ndarray]]:
    """The format number and the arrays of a file that keeps that number in `bonecast_<kind>`.

    Args:
        formats: Those that the caller can read.
        fix: What the user should do if the file is missing, damaged or of another kind.
        upgrade: What the user should do if its format is too old.
        max_bytes: The most that it may unpack to.
    """
    if not path.is_file():
        raise BonecastError(f"there is no {kind} file {path}; {fix}")
    arrays = read_arrays(path, fix=fix, max_bytes=max_bytes)
    version = arrays.get(f"bonecast_{kind}", np.array(None)).tolist()
    if not isinstance(version, int):
        raise BonecastError(f"{path} is not a Bonecast {kind} file; {fix}")
    if version not in formats:
        readable = f"{formats[0]} to {formats[-1]}" if len(formats) > 1 else formats[0]
        advice = upgrade if version < formats[0] else "upgrade Bonecast"
        raise BonecastError(
            f"{path} has {kind} format {version}, and this Bonecast reads {readable}; {advice}"
        )
    return version, arrays


def check_arrays(
    path: Path, arrays: Mapping[str, np.ndarray], shapes: Mapping[str, tuple[int, ...]], fix: str
) -> None:
    """Raise unless each named array has its shape, and holds floats of a plausible size."""
    for name, shape in shapes.items():
        array = arrays.get(name, np.array(None))
        is_formed = array.shape == shape and array.dtype.kind == "f"
        if not (is_formed and (np.abs(array.astype(float)) < _MAX_WEIGHT).all()):
            raise BonecastError(f"{path} is damaged ({name} is missing or malformed); {fix}")


_MOST_CHARACTERS = 1_000_000


def read_toml(path: Path) -> dict[str, Any]:
    with text_errors(path), path.open(encoding="utf-8-sig") as file:
        text = file.read(_MOST_CHARACTERS + 1)
    if len(text) > _MOST_CHARACTERS:
        raise BonecastError(f"{path} is over 1 MB; give a TOML file of settings")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BonecastError(
            f"{path} is not TOML ({error}); write key = value, with text in quotes, "
            "and Windows paths in 'single' ones"
        ) from None


@contextmanager
def text_errors(path: Path) -> Iterator[None]:
    """Turn the failures of reading a text file into errors that name it, and the fix."""
    try:
        yield
    except UnicodeDecodeError:
        raise BonecastError(f"{path} is not UTF-8 text; save it as UTF-8, or 'CSV UTF-8'") from None
    except csv.Error as error:
        raise BonecastError(f"{path} is not valid CSV ({error}); check its quotes") from None
    except OSError as error:
        raise BonecastError(f"cannot read {path} ({error.strerror}); check the path") from error
