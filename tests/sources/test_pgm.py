import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.sources import open_depth
from bonecast.sources.images import read_pgm
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import mutate, scenes

DEPTH = scenes(1)[0]


def read(content):
    return read_pgm(io.BytesIO(content), "it")


@pytest.mark.parametrize(
    ("header", "order"),
    [
        (b"P5\n32 24\n10000\n", ">"),
        (b"P5\r\n# 640 480\r\n32\t24 #\n65535\n", ">"),
        (b"P5 32 24 65535\n", ">"),
        (b"P5 32 24 65535\n", "<"),
    ],
)
def test_values_are_neither_rescaled_nor_swapped(header, order):
    pixels, is_disparity = read(header + DEPTH.astype(f"{order}u2").tobytes())
    np.testing.assert_array_equal(pixels, DEPTH, strict=True)
    assert not is_disparity


def test_a_kinects_raw_frame_needs_no_flags(tmp_path, caplog):
    raw = np.resize(np.array([977, 2047, 1084, 1090, 600], "<u2"), (480, 640))
    (tmp_path / "a.pgm").write_bytes(b"P5 640 480 65535\n" + raw.tobytes())
    (frame,) = open_depth(tmp_path / "a.pgm")
    assert frame.depth[0, :5].tolist() == [3026, 0, 0, 0, 672]
    assert "typical intrinsics of 'kinect1'" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"P2 1 1 65535\n7", "not a binary PGM"),
        (b"P5 1 1 255\n7", "not depth"),
        (b"P5 2 1 65535\n777", "cut short"),
        (b"P5 999999999 999999999 65535\n", "above the limit"),
        (b"P5 0 5 65535\n", "no image"),
        (b"P5\n1 1\n10000\n\xe8\x03", "above its stated maximum"),
        pytest.param(b"P5" + b"# #" * 9999, "not a binary PGM", id="comments"),
    ],
)
def test_faults_are_named(content, message):
    with pytest.raises(BonecastError, match=message):
        read(content)


@given(
    st.lists(st.tuples(st.integers(0, 20), st.binary(max_size=3)), max_size=3),
    st.none() | st.integers(0, 2000),
)
def test_any_damage_gives_no_more_pixels_than_the_file_has(edits, cut):
    content = mutate(b"P5 32 24 65535\n" + DEPTH.tobytes(), edits, cut)
    with suppress(BonecastError):
        assert 0 < read(content).pixels.nbytes < len(content)


def test_a_real_kinect_frame(real_data):
    path = real_data / "formats/images/NYU_depth.pgm"
    assert read(path.read_bytes()).pixels.sum() == 326233987
    (frame,) = open_depth(path, camera="kinect1")
    assert frame.depth[240, 320] == pytest.approx(3030, abs=5)
    assert np.mean(frame.depth > 0) == pytest.approx(0.9277, abs=1e-4)
