"""The tracker through time, with the pose stage replaced by known skeletons."""

import numpy as np
import pytest

from bonecast import Body, BonecastError, Camera, DepthFrame, Predictor, Tracker
from bonecast.kinematics import orientations
from tests.helpers.scripted import scripted
from tests.helpers.walkers import STANDING, detected, exercising


def show(tracker, poses, time):
    return tracker.show([detected(pose) for pose in poses], time)


def test_the_first_frame_after_a_reset_is_its_own():
    tracker = scripted()
    show(tracker, [STANDING, STANDING + 2], 7.0)
    assert not np.allclose(show(tracker, [STANDING + 0.02], 7.03)[0].positions, STANDING + 0.02)
    tracker.reset()
    (body,) = show(tracker, [STANDING + 0.04], 0.0)
    assert body.id == 0
    np.testing.assert_array_equal(body.positions, STANDING + 0.04)
    np.testing.assert_array_equal(body.predict(0.5), body.positions)


@pytest.mark.parametrize("method", ["learned", "ewma"])
def test_each_body_is_a_snapshot_with_a_predictor_of_its_own(method):
    tracker, alone, bodies, wanted = scripted(predictor=method), Predictor(method), [], []
    for frame in range(20):
        still, moving = show(tracker, [STANDING - 1, exercising(frame / 30)], frame / 30)
        alone.update(moving.positions, frame / 30)
        bodies.append(moving)
        wanted.append([alone.predict(0.2), alone.velocities])
        moving.positions[:] = 0
    np.testing.assert_allclose([[b.predict(0.2), b.velocities] for b in bodies], wanted)
    np.testing.assert_allclose(still.predict(0.2), STANDING - 1, atol=1e-6)


def test_a_scene_finds_the_floor_and_keeps_it_until_a_reset():
    camera = Camera(width=160, height=120, fx=140, fy=140, cx=79.5, cy=20)
    below = (np.arange(120)[:, None] - 20).clip(1e-3) / 140 * np.ones(160)
    ground = np.where(below > 0.2, 1.2 / below, 0)
    tracker = Tracker()
    floor = tracker.update(DepthFrame(ground, camera, time=0)).floor
    assert (floor.height, floor.pitch) == pytest.approx((1.2, 0), abs=0.05)
    assert tracker.update(DepthFrame(ground * 0, camera, time=2)).floor == floor
    tracker.reset()
    assert tracker.update(DepthFrame(ground * 0, camera, time=3)).floor is None


def test_a_body_made_by_hand_stands_still():
    body = Body(id=0, positions=STANDING, confidence=np.ones(20), seen=np.ones(20, bool))
    np.testing.assert_array_equal(body.predict(1), STANDING)
    assert not body.velocities.any()
    np.testing.assert_array_equal(body.orientations, orientations(STANDING))
    with pytest.raises(BonecastError, match="Tracker"):
        body.forecast(0.1)


@pytest.mark.parametrize("smoothing", [-1, 300, "offline", True, float("nan")])
def test_smoothing_must_be_seconds(smoothing):
    with pytest.raises(BonecastError, match="seconds"):
        Tracker(smoothing=smoothing)
