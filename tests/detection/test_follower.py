import numpy as np
import pytest

from bonecast.detection.config import UNSURE_GOOD_JOINTS, USUAL_STAGES
from bonecast.detection.follower import FOLLOWED_FIELDS, follow
from tests.helpers.demo_clip import demo_frame, demo_image, shipped


def followed(stages, shift):
    """The demo's nearest person, from a start that is so many metres off along each axis."""
    pose = np.zeros(1, np.dtype(FOLLOWED_FIELDS, align=True))
    pose["positions"], pose["confidence"] = demo_frame()[1][0] + shift, 0.7
    follow(shipped().follower.weights, stages, demo_image(), pose)
    return pose[0]


def test_a_pose_is_moved_onto_the_depth():
    errors = followed(USUAL_STAGES, 0.05)["positions"] - demo_frame()[1][0]
    assert np.linalg.norm(errors, axis=1).mean() < 0.04


@pytest.mark.parametrize(("shift", "is_unsure"), [(0.02, False), (0.4, True)])
def test_only_an_unsure_pose_gets_the_later_stages(shift, is_unsure):
    usual, whole = (followed(n, shift) for n in (USUAL_STAGES, shipped().follower.config.stages))
    assert (usual["confidence"].sum() < UNSURE_GOOD_JOINTS) == is_unsure
    assert np.array_equal(whole["positions"], usual["positions"]) != is_unsure
