import math
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.sources import open_depth
from bonecast.sources.oni import decode_depth
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import (
    depths,
    encode_oni_depth,
    mutate,
    oni,
    read_until_error,
    scenes,
)

FRAMES = scenes(4)
GOOD = oni(FRAMES)
STEPS = st.sampled_from([0, 0, 0, 1, -6, 6, 7, -63, 63, 64, -900, 900])


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "a.oni").write_bytes(content)
        return tmp_path / "a.oni"

    return write


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("codec", [b"16zT", b"16zP", b"NONE"])
def test_depth_is_found_beside_colour(write, codec, old):
    recording = open_depth(write(oni(FRAMES, codec, old)))
    np.testing.assert_array_equal(depths(recording), FRAMES)
    assert [frame.time for frame in recording] == [0.5, 0.533, 0.566, 0.599]
    camera = recording.camera
    assert (recording.fps, camera.cx, camera.fx) == (30, 16, pytest.approx(16 / math.tan(0.5)))


def test_a_mirrored_stream_is_flipped_back(write):
    recording = open_depth(write(oni(FRAMES, xnMirror=struct.pack("<Q", 1))))
    np.testing.assert_array_equal(depths(recording), FRAMES[..., ::-1])
    assert recording.camera.cx == 15


def test_tenths_of_a_millimetre_are_converted(write):
    path = write(oni(FRAMES * 10, oniPixelFormat=struct.pack("<Q", 101)))
    np.testing.assert_array_equal(depths(open_depth(path)), FRAMES)


def test_cropping_moves_the_principal_point(write):
    mode, crop = struct.pack("<III", 64, 48, 30), struct.pack("<IHHHH", 1, 10, 4, 32, 24)
    camera = open_depth(write(oni(FRAMES, xnMapOutputMode=mode, xnCropping=crop))).camera
    assert (camera.width, camera.cx, camera.cy) == (32, 22, 20)
    assert camera.fx == pytest.approx(32 / math.tan(0.5))


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"xnFOV": None}, "give `camera`"),
        ({"oniPixelFormat": struct.pack("<Q", 102)}, "give `depth_scale`"),
        ({"xnMapOutputMode": struct.pack("<III", 2**31, 2**31, 30)}, "above the limit"),
        ({"xnMapOutputMode": None}, "description is incomplete"),
    ],
)
def test_what_is_unknown_is_not_guessed(write, properties, message):
    with pytest.raises(BonecastError, match=message):
        open_depth(write(oni(FRAMES, **properties)))


def test_a_cut_file_gives_its_whole_frames(write):
    good, message = read_until_error(write(GOOD[:-40]))
    np.testing.assert_array_equal(good, FRAMES[:3])
    assert "after 3 frames (an incomplete frame at byte" in message


@given(st.lists(STEPS, min_size=1, max_size=40), st.sampled_from([b"16zT", b"16zP"]))
def test_the_kernel_undoes_a_plain_encoder(steps, codec):
    depth = (np.cumsum(steps) % 10_000).astype(np.uint16)
    data = encode_oni_depth(codec, depth)
    np.testing.assert_array_equal(decode_depth(codec, data, depth.size), depth)
    for wrong, size in (
        (data[:-1], depth.size),
        (data, depth.size + 1),
        (data + b"\0", depth.size),
    ):
        with pytest.raises(ValueError, match="a frame"):
            decode_depth(codec, wrong, size)


@given(
    st.lists(st.tuples(st.integers(0, 500), st.binary(min_size=1, max_size=4)), max_size=3),
    st.none() | st.integers(0, len(GOOD)),
)
def test_any_damage_gives_frames_or_our_error(write, edits, cut):
    with suppress(BonecastError):
        assert len(depths(open_depth(write(mutate(GOOD, edits, cut))))) <= len(FRAMES)


@pytest.mark.parametrize(("name", "camera"), [("dummy", "kinect1"), ("dummy_with_props", None)])
def test_files_from_opennis_recorder(real_data, name, camera):
    frames = list(open_depth(real_data / f"formats/oni/{name}.oni", camera=camera))
    assert [f.depth.sum() for f in frames] == [694892, 712865, 732835, 753835, 775802, 798802]
    assert [f.time for f in frames] == pytest.approx(0.033 * np.arange(6))
    assert frames[0].camera.fx == pytest.approx(285.63, abs=0.03)
