import json

import numpy as np
import pytest

from bonecast import BonecastError, DepthFrame, Rig, open_depth
from bonecast.geometry import rigid
from tests.helpers.rigs import POSES, covered, moment, truth, view


def misplacement(found, poses, joints):
    moved = rigid.apply((found @ rigid.invert(poses))[1:], joints.reshape(-1, 3))
    return np.nanmean(np.linalg.norm(moved - joints.reshape(-1, 3), axis=-1))


def test_one_moment_is_enough():
    rig = Rig.calibrate([moment(0)])
    np.testing.assert_allclose(rig.poses[0], np.eye(4), atol=1e-12)
    assert misplacement(rig.poses, POSES, truth(0)) < 0.01
    for camera in rig.cameras:
        report = camera.calibration
        assert 0 < report.surface_error < report.joint_error < 0.05
        assert report.time_offset is None


def other_room(frame):
    depth = np.where(frame.millimetres > 4200, frame.millimetres + 1000, frame.millimetres)
    return DepthFrame(depth * (frame.millimetres > 0), frame.camera)


@pytest.mark.parametrize(
    ("moments", "message"),
    [
        (lambda: [], "no moments"),
        (lambda: moment(0), "got DepthFrame as a moment"),
        (lambda: [[view(0, 0)]], "calibrate from 2"),
        (lambda: [moment(0), moment(1)[:2]], "3 cameras, but a moment has 2"),
        (lambda: [[view(0, 0), covered(view(0, 20))]], "camera 1 saw nobody"),
        (lambda: [[view(0, 0), None], [None, view(0, 20)]], "nobody whom camera 1 saw was also"),
        (lambda: [[view(0, 0), other_room(view(0, 0))]], "sees through .* room"),
        (lambda: [[view(0, 0), view(0, 20), view(0, 0)]], "cameras 0 and 2 are in the same place"),
    ],
)
def test_a_refusal_gives_the_reason(moments, message):
    with pytest.raises(BonecastError, match=message):
        Rig.calibrate(moments())


def real_views(folder, views):
    poses = np.array(json.loads((folder / "poses.json").read_text()))[list(views)]
    return [next(iter(open_depth(folder / f"view{n}"))) for n in views], poses


@pytest.mark.parametrize("count", [1, 60], ids=["a still", "a video of standing still"])
@pytest.mark.parametrize("views", [(0, 3, 5), (0, 4)])
def test_cameras_that_one_pose_does_not_fix_are_refused(real_data, views, count):
    frames, _ = real_views(real_data / "depth/rig/pose0", views)
    moments = ([DepthFrame(f.depth, f.camera, n / 30) for f in frames] for n in range(count))
    with pytest.raises(BonecastError, match=r"could be \d+ cm and \d+ degrees off.*walk about"):
        Rig.calibrate(moments)


def test_the_stated_error_covers_the_true_one(real_data):
    for folder in sorted((real_data / "depth/rig").iterdir()):
        frames, poses = real_views(folder, (0, 2, 4, 6))
        rig = Rig.calibrate([frames])
        for camera, found, true in list(zip(rig.cameras, rig.poses, poses, strict=True))[1:]:
            assert np.linalg.norm((found - true)[:3, 3]) < camera.calibration.position_error
            assert rigid.degrees_between(found, true) < camera.calibration.angle_error


def test_real_stills_in_another_order_are_refused(real_data):
    for folder in sorted((real_data / "depth/rig").iterdir()):
        rig = Rig(json.loads((folder / "poses.json").read_text()))
        sources = [folder / f"view{n}" for n in range(8)]
        rig.open(sources).close()
        sources[1], sources[3] = sources[3], sources[1]
        with pytest.raises(BonecastError, match="in the order of the rig's cameras"):
            rig.open(sources)
