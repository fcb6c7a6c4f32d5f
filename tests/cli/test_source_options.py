"""The source options, through `info`, `record` and `bench`."""

import _thread
import json
import re
from inspect import signature

import numpy as np
import pytest
from typer.testing import CliRunner

from bonecast.cli import app
from bonecast.cli.source_options import OpenSource
from bonecast.scene.camera import Camera
from bonecast.sources import ClipWriter, open_depth, summary
from bonecast.sources.live import realsense
from bonecast.sources.live.driver import Grab, Settings
from tests.helpers.depth_files import depths, mkv, mutate, oni, scenes

FRAMES = scenes(5)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.oni").write_bytes(oni(FRAMES))
    (tmp_path / "cut.oni").write_bytes(oni(FRAMES)[:-50])
    return lambda line: CliRunner().invoke(app, line)


@pytest.mark.parametrize("command", ["info", "record", "bench"])
def test_every_option_of_the_library_is_offered(run, command):
    names = list(signature(open_depth).parameters)[1:]
    names.remove("color")  # only for the commands that use it
    assert names == list(signature(OpenSource).parameters)
    shown = run(f"{command} --help").stdout
    assert all(f"--{name.replace('_', '-')} " in shown for name in names)


def test_info(run, write_clip):
    write_clip({0: np.resize([0, 1000, 2000, 2000], 32), 1: 0, 2: np.resize([0, 2500], 32)})
    assert run("info clip --rotate 90").stdout.splitlines() == [
        "format      images",
        "size        24x32",
        "rate        10 fps",
        "frames      3",
        "length      0.200 s",
        "intrinsics  fx 30.000, fy 30.000, cx 11.500, cy 15.500",
        "distortion  none",
        "depth       1.000 to 2.500 m, median 2.000 m, in 42% of the pixels (frames sampled: 3)",
    ]


def test_info_counts_a_short_mkv_and_estimates_a_long_one(run, tmp_path, monkeypatch):
    (tmp_path / "a.mkv").write_bytes(mkv(scenes(3, 320, 288), slots=[0, 1, 5]))
    assert json.loads(run("info a.mkv --json").stdout)["frames"] == 3
    monkeypatch.setattr(summary, "_COUNTED", 2)
    assert "frames      about 6" in run("info a.mkv").stdout


def test_info_says_where_a_recording_broke(run):
    result = run("info cut.oni")
    assert result.exit_code == 1 and "frames      4" in result.stdout
    assert result.stderr.splitlines()[-1].startswith("error: cut.oni breaks off after 4 frames")


def test_a_recorded_span_reads_back_exactly(run):
    result = run("record a.oni -o clip --mirror --rotate 270 --start 0.03 --end 0.1")
    assert (result.exit_code, result.stderr) == (0, "Recorded 3 frames in clip\n")
    wanted = open_depth("a.oni", mirror=True, rotate=270, start=0.03, end=0.1)
    for found, frame in zip(open_depth("clip"), wanted, strict=True):
        assert (found.index, found.time, found.camera) == (frame.index, frame.time, frame.camera)
        np.testing.assert_array_equal(found.depth, frame.depth)
    assert "exists already" in run("record a.oni -o clip").stderr


def test_recording_a_cut_file_rescues_its_frames(run):
    result = run("record cut.oni -o clip")
    assert result.exit_code == 1 and "The frames so far are in clip" in result.stderr
    np.testing.assert_array_equal(depths(open_depth("clip")), FRAMES[:4])


def test_ctrl_c_is_how_a_live_recording_ends(run, monkeypatch):
    def stream(settings):
        assert settings == Settings("7", (32, 24), 15, True)
        while True:
            yield Grab(FRAMES[0], 1.5, Camera.preset("kinect1", 32, 24), 0.001, 15)

    def write_then_interrupt(writer, frame, write=ClipWriter.write):
        write(writer, frame)
        _thread.interrupt_main()

    monkeypatch.setattr(realsense, "stream", stream)
    monkeypatch.setattr(ClipWriter, "write", write_then_interrupt)
    result = run("record realsense -o clip --serial 7 --resolution 32x24 --rate 15 --reconnect")
    assert (result.exit_code, result.stderr) == (0, "Recorded 1 frame in clip\n")
    np.testing.assert_array_equal(depths(open_depth("clip")), FRAMES[:1])


def test_recording_an_mkv_with_a_lost_cluster_is_no_success(run, tmp_path):
    frames = scenes(3, 320, 288)
    content = mkv(frames)
    start = content.index(frames[0].astype(">u2").tobytes()) + frames[0].nbytes
    (tmp_path / "a.mkv").write_bytes(mutate(content, [(start, bytes(4096))], None))
    result = run("record a.mkv -o clip")
    assert result.exit_code == 1 and re.search(r"--start 0\.0(79|80) reads", result.stderr)
    np.testing.assert_array_equal(depths(open_depth("clip")), frames[:1])


def test_a_bad_resolution_is_named(run):
    assert "give WIDTHxHEIGHT" in run("info realsense --resolution 720p").stderr
