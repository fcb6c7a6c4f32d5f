"""The formats that are written for other programs, read back."""

import json

import numpy as np
import pytest

from bonecast import BonecastError, read_tracks
from bonecast.export import About, SavedTracks, open_writer
from bonecast.export.formats import azure
from tests.helpers.poses import FLOOR, LEFT_HAND_UP, SPOT, filmed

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


@pytest.mark.parametrize("name", ["a.trc", "a.c3d"])
def test_a_gap_in_a_marker_file_has_nobody(tmp_path, name):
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
