"""NumPy's `.npy` layout, read a frame at a time and never unpickled."""

from tokenize import TokenError
from typing import IO, NamedTuple

import numpy as np

from bonecast.sources.reader import check_size, one_line
from bonecast.system.errors import BonecastError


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
