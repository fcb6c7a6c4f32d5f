import h5py
import numpy as np
import pytest

from bonecast.sources import open_depth
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import PINHOLE, depths, read_until_error, scenes

FRAMES = scenes(5)
KNOWN = {"camera": PINHOLE, "depth_scale": 0.001}


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize(
    "array",
    [FRAMES, FRAMES[0], FRAMES[..., None], FRAMES.astype(">i4"), np.asfortranarray(FRAMES[0])],
    ids=["stack", "single", "channel", "big-endian", "by columns"],
)
def test_npy_layouts(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    found = depths(open_depth(tmp_path / "a.npy", **KNOWN))
    np.testing.assert_array_equal(found, np.reshape(array, (-1, 24, 32)))


def test_floats_are_metres_and_integers_need_a_unit(tmp_path):
    np.save(tmp_path / "a.npy", FRAMES / 1000)
    np.testing.assert_array_equal(depths(open_depth(tmp_path / "a.npy", camera=PINHOLE)), FRAMES)
    for array in (FRAMES, FRAMES.astype(np.float32)):
        np.save(tmp_path / "a.npy", array)
        with pytest.raises(BonecastError, match="`depth_scale`"):
            open_depth(tmp_path / "a.npy", camera=PINHOLE)
        np.testing.assert_array_equal(depths(open_depth(tmp_path / "a.npy", **KNOWN)), FRAMES)


@pytest.mark.parametrize(
    ("name", "save"), [("a.npz", np.savez), ("a.npz", np.savez_compressed), ("a.h5", save_hdf5)]
)
def test_the_depth_array_is_found_or_chosen(tmp_path, name, save):
    path = tmp_path / name
    save(path, frames=FRAMES, K=np.eye(3), colour=np.zeros((5, 24, 32, 3), np.uint8))
    recording = open_depth(path, rate=10, **KNOWN)
    np.testing.assert_array_equal(depths(recording), FRAMES)
    np.testing.assert_array_equal(depths(recording.frames(seconds=0.3)), FRAMES[3:])
    del recording
    save(path, near=FRAMES, far=FRAMES[0] * 2)
    np.testing.assert_array_equal(depths(open_depth(path, topic="far", **KNOWN)), FRAMES[:1] * 2)
    with pytest.raises(BonecastError, match="choose one with `topic`"):
        open_depth(path, **KNOWN)


def test_itop_needs_no_flags(tmp_path):
    metres = (scenes(2, 320, 240) / 1000).astype(np.float16)
    save_hdf5(tmp_path / "a.h5", data=metres, id=np.array([b"00_00000", b"00_00001"]))
    recording = open_depth(tmp_path / "a.h5")
    np.testing.assert_allclose(depths(recording), metres.astype(float) * 1000, atol=0.51)
    np.testing.assert_allclose(recording.camera.rays((260, 20)), (0.35, -0.35, 1))
    assert recording.fps == 0


def test_a_cut_stack_gives_its_whole_frames(tmp_path):
    np.save(path := tmp_path / "a.npy", FRAMES)
    path.write_bytes(path.read_bytes()[:-2000])
    good, message = read_until_error(path, **KNOWN)
    np.testing.assert_array_equal(good, FRAMES[:3])
    assert "after 3 frames (it promises 5)" in message


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.full((9, 9), print), "object of shape"),
        (np.zeros((24, 32, 3)), "not depth"),
        (np.zeros((24, 32), np.uint8), "not depth"),
        (np.zeros((5, 4097), np.uint16), "above the limit"),
        (np.zeros((0, 24, 32)), "no depth frames"),
        (np.asfortranarray(FRAMES), "Fortran order"),
    ],
)
def test_other_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(BonecastError, match=message):
        open_depth(tmp_path / "a.npy", **KNOWN)


@pytest.mark.parametrize("suffix", ["npy", "npz", "h5", "bag", "db3", "mcap", "oni", "tif", "pgm"])
@pytest.mark.parametrize("content", [b"", b"something else entirely " * 9], ids=["empty", "text"])
def test_a_file_of_another_kind_is_named(tmp_path, suffix, content):
    (tmp_path / f"a.{suffix}").write_bytes(content)
    with pytest.raises(BonecastError, match=rf"a\.{suffix} "):
        open_depth(tmp_path / f"a.{suffix}", **KNOWN)


def test_an_archive_with_a_damaged_name_is_refused(tmp_path):
    np.savez(path := tmp_path / "a.npz", depth=FRAMES)
    data = bytearray(path.read_bytes())
    entry = data.rfind(b"PK\1\2")
    data[entry + 9], data[entry + 46] = 8, 255  # it says UTF-8, and is not
    path.write_bytes(data)
    with pytest.raises(BonecastError, match="breaks off before its first frame"):
        open_depth(path, **KNOWN)
