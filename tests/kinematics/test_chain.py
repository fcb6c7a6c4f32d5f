import numpy as np
import pytest

from bonecast.geometry.rotations import from_matrix
from bonecast.kinematics import chain, joint_angles
from bonecast.scene.skeleton import JOINTS, REST_POSE, bone_vectors, mirror_order
from tests.helpers.poses import AT

OFFSETS = bone_vectors(REST_POSE)


def posed(angles, pelvis=REST_POSE[0]):
    return chain.pose(OFFSETS, pelvis[None], np.eye(3)[None], angles[None])


def random_angles(seed):
    return np.random.default_rng(seed).uniform(*np.moveaxis(chain.LIMITS.clip(-2, 2), 2, 0))


def test_thighs_that_swing_back_from_their_start_give_the_rest_pose():
    angles = np.zeros((20, 3))
    angles[[AT["left_knee"], AT["right_knee"]], 0] = np.radians(-60)
    np.testing.assert_allclose(posed(angles).positions[0], REST_POSE, atol=1e-12)


def test_hinges_bend_the_human_way():
    angles = np.zeros((20, 3))
    angles[[AT["right_ankle"], AT["right_wrist"]], 0] = np.radians([70, 40])
    (positions,) = posed(angles).positions
    measured = joint_angles(positions)
    np.testing.assert_allclose([measured["right_knee"], measured["right_elbow"]], (70, 40))
    assert positions[AT["right_ankle"], 2] < positions[AT["right_knee"], 2]
    assert positions[AT["right_wrist"], 2] > 0


@pytest.mark.parametrize("seed", range(3))
def test_the_same_angles_mirror_on_the_other_side(seed):
    angles, mirror = random_angles(seed), mirror_order(JOINTS)
    angles[:4] = 0
    mirrored = posed(angles[mirror]).positions[:, mirror] * (-1, 1, 1)
    np.testing.assert_allclose(mirrored, posed(angles).positions, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_the_jacobian_matches_finite_differences(seed):
    angles = random_angles(seed)
    start = posed(angles)
    for step, wanted in zip(
        1e-6 * np.eye(3 + chain.FREE.sum()), chain.jacobian(start)[0], strict=True
    ):
        moved = angles.copy()
        moved[chain.FREE] += step[3:]
        change = posed(moved, REST_POSE[0] + step[:3]).positions - start.positions
        np.testing.assert_allclose(change.ravel() / 1e-6, wanted, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_angles_come_back_from_orientations(seed):
    angles = random_angles(seed)
    found = chain.angles_of(from_matrix(posed(angles).rotations))[0]
    np.testing.assert_allclose(found[1:], angles[1:], atol=1e-6)
