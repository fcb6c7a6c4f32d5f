"""`bonecast calibrate`, and the commands that take its file."""

import shutil

import numpy as np
import pytest
from PIL import Image

from bonecast import Rig, read_tracks
from bonecast.geometry import rigid
from bonecast.sources.rig.file import RigCamera
from tests.helpers.rigs import POSES, truth, write_view


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """The right camera starts 0.4 s late, on a clock that then reads 50 s."""
    folder = tmp_path_factory.mktemp("take")
    write_view(folder / "left", 0, range(90))
    write_view(folder / "right", 20, range(12, 90), first_time=50)
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(take, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(take, tmp_path / "take"))
    Rig(POSES[:2]).save("true.json")


def test_calibrating_and_then_tracking(command):
    run = command("calibrate", "left", "right", "-o", "rig.json")
    assert "Camera 1, right: placed within" in run.err
    rig = Rig.load("rig.json")
    assert rigid.degrees_between(rig.poses[1], POSES[1]) < 0.5
    assert np.linalg.norm(rig.poses[1] - POSES[1]) < 0.03
    assert rig.cameras[1].calibration.time_offset == pytest.approx(-49.6, abs=0.01)

    run = command("track", "--rig", "rig.json", "-o", "a.jsonl", "--ahead", 0.2)
    assert "Tracked 90 frames" in run.err
    assert "too little" not in run.err
    tracks = read_tracks("a.jsonl")
    assert len(tracks) == len(tracks[0].about.details["rig"]) == 2
    for track in tracks.values():
        assert np.linalg.norm(track.positions[60] - truth(60), axis=2).mean(axis=1).min() < 0.08


def test_recording_and_then_rendering(command):
    Rig(POSES[:2], [RigCamera(), RigCamera("right", time_offset=-49.6)]).save("true.json")
    span = ("--start", 0.3, "--end", 0.5)
    run = command("record", "--rig", "true.json", "left", "right", *span, "-o", "copy")
    assert "Recorded 6 frames" in run.err
    with Rig.load("copy/rig.json").open() as copy:
        assert [second and second.index for _, second in copy] == [None] * 3 + [12, 13, 14]
    assert command("render", "--rig", "copy/rig.json", "-o", "a.gif", "--width", 400).code == 0
    with Image.open("a.gif") as film:
        assert (film.size, film.n_frames) == ((400, 150), 6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("calibrate left -o rig.json", "two or more cameras"),
        ("calibrate left right -o left/camera.json", "is no rig file"),
        ("calibrate left right -o left/depth/999999.png", "part of the input"),
        ("calibrate left ./right/../left/ -o rig.json", "in the rig twice"),
        ("calibrate left left/depth -o rig.json", "in the rig twice"),
        ("track --rig true.json right left -o a.csv", "as cameras 1 and 0 would; give the sources"),
        ("calibrate left right -o gone/rig.json", "no folder gone"),
        ("track left right -o a.csv", "--output-folder DIR, or --rig FILE"),
        ("track --rig true.json left right --output-folder out", "is for a batch"),
        ("track --rig true.json left right --start 2.5 -o true.json --format csv", "of the input"),
        ("track --rig gone.json", "no rig file"),
        ("track -o a.csv", "give one, or --rig FILE"),
        ("render left right -o a.gif", "several sources are for a rig"),
    ],
)
def test_a_wrong_command_is_explained(command, arguments, message):
    run = command(*arguments.split())
    assert run.code
    assert message in run.err
