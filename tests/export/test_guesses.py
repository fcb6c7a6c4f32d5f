"""No guess passes for a measurement in any format, and no hindsight for a prediction."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bonecast import BonecastError, read_tracks, smooth_offline
from bonecast.export import SavedTracks, open_writer
from bonecast.export.saved import MotionReader
from bonecast.report import make_report
from tests.helpers.poses import AT, LEFT_HAND_UP, SPOT, X, filmed

LEGS = [AT[f"{side}_{joint}"] for side in ("left", "right") for joint in ("knee", "ankle", "foot")]
READABLE = ["csv", "jsonl", "json", "trc", "c3d", "bvh"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def tracked(legs_in_view=True):
    rng = np.random.default_rng(0)
    for n in range(20):
        scene = filmed(n, {0: LEFT_HAND_UP + X * n / 50 + rng.normal(0, 0.002, (20, 3))})
        confidence, seen = rng.uniform(0.9, 1, 20), np.ones(20, bool)
        seen[AT["left_elbow"]] = False  # hidden, but between two joints that are sure
        if not legs_in_view:
            confidence[LEGS], seen[LEGS] = [0.6, 0.2, 0.1] * 2, False
        yield scene.replace(bodies=[replace(scene.bodies[0], confidence=confidence, seen=seen)])


def write(name, scenes):
    with open_writer(name) as writer:
        for scene in scenes:
            writer.add(scene)
    return Path(name)


@pytest.mark.parametrize("kind", READABLE)
def test_legs_out_of_view_give_no_knee_angles(kind):
    tracks = read_tracks(write(f"a.{kind}", tracked(legs_in_view=False)))
    ranges = make_report(tracks).figures["people"][0]["range_of_motion"]
    assert ranges["left_knee"] is ranges["right_hip"] is None
    assert ranges["left_elbow"] is not None


@pytest.mark.parametrize("kind", ["trc", "c3d", "bvh"])
def test_exactly_the_guessed_joints_are_missing(kind):
    positions = read_tracks(write(f"a.{kind}", tracked(legs_in_view=False)))[0].positions
    wanted = LEFT_HAND_UP + SPOT
    wanted[LEGS] = np.nan
    np.testing.assert_allclose(positions[0], wanted, atol=0.02)


def test_opensim_gets_no_guessed_legs_to_solve(caplog):
    write("a.trc", tracked(legs_in_view=False))
    assert [path.name for path in Path().iterdir()] == ["a.trc"]
    assert "no set-up for OpenSim" in caplog.text
    mot = np.genfromtxt(write("a.mot", tracked(legs_in_view=False)), names=True, skip_header=6)
    assert np.isnan(mot["knee_angle_r"]).all() and np.isfinite(mot["elbow_flex_l"]).all()
    angles = np.genfromtxt(write("a.angles.csv", tracked(False)), names=True, delimiter=",")
    assert np.isnan(angles["left_knee"]).all() and np.isfinite(angles["left_elbow"]).all()


@pytest.mark.parametrize("kind", READABLE)
def test_tracks_that_were_smoothed_offline_say_so_through_any_conversion(command, kind):
    write("live.jsonl", tracked())
    assert command("convert", "live.jsonl", "-o", f"plain.{kind}").code == 0
    assert command("convert", "live.jsonl", "-o", f"a.{kind}", "--smooth", "offline").code == 0
    assert command("convert", f"a.{kind}", "-o", "b.jsonl").code == 0
    header = json.loads(Path("b.jsonl").read_text().partition("\n")[0])
    assert header["details"]["settings"]["offline"] is True
    refused = command("predict", f"a.{kind}", "--compare")
    assert (refused.code, "without --smooth offline" in refused.err) == (1, True)
    assert not SavedTracks(f"plain.{kind}").is_offline


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_file_that_does_not_say_so_shows_it_by_its_bones(kind):
    with pytest.raises(BonecastError, match="smoothed offline"):
        MotionReader().tracks(write(f"a.{kind}", smooth_offline(tracked())))


def test_tells_refuse_them_too(command):
    write("a.csv", smooth_offline(tracked()))
    model = Path(__file__).parents[1] / "released" / "tells.npz"
    ran = command("tells", "run", model, "a.csv")
    assert (ran.code, "smoothed offline" in ran.err) == (1, True)
