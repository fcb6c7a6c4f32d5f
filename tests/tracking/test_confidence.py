"""Confidence answers to the frame."""

import numpy as np
import pytest

from bonecast import JOINTS, DepthFrame
from bonecast.scene.skeleton import REST_POSE
from bonecast.tracking.view import measurements_from
from tests.helpers.scripted import CAMERA, scripted

POSE = REST_POSE * (1, -1, -1) + (0, 0.9, 3)
WRIST, HAND, ANKLE = map(JOINTS.index, ("left_wrist", "left_hand", "left_ankle"))


def shown(pose=POSE, unseen=(), depth=0, frames=1, confidence=0.94):
    """The last body, before a wall at `depth` millimetres."""
    tracker, seen = scripted(), ~np.isin(np.arange(20), unseen)
    for n in range(frames):
        tracker.script().people = [measurements_from(pose, confidence, seen, 9)]
        scene = tracker.update(DepthFrame(np.full((24, 32), depth, np.uint16), CAMERA, n / 30))
    return scene.bodies[0]


@pytest.mark.parametrize(("depth", "is_sure"), [(5000, False), (0, True), (2000, True)])
def test_empty_space_refutes_a_joint_but_a_hole_or_a_screen_does_not(depth, is_sure):
    body = shown(unseen=[WRIST], depth=depth)
    assert (body.confidence[WRIST] > 0.35) == is_sure
    assert np.delete(body.confidence, WRIST).min() > 0.9


def test_a_forearm_inside_its_upper_arm_is_neither_sure_nor_seen():
    pose = POSE.copy()
    pose[[WRIST, HAND]] = pose[WRIST - 1] + np.outer([0.24, 0.32], (-1, 0, -0.1))
    body = shown(pose)
    assert np.flatnonzero(body.confidence < 0.35).tolist() == [WRIST, HAND]
    assert np.flatnonzero(~body.seen).tolist() == [WRIST, HAND]
    assert body.uncertainty[WRIST] > 0.1 > body.uncertainty[0]


def test_of_two_ankles_in_one_place_the_surer_stays():
    pose, confidence, other = POSE.copy(), np.full(20, 0.94), JOINTS.index("right_ankle")
    pose[ANKLE], confidence[ANKLE] = pose[other], 0.8
    body = shown(pose, confidence=confidence)
    assert body.confidence[ANKLE] < 0.35 and body.confidence[other] > 0.9


def test_a_hand_that_stays_hidden_becomes_a_guess_but_a_shoulder_does_not():
    hidden = [WRIST, JOINTS.index("left_shoulder")]
    assert shown(unseen=hidden).confidence[WRIST] > 0.9
    wrist, shoulder = shown(unseen=hidden, frames=15).confidence[hidden]
    assert wrist < 0.35 and shoulder == pytest.approx(0.94)


def test_a_hand_that_stereo_has_melted_into_the_room_stays_sure():
    assert shown(unseen=[WRIST], depth=3100, frames=15).confidence[WRIST] > 0.9


@pytest.mark.parametrize(("depth", "is_sure"), [(2990, False), (3060, True)])
def test_a_hand_must_stand_out_from_the_surface_that_it_is_on(depth, is_sure):
    assert (shown(depth=depth, frames=15).confidence[[WRIST, HAND]] > 0.5).tolist() == [is_sure] * 2
