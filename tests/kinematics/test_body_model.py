"""The body model's first guess at a pose."""

import numpy as np
import pytest

from bonecast.geometry import rotations as q
from bonecast.kinematics.body_model import load_body
from bonecast.scene.skeleton import JOINTS, REST_POSE, both


@pytest.mark.parametrize("degrees", range(150, 186, 5))
@pytest.mark.parametrize("spread", [0.03, 0.1, 0.25])
def test_a_thigh_against_the_chest_starts_with_its_knee_bent_forwards(degrees, spread):
    """As when somebody leans far forward to sit down on a low seat."""
    pose, model, hip = REST_POSE.copy(), load_body(), np.radians(degrees)
    for side, splay in (("left", spread), ("right", -spread)):
        start = JOINTS.index(f"{side}_hip")
        for joint, angle in ((start + 1, hip), (start + 2, hip - np.radians(120))):
            pose[joint] = pose[joint - 1] + 0.42 * np.array([splay, -np.cos(angle), np.sin(angle)])
        pose[start + 3] = pose[start + 2] + (0, 0, 0.15)
    joints = model.points_of(*model.roughly_like(pose))[:20]
    knees, ankles = both("knee"), both("ankle")
    shins = [q.unit(one[ankles] - one[knees]) for one in (pose, joints)]
    assert np.vecdot(*shins).min() > np.cos(np.radians(50))
