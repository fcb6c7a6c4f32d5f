"""16-bit greyscale PNGs, decoded and encoded without the GIL.

Pillow, FFmpeg, libpng and libspng all take longer to undo the row filters of 16-bit images than
the kernel here does, and decoding a frame with them costs more than tracking it.
libdeflate inflates in 45 to 60% of zlib's time.
"""

import struct
import zlib
from functools import partial
from io import BytesIO

import deflate
import numpy as np

from bonecast.sources.reader import check_size, one_line, reported
from bonecast.system.errors import BonecastError

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK = struct.Struct(">I4s")  # length and type; the data and a 4-byte checksum follow
_HEADER = struct.Struct(">8s4x4sIIBBxxBI")  # signature, then the IHDR chunk
_GREY, _GREY_WITH_ALPHA = 0, 4
_DAMAGE = (ValueError, OSError, SyntaxError, struct.error, deflate.DeflateError)


def decode_png(data: bytes | memoryview, name: object) -> np.ndarray:
    """`(height, width)` `uint16`. Checksums cover the header and every pixel."""
    from bonecast.sources.png_filters import unfilter

    with reported(_DAMAGE, partial(damaged, name, "PNG")):
        signature, kind, width, height, bits, colour, interlaced, crc = _HEADER.unpack_from(data)
        if (signature, kind) != (_SIGNATURE, b"IHDR") or zlib.crc32(data[12:29]) != crc:
            raise ValueError("its header is wrong")
        check_size(name, width, height)
        if (bits, colour) != (16, _GREY):
            is_grey = colour in (_GREY, _GREY_WITH_ALPHA) and bits <= 8
            raise not_depth(name, "an 8-bit image" if is_grey else "a colour image")
        if interlaced:
            return _decode_with_pillow(data)
        size = height * (1 + 2 * width)
        rows = deflate.zlib_decompress(_pixel_stream(memoryview(data)), size)
        if len(rows) != size:
            raise ValueError("it has too few pixels")
        depth = np.empty((height, width), np.uint16)
        if not unfilter(np.frombuffer(rows, np.uint8).reshape(height, -1), depth):
            raise ValueError("a row has an unknown filter")
        return depth


def encode_png(depth: np.ndarray) -> bytes:
    """A 16-bit PNG. One fixed filter and a short search for matches keep up with a camera."""
    height, width = depth.shape
    raw = depth.astype(">u2", order="C").view(np.uint8)
    rows = np.empty((height, 1 + 2 * width), np.uint8)
    rows[:, 0] = 1  # the filter that subtracts the pixel to the left
    rows[:, 1:] = raw
    rows[:, 3:] -= raw[:, :-2]
    chunks = (
        b"IHDR" + struct.pack(">IIB4x", width, height, 16),
        b"IDAT" + deflate.zlib_compress(rows.data, 2),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return _SIGNATURE + b"".join(framed)


def not_depth(name: object, what: str) -> BonecastError:
    return BonecastError(
        f"{name} is {what}, not depth; save the camera's raw depth as 16-bit greyscale"
    )


def damaged(name: object, kind: str, error: Exception) -> BonecastError:
    return BonecastError(
        f"{name} is damaged or not a {kind} ({one_line(error)}); copy it again, or delete it"
    )


def _pixel_stream(data: memoryview) -> bytes:
    """The IDAT chunks joined: one zlib stream, which has a checksum of its own."""
    parts: list[memoryview] = []
    at = _HEADER.size
    while True:
        length, kind = _CHUNK.unpack_from(data, at)
        at += _CHUNK.size
        if kind == b"IEND":
            return b"".join(parts)
        if kind == b"IDAT":
            parts.append(data[at : at + length])
        at += length + 4


def _decode_with_pillow(data: bytes | memoryview) -> np.ndarray:
    from PIL.PngImagePlugin import PngImageFile

    PngImageFile(BytesIO(data)).verify()  # decoding alone ignores checksums
    return np.array(PngImageFile(BytesIO(data)), dtype=np.uint16)
