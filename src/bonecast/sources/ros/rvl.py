"""RVL, the run-length and variable-length depth codec (Wilson 2017)."""

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.sources.reader import Size, check_size

_MOST_BITS = 33  # in one number


def decode_rvl(data: bytes | memoryview, name: object, size: Size | None = None) -> np.ndarray:
    """The `uint16` image. Raises ValueError if the data does not fill it exactly.

    ROS starts the data with its size. Orbbec's SDK states the `size` elsewhere.
    """
    words = np.frombuffer(data, "<u4", len(data) // 4).astype(np.uint32)
    has_header = size is None
    if size is None:
        if len(words) < 2:
            raise ValueError("an RVL image has no header")
        size, words = (int(words[0]), int(words[1])), words[2:]
    check_size(name, *size)
    pixels = np.zeros(size[::-1], np.uint16)
    used = _expand_runs(words, pixels.reshape(-1))
    if used < 0 or (not has_header and words[(used + 7) // 8 :].any()):
        raise ValueError("an RVL image does not unpack to its size")
    return pixels


@inline
def _read_number(words: np.ndarray, at: int) -> tuple[int, int]:
    """The number that starts at a nibble, or -1, and the nibble after it."""
    number = shift = 0
    more = True
    while more and at >> 3 < len(words) and shift < _MOST_BITS:
        nibble = np.int64(words[at >> 3]) >> (28 - 4 * (at & 7))
        number |= (nibble & 7) << shift  # type: ignore[assignment]
        more = (nibble & 8) != 0
        at += 1
        shift += 3
    return -1 if more else number, at


@kernel
def _expand_runs(words: np.ndarray, pixels: np.ndarray) -> int:
    """Returns how many nibbles fill the pixels, or -1."""
    at = done = value = 0
    while done < len(pixels):
        holes, at = _read_number(words, at)
        readings, at = _read_number(words, at)
        if holes < 0 or readings < 0 or done + holes + readings > len(pixels):
            return -1
        done += holes
        for _ in range(readings):
            zigzag, at = _read_number(words, at)
            if zigzag < 0:
                return -1
            value += (zigzag >> 1) ^ -(zigzag & 1)
            pixels[done] = value & 0xFFFF
            done += 1
    return at
