"""Depth in `.npy`, `.npz` or HDF5, read a frame at a time and never unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.sources.loose import LooseReader
from bonecast.sources.reader import Frames, Stored, breaking, broken, check_size, one_line
from bonecast.system.errors import BonecastError

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)

_HDF5_DAMAGE = (OSError, KeyError, RuntimeError)
_CACHE = 1 << 25  # bytes, for compressed chunks that span several frames


class ArrayReader(LooseReader):
    """One image or a stack of them. Nothing is loaded whole."""

    kind = "NumPy array"

    def __init__(self, path: Path, topic: str | None) -> None:
        super().__init__(path)
        self._member, size = None, path.stat().st_size
        with breaking(path, 0, _DAMAGE):
            if path.suffix.lower() == ".npz":
                sizes = _stacks(path)
                name = _choose_stream(path, list(sizes), topic)
                self._member, size = f"{name}.npy", sizes[name]
            elif topic is not None:
                raise BonecastError(f"{path} holds one array; leave out `topic`")
            with self._open() as file:
                self._header = header = read_header(file, path)
        frame_bytes = header.height * header.width * header.dtype.itemsize
        self.count = min(header.frames, (size - header.start) // frame_bytes)

    def frames(self, position: int = 0) -> Frames:
        assert self.count is not None
        with self._open() as file:
            for number in range(position, self.count):
                yield Stored(number, number, partial(self._load, file, number))
        if self.count < self._header.frames:
            raise broken(self.path, self.count, f"it promises {self._header.frames}")

    def _load(self, file: IO[bytes], number: int) -> np.ndarray:
        if file.closed:
            with self._open() as again:
                return self._load(again, number)
        with breaking(self.path, number, _DAMAGE):
            return self._header.read_frame(file, self.path, number)

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if not self._member:
            with self.path.open("rb") as file:
                yield file
            return
        with zipfile.ZipFile(self.path) as archive, archive.open(self._member) as member:
            yield member


def _stacks(path: Path) -> dict[str, int]:
    """The bytes of the arrays in a `.npz` that could be depth, by their names."""
    sizes = {}
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.filename.endswith(".npy"):
                with archive.open(entry) as file:
                    shape, _, dtype = read_layout(file, path)
                if is_stack(shape, dtype):
                    sizes[entry.filename.removesuffix(".npy")] = entry.file_size
    return sizes


def _choose_stream(path: Path, names: list[str], topic: str | None) -> str:
    """Which of the arrays that could be depth to read."""
    if topic is not None and topic not in names:
        raise BonecastError(
            f"{path} has no depth array {topic!r}; give `topic` one of: {', '.join(names)}"
        )
    likely = [topic] if topic else [name for name in names if "depth" in name.lower()] or names
    if not likely:
        raise BonecastError(
            f"{path} holds no depth; give an array of (height, width) or (frames, height, width)"
        )
    if len(likely) > 1:
        raise BonecastError(
            f"{path} holds several arrays; choose one with `topic`: {', '.join(likely[:20])}"
        )
    return likely[0]


class Hdf5Reader(LooseReader):
    """A data set of one image or a stack of them. ITOP's layout also fixes the camera."""

    kind = "HDF5 array"

    def __init__(self, path: Path, topic: str | None) -> None:
        import h5py

        super().__init__(path)
        stacks: dict[str, h5py.Dataset] = {}

        def note(name: str, item: Any) -> None:
            is_local = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
            if is_local and is_stack(item.shape or (), item.dtype):
                stacks[name] = item

        with breaking(path, 0, _HDF5_DAMAGE):
            file = h5py.File(path, "r", rdcc_nbytes=_CACHE)
            file.visititems(note)
        name = _choose_stream(path, list(stacks), topic)
        self._stack = stacks[name]
        shape, dtype = self._stack.shape, self._stack.dtype
        self.count, *self._sides = stack_shape(path, shape, dtype)
        self._is_single = shape[:2] == tuple(self._sides) and self.count == 1
        if "id" in file and (name, self._sides, dtype.kind) == ("data", [240, 320], "f"):
            self.kind, self.camera, self.unit, self.fps = "ITOP", Camera.preset("itop"), 1.0, 0.0

    def frames(self, position: int = 0) -> Frames:
        for number in range(position, self.count or 0):
            yield Stored(number, number, partial(self._load, number))

    def _load(self, number: int) -> np.ndarray:
        with breaking(self.path, number, _HDF5_DAMAGE):
            return self._stack[() if self._is_single else number].reshape(self._sides)


class Header(NamedTuple):
    frames: int
    height: int
    width: int
    dtype: np.dtype
    by_columns: bool
    start: int

    def read_frame(self, file: IO[bytes], name: object, position: int) -> np.ndarray:
        length = self.height * self.width * self.dtype.itemsize
        file.seek(self.start + position * length)
        data = file.read(length)
        if len(data) < length:
            raise BonecastError(f"{name} is cut short in frame {position}; copy it again")
        values = np.frombuffer(data, self.dtype)
        return values.reshape(self.height, self.width, order="F" if self.by_columns else "C")


def read_layout(file: IO[bytes], name: object) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Any array's shape, whether it is stored by columns, and its type."""
    try:
        if np.lib.format.read_magic(file) == (1, 0):
            return np.lib.format.read_array_header_1_0(file)
        return np.lib.format.read_array_header_2_0(file)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise BonecastError(
            f"{name} is damaged or not a NumPy array ({one_line(error)}); save it with numpy.save"
        ) from None


def read_header(file: IO[bytes], name: object) -> Header:
    """The header of one depth image or a stack of them."""
    shape, by_columns, dtype = read_layout(file, name)
    frames, height, width = stack_shape(name, shape, dtype)
    if by_columns and frames > 1:
        raise BonecastError(
            f"{name} is stored in Fortran order; save numpy.ascontiguousarray of it instead"
        )
    return Header(frames, height, width, dtype, by_columns, file.tell())


def is_stack(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    """Whether an array could hold depth images, which colour, poses and matrices cannot."""
    sides = _squeezed(shape)
    is_number = dtype.kind in "uif" and dtype.itemsize > 1
    return is_number and len(sides) in (2, 3) and min(sides[-2:]) > 4 and sides[0] >= 0


def stack_shape(name: object, shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, int, int]:
    """The frames, height and width of an array of depth."""
    if not is_stack(shape, dtype):
        raise BonecastError(
            f"{name} holds {dtype.name} of shape {shape}, not depth; "
            "give (height, width) or (frames, height, width), of 16 bits or more"
        )
    frames, height, width = (1, *_squeezed(shape))[-3:]
    check_size(name, width, height)
    return frames, height, width


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[:-1] if len(shape) > 2 and shape[-1] == 1 else shape
