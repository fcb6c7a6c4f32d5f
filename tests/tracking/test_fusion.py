import numpy as np
import pytest

from bonecast.geometry import rigid
from bonecast.scene.skeleton import JOINTS, mirror_order
from bonecast.tracking import fusion
from tests.helpers.rigs import orbit
from tests.helpers.walkers import STANDING, exercising

MIRROR, WRIST = mirror_order(JOINTS), JOINTS.index("left_wrist")
POSES = np.array([orbit(0), orbit(120), orbit(240)])
NOBODY = np.zeros(0, fusion.SKELETON)


def fused(views, *, earlier=NOBODY, ages=(0.0, 0, 0), trust=(1.0, 1, 1), seen=True):
    """From (camera, positions in common axes, confidence). Returns the people and the skeletons."""
    cameras = np.array([camera for camera, _, _ in views])
    skeletons = fusion.gather(
        np.array([rigid.apply(rigid.invert(POSES[n]), pose) for n, pose, _ in views]),
        np.array([np.broadcast_to(sure, 20) for _, _, sure in views], float),
        np.array(np.broadcast_to(seen, (len(views), 20))),
        np.ones(len(views)),
        cameras,
        np.array(ages),
        POSES,
        np.array(trust),
    )
    return fusion.fuse(skeletons, fusion.group(skeletons), earlier, 1 / 30), skeletons


def test_views_that_agree_give_the_weighted_mean():
    rng = np.random.default_rng(0)
    poses, sure = STANDING + rng.normal(0, 0.005, (3, 20, 3)), rng.uniform(0.3, 1, (3, 20))
    seen = rng.random((3, 20)) < 0.4
    (person,), _ = fused(list(zip(range(3), poses, sure, strict=True)), seen=seen)
    weights = (-sure * np.log(1 - 0.99 * sure) * np.where(seen, 1, 0.4))[..., None]
    mean = (weights * poses).sum(axis=0) / weights.sum(axis=0)
    np.testing.assert_allclose(person["positions"], mean, atol=1e-5)
    assert (person["seen"] == seen.any(axis=0)).all()
    assert (person["confidence"] > sure.max(axis=0) - 1e-3).all()


def test_a_stray_joint_is_outvoted_and_costs_confidence():
    stray = STANDING.copy()
    stray[WRIST, 0] += 0.6
    (person,), _ = fused([(0, stray, 0.95), (1, STANDING, 0.9), (2, STANDING, 0.9)])
    assert np.abs(person["positions"] - STANDING).max() < 0.01
    assert person["confidence"][WRIST] < 0.7 < 0.95 < person["confidence"][0]


def test_a_view_that_takes_front_for_back_is_outvoted_and_keeps_its_own_opinion():
    pose = exercising(0.3)
    people, skeletons = fused([(0, pose[MIRROR], 0.95), (1, pose, 0.9), (2, pose, 0.9)])
    np.testing.assert_allclose(people[0]["positions"], pose, atol=1e-9)
    (guide,) = fusion.feedback(skeletons, people, np.array([True]), 0, 0.0, POSES[0])
    np.testing.assert_allclose(guide["positions"], pose[MIRROR], atol=1e-9)


def test_neighbours_stay_apart_whichever_cameras_see_them():
    beside = STANDING + np.array([0.45, 0, 0])
    both = [(0, STANDING, 0.9), (0, beside, 0.9), (1, beside + 0.05, 0.9), (2, STANDING, 0.9)]
    _, skeletons = fused(both)
    a, b, c, d = skeletons["person"]
    assert a == d != b == c
    assert len(fused([(0, STANDING, 0.95), (1, beside, 0.95)])[0]) == 2
    assert len(fused([(0, STANDING, 0.95), (1, beside, 0.3)])[0]) == 1


def test_a_camera_that_is_left_out_adds_nothing():
    views = [(0, STANDING, 0.5), (1, STANDING + 0.1, 1), (1, STANDING + 2, 1)]
    people, _ = fused(views, trust=(1.0, 0, 1))
    (person,) = people[people["score"] > 0]
    np.testing.assert_allclose(person["positions"], STANDING)


def test_an_older_view_is_brought_to_the_instant():
    people, speed = NOBODY, np.array([1.5, 0, 0])
    for time in np.arange(15) / 30:
        views = [(0, STANDING + speed * time, 0.9), (1, STANDING + speed * (time - 0.02), 0.9)]
        people, _ = fused(views, earlier=people, ages=(0, 0.02, 0))
    np.testing.assert_allclose(people[0]["positions"], STANDING + speed * time, atol=1e-3)


def test_limbs_tell_how_far_a_view_is_ahead_even_if_its_camera_is_misplaced():
    people, sums = NOBODY, 0
    for time in np.arange(90) / 30:
        views = [(0, exercising(time), 0.9), (1, exercising(time + 0.02) + 0.02, 0.9)]
        people, skeletons = fused(views, earlier=people)
        sums += fusion.clock_evidence(skeletons, people, 3)
    assert sums[0, :2] / sums[1, :2] == pytest.approx([-0.02, 0.02], abs=0.003)


def test_feedback_mends_unsure_joints_and_offers_the_people_whom_a_view_lacks():
    stray, sure, other = STANDING.copy(), np.full(20, 0.9), STANDING + np.array([1, 0, 0])
    stray[WRIST, 0], sure[WRIST] = 0.9, 0.1
    views = [(0, other, 0.9), (0, STANDING + 0.01, 0.95), (0, other + 2, 0.9), (1, stray, sure)]
    people, skeletons = fused(views)
    is_real = people["positions"][:, 0, 0] < 2
    own, offered = fusion.feedback(skeletons, people, is_real, 1, 0.0, POSES[1])["positions"]
    stray[WRIST] = STANDING[WRIST] + 0.01
    np.testing.assert_allclose(rigid.apply(POSES[1], own), stray, atol=1e-3)
    np.testing.assert_allclose(rigid.apply(POSES[1], offered), other, atol=1e-9)
