import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from bonecast.sources.png import decode_png, encode_png
from bonecast.system.errors import BonecastError


def png_file(width, height, rows, interlaced=0):
    """Already filtered rows, in several chunks, with a comment among them."""
    stream = zlib.compress(rows)
    header = b"IHDR" + struct.pack(">IIBxxxB", width, height, 16, interlaced)
    chunks = [header, b"tEXtby\0me", b"IDAT" + stream[:5], b"IDAT" + stream[5:], b"IEND"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2)))
def test_pillow_and_we_read_our_pngs(depth):
    data = encode_png(depth)
    np.testing.assert_array_equal(Image.open(io.BytesIO(data)), depth)
    np.testing.assert_array_equal(decode_png(data, "it"), depth, strict=True)


@given(st.integers(1, 70), st.integers(1, 140), st.sampled_from([3, 256]), st.integers(0, 999))
def test_any_filtered_rows_decode_as_in_pillow(width, height, spread, seed):
    rng = np.random.default_rng(seed)  # a small spread makes ties in Paeth's filter
    rows = (rng.integers(0, spread, (height, 1 + 2 * width)) - 1).astype(np.uint8)
    rows[:, 0] = rng.integers(0, 5, height)
    data = png_file(width, height, rows.tobytes())
    np.testing.assert_array_equal(decode_png(data, "it"), Image.open(io.BytesIO(data)))


def test_an_interlaced_image():
    passes = [struct.pack(f">x{len(row)}H", *row) for row in ([1000], [2000], [3000, 4000])]
    depth = decode_png(png_file(2, 2, b"".join(passes), interlaced=1), "it")
    assert depth.tolist() == [[1000, 2000], [3000, 4000]]


@pytest.mark.parametrize("rows", [b"\5\0\0", b"\0\0", bytes(6)], ids=["filter", "short", "long"])
def test_rows_that_do_not_fit_are_refused(rows):
    with pytest.raises(BonecastError, match="it is damaged"):
        decode_png(png_file(1, 1, rows), "it")
