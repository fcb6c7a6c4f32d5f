"""Which joints the camera sees, and which are inferred."""

import numpy as np

from bonecast.detection.forest.working_image import FOCAL, HOLE, OUTSIDE, WorkingImage, depth_at
from bonecast.jit import kernel
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS

_THICK = {"pelvis": 0.25, "chest": 0.25, "hip": 0.2, "neck": 0.17, "head": 0.17, "shoulder": 0.15}
# Metres by which a joint's own skin and clothes may lie in front of it, behind it and beside it.
_IN_FRONT = np.array([_THICK.get(joint.split("_")[-1], 0.11) for joint in JOINTS])
_BEHIND, _BESIDE = 0.06, 0.025


@kernel
def seen_joints(image: WorkingImage, joints: np.ndarray) -> np.ndarray:
    """`(20,)` bool: whether the working image has a surface just in front of each joint.

    `joints` are `(20, 3)` metres in the camera's axes.
    """
    seen = np.zeros(JOINT_COUNT, dtype=np.bool_)
    for joint in range(JOINT_COUNT):
        x, y, z = joints[joint, 0], joints[joint, 1], joints[joint, 2]
        if not z > 0.1:
            continue
        for across, down in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)):
            column = round(image.cx + FOCAL * (x + across * _BESIDE) / z)
            row = round(image.cy + FOCAL * (y + down * _BESIDE) / z)
            if 0 <= row < image.height and 0 <= column < image.width:
                depth = depth_at(image.pixels, image.sources, row * image.width + column)
                if depth != OUTSIDE and depth != HOLE:
                    seen[joint] |= -_BEHIND < z - depth / 1000 < _IN_FRONT[joint]
    return seen
