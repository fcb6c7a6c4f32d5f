"""Depth in an HDF5 file, such as ITOP's."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bonecast.scene.camera import Camera
from bonecast.sources.loose import LooseReader, choose_stream
from bonecast.sources.npy import is_stack, stack_shape
from bonecast.sources.reader import Frames, Stored, broken

_DAMAGE = (OSError, KeyError, RuntimeError)
_CACHE = 1 << 25  # bytes, for compressed chunks that span several frames


class Hdf5Reader(LooseReader):
    """A data set of one image or a stack of them. ITOP's layout also fixes the camera."""

    kind = "HDF5 array"

    def __init__(self, path: Path, topic: str | None) -> None:
        super().__init__(path)
        stacks: dict[str, h5py.Dataset] = {}

        def note(name: str, item: Any) -> None:
            is_local = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
            if is_local and is_stack(item.shape or (), item.dtype):
                stacks[name] = item

        try:
            file = h5py.File(path, "r", rdcc_nbytes=_CACHE)
            file.visititems(note)
        except _DAMAGE as error:
            raise broken(path, 0, error) from None
        name = choose_stream(path, list(stacks), topic)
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
        try:
            return self._stack[() if self._is_single else number].reshape(self._sides)
        except _DAMAGE as error:
            raise broken(self.path, number, error) from None
