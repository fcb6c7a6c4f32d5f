"""Another tracker's joints, as the learned models need them."""

import numpy as np
from numpy.typing import ArrayLike

from bonecast.scene import anatomy
from bonecast.scene.motion import checked_joints, checked_skeleton


class SkeletonInput:
    """Checks one stream of poses, and turns it to right-handed axes with y down.

    The first pose that has a trunk settles the axes: y is up if that body stands upright along it.

    Attributes:
        signs: `(3,)`, 1 or -1: times these, the stream's axes become the model's, and back.
    """

    def __init__(self) -> None:
        self.signs, self._is_settled = np.ones(3), False

    def convert(self, positions: ArrayLike) -> np.ndarray:
        """`(20, 3)` in the model's axes, with NaN for joints that were lost and given as zeros."""
        if not self._is_settled:
            anatomy.check_skeletons(checked_joints(positions))
        joints = checked_skeleton(positions)
        joints[anatomy.lost_joints(joints)] = np.nan
        if not self._is_settled and anatomy.leg_length(joints) > 0:
            self._is_settled = True
            is_y_up = anatomy.is_upright_along(joints, (0, 1, 0))
            if is_y_up and anatomy.has_human_proportions(joints):
                self.signs = np.array([1.0, -1.0, 1.0 if anatomy.is_mirror_image(joints) else -1.0])
        return joints * self.signs
