import re

import numpy as np
import pytest

from bonecast.sources import open_depth
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import depths, mkv, mutate, read_until_error, scenes

FRAMES = scenes(6, 320, 288)


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "take: 1.mkv").write_bytes(content)
        return tmp_path / "take: 1.mkv"

    return write


@pytest.mark.parametrize(
    ("size", "fx", "cx", "cy"),
    [
        ((640, 576), 501.76, 329.74, 351.98),
        ((320, 288), 250.88, 164.62, 175.74),
        ((1024, 1024), 501.76, 521.74, 531.98),
        ((512, 512), 250.88, 260.62, 265.74),
    ],
)
def test_every_mode_gives_its_depth_and_calibration(write, size, fx, cx, cy):
    frames = scenes(1, *size)
    recording = open_depth(write(mkv(frames)))
    np.testing.assert_array_equal(depths(recording), frames)
    camera = recording.camera
    assert (camera.fx, camera.cx, camera.cy) == pytest.approx((fx, cx, cy))
    assert camera.distortion == (0.55, -0.02, 2e-5, -7e-5, -0.003, 0.89, 0.086, -0.014)


def test_times_are_the_devices_and_a_dropped_frame_leaves_a_gap(write):
    recording = open_depth(write(mkv(FRAMES[:3], slots=[0, 1, 3], offset=10**18)))
    assert (recording.fps, recording.count) == (25, None)
    assert recording.duration == pytest.approx(0.12, abs=1e-5)
    assert [frame.index for frame in recording] == [0, 1, 3]
    assert [frame.time - 1e9 for frame in recording] == pytest.approx([0.2, 0.24, 0.32], abs=1e-6)
    with pytest.raises(TypeError, match="unknown"):
        len(recording)


@pytest.mark.parametrize("cues", [True, False])
def test_reading_can_start_anywhere(write, cues):
    path = write(mkv(FRAMES, cues=cues))
    recording = open_depth(path)
    for position in range(7):
        for frames in (
            recording.frames(position=position),
            recording.frames(seconds=position / 25),
        ):
            assert [frame.index for frame in frames] == list(range(position, 6))
    np.testing.assert_array_equal(depths(open_depth(path, start=0.05, end=0.16)), FRAMES[2:4])


@pytest.mark.parametrize("lost", [1, 100_000, 2 * FRAMES[0].nbytes + 55])
def test_a_cut_file_gives_its_whole_frames(write, lost):
    good, message = read_until_error(write(mkv(FRAMES)[:-lost]))
    np.testing.assert_array_equal(good, FRAMES[:5])
    assert "breaks off after 5 frames" in message


@pytest.mark.parametrize("cues", [True, False])
@pytest.mark.parametrize(
    ("shift", "length", "kept"),
    [(0, 10**7, 3), (-50_000, 10**7, 2), (0, 4, 3), (-100, 4096, 3), (FRAMES[0].nbytes, 4096, 3)],
    ids=["tail", "tail from inside a frame", "cluster id", "block", "depth block's header"],
)
def test_a_zeroed_stretch_is_reported_where_it_starts(write, cues, shift, length, kept):
    content = mkv(FRAMES, cues=cues)
    start = content.index(FRAMES[2].astype(">u2").tobytes()) + FRAMES[2].nbytes + shift
    path = write(mutate(content, [(start, bytes(length))], len(content)))
    good, message = read_until_error(path)
    np.testing.assert_array_equal(np.array(good)[:, :-1], FRAMES[:kept, :-1])
    assert f"breaks off after {kept} frames" in message
    if length < 10**7:
        resume = float(re.search("`start=(.*)`", message)[1])
        np.testing.assert_array_equal(depths(open_depth(path, start=resume)), FRAMES[4:])


def test_a_zeroed_first_cluster_is_not_taken_for_a_late_start(write):
    content = mkv(FRAMES).replace(bytes.fromhex("1f43b675"), bytes(4), 1)
    assert "breaks off before its first frame" in read_until_error(write(content))[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "breaks off before its first frame"),
        (mkv(FRAMES[:1], title=b"COLOR"), "no 16-bit track named DEPTH"),
        (mkv(FRAMES[:1], calibration=None), "give `camera`"),
        (mkv(FRAMES[:1], calibration=b"{}"), "calibration is unreadable.*`camera`"),
        (mkv(FRAMES[:1]).replace(b"b16g", b"????"), "no 16-bit track"),
        (mkv(scenes(1)), "no Azure Kinect depth mode"),
        (mkv(scenes(1, 4100, 2)), "above the limit"),
    ],
    ids=["empty", "colour", "uncalibrated", "unreadable", "codec", "mode", "huge"],
)
def test_other_files_are_refused(write, content, message):
    with pytest.raises(BonecastError, match=message):
        open_depth(write(content))


def test_a_real_recording_gives_the_points_of_microsofts_sdk(real_data):
    (frame,) = open_depth(real_data / "formats/azure_mkv/recording.mkv")
    assert (frame.time, frame.depth.sum()) == (pytest.approx(0.800222), 380924829)
    for (column, row), point in {
        (600, 288): (1089.83, -248.03, 1843),
        (200, 100): (-359.45, -673.52, 1215),
        (400, 500): (199.65, 448.86, 1443),
    }.items():
        found = frame.camera.rays((column, row)) * frame.depth[row, column]
        np.testing.assert_allclose(found, point, atol=0.02)


def test_a_sample_of_several_frames(real_data):
    frames = list(open_depth(real_data / "formats/azure_mkv/synthetic_4frames.mkv"))
    assert [round(frame.time * 1e6) for frame in frames] == [0, 33333, 66666, 99999]
    assert [frame.depth[288, 320] for frame in frames] == [1939, 1949, 1959, 1969]
