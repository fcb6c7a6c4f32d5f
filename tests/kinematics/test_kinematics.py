import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.geometry import rotations as q
from bonecast.kinematics import (
    PARENTS,
    REST_POSE,
    as_kinect,
    joint_angles,
    local_orientations,
    orientations,
)
from bonecast.system.errors import BonecastError
from tests.helpers.poses import (
    AT,
    FLOOR,
    X,
    Y,
    Z,
    matrix,
    pose,
    posed,
    quaternion_matrix,
    random_pose,
)

seeds = st.integers(0, 10**6)
FACING_CAMERA = REST_POSE * (1, -1, -1) + (0, 1, 3)


def matrices(quaternions):
    return np.array([quaternion_matrix(*row) for row in quaternions])


@given(seeds)
def test_quaternions_agree_with_matrices(seed):
    a, b = q.unit(np.random.default_rng(seed).normal(size=(2, 4)))
    first, second = matrices([a, b])
    np.testing.assert_allclose(q.to_matrix(q.multiply(a, b)), first @ second, atol=1e-9)
    assert abs(q.from_matrix(first) @ a) == pytest.approx(1)
    np.testing.assert_allclose(q.cross(a[1:], b[1:]), np.cross(a[1:], b[1:]), atol=1e-12)


@given(
    st.sampled_from(["ZXY", "YXZ", "XYZ"]),
    st.tuples(*[st.sampled_from([-180, -90, 0, 90]) | st.floats(-180, 180)] * 3),
)
def test_euler_angles_rebuild_the_rotation_even_in_gimbal_lock(order, angles):
    def product(angles):
        axes = [np.eye(3)["XYZ".index(name)] for name in order]
        return np.linalg.multi_dot(list(map(matrix, axes, angles)))

    found = q.euler_angles(q.from_matrix(product(angles)), order)
    np.testing.assert_allclose(product(found), product(angles), atol=1e-7)


def test_the_rest_pose_has_no_rotation():
    np.testing.assert_allclose(orientations(REST_POSE), [[1, 0, 0, 0]] * 20, atol=1e-9)


@given(seeds)
def test_rotations_take_rest_bones_onto_the_pose_and_chain_up(seed):
    positions = random_pose(seed, degrees=170)
    turns, local = matrices(orientations(positions)), matrices(local_orientations(positions))
    np.testing.assert_allclose(local[0], turns[0], atol=1e-7)
    for joint, parent in list(enumerate(PARENTS))[1:]:
        bone = turns[joint] @ (REST_POSE[joint] - REST_POSE[parent])
        np.testing.assert_allclose(bone, positions[joint] - positions[parent], atol=1e-7)
        np.testing.assert_allclose(turns[parent] @ local[joint], turns[joint], atol=1e-7)


@given(seeds)
def test_moving_the_camera_changes_no_local_rotation_or_angle(seed):
    here = random_pose(seed)
    both = np.stack([here, FLOOR.to_camera(here)])
    np.testing.assert_allclose(*local_orientations(both)[:, 1:], atol=1e-7)
    np.testing.assert_allclose(*np.array([*joint_angles(both).values()]).T, atol=1e-5)


LIMBS = [
    ("left_elbow", "left_wrist", X, -Y),
    ("right_elbow", "right_wrist", X, Y),
    ("left_knee", "left_ankle", Y, X),
]


@pytest.mark.parametrize(("upper", "lower", "along", "hinge"), LIMBS)
def test_a_bent_limb_tells_its_twist_and_is_a_pure_hinge(upper, lower, along, hinge):
    turns = {upper: matrix(along, 60), lower: matrix(hinge, 90)}
    local = matrices(local_orientations(posed(**turns)))
    np.testing.assert_allclose(local[[AT[upper], AT[lower]]], [*turns.values()], atol=1e-7)


@pytest.mark.parametrize(("upper", "lower", "along", "hinge"), LIMBS)
def test_nothing_flips_as_a_limb_straightens_or_twists(upper, lower, along, hinge):
    bends, twists = np.arange(60, -31, -2), np.arange(-180, 181, 10)
    sweep = [
        [posed(**{upper: matrix(along, twist), lower: matrix(hinge, bend)}) for bend in bends]
        for twist in twists
    ]
    turns = orientations(sweep)

    def largest_step(a, b):  # a change of sign counts as 360 degrees
        return 2 * np.degrees(np.arccos(np.vecdot(a, b).min()))

    assert largest_step(turns[:, 1:], turns[:, :-1]) < 9
    assert largest_step(turns[1:], turns[:-1]) < 45  # steepest where no joint can turn


@pytest.mark.parametrize("axes", [(1, 1, 1), (1, -1, -1)])
def test_signs_are_steady_while_the_back_is_not_to_the_camera(axes):
    turns = orientations([posed(pelvis=matrix(Y, yaw)) * axes for yaw in range(-170, 171, 10)])
    assert np.vecdot(turns[1:], turns[:-1]).min() > 0.99


