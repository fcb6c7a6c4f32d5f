import numpy as np
import pytest

from bonecast import JOINTS
from bonecast.geometry.rotations import unit
from bonecast.scene.skeleton import CHEST, both
from bonecast.train.synth import all_views, sensors
from bonecast.train.synth.all_views import DEVICES, POSTURES, AllViews
from bonecast.train.synth.figures import Person
from bonecast.train.synth.poses import PoseSampler
from tests.helpers.puppets import puppet, puppet_assets


@pytest.mark.parametrize("device", [None, *DEVICES])
def test_people_are_in_view_and_a_seed_gives_the_same_scenes(device):
    maker = AllViews(puppet_assets(), (0,), device)
    shots = [maker.shot() for _ in range(6)]
    assert np.concatenate([shot.in_view() for shot in shots]).mean() > 0.8
    assert all(len(shot.stances) == len(shot.joints) and shot.height >= 0.5 for shot in shots)
    np.testing.assert_equal(AllViews(puppet_assets(), (0,), device).shot().depth, shots[0].depth)


@pytest.mark.parametrize(("name", "share"), [("azure-nfov", 0.8), ("azure-wfov", np.pi / 4)])
def test_azures_masks_blank_the_corners(name, share):
    camera = DEVICES[name].camera()
    kept = DEVICES[name].masked(camera, np.ones((camera.height, camera.width)))
    assert kept.mean() == pytest.approx(share, abs=0.01)
    assert not kept[:20, :20].any() and kept[camera.height // 2].all()


def test_the_d435_is_off_by_46_mm_at_3_m():
    wall, tags = np.full((200, 300), 1 / 3, np.float32), np.zeros((200, 300), np.uint8)
    nearness, _ = sensors.d435(np.random.default_rng(0), wall, tags, 200)
    assert np.std(1 / nearness) == pytest.approx(0.046, rel=0.1)


def test_each_posture_is_what_its_name_says():
    rng, assets = np.random.default_rng(0), puppet_assets()
    sampler, heights = PoseSampler(assets.poses, assets.pose_shares), {}
    for posture in POSTURES:
        poses = np.array([sampler.draw_lively(rng, posture) for _ in range(21)])
        np.testing.assert_allclose(np.linalg.det(poses), 1, atol=1e-4)
        joints = np.array([Person(rng, puppet()).posed(pose).joints[:, 1] for pose in poses])
        ankles = joints[:, [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]]
        heights[posture] = np.median([joints[:, 0], joints[:, 3], ankles.max(axis=1)], axis=1)
    pelvis, head, ankle = heights["standing"]
    assert heights["kicking"][2] > ankle + 0.25 and heights["kicking"][0] > pelvis - 0.1
    assert heights["bending"][1] < head - 0.1 and heights["bending"][0] > pelvis - 0.15
    assert heights["on the floor"][0] < 0.55 < heights["lunging"][0] < pelvis - 0.03
    assert heights["lying"][1] < heights["falling"][1] < head - 0.2


@pytest.mark.parametrize(("device", "least", "most"), [(None, 0.45, 0.8), ("kinect1", 0.1, 0.4)])
def test_more_kicks_point_at_the_camera_in_scenes_for_learning(monkeypatch, device, least, most):
    monkeypatch.setattr(all_views, "POSTURES", {"kicking": 1})
    maker = AllViews(puppet_assets(), (0,), device)
    joints = np.concatenate([maker.shot().joints for _ in range(30)])
    ankles, chests = joints[:, both("ankle")], joints[:, CHEST]
    kicks = ankles[np.arange(len(joints)), ankles[..., 1].argmin(axis=1)] - chests
    cosines = (unit(kicks[:, ::2]) * unit(-chests[:, ::2])).sum(axis=1)
    assert least < np.mean(cosines > np.cos(np.radians(45))) < most
