"""One image of depth: a PNG, TIFF, PGM or `.npy` file."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bonecast.sources.npy import read_header
from bonecast.sources.pgm import read_pgm
from bonecast.sources.png import damaged, decode_png, not_depth
from bonecast.sources.reader import check_size
from bonecast.system.errors import BonecastError

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".npy")

_DAMAGE = (OSError, SyntaxError, ValueError, LookupError, TypeError, EOFError, struct.error)


def read_image(path: Path, *, from_freenect: bool = False) -> np.ndarray:
    """The stored values. The header is checked before anything is decoded."""
    try:
        suffix = path.suffix.lower()
        # A PNG is read whole. A buffer would add system calls, each of which gives up the GIL.
        with path.open("rb", buffering=0 if suffix == ".png" else -1) as file:
            match suffix:
                case ".png":
                    return decode_png(file.read(), path)
                case ".pgm":
                    return read_pgm(file, path, from_freenect=from_freenect).pixels
                case ".npy":
                    return _read_npy(file, path)
                case _:
                    return _read_tiff(file, path)
    except OSError as error:
        raise BonecastError(
            f"cannot read {path} ({error.strerror}); restore it, or delete it"
        ) from error


def _read_tiff(file: BinaryIO, path: Path) -> np.ndarray:
    from PIL.TiffImagePlugin import TiffImageFile

    try:
        # `Image.open` would warn about a huge image before the size check could refuse it.
        image = TiffImageFile(file)
        check_size(path, *image.size)
        if image.mode not in ("I;16", "I;16B", "I;16L", "I", "F"):
            is_grey = image.mode in ("1", "L", "LA")
            raise not_depth(path, "an 8-bit image" if is_grey else "a colour image")
        if image.is_animated:
            raise BonecastError(f"{path} has several pages; save each frame as its own file")
        return np.array(image)
    except BonecastError:
        raise
    except _DAMAGE as error:
        raise damaged(path, "TIFF", error) from None


def _read_npy(file: BinaryIO, path: Path) -> np.ndarray:
    header = read_header(file, path)
    if header.frames != 1:
        raise BonecastError(f"{path} holds {header.frames} frames; give that file by itself")
    return header.read_frame(file, path, 0)