def test_a_missing_joint_spoils_its_own_limb_alone():
    positions = REST_POSE.copy()
    positions[AT["left_wrist"]] = np.inf
    missing = np.isnan(orientations(positions)).any(axis=1)
    assert list(np.flatnonzero(missing)) == [AT[f"left_{n}"] for n in ("elbow", "wrist", "hand")]


@pytest.mark.parametrize("positions", [np.zeros((20, 3)), posed(left_elbow=matrix(Y, 180))])
def test_degenerate_poses_give_unit_quaternions(positions):
    np.testing.assert_allclose(np.linalg.norm(orientations(positions), axis=1), 1)


def test_the_wrong_shape_is_named():
    with pytest.raises(BonecastError, match=r"\(25, 3\)"):
        orientations(np.zeros((25, 3)))


def test_angles_of_a_known_pose():
    positions = posed(
        left_elbow=matrix(Z, 40),  # out and up
        left_wrist=matrix(Y, -90),
        right_elbow=matrix(Y, 90),  # straight ahead
        left_knee=matrix(X, 20),  # backwards
        left_ankle=matrix(X, 45),
        right_knee=matrix(Z, -30),  # outwards
    )
    expected = {
        **{"left_shoulder": 130, "left_shoulder_abduction": 130, "left_elbow": 90},
        **{"right_shoulder": 90, "right_shoulder_flexion": 90, "right_shoulder_plane": 90},
        **{"left_hip": 20, "left_hip_flexion": -20, "left_knee": 45},
        **{"right_hip": 30, "right_hip_abduction": 30},
    }
    angles = joint_angles(positions)
    assert angles == pytest.approx(dict.fromkeys(angles, 0) | expected, abs=1e-6)


@pytest.mark.parametrize(
    ("layout", "count", "places"),
    [
        ("v1", 20, {"HipCenter": 0, "Head": 3, "HandLeft": 7, "HandRight": 11, "FootRight": 19}),
        ("v2", 25, {"Neck": 2, "HipLeft": 12, "SpineShoulder": 20, "ThumbLeft": 22}),
        ("azure", 32, {"HAND_LEFT": 8, "THUMB_RIGHT": 17, "HIP_LEFT": 18, "EYE_RIGHT": 30}),
    ],
)
def test_kinect_joints_have_the_sdks_numbers(layout, count, places):
    body = as_kinect(pose(FACING_CAMERA), layout)
    assert body.positions.shape == (count, 3)
    assert {name: body.joints.index(name) for name in places} == places
    assert body.derived.sum() == count - 20
    assert (body.seen == ~body.derived).all()


@pytest.mark.parametrize("layout", ["v1", "v2"])
def test_the_older_kinects_have_y_up_and_the_right_hand_at_plus_x(layout):
    positions = as_kinect(pose(FACING_CAMERA), layout).positions
    np.testing.assert_allclose(positions[[3, 11]], [(0, 0.56, 3), (0.75, 0.33, 3)])


def test_azure_has_millimetres_a_face_towards_the_camera_and_its_own_joint_axes():
    body = as_kinect(pose(FACING_CAMERA), "azure")
    at = dict(zip(body.joints, body.positions, strict=True))
    np.testing.assert_allclose(at["HAND_LEFT"], (750, -330, 3000))
    assert at["HANDTIP_LEFT"][0] > 750 > 0 > -750 > at["HANDTIP_RIGHT"][0]
    assert at["NOSE"][2] < at["EYE_LEFT"][2] < 3000
    assert at["EAR_LEFT"][0] > at["EYE_LEFT"][0] > 0 > at["EYE_RIGHT"][0]
    axes = dict(zip(body.joints, matrices(body.orientations).swapaxes(1, 2), strict=True))
    expected = {
        "PELVIS": (-Y, -Z, X),
        "KNEE_RIGHT": (Y, Z, X),
        "ELBOW_LEFT": (X, -Z, Y),
        "HAND_RIGHT": (X, Y, Z),
        "FOOT_LEFT": (-Z, Y, X),
    }
    for name, directions in expected.items():
        np.testing.assert_allclose(axes[name], directions, atol=1e-7)


@given(seeds)
def test_azures_x_axes_run_along_the_limbs(seed):
    body = as_kinect(pose(random_pose(seed)), "azure")
    for start, sign in ((5, 1), (6, 1), (12, -1), (13, -1), (18, -1), (19, -1), (22, 1), (23, 1)):
        bone = q.unit(body.positions[start + 1] - body.positions[start])
        assert quaternion_matrix(*body.orientations[start])[:, 0] @ bone == pytest.approx(sign)


def test_one_pose_alone_turns_as_it_does_in_a_stack():
    poses = np.random.default_rng(0).normal(size=(40, 20, 3))
    poses[np.arange(20), np.arange(20)] = np.nan
    np.testing.assert_allclose(list(map(orientations, poses)), orientations(poses), atol=1e-9)
