"""What the start page offers, and what it keeps back."""

import numpy as np
import pytest

from bonecast.sources.rig.file import RigCamera, write_rig
from bonecast.system.errors import BonecastError
from bonecast.viewer.library import Library, connected_cameras
from tests.helpers.viewer_pages import MockCamera


@pytest.fixture
def library(tmp_path, write_clip):
    root = write_clip({0: 2000}, name="root/takes/one").parents[1]
    write_clip({0: 2000}, name="outside")
    for name in ("walk.MKV", "walk.csv", "notes.txt", ".hidden.csv", "../outside.csv"):
        (root / name).touch()
    (root / "near.csv").symlink_to(root / "walk.csv")
    (root / "far.csv").symlink_to(tmp_path / "outside.csv")
    (root / "far").symlink_to(tmp_path / "outside")
    (root / "takes/borrowed").mkdir()
    (root / "takes/borrowed/depth").symlink_to(tmp_path / "outside/depth")
    return Library(root)


def test_it_lists_recordings_and_folders(library):
    def listed(folder):
        return {item["path"]: item["kind"] for item in library.listing(folder)["items"]}

    assert listed("") == {
        **{"near.csv": "tracks", "takes": "folder"},
        **{"walk.MKV": "recording", "walk.csv": "tracks"},
    }
    assert listed("takes") == {"takes/borrowed": "folder", "takes/one": "clip"}
    assert library.find("takes/one") == library.root / "takes/one"
    assert [library.listing(name)["isClip"] for name in ("", "takes/one/depth")] == [False, True]


@pytest.mark.parametrize(
    "name",
    [
        *("..", "../outside", "takes/../../outside.csv", "{outside}", "{outside}.csv"),
        *("far", "far/depth", "far.csv", "takes/borrowed/depth"),
        *(".hidden.csv", "notes.txt", "absent.csv", "walk\0.csv"),
    ],
)
def test_nothing_else_is_listed_or_found(library, tmp_path, name):
    for ask in (library.listing, library.find):
        with pytest.raises(BonecastError, match="under the folder"):
            ask(name.format(outside=tmp_path / "outside"))


def test_a_clip_whose_frames_lie_outside_is_not_found(library):
    with pytest.raises(BonecastError, match="under the folder"):
        library.find("takes/borrowed")


def test_zones_are_offered_and_rigs_whose_files_all_lie_under_the_folder(library):
    root = library.root / "takes"
    for name, text in {
        "a.toml": "[zones.a]",
        "b.toml": "x = 1",
        "c.toml": "[",
        "d.json": "{}",
    }.items():
        (root / name).write_text(text)
    cameras = {
        "near": RigCamera(str(root / "one"), {"camera": "d435"}),
        "far": RigCamera(str(root / "../../outside")),
        "linked": RigCamera(str(root / "borrowed")),
        "lens": RigCamera("realsense:1", {"camera": str(root / "../../outside/camera.json")}),
    }
    for name, camera in cameras.items():
        write_rig(root / f"{name}.json", [np.eye(4)], [camera])
    files = {item["name"]: item["kind"] for item in library.listing("takes")["items"]}
    del files["one"], files["borrowed"]
    assert files == {"a.toml": "zones"} | {f"{name}.json": "rig" for name in cameras}
    assert library.find("takes/near.json") == root / "near.json"
    for name in ("far", "linked", "lens"):
        with pytest.raises(BonecastError, match="under the folder"):
            library.find(f"takes/{name}.json")


def test_only_a_camera_that_gives_frames_is_connected(monkeypatch):
    camera = MockCamera(monkeypatch)
    assert connected_cameras() == ["realsense"]
    camera.is_plugged = False
    assert (connected_cameras(), connected_cameras(in_use="realsense")) == ([], ["realsense"])


@pytest.mark.parametrize("damage", [{6: 200}, {9: 8, 46: 255}])  # its version, and a name's text
def test_a_damaged_archive_does_not_hide_its_folder(library, damage):
    np.savez(path := library.root / "takes/bad.npz", a=1)
    data = bytearray(path.read_bytes())
    for offset, value in damage.items():
        data[data.rfind(b"PK\1\2") + offset] = value
    path.write_bytes(data)
    assert "takes/one" in [item["path"] for item in library.listing("takes")["items"]]
