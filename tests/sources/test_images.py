import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bonecast.sources.images import read_image
from bonecast.system.errors import BonecastError

DEPTH = np.random.default_rng(0).integers(0, 65536, (6, 8)).astype(np.uint16)


def encode(image, kind="PNG"):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


GOOD = encode(Image.fromarray(DEPTH))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "0.png").write_bytes(content)
        return read_image(tmp_path / "0.png")

    return read


def test_all_sixteen_bits_are_read(read):
    np.testing.assert_array_equal(read(GOOD), DEPTH, strict=True)


@pytest.mark.parametrize(
    ("mode", "kind", "message"),
    [
        ("L", "PNG", "an 8-bit image"),
        ("RGB", "PNG", "a colour image"),
        ("P", "PNG", "a colour image"),
        ("L", "JPEG", "damaged or not a PNG"),
    ],
)
def test_pictures_are_refused(read, mode, kind, message):
    with pytest.raises(BonecastError, match=rf"0\.png is {message}"):
        read(encode(Image.new(mode, (8, 6)), kind))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(4097, 6), (8, 4097), (100_000, 100_000)])
def test_a_huge_image_is_refused_on_its_header(read, size):
    header = b"IHDR" + struct.pack(">II", *size) + GOOD[24:29]
    with pytest.raises(BonecastError, match="above the limit of 4096x4096"):
        read(GOOD[:12] + header + struct.pack(">I", zlib.crc32(header)) + GOOD[33:])


@given(st.integers(0, len(GOOD) - 1), st.integers(1, 255), st.booleans())
def test_damage_never_gives_wrong_depth(read, at, flip, cut):
    try:
        depth = read(GOOD[:at] if cut else GOOD[:at] + bytes([GOOD[at] ^ flip]) + GOOD[at + 1 :])
    except BonecastError as error:
        assert "0.png is damaged" in str(error)
    else:
        np.testing.assert_array_equal(depth, DEPTH)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<i4", "<f4"])
def test_tiffs_keep_their_values(tmp_path, dtype):
    Image.fromarray(DEPTH.astype(dtype)).save(tmp_path / "0.TIF")
    np.testing.assert_array_equal(read_image(tmp_path / "0.TIF"), DEPTH)


def test_a_tiff_of_several_pages_is_not_cut_to_one(tmp_path):
    page = Image.fromarray(DEPTH)
    page.save(tmp_path / "0.tif", save_all=True, append_images=[page])
    with pytest.raises(BonecastError, match="several pages"):
        read_image(tmp_path / "0.tif")
