from dataclasses import replace

import numpy as np

from bonecast.geometry.rotations import rotate, unit
from bonecast.kinematics import orientations
from bonecast.kinematics.twist import TwistFilter
from bonecast.scene.skeleton import REST_DIRECTIONS, bone_vectors
from tests.helpers.movements import degrees_turned, squat
from tests.helpers.poses import AT, Y, matrix, pose


def filtered(poses, doubted=()):
    twist, turns = TwistFilter(), []
    for n, positions in enumerate(poses):
        body = replace(pose(positions), confidence=np.full(20, 0.2 if n in doubted else 0.99))
        turns.append(twist.update(body, n / 30).orientations)
    return np.array(turns)


def test_a_limb_that_seems_to_spin_does_not_and_still_points_at_its_joints():
    poses = np.array([squat(10, elbow=40, twist=55 * (-1) ** n) for n in range(10)])
    assert degrees_turned(orientations(poses)).max() > 90
    turns = filtered(poses)
    assert degrees_turned(turns)[:, AT["left_elbow"]].max() < 16
    bones = [AT["left_elbow"], AT["left_wrist"]]
    wanted = unit(bone_vectors(poses))[:, bones]
    np.testing.assert_allclose(rotate(turns, REST_DIRECTIONS)[:, bones], wanted, atol=1e-9)


def test_a_turn_of_the_whole_body_does_not_lag():
    poses = np.array([squat(40) @ matrix(Y, 20 * n) for n in range(30)])
    agreement = np.abs(np.vecdot(filtered(poses), orientations(poses)))
    np.testing.assert_allclose(agreement, 1, atol=1e-9)


def test_it_settles_on_what_the_pose_shows_even_after_a_missing_joint():
    broken, final = squat(10), squat(10, elbow=90, twist=60)
    broken[AT["left_elbow"]] = np.nan
    turns = filtered([squat(10), broken, squat(10)] + [final] * 20)
    np.testing.assert_allclose(np.abs(np.vecdot(turns[-1], orientations(final))), 1, atol=1e-4)


def test_only_a_doubted_joint_s_leap_is_slowed():
    wrist, poses = AT["left_wrist"], [squat(10, elbow=20)] + [squat(10, elbow=110)] * 6
    assert degrees_turned(filtered(poses))[0, wrist] > 89
    turns = filtered(poses, doubted=[0])
    assert degrees_turned(turns)[:, wrist].max() < 30
    assert degrees_turned(np.array([turns[-1], orientations(poses[-1])]))[0, wrist] < 1
