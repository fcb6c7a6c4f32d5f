import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import BonecastError
from bonecast.kinematics import as_kinect, joint_angles
from tests.helpers.exercises import squat, standing
from tests.helpers.poses import AT, X, Y, Z, matrix, pose, random_pose

TO_VERTICAL = {"trunk_lean", "trunk_side_lean", "pelvis_tilt", "pelvis_obliquity"}
PLANES = {"left_shoulder_plane", "right_shoulder_plane"}


def test_every_angle_is_zero_standing_straight_and_hanging_arms_have_no_plane():
    angles = joint_angles(standing(), space="world")
    expected = dict.fromkeys(angles, 0) | dict.fromkeys(PLANES, np.nan)
    assert angles == pytest.approx(expected, abs=1e-6, nan_ok=True)
    assert angles.keys() - joint_angles(standing()).keys() == TO_VERTICAL | {"pelvis_rotation"}


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ({"left_foot": matrix(X, -15)}, {"left_ankle": 15, "right_ankle": 0}),
        ({"right_foot": matrix(X, 30)}, {"right_ankle": -30}),
        ({"left_ankle": matrix(Z, 10)}, {"left_knee_valgus": 10}),  # the shank points outwards
        ({"right_ankle": matrix(Z, 10)}, {"right_knee_valgus": -10}),
        ({"neck": matrix(Y, 25)}, {"trunk_rotation": 25, "pelvis_rotation": 0}),
        ({"pelvis": matrix(X, 20)}, {"trunk_lean": -20, "pelvis_tilt": -20}),  # bowing
        ({"pelvis": matrix(Z, 10)}, {"trunk_side_lean": 10, "pelvis_obliquity": 10}),
        ({"pelvis": matrix(Y, 140)}, {"pelvis_rotation": 140, "trunk_rotation": 0}),
    ],
)
def test_signs_and_sizes(turns, expected):
    angles = joint_angles(standing(**turns), space="world")
    assert {name: angles[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def shoulder(turn):
    """Flexion, abduction and plane, of a left arm that is turned so from hanging."""
    angles = joint_angles(standing(left_elbow=turn @ matrix(Z, -90)))
    return [angles[f"left_shoulder_{name}"] for name in ("flexion", "abduction", "plane")]


@pytest.mark.parametrize("raised", [20, 90, 135, 170])
def test_an_arm_that_strays_from_its_plane_reads_as_on_a_goniometer(raised):
    assert shoulder(matrix(Z, raised) @ matrix(X, -5))[:2] == pytest.approx([5, raised])
    assert shoulder(matrix(X, -raised) @ matrix(Z, 5))[:2] == pytest.approx([raised, 5])


@pytest.mark.parametrize("plane", [-90, 0, 40, 90, 130])
def test_the_plane_of_elevation_is_the_isbs_on_both_sides(plane):
    left = matrix(Y, -plane) @ matrix(Z, -20)
    right = matrix(Y, plane) @ matrix(Z, 20)
    angles = joint_angles(standing(left_elbow=left, right_elbow=right))
    assert [angles[name] for name in PLANES] == pytest.approx([plane, plane], abs=1e-6)
    assert angles["left_shoulder"] == pytest.approx(70)


@given(st.floats(5, 145), st.floats(-180, 180))
def test_flexion_and_abduction_do_not_leap_between_planes(raised, plane):
    here, beside = (shoulder(matrix(Y, p) @ matrix(Z, raised))[:2] for p in (plane, plane + 0.1))
    assert here == pytest.approx(beside, abs=1)


def test_a_thigh_that_is_folded_up_beside_the_trunk_is_flexed():
    angles = joint_angles(standing(left_knee=matrix(X, -165) @ matrix(Z, 25)))
    assert (angles["left_hip_flexion"], angles["left_hip_abduction"]) == pytest.approx((165, 25))


def test_a_deep_squat_with_knees_in_line_has_no_valgus():
    assert joint_angles(squat(130))["left_knee_valgus"] == pytest.approx(0, abs=1e-6)


@given(st.integers(0, 999), st.floats(-180, 180))
def test_the_heading_changes_no_angle_but_its_own(seed, heading):
    positions = random_pose(seed)
    angles = joint_angles([positions, positions @ matrix(Y, heading).T], space="world")
    del angles["pelvis_rotation"]
    np.testing.assert_allclose(*np.transpose([*angles.values()]), atol=1e-4)


def test_a_missing_joint_spoils_only_its_own_angles():
    positions = standing()
    positions[AT["left_foot"]] = np.nan
    angles = joint_angles(positions, space="world")
    assert {name for name, angle in angles.items() if np.isnan(angle)} - PLANES == {"left_ankle"}


def test_the_slanted_lower_spine_of_kinect_v1_is_not_taken_for_bent_hips():
    positions = standing()
    positions[AT["chest"]] = positions[AT["pelvis"]] + (0, 0.06, -0.05)
    assert abs(joint_angles(positions)["left_hip_flexion"]) < 10


def test_joints_in_the_order_of_a_kinect_are_refused():
    with pytest.raises(BonecastError, match="from_kinect"):
        joint_angles(as_kinect(pose(standing()), "v1").positions)
