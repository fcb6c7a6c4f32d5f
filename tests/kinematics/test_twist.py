from dataclasses import replace

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.geometry.rotations import rotate, unit
from bonecast.kinematics import orientations
from bonecast.kinematics.twist import TwistFilter
from bonecast.scene.skeleton import PARENTS, REST_DIRECTIONS, bone_vectors
from tests.helpers.movements import degrees_turned, squat
from tests.helpers.poses import AT, Y, matrix, pose, random_pose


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


def plain_step(wanted, last, is_held, step):
    """The filter for one frame, by its definition."""

    def aimed(bone, start, like):
        ends = (rotate(turn, REST_DIRECTIONS[bone]) for turn in (start, like))
        return q.multiply(q.between(*ends), start)

    def towards(start, end, share, degrees):
        turn = q.multiply(end, q.inverse(start))
        turn *= np.sign(turn[0])
        angle = min(share * 2 * np.arccos(min(turn[0], 1)), np.radians(degrees))
        return q.multiply(q.about(unit(turn[1:]), np.array([angle])), start)

    turns = wanted.copy()
    for name, bone in AT.items():
        parent, kind = turns[PARENTS[bone]], name.rpartition("_")[2]
        start = q.multiply(q.multiply(parent, q.inverse(last[PARENTS[bone]])), last[bone])
        if kind in ("hand", "foot", "head"):
            turns[bone] = towards(start, aimed(bone, parent, wanted[bone]), 1, 750 * step)
        elif kind in ("elbow", "knee", "wrist", "ankle"):
            swung = towards(
                start, aimed(bone, start, wanted[bone]), 1, 750 * step if is_held else 180
            )
            is_upper = kind in ("elbow", "knee")
            twist, share = (wanted[bone], 1 - np.exp(-step / 0.05)) if is_upper else (parent, 1)
            turns[bone] = towards(swung, aimed(bone, twist, swung), share, 450 * step)
    return turns


def test_the_kernel_follows_the_definition():
    for seed in range(10):
        poses = [random_pose(seed), random_pose(seed + 100)]
        last, found = filtered(poses, doubted=[1] * (seed % 2))
        wanted = plain_step(orientations(poses[1]), last, seed % 2, 1 / 30)
        np.testing.assert_allclose(np.abs(np.vecdot(found, wanted)), 1, atol=1e-9)
