import json

import numpy as np
import pytest

from bonecast import BonecastError, Rig
from bonecast.sources.rig.file import CameraFit, RigCamera
from tests.helpers.rigs import POSES

EYE = np.eye(4).tolist()


def by_hand(*cameras, **changes):
    return json.dumps(
        {"format": "bonecast-rig", "version": 1, "cameras": cameras} | changes, indent=1
    )


def test_a_rig_comes_back_with_its_paths_relative_to_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rigs").mkdir()
    cameras = [
        RigCamera("täke [1].mkv", {"camera": "lens.json", "rotate": 90}, 0.5, CameraFit(0.03)),
        RigCamera("realsense:007", {"resolution": (640, 480), "camera": "d435"}),
        RigCamera("./rigs/oak"),
    ]
    Rig(POSES, cameras).save("rigs/a.json")
    (tmp_path / "rigs").rename("moved")
    monkeypatch.chdir("moved")
    rig = Rig.load("a.json")
    np.testing.assert_allclose(rig.poses, POSES, atol=1e-6)
    first = RigCamera(
        "../täke [1].mkv", {"camera": "../lens.json", "rotate": 90}, 0.5, CameraFit(0.03)
    )
    assert rig.cameras == (first, cameras[1], RigCamera("./oak"))
    assert "        [1.0, 0.0, 0.0, 0.0],\n" in (tmp_path / "moved/a.json").read_text("utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_as_editors_save_it(tmp_path, encoding):
    text = by_hand({"pose": EYE, "source": "é.mkv", "time_offset": None})
    (path := tmp_path / "rig.json").write_text(text, encoding, newline="\r\n")
    assert Rig.load(path).cameras == (RigCamera(str(tmp_path / "é.mkv")),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ('{"width": 640}', "not a rig file"),
        ("x" * 2_000_000, "not a rig file"),
        (by_hand({"pose": EYE}, version=2), "rig format 2.*upgrade"),
        (by_hand(), "has 0 cameras"),
        (by_hand(*[{"pose": EYE}] * 33), "from 1 to 32"),
        (by_hand(EYE), "camera 0 is not a JSON object"),
        (by_hand({"pose": EYE}, {}), "camera 1 has no pose.*calibrate --rig"),
        (by_hand({"poze": EYE}), "unknown key 'poze'"),
        (by_hand({"pose": EYE, "time_offset": float("nan")}), "time_offset is NaN"),
        (by_hand({"pose": EYE, "options": {"serial": 123}}), "serial is 123.*in quotes"),
        (by_hand({"pose": EYE, "options": {"resolution": [640]}}), r"give \[width, height"),
        (by_hand({"pose": [[1, 0, 0, 1500], *EYE[1:]]}), "camera 0: the pose.*not millimetres"),
        (by_hand({"pose": [[2, 0, 0, 0], *EYE[1:]]}), "camera 0: the pose is not rigid"),
    ],
    ids=range(14),
)
def test_a_wrong_file_is_explained(tmp_path, text, message):
    (path := tmp_path / "rig.json").write_text(text)
    with pytest.raises(BonecastError, match=message):
        Rig.load(path)


@pytest.mark.parametrize(
    ("poses", "message"), [("rig.json", r"Rig\.load"), (np.eye(4), "not a 4x4"), ([], "0 cameras")]
)
def test_wrong_poses_are_explained(poses, message):
    with pytest.raises(BonecastError, match=message):
        Rig(poses)
