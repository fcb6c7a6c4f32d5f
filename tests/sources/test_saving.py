from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame
from bonecast.sources import ClipWriter, open_depth
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import depths, scenes

CAMERA = Camera.preset("azure-nfov", 40, 36)
FRAMES = scenes(12, 40, 36)


def test_a_fisheye_camera_reads_back(tmp_path):
    camera = replace(CAMERA, cx=0, distortion=(0.1, 0, 0, 0), fisheye=True)
    with ClipWriter(tmp_path, fps=30) as writer:
        writer.write(DepthFrame(FRAMES[0], camera))
    assert open_depth(tmp_path).camera == camera


@pytest.mark.parametrize("fps", [0, 29.97])
def test_a_clip_reads_back_exactly_even_as_a_close_up(tmp_path, fps):
    frames = [
        DepthFrame(depth // 10, CAMERA, time=1.7e9 + k / 7, index=3 * k + 1)
        for k, depth in enumerate(FRAMES)
    ]
    with ClipWriter(tmp_path / "clip", fps=fps) as writer:
        for frame in frames:
            writer.write(frame)
    recording = open_depth(tmp_path / "clip")
    np.testing.assert_array_equal(depths(recording), FRAMES // 10)
    assert [(f.index, f.time) for f in recording] == [(f.index, f.time) for f in frames]
    assert (recording.camera, recording.fps) == (CAMERA, fps)
    assert recording.owns(tmp_path / "clip/times.csv")


def test_a_reused_buffer_and_frames_without_an_index_or_time_are_kept(tmp_path):
    buffer = np.empty_like(FRAMES[0])
    with ClipWriter(tmp_path, fps=30) as writer:
        for depth in FRAMES:
            buffer[:] = depth
            writer.write(DepthFrame(buffer, CAMERA))
    assert [frame.time for frame in open_depth(tmp_path)] == [k / 30 for k in range(12)]
    np.testing.assert_array_equal(depths(open_depth(tmp_path)), FRAMES)


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "notes").touch()
    for taken in (tmp_path, tmp_path / "notes"):
        with pytest.raises(BonecastError, match="exists already"):
            ClipWriter(taken, fps=30)


def test_a_full_disk_leaves_a_readable_clip(tmp_path, monkeypatch):
    def fill(path, data):
        is_full = "000001" in path.name
        with path.open("wb") as file:
            file.write(data[:50] if is_full else data)
        if is_full:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(BonecastError, match="free space"), ClipWriter(tmp_path, fps=1) as writer:
        for depth in FRAMES[:2]:
            writer.write(DepthFrame(depth, CAMERA))
    np.testing.assert_array_equal(depths(open_depth(tmp_path)), FRAMES[:1])


def test_a_missing_time_is_named(tmp_path):
    with ClipWriter(tmp_path, fps=30) as writer:
        writer.write(DepthFrame(FRAMES[0], CAMERA, index=4))
    (tmp_path / "times.csv").write_text("frame,time\n")
    with pytest.raises(BonecastError, match=r"times\.csv .*no line for 4"):
        open_depth(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff"Time";"Frame";"Note"\r\n0,75;1;b\r\n\r\n0,5;0;a\r\n',  # from a spreadsheet
        "frame,time\n0,0.5\n1,0.75\n2",  # from a full disk
    ],
)
def test_times_are_read_as_they_get_saved(write_clip, text):
    clip = write_clip({0: 2000, 1: 2000})
    (clip / "times.csv").write_bytes(text.encode())
    assert [frame.time for frame in open_depth(clip)] == [0.5, 0.75]


@pytest.mark.parametrize("rows", ["0,1\n1,nan\n", "0,1\n0,2\n1,3\n"])
def test_an_empty_or_second_time_names_its_line(write_clip, rows):
    clip = write_clip({0: 2000, 1: 2000})
    (clip / "times.csv").write_text("frame,time\n" + rows)
    with pytest.raises(BonecastError, match=r"times\.csv, line 3: .*exactly one time"):
        open_depth(clip)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_rate_from_numpy_is_saved_as_plain_numbers(tmp_path, kind):
    with ClipWriter(tmp_path, fps=kind(20)) as writer:
        for depth in FRAMES[:3]:
            writer.write(DepthFrame(depth, CAMERA))
    assert [frame.time for frame in open_depth(tmp_path)] == pytest.approx([0, 0.05, 0.1])
