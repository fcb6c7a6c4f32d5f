import shutil
from dataclasses import replace

import numpy as np
import pytest

from bonecast import DepthFrame, Tracker, open_depth, pipeline
from bonecast.detection.config import UNSURE_GOOD_JOINTS
from bonecast.detection.dense import SHIPPED, DenseModel
from tests.helpers.demo_clip import DEMO, demo_frame


def scans(tracker, frames):
    """Whether the dense network read each frame."""
    stages = [[] for _ in frames]
    for frame, own in zip(frames, stages, strict=True):
        tracker.update(frame, lap=own.append)
    return ["dense network" in own for own in stages]


def held(frame, count, depth=None):
    depth = frame.millimetres if depth is None else depth
    return [DepthFrame(depth, frame.camera, time=n / 30) for n in range(count)]


def test_the_default_checks_newcomers_once_and_then_scans_seldom():
    frames = list(held(demo_frame()[0], 620))
    for frame in frames[310:]:  # a box, which the forest takes for nobody
        frame.millimetres = frame.millimetres.copy()
        frame.millimetres[: frame.camera.height // 2, : frame.camera.width // 6] = 2500
    assert np.flatnonzero(scans(Tracker(), frames)).tolist() == [1, 601]


def test_the_accurate_preset_scans_every_frame():
    assert all(scans(Tracker(preset="accurate"), held(demo_frame()[0], 4)))


@pytest.mark.parametrize("follow", [True, False])
def test_the_accurate_preset_finds_people_by_their_legs(follow):
    frame, truth = demo_frame()
    top = int(frame.camera.project(truth[:, 0])[:, 1].max()) + 4
    camera = replace(frame.camera, height=frame.camera.height - top, cy=frame.camera.cy - top)
    tracker = Tracker(preset="accurate", follow=follow)
    for cut in held(DepthFrame(frame.millimetres[top:], camera), 5):
        bodies = tracker.update(cut).bodies
    legs = [9, 10, 17, 18]
    gaps = [
        [np.linalg.norm(b.positions - one, axis=1)[legs].mean() for b in bodies] for one in truth
    ]
    assert len(bodies) == len(truth) and np.min(gaps, axis=1).max() < 0.1
    assert not any(body.seen[1:4].any() for body in bodies)


@pytest.mark.parametrize("preset", ["default", "accurate"])
def test_its_word_keeps_nobody_who_has_gone(preset):
    frame, tracker = demo_frame()[0], Tracker(preset=preset)
    wall = np.full_like(frame.millimetres, 5000)
    frames = held(frame, 3) + held(frame, 6, wall)[3:]
    assert [len(tracker.update(one).bodies) for one in frames] == [2, 2, 2, 0, 0, 0]


def test_a_dense_network_of_ones_own_is_used(tmp_path):
    shutil.copy(SHIPPED, tmp_path / "own.ONNX")
    frame = demo_frame()[0]
    own, usual = (
        Tracker(preset="accurate", model=model).update(frame).bodies[0].positions
        for model in (tmp_path / "own.ONNX", None)
    )
    np.testing.assert_array_equal(own, usual)
    assert not np.allclose(own, Tracker().update(frame).bodies[0].positions, atol=1e-4)


def test_offline_smoothing_is_accurate_unless_a_preset_is_named(command, tmp_path):
    assert pipeline.Settings().preset == "default"
    assert pipeline.Settings(offline=True, preset="default").preset == "default"
    command("track", DEMO, "--end", 0.1, "--smooth", "offline", "-o", tmp_path / "a.jsonl")
    assert '"preset":"accurate"' in (tmp_path / "a.jsonl").read_text()


@pytest.mark.parametrize("name", ["ghost_heap", "ghost_wall"])
def test_a_heap_and_a_noisy_wall_are_nobody(real_data, name):
    tracker = Tracker()
    assert {len(tracker.update(f).bodies) for f in open_depth(real_data / "faults" / name)} == {1}


@pytest.mark.parametrize(("sure", "left"), [(21, 0), (UNSURE_GOOD_JOINTS, 2)])
def test_it_refutes_for_good_only_those_who_are_not_beyond_doubt(monkeypatch, sure, left):
    """Here it sees nobody at all, so anybody unsure is as a coat on a stand would be."""
    votes = DenseModel.votes

    def blind(*arguments):
        found = votes(*arguments)
        return found._replace(logits=found.logits - 99)

    monkeypatch.setattr(DenseModel, "votes", blind)
    monkeypatch.setattr("bonecast.tracking.scanning._UNSEEN", -12)  # the others are so sure
    monkeypatch.setattr("bonecast.tracking.scanning.UNSURE_GOOD_JOINTS", sure)
    monkeypatch.setattr("bonecast.tracking.scanning._IDLE", 150)
    tracker = Tracker()
    counts = [len(tracker.update(frame).bodies) for frame in held(demo_frame()[0], 400)]
    assert counts[0] == 2 and set(counts[5:]) == {left}
