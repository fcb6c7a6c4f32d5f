"""Files that releases wrote. They must always open whole; never remake them.

`tests/forecast/test_released.py` reads the forecasters and the tell.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bonecast import Floor, Rig, Tracker, Zone, open_depth, read_tracks
from bonecast.detection.model import Model
from bonecast.events import read_zones
from bonecast.report import make_report
from bonecast.system.files import read_arrays
from tests.helpers.exercises import squats, track_of, walk

RELEASED = Path(__file__).parent / "released"
HEADER, *LINES = map(json.loads, (RELEASED / "tracks.jsonl").read_text().splitlines())


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.jsonl"])
def test_every_number_of_saved_tracks_is_read(name):
    tracks = read_tracks(RELEASED / name)
    assert list(tracks) == [0, 1]
    for person, track in tracks.items():
        saved = [body for line in LINES for body in line["bodies"] if body["person"] == person]
        for key in ("positions", "confidence", "seen", "velocities", "predicted"):
            assert getattr(track, key).tolist() == [body[key] for body in saved]
        assert track.frames.tolist() == [line["frame"] for line in LINES]
        assert track.times.tolist() == [line["time"] for line in LINES]
        assert list(track.floors) == [Floor(**line["floor"]) for line in LINES]
        assert (track.space, track.about.ahead) == ("camera", 0.2)


def test_the_header_is_read():
    about = read_tracks(RELEASED / "tracks.jsonl")[0].about
    assert (about.fps, about.details) == (30, HEADER["details"])


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.jsonl"])
def test_converting_keeps_velocities_and_predictions(command, tmp_path, name):
    assert command("convert", RELEASED / name, "-o", tmp_path / "a.csv").code == 0
    made, saved = (
        list(csv.DictReader(path.read_text().splitlines()))
        for path in (tmp_path / "a.csv", RELEASED / "tracks.csv")
    )
    assert [{column: row[column] for column in saved[0]} for row in made] == saved


def test_a_recorded_clip_is_read():
    recording = open_depth(RELEASED / "clip")
    images = sorted((RELEASED / "clip" / "depth").iterdir())
    assert (recording.fps, recording.camera.fx) == (30, HEADER["details"]["camera"]["fx"])
    for frame, image, line in zip(recording, images, LINES, strict=True):
        np.testing.assert_array_equal(frame.millimetres, Image.open(image))
        assert (frame.index, frame.time) == (line["frame"], line["time"])


def lines_of(path):
    return list(map(json.loads, path.read_text().splitlines()))


def leaves(value, path=()):
    """Each plain value within JSON's, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        at: leaf for key, member in members for at, leaf in leaves(member, (*path, key)).items()
    }


def test_hands_heads_and_events_in_the_world_come_through(command, tmp_path):
    options = "--space", "world", "-o", tmp_path / "a.jsonl"
    assert command("convert", RELEASED / "tracks-world.jsonl", *options).code == 0
    (header, *saved), (new_header, *made) = map(
        lines_of, (RELEASED / "tracks-world.jsonl", tmp_path / "a.jsonl")
    )
    derived = {"orientations", "local_orientations", "angles"}
    stored = {path: value for path, value in leaves(saved).items() if derived.isdisjoint(path)}
    assert {"hands_closed", "head_orientation", "zone"} < {key for path in stored for key in path}
    assert stored.items() <= leaves(made).items()
    assert leaves(header["details"]).items() <= leaves(new_header["details"]).items()
    for person, track in read_tracks(RELEASED / "tracks-world.csv", space="world").items():
        assert track.positions.tolist() == [line["bodies"][person]["positions"] for line in saved]


def test_the_config_that_made_those_tracks_still_means_the_same(command, tmp_path):
    assert (
        command("track", "--config", RELEASED / "show.toml", "-o", tmp_path / "a.jsonl").code == 0
    )
    (header, first, *_), (new_header, new_first, *_) = map(
        lines_of, (RELEASED / "tracks-world.jsonl", tmp_path / "a.jsonl")
    )
    assert header["details"]["settings"].items() <= new_header["details"]["settings"].items()
    assert (new_header["space"], new_header["ahead"]) == ("world", 0.2)
    assert new_first["floor"] == first["floor"] and "orientations" in new_first["bodies"][0]
    assert [event.get("zone") for event in new_first["events"]].count("stage") == 1


def test_zones_are_read():
    assert read_zones(RELEASED / "zones.toml") == [
        Zone("left of the stage", x=(-3, 0), z=(-5, -1)),
        Zone("plafond é", y=(1.8, 3), joint="hand", margin=0.1, dwell=0.5),
    ]


def test_a_rig_file_loses_nothing_on_being_saved_again(tmp_path):
    path = Path(shutil.copy(RELEASED / "rig.json", tmp_path))
    rig = Rig.load(path)
    rig.save(tmp_path / "again.json")
    saved, again = (json.loads(file.read_text()) for file in (path, tmp_path / "again.json"))
    assert rig.poses.tolist() == [camera["pose"] for camera in saved["cameras"]]
    assert leaves(saved["cameras"]).items() <= leaves(again["cameras"]).items()


def test_a_model_of_format_3_loses_nothing_on_being_saved_again(tmp_path):
    """Its weights are random. `tests/detection/test_model.py` tracks with one of format 2."""
    Model.load(RELEASED / "model-3.npz").save(tmp_path / "again.npz")
    saved, again = (
        read_arrays(p, fix="") for p in (RELEASED / "model-3.npz", tmp_path / "again.npz")
    )
    assert saved.pop("bonecast_model") == 3 and "follower.config" in saved
    np.testing.assert_equal({name: again[name] for name in saved}, saved)
    frame = next(iter(open_depth(RELEASED / "clip")))
    assert Tracker(model=RELEASED / "model-3.npz").update(frame).index == frame.index


def test_a_report_has_every_key_that_one_of_the_same_movement_had():
    """Bonecast reads no reports, but users' programs do."""

    def keys(figures):
        return {tuple(key for key in path if isinstance(key, str)) for path in leaves(figures)}

    saved = json.loads((RELEASED / "report.json").read_text())
    movements = squats(2, fps=10), walk(seconds=3, fps=10)
    tracks = [track_of(poses, fps=10, person=n) for n, poses in enumerate(movements)]
    made = json.loads(make_report(tracks).to_json())
    assert (made["format"], made["version"]) == (saved["format"], saved["version"])
    assert keys(saved) <= keys(made)
