"""Depth in a `.npy` or `.npz` file."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from bonecast.sources.loose import LooseReader, choose_stream
from bonecast.sources.npy import is_stack, read_header, read_layout
from bonecast.sources.reader import Frames, Stored, broken
from bonecast.system.errors import BonecastError

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


class ArrayReader(LooseReader):
    """One image or a stack of them. Nothing is loaded whole."""

    kind = "NumPy array"

    def __init__(self, path: Path, topic: str | None) -> None:
        super().__init__(path)
        self._member = None
        try:
            if path.suffix.lower() == ".npz":
                self._member = f"{choose_stream(path, _stacks(path), topic)}.npy"
            elif topic is not None:
                raise BonecastError(f"{path} holds one array; leave out `topic`")
            with self._open() as file:
                self._header = header = read_header(file, path)
            size = path.stat().st_size
            if self._member:
                with zipfile.ZipFile(path) as archive:
                    size = archive.getinfo(self._member).file_size
        except _DAMAGE as error:
            raise broken(path, 0, error) from None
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
        try:
            return self._header.read_frame(file, self.path, number)
        except _DAMAGE as error:
            raise broken(self.path, number, error) from None

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if not self._member:
            with self.path.open("rb") as file:
                yield file
            return
        with zipfile.ZipFile(self.path) as archive, archive.open(self._member) as member:
            yield member


def _stacks(path: Path) -> list[str]:
    """The names of the arrays in a `.npz` that could be depth."""
    names = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as file:
                    shape, _, dtype = read_layout(file, path)
                if is_stack(shape, dtype):
                    names.append(name.removesuffix(".npy"))
    return names
