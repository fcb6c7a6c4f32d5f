"""COCO's results and NumPy's arrays, read back by those libraries."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import bonecast
from bonecast import JOINTS, BonecastError
from bonecast.export import open_writer, spooled
from bonecast.kinematics import REST_POSE
from bonecast.sources import read_joint_labels
from tests.export.test_formats import limited
from tests.helpers.demo_clip import DEMO
from tests.helpers.poses import filmed

LIMBS = [
    JOINTS.index(f"{side}_{joint}")
    for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
]


def test_pycocotools_scores_the_results(command, tmp_path):
    assert command("track", DEMO, "--end", 0.3, "-o", tmp_path / "a.coco.json").code == 0
    camera, labels, people = bonecast.open_depth(DEMO).camera, read_joint_labels(DEMO), []
    for index in range(9):
        for joints in labels[index]:
            pixels = camera.project(joints)
            low, high = pixels.min(axis=0) - 5, pixels.max(axis=0) + 5
            known = np.c_[pixels[LIMBS], np.full(12, 2)].ravel().tolist()
            person = {"image_id": index, "keypoints": [0] * 15 + known, "num_keypoints": 12}
            person |= {"bbox": [*low, *high - low], "area": 0.53 * np.prod(high - low)}
            people.append(person | {"id": len(people) + 1, "category_id": 1, "iscrowd": 0})
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(9)],
        "categories": [{"id": 1}],
        "annotations": people,
    }
    truth.createIndex()
    for kind, least in (("keypoints", 0.8), ("bbox", 0.7)):
        scoring = COCOeval(truth, truth.loadRes(str(tmp_path / "a.coco.json")), kind)
        for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
            step()
        assert scoring.stats[0] > least
    assert json.loads((tmp_path / "a.coco.json").read_text())[0]["derived"] == [0, 1, 2, 3, 4]


def test_pixels_need_a_camera(command, tmp_path):
    files = [word for end in ("csv", "jsonl") for word in ("-o", tmp_path / f"a.{end}")]
    assert command("track", DEMO, "--end", 0.1, *files).code == 0
    assert command("convert", tmp_path / "a.jsonl", "-o", tmp_path / "a.coco.json").code == 0
    assert len(json.loads((tmp_path / "a.coco.json").read_text())) == 6
    run = command("convert", tmp_path / "a.csv", "-o", tmp_path / "b.coco.json")
    assert run.code == 1 and "do not say what camera" in run.err


def test_arrays_hold_what_json_lines_do(command, tmp_path):
    files = [word for end in ("npz", "jsonl") for word in ("-o", tmp_path / f"a.{end}")]
    assert command("track", DEMO, "--end", 0.2, "--ahead", 0.1, *files).code == 0
    arrays, camera = np.load(tmp_path / "a.npz"), bonecast.open_depth(DEMO).camera
    facts = [arrays[name].tolist() for name in ("joints", "space", "fps", "ahead")]
    assert facts == [list(JOINTS), "camera", 30, 0.1]
    track, own = bonecast.read_tracks(tmp_path / "a.jsonl")[1], arrays["person"] == 1
    for name in ("positions", "confidence", "seen", "velocities", "predicted"):
        np.testing.assert_allclose(arrays[name][own], getattr(track, name), atol=1e-3)
    assert arrays["frame"][own].tolist() == track.frames.tolist() == list(range(6))
    np.testing.assert_allclose(arrays["pixels"], camera.project(arrays["positions"]), atol=1e-3)


def test_arrays_outlast_a_failure_and_are_not_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(spooled, "_CHUNK", 50)
    scene = filmed(0, dict.fromkeys(range(10), REST_POSE))
    with pytest.raises(KeyboardInterrupt), open_writer(tmp_path / "a.npz") as writer:
        tracemalloc.start()
        for index in range(300):
            writer.add(scene.replace(index=index))
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        raise KeyboardInterrupt
    assert np.load(tmp_path / "a.npz")["frame"].tolist() == np.repeat(range(300), 10).tolist()
    assert held < 200_000 < (tmp_path / "a.npz").stat().st_size / 5
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


def test_arrays_are_saved_on_the_way_in_case_the_process_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(spooled, "_SHORTEST_PAUSE", -1)
    monkeypatch.setattr(spooled, "_SAVING_SHARE", -1)
    with open_writer(tmp_path / "a.npz") as writer:
        for index in range(50):
            writer.add(filmed(index, {0: REST_POSE}))
        shutil.copy(tmp_path / "a.npz", tmp_path / "killed.npz")
    killed, whole = np.load(tmp_path / "killed.npz"), np.load(tmp_path / "a.npz")
    count = len(killed["frame"])
    assert 30 <= count < len(whole["frame"]) == 50
    for name in ("time", "person", "positions", "box"):
        np.testing.assert_array_equal(killed[name], whole[name][:count])
    assert len(list(tmp_path.iterdir())) == 2


def test_a_full_disk_leaves_the_arrays_so_far(tmp_path):
    done = 0
    with (
        pytest.raises(BonecastError, match="free space") as caught,
        limited("RLIMIT_FSIZE", 50_000),
        open_writer(path := tmp_path / "a.npz") as writer,
    ):
        while True:
            writer.add(filmed(done, {0: REST_POSE}))
            done += 1
    assert caught.value.__notes__ == [f"The rows so far are in {path}"]
    assert done > 50 and np.load(path)["frame"].tolist() == list(range(done))
