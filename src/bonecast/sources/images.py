"""One image of depth: a PNG, TIFF, `.npy` or 16-bit PGM, the last also as libfreenect writes it."""

import re
import struct
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from bonecast.scene.units import NO_DISPARITY
from bonecast.sources.arrays import read_header
from bonecast.sources.png import damaged, decode_png, not_depth
from bonecast.sources.reader import check_size, reported
from bonecast.system.errors import BonecastError

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".npy")

_DAMAGE = (OSError, SyntaxError, ValueError, LookupError, TypeError, EOFError, struct.error)

_NUMBER = rb"(?:\s|#[^\r\n]*+)++([0-9]{1,9})"
_HEADER = re.compile(rb"P5" + _NUMBER * 3 + rb"\s")
_FREENECT_HEADER = re.compile(rb"P5 [0-9]+ [0-9]+ 65535\n")
_LONGEST_HEADER = 4096
_KINECT_SIZE = 640, 480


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

    with reported(_DAMAGE, partial(damaged, path, "TIFF")):
        # `Image.open` would warn about a huge image before the size check could refuse it.
        image = TiffImageFile(file)
        check_size(path, *image.size)
        if image.mode not in ("I;16", "I;16B", "I;16L", "I", "F"):
            is_grey = image.mode in ("1", "L", "LA")
            raise not_depth(path, "an 8-bit image" if is_grey else "a colour image")
        if image.is_animated:
            raise BonecastError(f"{path} has several pages; save each frame as its own file")
        return np.array(image)


def _read_npy(file: BinaryIO, path: Path) -> np.ndarray:
    header = read_header(file, path)
    if header.frames != 1:
        raise BonecastError(f"{path} holds {header.frames} frames; give that file by itself")
    return header.read_frame(file, path, 0)


class Pgm(NamedTuple):
    pixels: np.ndarray
    is_disparity: bool


def read_pgm(file: BinaryIO, name: object, *, from_freenect: bool = False) -> Pgm:
    """The values as stored, whatever the header's maximum."""
    header = _HEADER.match(file.read(_LONGEST_HEADER))
    if not header:
        raise BonecastError(f"{name} is damaged or not a binary PGM; save it as 16-bit P5")
    width, height, greatest = map(int, header.groups())
    check_size(name, width, height)
    if not 255 < greatest < 65536:
        raise BonecastError(
            f"{name} has values up to {greatest}, so it is not depth; "
            "save the camera's raw depth with 16 bits"
        )
    file.seek(header.end())
    data = file.read(2 * width * height)
    if len(data) < 2 * width * height:
        raise BonecastError(f"{name} is cut short; copy it again, or delete it")
    big, little = (np.frombuffer(data, kind).reshape(height, width) for kind in (">u2", "<u2"))
    # libfreenect writes its memory out as it is, under a header of one line. Other programs
    # write that header too, but depth read in the wrong byte order is noise.
    if from_freenect or _FREENECT_HEADER.fullmatch(header[0]):
        is_disparity = (width, height) == _KINECT_SIZE and 0 < little.max() <= NO_DISPARITY
        if from_freenect or is_disparity or _roughness(little) * 4 < _roughness(big):
            return Pgm(little.astype(np.uint16), bool(is_disparity))
    if big.max() > greatest:
        raise BonecastError(
            f"{name} has values above its stated maximum, {greatest}; save it in big-endian order"
        )
    return Pgm(big.astype(np.uint16), False)


def _roughness(pixels: np.ndarray) -> float:
    """How much neighbours differ, with the few large steps at edges counting for little."""
    values = pixels.reshape(-1)[:: 1 + pixels.size // 50_000].astype(np.float32)
    return float(np.sqrt(np.abs(np.diff(values))).sum()) ** 2
