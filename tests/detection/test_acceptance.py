import numpy as np
import pytest

from bonecast.detection.acceptance import is_held, is_person, sits_still
from bonecast.geometry.rotations import X, matrix_about
from tests.helpers.poses import posed

STANDING = 1.0  # the trunk's cosine
SURE, UNSURE, LOST = 14, 6, 2  # good joints
AMPLE, FAIR, FAINT = 0.16, 0.02, 0.01


def test_an_upright_person_needs_only_a_fair_chance_and_a_few_joints():
    assert is_person(0.6, STANDING, UNSURE, AMPLE, False)
    assert not is_person(0.15, STANDING, SURE, AMPLE, False)
    assert not is_person(0.99, STANDING, LOST - 1, AMPLE, False)


def test_less_support_needs_a_higher_score_and_more_joints():
    assert is_person(0.3, STANDING, UNSURE, AMPLE, False)
    assert not is_person(0.3, STANDING, SURE, FAIR, False)
    assert not is_person(0.99, STANDING, UNSURE, FAIR, False)
    assert is_person(0.6, STANDING, SURE, FAIR, False)


def test_faint_support_needs_sure_joints():
    assert not is_person(0.99, STANDING, UNSURE, FAINT, False)
    assert is_person(0.99, STANDING, SURE, FAINT, False)


@pytest.mark.parametrize("tilted", [0.2, -1])
def test_anybody_else_needs_sure_joints(tilted):
    assert not is_person(0.99, tilted, UNSURE, AMPLE, False)
    assert is_person(0.6, tilted, SURE, AMPLE, False)


def test_less_will_do_where_somebody_is_expected():
    assert is_person(0.2, STANDING, UNSURE, FAINT, True)
    assert not is_person(0.05, STANDING, SURE, AMPLE, True)
    assert not is_person(0.99, STANDING, LOST, AMPLE, True)


def test_somebody_who_lies_with_legs_drawn_up_is_not_taken_for_a_chair():
    seated = posed(left_knee=matrix_about(X, -90), right_knee=matrix_about(X, -90))
    still, down = np.zeros((20, 3)), np.array([0, -1, 0])
    assert sits_still(seated, still, down)
    assert not sits_still(seated @ matrix_about(X, -90).T, still, down)


@pytest.mark.parametrize(
    ("good_joints", "missed_for", "stays"),
    [(SURE, 0.2, True), (SURE, 0.6, False), (UNSURE, 0.2, False)],
)
def test_a_still_seated_pose_that_searches_miss_stays_briefly_if_sure(
    good_joints, missed_for, stays
):
    assert is_held(0.99, good_joints, missed_for, sits_still=True) == stays
    assert is_held(0.99, good_joints, missed_for, sits_still=False)
