"""Jitter, lag, sides and bone lengths, live."""

import numpy as np
import pytest

from bonecast import BONES, JOINTS, Scene
from bonecast.scene.anatomy import bone_lengths
from bonecast.scene.motion import SMOOTHING
from bonecast.scene.skeleton import MIRROR
from tests.helpers.scripted import scripted
from tests.helpers.walkers import STANDING, detected, joints


def scenes(poses, fps=30, smoothing=0.0, **options):
    tracker = scripted(smoothing=smoothing)
    for frame, pose in enumerate(poses):
        bodies = tracker.show([detected(pose, **options)], frame / fps)
        yield Scene(bodies=bodies, time=frame / fps, index=frame)


def live(poses, fps=30, smoothing=SMOOTHING):
    return np.array([scene.bodies[0].positions for scene in scenes(poses, fps, smoothing)])


def jittery(frames, size=0.01):
    return STANDING + np.random.default_rng(0).normal(0, size, (frames, 20, 3))


@pytest.mark.parametrize("fps", [30, 60, 120])
def test_jitter_is_halved(fps):
    assert (live(jittery(3 * fps), fps)[fps:] - STANDING).std() < 0.005


@pytest.mark.parametrize("fps", [10, 30, 120])
@pytest.mark.parametrize("speed", [1, 4])
def test_fast_motion_lags_under_a_frame(fps, speed):
    poses = STANDING + np.arange(fps)[:, None, None] / fps * np.array([speed, 0, 0])
    assert np.abs(live(poses, fps) - poses)[fps // 3 :].max() < speed / fps


@pytest.mark.parametrize("fps", [10, 30, 120])
def test_smoothing_is_in_seconds(fps):
    shifted = [STANDING] + [STANDING + np.array([0.005, 0, 0])] * (fps // 2)
    left = 1 - (live(shifted, fps, smoothing=0.25) - STANDING)[-1, 0, 0] / 0.005
    assert left == pytest.approx(np.exp(-1), abs=0.01)


def test_it_can_be_turned_off():
    np.testing.assert_array_equal(live(jittery(10), smoothing=0), jittery(10))


def test_bone_lengths_steady_even_in_fast_motion():
    poses = jittery(60, 0.012) + np.arange(60)[:, None, None] * np.array([0.08, 0, 0])
    parents, children = np.array(BONES).T

    def wobble(bodies):
        return np.linalg.norm(bodies[:, children] - bodies[:, parents], axis=2)[20:].std(axis=0)

    assert wobble(live(poses)).mean() < 0.5 * wobble(poses).mean()


def test_bone_lengths_settle_within_a_second_and_outlast_a_gap_and_a_wrong_pose():
    tracker, true = scripted(), bone_lengths(STANDING)
    poses = jittery(60)
    poses[35:45, JOINTS.index("left_hand")] += 0.2
    times = np.arange(60) / 30 + 0.4 * (np.arange(60) >= 50)
    bodies = [tracker.show([detected(p)], t)[0] for p, t in zip(poses, times, strict=True)]
    errors = np.array([np.abs(body.bone_lengths - true).max() for body in bodies])
    assert errors[0] > 0.02
    assert errors[30:].max() < 0.01


def test_a_doubted_joint_counts_for_less():
    def moved(confidence):
        tracker = scripted()
        tracker.show([detected(STANDING)], 0)
        (body,) = tracker.show([detected(STANDING + 0.01, confidence=confidence)], 1 / 30)
        return (body.positions - STANDING).mean()

    assert moved(0.1) < 0.5 * moved(0.8)


def test_a_brief_flip_of_front_and_back_is_undone_with_its_flags():
    confidence = np.linspace(0.5, 0.9, 20)
    poses = [STANDING] * 10 + [STANDING[MIRROR]] * 3
    *_, scene = scenes(poses, smoothing=SMOOTHING, confidence=confidence)
    np.testing.assert_allclose(scene.bodies[0].positions, STANDING, atol=1e-9)
    never_in_doubt = [0, 1, 2, 3, 4, 8, 12, 16]  # hidden limbs lose confidence, but not these
    given, wanted = scene.bodies[0].confidence, confidence[MIRROR]
    np.testing.assert_allclose(given[never_in_doubt], wanted[never_in_doubt], atol=1e-6)
    np.testing.assert_array_equal(scene.bodies[0].seen, MIRROR < 12)


@pytest.mark.parametrize(("wrong", "wait"), [(1, 0), (300, 8)])
def test_new_frames_overrule_wrong_sides(wrong, wait):
    result = live([STANDING[MIRROR]] * wrong + [STANDING] * 20)
    np.testing.assert_allclose(result[wrong + wait :] - STANDING, 0, atol=1e-9)


def test_new_frames_overrule_a_wrong_limb():
    wrong = STANDING.copy()
    wrong[joints("left_wrist", "left_hand")] += (0.3, -0.5, 0)
    errors = np.linalg.norm(live([wrong] * 90 + [STANDING] * 120) - STANDING, axis=2).max(axis=1)
    assert errors[92:].max() < 0.1
    assert errors[-1] < 0.01


def test_a_quick_turn_is_not_taken_for_a_flip():
    angles = np.radians(np.arange(0, 720, 24))
    x, y, z = (STANDING - STANDING[0]).T
    poses = [
        np.column_stack([x * np.cos(a) + z * np.sin(a), y, 3 + z * np.cos(a) - x * np.sin(a)])
        for a in angles
    ]
    np.testing.assert_array_equal(live(poses, smoothing=0), poses)
