"""Saved tracks as scenes, and depth read again."""

import numpy as np
import pytest

import bonecast
from bonecast.drawing.palette import PEOPLE
from bonecast.drawing.picture import Look
from bonecast.pipeline import Settings
from bonecast.viewer.entries import FrameKey
from bonecast.viewer.playback import Cursor, SavedPlayback
from tests.helpers.demo_clip import DEMO
from tests.helpers.walkers import exercising, write_tracks


@pytest.fixture
def tracks(tmp_path):
    return write_tracks(tmp_path / "a.csv", {7: [exercising(n / 30) for n in range(60)]})


def test_saved_tracks_empty_the_room_in_a_gap_and_fail_only_at_a_fault(tracks):
    lines = tracks.read_text().splitlines()
    tracks.write_text("\n".join([*lines[:201], *lines[801:], "60,2,7,head,0,0,0", "61,2,7,oops"]))
    scenes = []
    with pytest.raises(bonecast.BonecastError, match=r"a\.csv, line 603"):
        scenes.extend(SavedPlayback(tracks).scenes(Settings()))
    found = [(scene.index, len(scene.bodies)) for scene in scenes]
    assert found[9:12] == [(9, 1), (10, 0), (40, 1)]


def test_saved_world_space_comes_back_to_its_own_camera(command, tmp_path):
    path = tmp_path / "a.jsonl"
    assert command("track", DEMO, "--end", 0.1, "--space", "world", "-o", path).code == 0
    direct = bonecast.Tracker().update(next(iter(bonecast.open_depth(DEMO))))
    playback = SavedPlayback(path)
    saved = next(playback.scenes(Settings()))
    assert (playback.camera, saved.floor) == (direct.frame.camera, direct.floor)
    assert saved.bodies[0].positions == pytest.approx(direct.bodies[0].positions, abs=1e-3)


def test_a_file_that_tells_of_no_camera_keeps_its_axes_and_is_in_view(command, tracks, tmp_path):
    near = write_tracks(tracks, {0: [exercising(n / 30) - (0, 0, 3) for n in range(9)]})
    assert command("convert", near, "--floor", "0.9,0", "-o", tmp_path / "a.trc").code == 0
    playback = SavedPlayback(tmp_path / "a.trc")
    scene = next(playback.scenes(Settings()))
    saved = bonecast.read_tracks(tmp_path / "a.trc")[0].positions[0]
    assert scene.in_space("world").bodies[0].positions == pytest.approx(saved)
    rows, _ = np.nonzero((np.array(playback.picture(scene, Look(), {0: 0})) == PEOPLE[0]).all(-1))
    assert (playback.poses, 100 < np.ptp(rows) < 300) == ([], True)


@pytest.mark.parametrize("offset", [0, 1000.1])
def test_a_cursor_finds_each_frame_in_any_order(write_clip, offset):
    clip = write_clip({n: 1000 + n for n in range(60) if n % 7})
    with bonecast.open_depth(clip, start=0.55) as recording:
        frames, cursor = list(recording), Cursor(recording, offset)
        for frame in (frames[n] for n in (0, 1, 4, 4, 3, 40, 41, -1, 0)):
            again, _ = cursor.find(FrameKey(frame.time + offset, frame.index, 0, False), None)
            assert np.array_equal(again.millimetres, frame.millimetres)
