"""The choice of device, batches and the comparison, none of which needs numba-cuda."""

import subprocess
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from bonecast import BonecastError, Tracker
from bonecast.detection.cuda.agreement import Agreement, compare
from bonecast.detection.forest_output import candidate_modes
from bonecast.detection.presets import PRESETS
from tests.helpers.demo_clip import demo_forest_output, demo_frame, shipped


@pytest.mark.parametrize("device", ["gpu", "CUDA", "cuda:1", None])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(BonecastError, match='give "cpu" or "cuda"'):
        Tracker(device=device)


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch, command):
    monkeypatch.setattr("bonecast.detection.cuda.find_spec", lambda _: None)
    result = command("bench", "--device", "cuda")
    assert result.code == 1 and 'pip install ".[cuda]"' in result.err


def test_without_a_gpu_the_error_says_so(monkeypatch):
    monkeypatch.setattr("bonecast.detection.cuda.find_spec", lambda _: True)
    monkeypatch.setitem(vars(numba), "cuda", SimpleNamespace(is_available=lambda: False))
    with pytest.raises(BonecastError, match="no NVIDIA GPU"):
        Tracker(device="cuda")


def test_the_cpu_imports_nothing_of_the_gpu():
    script = "import sys, bonecast; bonecast.Tracker(); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    modules = set(result.stdout.decode().split())
    assert "bonecast.tracking.tracker" in modules and not modules & {
        "bonecast.detection.cuda",
        "numba.cuda",
    }


def test_a_batch_is_the_same_as_its_frames_in_turn():
    frames, tracker = [demo_frame(index)[0] for index in range(3)], Tracker()
    wanted = [tracker.update(frame) for frame in frames]
    tracker.reset()
    for ours, theirs in zip(tracker.update_batch(iter(frames)), wanted, strict=True):
        assert ours.frame is theirs.frame and ours.bodies
        for body, twin in zip(ours.bodies, theirs.bodies, strict=True):
            assert body.id == twin.id and np.array_equal(body.positions, twin.positions)
    assert tracker.update_batch([]) == []


def test_a_batch_of_other_things_is_refused():
    frame, tracker = demo_frame()[0], Tracker()
    with pytest.raises(BonecastError, match="give a list of frames"):
        tracker.update_batch(frame)
    with pytest.raises(BonecastError, match="update_batch got ndarray"):
        tracker.update_batch([frame, frame.depth])


def test_the_comparison_notices_a_leaf_a_person_and_two_millimetres():
    found = demo_forest_output()

    def against(**changes):
        return compare([(found, found._replace(**changes))], shipped().refiner, PRESETS["default"])

    assert against().holds and against().people == 2
    reached = found.samples.reached.copy()
    reached[0, 0] ^= 1
    other_leaf = against(samples=found.samples._replace(reached=reached))
    assert other_leaf.other_leaves == 1 and not other_leaf.holds
    nobody = against(candidates=found.candidates._make(part[:0] for part in found.candidates))
    assert nobody.other_people == 1 and not nobody.holds
    chests = found.candidates.chests + np.float32([0.002, 0, 0])
    modes = np.array([candidate_modes(found, n) for n in range(len(chests))])
    moved = against(candidates=found.candidates._replace(chests=chests), ready_modes=modes)
    assert moved.other_votes == 2 and not moved.holds


def test_only_a_rare_skeleton_may_differ_where_its_votes_agree():
    rare = Agreement(100, 0, 0, 200, 0, 1, 6.0)
    assert rare.holds
    for change in ({"other_joints": 5}, {"other_votes": 1}, {"worst_joint_mm": np.nan}):
        assert not rare._replace(**change).holds
