"""Tells and forecasts from a turned camera are those from an upright one, also once saved."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from bonecast import Floor, Tells, read_tracks
from bonecast.export.saved import MotionReader
from bonecast.forecast.tells.events import read_events
from bonecast.forecast.tells.fitting import fit_tell
from bonecast.train.forecaster.examples import unbroken_runs
from tests.forecast.test_tells import kicker, study
from tests.helpers.mounted import LEVEL, saved, seen_by
from tests.helpers.walkers import STANDING, exercising, joints

EXERCISE = np.array([exercising(frame / 30) for frame in range(40)])
UPRIGHT, SIDEWAYS = Floor(1, 20), Floor(1, 20, 90)
# Each camera, and an upright one that must give the same results.
PAIRS = [
    (SIDEWAYS, UPRIGHT),
    (Floor(1, 20, 180), UPRIGHT),
    (Floor(1, 0, -45), LEVEL),
    (Floor(3, 90), LEVEL),
]
mountings = pytest.mark.parametrize(("floor", "upright"), PAIRS, ids=str)
files = pytest.mark.parametrize(
    ("name", "shows"), [("t.csv", False), ("t.jsonl", False), ("t.csv", True)]
)


def learned(folder, floor):
    labels, paths = study(folder)
    labels.write_text(labels.read_text().replace(".npy", ".jsonl"))
    tracks = [saved(p.with_suffix(".jsonl"), seen_by(floor, np.load(p))) for p in paths]
    return fit_tell(read_events(labels, tracks, MotionReader().tracks))[0]


@pytest.fixture(scope="module")
def tell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    learned(folder, SIDEWAYS).save(folder / "tell.npz")
    return folder / "tell.npz"


def calls(tells, scenes):
    return [(scene.index, event.outcome) for scene in scenes for event in tells.watch(scene).events]


def test_a_tell_is_learned_as_from_an_upright_camera(tell, tmp_path):
    with np.load(tell) as sideways:
        np.testing.assert_allclose(
            sideways["weights"], learned(tmp_path, UPRIGHT).weights, atol=1e-3
        )


@mountings
@pytest.mark.parametrize("shows", [True, False])
def test_live_calls_are_the_upright_ones(tell, floor, upright, shows):
    poses = kicker([0, 1], 8)
    wanted = calls(Tells(tell), seen_by(upright, poses))
    assert [outcome for _, outcome in wanted] == ["left", "right"]
    assert calls(Tells(tell), seen_by(floor, poses, shows=shows)) == wanted


@mountings
@files
def test_saved_tracks_give_the_upright_chances_and_errors(
    tell, tmp_path, command, floor, upright, name, shows
):
    def results(scenes):
        path = saved(tmp_path / name, scenes)
        rows = csv.DictReader(command("tells", "run", tell, path).out.splitlines())
        errors = json.loads(command("predict", path, "--compare", "--json").out)["methods"]
        return [float(row["probability"]) for row in rows], errors["learned"]["share"]

    found, wanted = (
        results(seen_by(floor, EXERCISE, shows=shows)),
        results(seen_by(upright, EXERCISE)),
    )
    for one, other in zip(found, wanted, strict=True):
        assert one == pytest.approx(other, abs=0.002)


def test_a_given_floor_counts_for_calls(tell, tmp_path, command):
    scenes = list(seen_by(SIDEWAYS, kicker([1], 8)))
    path = saved(tmp_path / "t.csv", (scene.replace(floor=None) for scene in scenes))
    lines = command("convert", path, "--tells", tell, "--floor", "1,20,90", "-o", "-").out
    frames = map(json.loads, lines.splitlines()[1:])
    found = [(f["frame"], e["outcome"]) for f in frames for e in f["events"] if "outcome" in e]
    assert found == calls(Tells(tell), scenes) != []


@pytest.mark.parametrize("roll", [0, 90])
def test_a_released_tell_keeps_the_pitch_that_it_was_learned_with(roll):
    scenes, plain = (Tells(Path(__file__).parents[1] / "released/tells.npz") for _ in range(2))
    pairs = zip(seen_by(Floor(2, 50, roll), EXERCISE), seen_by(Floor(2, 50), EXERCISE), strict=True)
    for scene, upright in pairs:
        wanted = plain.update(upright.bodies[0].positions, upright.time)
        assert scenes.observe(scene, scene.bodies[0]) == pytest.approx(wanted)


def test_the_forecaster_learns_from_level_runs_that_span_no_turn_of_the_camera(tmp_path):
    poses = np.tile(EXERCISE, (2, 1, 1))
    scenes = [*seen_by(UPRIGHT, poses), *seen_by(SIDEWAYS, poses, start=80)]
    before, after = unbroken_runs(MotionReader().tracks(saved(tmp_path / "t.jsonl", scenes))[0])
    wanted = UPRIGHT.to_camera(LEVEL.to_world(poses))
    np.testing.assert_allclose(before, wanted[:43], atol=1e-4)
    np.testing.assert_allclose(after, wanted, atol=1e-4)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_a_file_with_no_floor_keeps_which_way_is_up(tmp_path, command, name):
    pose = STANDING.copy()
    pose[joints("left_ankle", "left_foot"), 1] -= 0.3
    path = saved(tmp_path / "in.jsonl", seen_by(SIDEWAYS, [pose] * 5, shows=False))
    assert command("convert", path, "-o", tmp_path / name).code == 0
    track = read_tracks(tmp_path / name)[0]
    assert not any(track.floors)
    assert track.foot_contacts.tolist() == [[False, True]] * 5
    np.testing.assert_allclose(next(track.scenes()).bodies[0].levelling[1], -SIDEWAYS.normal)
