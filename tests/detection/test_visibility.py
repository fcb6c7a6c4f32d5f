import numpy as np

from bonecast.detection.forest.working_image import resampled, with_rim
from bonecast.detection.visibility import seen_joints
from bonecast.scene.skeleton import JOINT_COUNT


def test_a_joint_is_seen_only_just_behind_a_measured_surface():
    depth = np.full((100, 100), 2000, dtype=np.uint16)
    depth[:, :30] = 0
    places = {
        (0, 0, 2.05): True,
        (0, 0, 2.5): False,  # hidden
        (0, 0, 1.7): False,  # in thin air
        (-0.4, 0, 2.05): False,  # no reading
        (3, 0, 2.05): False,  # outside the frame
        (0, 0, -2.05): False,
    }
    for place, expected in places.items():
        joints = np.tile(np.array(place, dtype=float), (JOINT_COUNT, 1))
        assert seen_joints(resampled(with_rim(depth), (50, 50)), joints).tolist() == [expected] * 20
