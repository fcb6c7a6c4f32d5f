"""Binary 16-bit PGM, as the standard has it and as libfreenect writes it."""

import re
from typing import BinaryIO, NamedTuple

import numpy as np

from bonecast.scene.units import NO_DISPARITY
from bonecast.sources.reader import check_size
from bonecast.system.errors import BonecastError

_NUMBER = rb"(?:\s|#[^\r\n]*+)++([0-9]{1,9})"
_HEADER = re.compile(rb"P5" + _NUMBER * 3 + rb"\s")
_FREENECT_HEADER = re.compile(rb"P5 [0-9]+ [0-9]+ 65535\n")
_LONGEST_HEADER = 4096
_KINECT_SIZE = 640, 480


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
