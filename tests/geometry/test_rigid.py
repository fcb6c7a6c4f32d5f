import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import BonecastError, Floor
from bonecast.geometry import rigid
from tests.helpers.poses import X, Y, matrix


def random_pose(rng):
    return rigid.compose(matrix(rng.normal(size=3), rng.uniform(0, 180)), rng.normal(size=3))


@given(st.integers(0, 10**6))
def test_a_fit_recovers_a_pose_and_ignores_points_without_weight(seed):
    rng = np.random.default_rng(seed)
    pose, points = random_pose(rng), rng.normal(size=(9, 3))
    targets = rigid.apply(pose, points)
    targets[0] += 5
    np.testing.assert_allclose(rigid.fit(points, targets, np.arange(9.0)), pose, atol=1e-9)
    np.testing.assert_allclose(rigid.invert(pose) @ pose, np.eye(4), atol=1e-12)


def test_a_fit_to_a_mirror_image_is_still_a_rotation():
    points = np.random.default_rng(0).normal(size=(9, 3))
    pose = rigid.fit(points, points * (-1, 1, 1), np.ones(9))
    assert np.linalg.det(pose) == pytest.approx(1)


def test_the_angle_between_poses():
    one, other = (rigid.compose(matrix(Y, degrees), X) for degrees in (10, 135))
    assert rigid.degrees_between(one, other) == pytest.approx(125)


@given(st.integers(0, 10**6))
def test_a_pose_with_three_decimals_is_made_exact(seed):
    pose = random_pose(np.random.default_rng(seed))
    checked = rigid.checked_pose(pose.round(3).tolist(), "it")
    np.testing.assert_allclose(checked[:3, :3] @ checked[:3, :3].T, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(checked, pose, atol=2e-3)


@pytest.mark.parametrize(
    ("pose", "message"),
    [
        (np.eye(3), "not a 4x4"),
        ([[1, 2], [3]], "not a 4x4"),
        (np.full((4, 4), np.nan), "not a 4x4"),
        (rigid.compose(np.eye(3), (1, 2, 3)).T, "transpose"),
        (np.diag([1.1, 1, 1, 1]), "scales or shears"),
        (np.diag([1e200, 1, 1, 1]), "scales or shears"),
        (np.diag([-1, 1, 1, 1]), "mirrors"),
        (rigid.compose(np.eye(3), (0, 0, 2500)), "not millimetres"),
    ],
)
def test_a_wrong_pose_is_explained(pose, message):
    with pytest.raises(BonecastError, match=message):
        rigid.checked_pose(pose, "it")


def test_a_floor_in_other_axes_gives_points_the_same_heights():
    floor, pose = Floor(2.5, 20, 3), rigid.compose(matrix(X + Y, 70), (0.3, 0.2, -0.4))
    points = np.random.default_rng(0).normal(size=(5, 3))
    heights = floor.transformed(pose).to_world(rigid.apply(pose, points))[:, 1]
    np.testing.assert_allclose(heights, floor.to_world(points)[:, 1], atol=2e-3)
    assert Floor(1).transformed(rigid.compose(np.eye(3), (0, -2, 0))) is None
