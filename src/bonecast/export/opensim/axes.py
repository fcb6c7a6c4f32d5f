"""OpenSim's axes, which are the ISB's: x forward, y up and z to the person's right."""

from typing import NamedTuple, Self

import numpy as np

from bonecast.geometry.rotations import Y, matrix_about
from bonecast.scene.skeleton import FORWARD, LEFT, UP, both

FROM_REST = np.array([FORWARD, UP, -LEFT])
"""Takes a direction from the rest pose's axes to OpenSim's."""
_HIPS = both("hip")


class Start(NamedTuple):
    """Axes on the floor under a person's first pose, with x the way that they face.

    Attributes:
        origin: `(3,)` in the world.
        heading: Degrees about y from the world's axes to these.
    """

    origin: np.ndarray
    heading: float

    @classmethod
    def under(cls, pose: np.ndarray) -> Self:
        """From `(20, 3)` in world space."""
        left, right = pose[_HIPS]
        x, _, z = right - left
        return cls((left + right) / 2 * (1, 0, 1), float(np.degrees(np.arctan2(x, z))))

    def from_world(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ matrix_about(Y, self.heading)
