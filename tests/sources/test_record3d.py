import json
import shutil

import lzfse
import numpy as np
import pytest

from bonecast import BonecastError, open_depth
from tests.helpers.depth_files import depths, read_until_error, scenes

DEPTH = scenes(4)
CONFIDENCE = np.broadcast_to(np.arange(32, dtype=np.uint8) % 3, (24, 32))
HALF = 0.5**0.5


def unpacked(folder, **changes):
    """The phone rises, steps back, and from the second frame on has turned to its left."""
    (folder / "rgbd").mkdir(parents=True)
    for n, depth in enumerate(DEPTH):
        metres = np.where(depth > 0, depth / 1000, np.nan).astype("<f4")
        (folder / f"rgbd/{n}.depth").write_bytes(lzfse.compress(metres.tobytes()))
        (folder / f"rgbd/{n}.conf").write_bytes(lzfse.compress(CONFIDENCE.tobytes()))
    poses = [[0, 0, 0, 1, 0, 0, 0]] + [[0, HALF, 0, HALF, 0, 0.1, 0.2]] * 3
    about = {
        "w": 128,
        "h": 96,
        "K": [120, 0, 0, 0, 124, 0, 63.5, 45.5, 1],
        "fps": 60,
        "poses": poses,
    }
    (folder / "metadata").write_text(json.dumps(about | changes))
    return folder


def zipped(folder, with_folder=False):
    where = (folder.parent, folder.name) if with_folder else (folder,)
    return shutil.move(shutil.make_archive(folder, "zip", *where), folder.with_suffix(".r3d"))


@pytest.mark.parametrize("pack", [lambda folder: folder, zipped, lambda f: zipped(f, True)])
@pytest.mark.parametrize("size", [{}, {"dw": 32, "dh": 24}])
def test_depth_intrinsics_and_poses(tmp_path, pack, size):
    recording = open_depth(pack(unpacked(tmp_path / "take", **size)))
    np.testing.assert_array_equal(depths(recording), DEPTH)
    camera, frames = recording.camera, list(recording)
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (30, 31, 15.5, 11)
    assert [frame.time for frame in frames] == [n / 60 for n in range(4)]
    ahead = frames[1].pose @ (0, 0, 1, 1)
    np.testing.assert_allclose(ahead[:3], (-1, -0.1, -0.2), atol=1e-12)


def test_timestamps_are_used_and_a_repeated_pose_is_none(tmp_path):
    times = [0, 0.017, 0.05, 0.067]
    path = unpacked(tmp_path / "take", frameTimestamps=times, poses=[[0, 0, 0, 1, 0, 0, 0]] * 4)
    assert [(frame.time, frame.pose) for frame in open_depth(path)] == [(t, None) for t in times]


@pytest.mark.parametrize("least", [1, 2])
def test_unsure_readings_can_be_dropped(tmp_path, least):
    found = depths(open_depth(path := unpacked(tmp_path / "take"), min_confidence=least))
    np.testing.assert_array_equal(found, DEPTH * (least <= CONFIDENCE))
    (path / "rgbd/0.conf").unlink()
    with pytest.raises(BonecastError, match="has no confidence"):
        open_depth(path, min_confidence=least)


def test_damage_comes_after_the_good_frames(tmp_path):
    (unpacked(tmp_path / "a") / "rgbd/2.depth").write_bytes(b"junk")
    good, message = read_until_error(zipped(tmp_path / "a"))
    assert len(good) == 2 and "rgbd/2.depth is damaged" in message
    (unpacked(tmp_path / "b") / "rgbd/3.depth").unlink()
    good, message = read_until_error(tmp_path / "b")
    assert len(good) == 3 and "promises 4" in message
    (tmp_path / "c.r3d").write_bytes((tmp_path / "a.r3d").read_bytes()[:999])
    assert "before its first frame" in read_until_error(tmp_path / "c.r3d")[1]


@pytest.mark.parametrize("change", [{"K": []}, {"w": 0}, {"fps": "x"}, {"poses": [[1]]}, {"dw": 9}])
def test_bad_metadata_is_an_error(tmp_path, change):
    with pytest.raises(BonecastError, match="take"):
        open_depth(unpacked(tmp_path / "take", **change))


def test_a_real_file_through_record(real_data, tmp_path, command):
    source, truth = real_data / "formats/record3d/ten_frames.r3d", real_data / "depth/moving/dance"
    assert "poses       ARKit's" in command("info", source).out
    assert "Recorded 10 frames" in command("record", source, "-o", tmp_path / "clip").err
    poses = json.loads((truth / "poses.json").read_text())
    for frame, wanted in zip(open_depth(tmp_path / "clip"), open_depth(truth), strict=False):
        assert np.abs(frame.depth.astype(int) - wanted.depth).max() <= 1
        assert frame.camera.cy == pytest.approx(wanted.camera.cy)
        np.testing.assert_allclose(frame.pose, poses[str(frame.index)], atol=2e-6)
