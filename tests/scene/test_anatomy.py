import numpy as np
import pytest

from bonecast import BONES
from bonecast.scene.anatomy import skeleton_lengths, typical_lengths
from bonecast.scene.skeleton import REST_POSE
from bonecast.scene.track import Track
from tests.helpers.poses import AT, pose, random_pose

LENGTHS = np.array([np.linalg.norm(REST_POSE[a] - REST_POSE[b]) for a, b in BONES])


def test_lengths_and_height_are_the_same_in_any_pose():
    body = pose(random_pose(0))
    track = Track.from_positions(range(3), [random_pose(n) for n in range(3)])
    for person in (body, track):
        np.testing.assert_allclose(person.bone_lengths, LENGTHS)
        assert person.height == pytest.approx(1.66, abs=0.02)  # the head's centre is at 1.56


def test_doubted_and_missing_frames_do_not_count():
    poses = REST_POSE * np.array([0.7, 0.7, 1, np.nan])[:, None, None]
    confidence = np.array([0.3, 0.3, 0.9, np.nan])[:, None] * np.ones(20)
    np.testing.assert_allclose(typical_lengths(poses, confidence), LENGTHS)


def test_a_missing_bone_takes_its_twin_or_its_share():
    poses = 0.8 * REST_POSE[None]
    poses[:, [AT["left_wrist"], AT["head"]]] = np.nan
    np.testing.assert_allclose(skeleton_lengths(poses, np.ones((1, 20))), 0.8 * LENGTHS)


def test_legs_that_seem_to_shrink_keep_their_full_length():
    poses = REST_POSE * np.interp(np.arange(40), (10, 20), (1, 0.9))[:, None, None]
    shares = skeleton_lengths(poses, np.ones((40, 20))) / LENGTHS
    legs = [end in (AT["left_knee"], AT["left_ankle"]) for _, end in BONES]
    np.testing.assert_allclose(shares[legs], 1)
    assert shares[0] == pytest.approx(0.9)
