import numpy as np
import pytest

from bonecast.pose.config import USUAL_STAGES
from bonecast.pose.follower import FOLLOWED_FIELDS, follow
from bonecast.pose.refiner import Effort
from tests.helpers.demo_clip import demo_frame, demo_image, shipped


def followed(effort):
    """The demo's nearest person, from a start that is a little off."""
    pose = np.zeros(1, np.dtype(FOLLOWED_FIELDS, align=True))
    pose["positions"], pose["confidence"] = demo_frame()[1][0] + 0.05, 0.7
    follow(shipped().follower.weights, effort, demo_image(), pose)
    return pose[0]


def test_a_pose_is_moved_onto_the_depth():
    errors = followed(Effort(USUAL_STAGES))["positions"] - demo_frame()[1][0]
    assert np.linalg.norm(errors, axis=1).mean() < 0.04


@pytest.mark.parametrize(("margin", "goes_on"), [(-20, False), (-0.01, False), (0.01, True)])
def test_only_an_unsure_pose_gets_the_later_stages(margin, goes_on):
    usual = followed(Effort(USUAL_STAGES))
    sure = float(usual["confidence"].sum()) + margin
    pose = followed(Effort(shipped().follower.config.stages, sure))
    assert np.array_equal(pose["positions"], usual["positions"]) != goes_on
