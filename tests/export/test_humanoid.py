import numpy as np
import pytest

from bonecast.export.animation import Animation, MedianLengths
from bonecast.export.humanoid import NAMES, PARENTS, Humanoid
from bonecast.geometry import rotations as q
from bonecast.kinematics import REST_POSE, orientations
from tests.helpers.poses import AT, X, Y, matrix, pose, posed

RIG = Humanoid.around(REST_POSE)


def chained(rig, hips, turns):
    points = [hips]
    for row, parent in list(enumerate(PARENTS))[1:]:
        offset = rig.places[row] - rig.places[parent]
        points.append(points[parent] + q.rotate(turns[parent], offset))
    return dict(zip(NAMES, points, strict=True))


@pytest.mark.parametrize("seed", range(8))
def test_a_rig_of_the_persons_size_lands_on_their_joints(seed):
    rng = np.random.default_rng(seed)
    bones = [name for name in AT if not name.endswith(("hip", "chest"))]
    turns = {name: matrix(rng.normal(size=3), rng.uniform(0, 30)) for name in bones}
    turns |= {f"{side}_ankle": matrix(X, rng.uniform(45, 120)) for side in ("left", "right")}
    positions = posed(**turns)
    at = chained(RIG, *RIG.pose(positions, orientations(positions)))
    joints = {"Hips": "pelvis", "Neck": "neck", "LeftLowerLeg": "left_knee"}
    for bone, joint in (joints | {"RightToes": "right_foot"}).items():
        np.testing.assert_allclose(at[bone], positions[AT[joint]], atol=1e-6)
    np.testing.assert_allclose(at["LeftHand"], positions[AT["left_wrist"]], atol=0.02)


@pytest.mark.parametrize("stretch", [-0.04, 0.04])
def test_legs_that_seem_to_change_length_move_neither_feet_nor_knees(stretch):
    positions = REST_POSE + stretch * Y * (REST_POSE[:, 1:2] > 0.6)
    at = chained(RIG, *RIG.pose(positions, orientations(positions)))
    np.testing.assert_allclose(at["LeftFoot"], REST_POSE[AT["left_ankle"]], atol=1e-6)
    np.testing.assert_allclose(at["LeftLowerLeg"], REST_POSE[AT["left_knee"]], atol=1e-6)


def test_hips_that_tilt_under_the_spine_turn_the_rigs_pelvis():
    tilt = matrix(np.array([1.0, 0, 0.5]), 15)
    positions = posed(left_hip=tilt, right_hip=tilt)
    at = chained(RIG, *RIG.pose(positions, orientations(positions)))
    for bone, joint in {"LeftUpperLeg": "left_hip", "RightUpperLeg": "right_hip"}.items():
        np.testing.assert_allclose(at[bone], positions[AT[joint]], atol=1e-6)
    np.testing.assert_allclose(at["Neck"], positions[AT["neck"]], atol=0.005)


def test_quaternions_keep_their_sign_through_whole_turns():
    animation = Animation()
    spin = [pose(REST_POSE @ matrix(Y, 20 * n).T) for n in range(40)]
    turns = np.array([animation.update(body, n / 30)[:, 3:] for n, body in enumerate(spin)])
    assert (turns[1:] * turns[:-1]).sum(axis=-1).min() > 0.9


def test_lengths_are_medians_over_the_whole_time():
    lengths = MedianLengths()
    np.testing.assert_allclose(lengths.rest_pose(), REST_POSE, atol=1e-9)
    for n in range(1000):
        lengths.add(pose(REST_POSE * (0.8 if 200 < n < 800 else 1.3)))
    np.testing.assert_allclose(np.ptp(lengths.rest_pose(), 0), 0.8 * np.ptp(REST_POSE, 0))
