import numpy as np
import pytest

from bonecast import Tracker, open_depth
from bonecast.floor import alignment
from bonecast.floor.alignment import Lens
from bonecast.floor.odometry import Odometry
from bonecast.geometry import rigid
from tests.helpers.rooms import CAMERA, FLOOR, FURNISHED, GROUND, WALL, film, gap, pose_of

LENS = Lens(
    np.arange(CAMERA.height * CAMERA.width, dtype=np.int32).reshape(CAMERA.height, -1),
    np.array([CAMERA.fx, CAMERA.cx, CAMERA.cy]),
)
NOBODY, ORIGIN = np.zeros((0, 3)), np.eye(4)


def steps(frames):
    odometry, found = Odometry(), []
    for frame in frames:
        found.append(odometry.follow(frame.millimetres, LENS, frame.time))
        if odometry.wants_key():
            odometry.keep(frame.millimetres, LENS, frame.time, NOBODY)
    return found


def last_pose(found):
    return np.linalg.multi_dot([ORIGIN, *(step for step in found if step is not None)])


def filmed(poses, boxes=FURNISHED):
    return [film(pose, boxes, n / 30) for n, pose in enumerate(poses)]


def test_patches_lie_on_the_room_and_not_near_people():
    depth = film(ORIGIN, [GROUND], noise=0).millimetres.ravel()
    patches = alignment.find_patches(depth, *LENS, NOBODY)
    assert np.abs(FLOOR.to_world(patches["point"])[:, 1]).max() < 0.002
    assert (patches["normal"] @ -FLOOR.normal).min() > 0.9999
    ankle = patches["point"][-20:-19]
    others = alignment.find_patches(depth, *LENS, ankle.copy())
    assert np.linalg.norm(others["point"] - ankle, axis=1).min() > 0.29


@pytest.mark.parametrize("seed", range(5))
def test_a_step_is_newtons_where_that_is_fixed_and_else_undoes_the_motion(seed):
    rng = np.random.default_rng(seed)
    vectors, values = np.linalg.qr(rng.normal(size=(6, 6)))[0], np.array([0, 0.01, 1, 2, 30, 400])
    gradient, motion = rng.normal(size=(2, 6))
    held = vectors[:, 2:]
    expected = held @ (motion @ held + gradient @ held / values[2:])
    alignment._step(vectors * values @ vectors.T, gradient, 0.1, motion)
    np.testing.assert_allclose(motion, expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_hand_held_camera_is_followed(seed):
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(40)[:, None] / 30 * rng.uniform(1, 4, 6)) * rng.choice([-1, 1], 6)
    poses = [pose_of(*wave[:3] * (15, 8, 8), wave[3:] * 0.3) for wave in waves]
    metres, degrees = gap(last_pose(steps(filmed(poses))), poses[-1])
    assert metres < 0.03
    assert degrees < 0.5


@pytest.mark.parametrize("bump", [pose_of(tilt=3), pose_of(pan=5), pose_of(12, -6, 3, (0.1, 0, 0))])
def test_a_bump_is_measured_and_then_the_camera_is_still_again(bump):
    poses = [ORIGIN] * 3 + [bump] * 25
    found = steps(film(pose, time=n / 10) for n, pose in enumerate(poses))
    metres, degrees = gap(last_pose(found), bump)
    assert metres < 0.03
    assert degrees < 0.5
    assert all(step is None for step in found[:3] + found[-3:])


@pytest.mark.parametrize("boxes", [[WALL], [GROUND, WALL]])
def test_no_motion_is_invented_along_a_bare_wall(boxes):
    poses = [pose_of(10 * np.sin(n / 8), shift=(0, 0, 0.02 * n)) for n in range(40)]
    place = last_pose(steps(filmed(poses, boxes)))[:3, 3]
    assert abs(place[0]) < 0.04
    assert place[2] == pytest.approx(0.78, abs=0.03)


def test_nothing_that_crosses_the_view_moves_a_still_camera():
    """Nobody has told it that the boxes are people."""
    for room in (FURNISHED, [GROUND, WALL], []):
        frames = []
        for n in range(30):
            x, z = 0.02 * n - 0.5, 0.01 * n - 1
            person = (x, 0, z - 0.3), (x + 0.5, 1.8, z)
            frames.append(film(ORIGIN, [*room, person], n / 10, noise=0.004))
        assert all(step is None for step in steps(frames))


def test_a_covered_lens_keeps_the_pose():
    frames = filmed([pose_of(tilt=2 * n) for n in range(5)])
    frames += [film(ORIGIN, [], n / 30) for n in range(5, 9)]
    found = steps(frames)
    assert all(step is None for step in found[5:])
    assert rigid.degrees_between(last_pose(found), pose_of(tilt=8)) < 0.5


@pytest.mark.parametrize(
    "clip", ["busy/lab", "video/fall", "stereo/rehab", "stereo/pointing", "overhead/walk"]
)
def test_real_fixed_cameras_are_exactly_still(real_data, clip):
    tracker = Tracker()
    assert all(tracker.update(f).travel is None for f in open_depth(real_data / "depth" / clip))
