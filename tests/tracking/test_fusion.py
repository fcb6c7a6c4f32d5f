"""Three cameras' measurements of made-up people, through the table of tracks."""

import numpy as np
import pytest

from bonecast.geometry import rigid
from bonecast.scene.skeleton import JOINTS, MIRROR
from bonecast.tracking.view import measurements_from
from tests.helpers.rigs import orbit
from tests.helpers.scripted import blank, scripted
from tests.helpers.walkers import STANDING, exercising

WRIST = JOINTS.index("left_wrist")
POSES = np.array([orbit(0), orbit(120), orbit(240)])


def fused(views, tracker=None, times=(0.0, 0.0, 0.0), seen=(True,) * 4):
    """The scene, from (camera, positions in the rig's axes, confidence)."""
    tracker = tracker or scripted(POSES, smoothing=0)
    for camera in range(3):
        tracker.script(camera).people = [
            measurements_from(rigid.apply(rigid.invert(POSES[n]), pose), sure, shows, 9.0)
            for (n, pose, sure), shows in zip(views, seen, strict=False)
            if n == camera
        ]
    return tracker.update([blank(time) for time in times])


def test_views_that_agree_give_the_weighted_mean():
    rng = np.random.default_rng(0)
    poses, sure = STANDING + rng.normal(0, 0.005, (3, 20, 3)), rng.uniform(0.3, 1, (3, 20))
    seen = rng.random((3, 20)) < 0.4
    (person,) = fused(list(zip(range(3), poses, sure, strict=True)), seen=seen).bodies
    weights = (-sure * np.log(1 - 0.99 * sure) * np.where(seen, 1, 0.4))[..., None]
    mean = (weights * poses).sum(axis=0) / weights.sum(axis=0)
    np.testing.assert_allclose(person.positions, mean, atol=1e-5)
    assert (person.seen == seen.any(axis=0)).all()
    assert (person.confidence > sure.max(axis=0) - 1e-3).all()


def test_a_stray_joint_is_outvoted_and_costs_confidence():
    stray = STANDING.copy()
    stray[WRIST, 0] += 0.6
    (person,) = fused([(0, stray, 0.95), (1, STANDING, 0.9), (2, STANDING, 0.9)]).bodies
    assert np.abs(person.positions - STANDING).max() < 0.01
    assert person.confidence[WRIST] < 0.7 < 0.95 < person.confidence[0]


def test_a_view_that_takes_front_for_back_is_outvoted():
    pose = exercising(0.3)
    (person,) = fused([(0, pose[MIRROR], 0.95), (1, pose, 0.9), (2, pose, 0.9)]).bodies
    np.testing.assert_allclose(person.positions, pose, atol=1e-9)


def test_neighbours_stay_apart_whichever_cameras_see_them():
    beside = STANDING + np.array([0.45, 0, 0])
    both = [(0, STANDING, 0.9), (0, beside, 0.9), (1, beside + 0.05, 0.9), (2, STANDING, 0.9)]
    one, other = fused(both).bodies
    np.testing.assert_allclose(one.positions, STANDING, atol=1e-9)
    np.testing.assert_allclose(other.positions, beside + 0.025, atol=1e-3)
    assert len(fused([(0, STANDING, 0.95), (1, beside, 0.95)]).bodies) == 2
    assert len(fused([(0, STANDING, 0.95), (1, beside, 0.3)]).bodies) == 1


def test_a_camera_that_is_left_out_adds_nothing():
    tracker = scripted(POSES, smoothing=0)
    tracker._trust[1] = False
    views = [(0, STANDING, 0.5), (1, STANDING + 0.1, 1), (1, STANDING + 1, 1)]
    (person,) = fused(views, tracker).bodies
    np.testing.assert_allclose(person.positions, STANDING)


def test_an_older_view_is_brought_to_the_instant():
    tracker, speed = scripted(POSES, smoothing=0), np.array([1.5, 0, 0])
    for time in np.arange(15) / 30:
        views = [(0, STANDING + speed * time, 0.9), (1, STANDING + speed * (time - 0.02), 0.9)]
        (person,) = fused(views, tracker, (time, time - 0.02, time)).bodies
    np.testing.assert_allclose(person.positions, STANDING + speed * time, atol=1e-3)


def test_limbs_tell_how_far_a_view_is_ahead_even_if_its_camera_is_misplaced():
    tracker = scripted(POSES, smoothing=0)
    for time in np.arange(600) / 30:
        views = [(0, exercising(time), 0.9), (1, exercising(time + 0.02) + 0.02, 0.9)]
        scene = fused(views, tracker, (time,) * 3)
    assert scene.views[1].time - scene.time == pytest.approx(0.02, abs=0.005)
