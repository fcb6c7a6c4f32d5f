import numpy as np
import pytest

from bonecast import BonecastError, DepthFrame, Rig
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
    ],
)
def test_a_refusal_gives_the_reason(moments, message):
    with pytest.raises(BonecastError, match=message):
        Rig.calibrate(moments())
