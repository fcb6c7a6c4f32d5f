"""The floor as a plane, and the world axes that it defines."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bonecast.system.errors import BonecastError

_RANGES = {
    "height": (0, 30, "metres"),
    "pitch": (-90, 90, "degrees"),
    "roll": (-180, 180, "degrees"),
}
_LEVEL = 0.02  # radians within which a z axis is taken to be upright
_ON_FLOOR = 0.1  # metres under the floor within which an origin is taken to be on it


@dataclass(frozen=True)
class Floor:
    """The floor, told by how the camera stands above it.

    The world's origin is on the floor under the camera. y is up, x is to the camera's right, and
    the camera looks towards -z, so the axes are right-handed.

    Attributes:
        height: The camera's height in metres.
        pitch: How far the camera looks down, in degrees.
        roll: How far the camera's right side dips, in degrees.
    """

    height: float
    pitch: float = 0.0
    roll: float = 0.0

    def __post_init__(self) -> None:
        for name, (low, high, unit) in _RANGES.items():
            value = getattr(self, name)
            if (
                isinstance(value, bool)
                or not isinstance(value, Real)
                or not low <= float(value) <= high
            ):
                raise BonecastError(
                    f"the camera's {name} is {value!r}; give {unit}, from {low} to {high}"
                )
            object.__setattr__(self, name, float(value) + 0.0)

    @classmethod
    def from_plane(cls, normal: ArrayLike, height: float) -> Self:
        """From an upward normal in the camera's axes, rounded to 1 mm and 0.01 degrees."""
        x, y, z = np.asarray(normal, dtype=float).tolist()
        pitch, roll = math.atan2(-z, math.hypot(x, y)), math.atan2(-x, -y)
        return cls(
            round(float(height), 3), round(math.degrees(pitch), 2), round(math.degrees(roll), 2)
        )

    @cached_property
    def rotation(self) -> np.ndarray:
        """`(3, 3)`: takes a direction from the camera's axes to the world's."""
        angles = np.radians([self.pitch, self.roll])
        (cp, cr), (sp, sr) = np.cos(angles), np.sin(angles)
        matrix = np.array([[cr, -sr, 0], [-cp * sr, -cp * cr, -sp], [sp * sr, sp * cr, -cp]])
        matrix.flags.writeable = False
        return matrix

    @property
    def normal(self) -> np.ndarray:
        """Up, in the camera's axes. A point `p` is `normal @ p + height` above the floor."""
        return self.rotation[1]

    def to_world(self, points: ArrayLike) -> np.ndarray:
        """Points `(..., 3)` from the camera's axes to the world's."""
        return np.asarray(points, dtype=float) @ self.rotation.T + (0, self.height, 0)

    def to_camera(self, points: ArrayLike) -> np.ndarray:
        """Points `(..., 3)` from the world's axes to the camera's."""
        return (np.asarray(points, dtype=float) - (0, self.height, 0)) @ self.rotation

    def transformed(self, pose: np.ndarray) -> "Floor | None":
        """The floor in the axes to which a `(4, 4)` pose leads, unless their origin is under it."""
        normal = pose[:3, :3] @ self.normal
        height = self.height - normal @ pose[:3, 3]
        if np.hypot(*normal[:2]) < _LEVEL:  # or else noise would turn the world about the vertical
            normal = np.array([0, -1e-9, np.sign(normal[2])])
        if not -_ON_FLOOR < height <= _RANGES["height"][1]:
            return None
        return Floor.from_plane(normal, max(height, 0))

    def degrees_from(self, other: "Floor") -> float:
        """The angle between two floors."""
        return math.degrees(math.acos(min(max(self.normal @ other.normal, -1), 1)))
