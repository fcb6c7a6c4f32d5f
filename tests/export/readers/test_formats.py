"""The formats that are written for other programs, read back."""

import json
import re
import struct
from dataclasses import replace

import ezc3d
import numpy as np
import pytest

from bonecast import JOINTS, BonecastError, Floor, Scene, read_tracks
from bonecast.export import About, SavedTracks, open_writer
from bonecast.export.formats import azure
from bonecast.scene.levelling import levelling_of
from tests.helpers.poses import FLOOR, LEFT_HAND_UP, SPOT, filmed, pose

POSES = LEFT_HAND_UP + np.arange(12)[:, None, None] * np.array([0.02, 0, 0])


def save(path, frames=range(12), **options):
    with open_writer(path, about=About(fps=25), **options) as writer:
        for n in frames:
            writer.add(filmed(n, {0: POSES[n]}, fps=25))
    return path


@pytest.mark.parametrize("format", ["trc", "c3d", "bvh", "azure"])
@pytest.mark.parametrize("space", ["camera", "world"])
def test_what_we_write_comes_back_in_its_space_under_any_name(tmp_path, format, space):
    track = read_tracks(save(tmp_path / "a.out", format=format, space=space))[0]
    assert track.space == ("camera" if format == "azure" else space)
    expected = POSES + SPOT if track.space == "world" else FLOOR.to_camera(POSES + SPOT)
    np.testing.assert_allclose(track.positions, expected, atol=3e-3 if format == "bvh" else 1e-5)
    np.testing.assert_allclose(track.times, np.arange(12) / 25)


@pytest.mark.parametrize("name", ["a.trc", "a.c3d", "a.bvh"])
def test_a_gap_in_one_persons_file_has_nobody(tmp_path, name):
    path = save(tmp_path / name, [0, 1, 10, 11])
    assert [len(scene.bodies) for scene in SavedTracks(path)] == [1, 1, *[0] * 8, 1, 1]


def test_a_trc_from_a_spreadsheet_reads_the_same(tmp_path):
    path = save(tmp_path / "a.trc")
    clean = read_tracks(path)[0]
    text = path.read_text().replace(".", ",").replace("\n", "\t\t\r\n")
    path.write_text(text, encoding="utf-8-sig", newline="")
    np.testing.assert_array_equal(read_tracks(path)[0].positions, clean.positions)


def test_a_laboratorys_markers_are_refused(tmp_path):
    path = save(tmp_path / "a.trc")
    path.write_text(path.read_text().replace("left_", "L").replace("right_", "R"))
    with pytest.raises(BonecastError, match="not joints"):
        read_tracks(path)


def test_azure_json_streams_with_microsofts_indentation_and_key_order(tmp_path, monkeypatch):
    path = save(tmp_path / "a.json")
    clean = read_tracks(path)[0]
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True))
    monkeypatch.setattr(azure, "_CHUNK", path.stat().st_size // 4)
    np.testing.assert_array_equal(read_tracks(path)[0].positions, clean.positions)


@pytest.mark.parametrize("name", ["a.trc", "a.c3d", "a.json", "a.bvh"])
@pytest.mark.parametrize("share", [0, 0.01, 0.2, 0.8])
def test_a_file_that_is_cut_short_is_a_clear_error(tmp_path, name, share):
    whole = save(tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(BonecastError, match=f"{name}.*; "):
        read_tracks(tmp_path / name)


def test_the_held_poses_of_an_older_bvh_have_nobody(tmp_path):
    path = save(tmp_path / "a.bvh", [0, 1, 10, 11])
    path.write_text(re.sub(r"(\.\d{3})0\b", r"\1", path.read_text()))
    assert read_tracks(path)[0].frames.tolist() == [0, 1, 10, 11]


@pytest.mark.parametrize("floor", [Floor(1.2, 10, 90), None])
def test_azure_json_keeps_how_its_camera_was_turned(tmp_path, floor):
    turned = Floor(1.2, 10, 90)
    body = replace(pose(turned.to_camera(POSES[0] + SPOT)), levelling=levelling_of(turned))
    with open_writer(tmp_path / "a.json") as writer:
        writer.add(Scene(bodies=[body], time=0, index=0, floor=floor))
    (scene,) = SavedTracks(tmp_path / "a.json")
    assert scene.floor == floor
    np.testing.assert_allclose(scene.bodies[0].levelling, body.levelling, atol=1e-9)


def laboratory_file(path, labels):
    """With analog channels, and over 255 other markers first."""
    file, others = ezc3d.c3d(), [f"marker{n}" for n in range(300 - len(labels))]
    point, analog = file["parameters"]["POINT"], file["parameters"]["ANALOG"]
    point["RATE"]["value"], point["UNITS"]["value"] = [25], ["mm"]
    point["LABELS"]["value"] = others + labels
    analog["RATE"]["value"], analog["LABELS"]["value"] = [100], ["a", "b", "c"]
    points = np.ones((4, 300, 12))
    points[:3, len(others) :] = 1000 * (POSES + SPOT).T[:, : len(labels)]
    file["data"]["points"], file["data"]["analogs"] = points, np.ones((1, 3, 48))
    file.write(str(path))
    return path


@pytest.mark.parametrize("absent", ["", "RATE", "SCALE", "OFFSET", "USED", "DATA_START", "ANALOG"])
def test_a_c3d_reads_by_its_header_whatever_parameters_it_lacks(tmp_path, absent):
    path = laboratory_file(tmp_path / "a.c3d", [f"Anna:{joint}" for joint in JOINTS])
    path.write_bytes(path.read_bytes().replace(absent.encode(), b"X" * len(absent)))
    track = read_tracks(path)[0]
    np.testing.assert_allclose(track.positions, POSES + SPOT, atol=1e-5)
    assert track.about.fps == 25


def test_a_c3d_whose_header_and_parameters_disagree_is_read(tmp_path):
    path = laboratory_file(tmp_path / "a.c3d", list(JOINTS))
    path.write_bytes(path.read_bytes().replace(struct.pack("<f", 100), struct.pack("<f", 101), 1))
    np.testing.assert_allclose(read_tracks(path)[0].positions, POSES + SPOT, atol=1e-5)


def test_a_c3d_of_other_markers_is_refused_for_that_without_padding(tmp_path):
    path = laboratory_file(tmp_path / "a.c3d", ["a very long name of a marker"])
    with pytest.raises(BonecastError, match="such as 'marker0, marker1, marker2', not joints"):
        read_tracks(path)
    path.write_bytes(path.read_bytes().replace(b"LABELS", b"XXXXXX"))
    with pytest.raises(BonecastError, match="no named markers"):
        read_tracks(path)
