"""A candidate's view: axes turned to look straight at its chest, with the chest at the origin.

A person then looks the same at the side of a wide lens as in the middle. A `chest` is `(3,)`
float32 metres in the camera's axes.
"""

import numpy as np

from bonecast.jit import kernel


@kernel
def view_of(chest: np.ndarray) -> tuple[np.ndarray, float]:
    """The `(3, 3)` rotation from the camera's axes to the view's, and the chest's distance."""
    x, y, z = chest[0], chest[1], chest[2]
    distance, level = np.sqrt(x * x + y * y + z * z), np.sqrt(x * x + z * z)
    rotation = np.empty((3, 3), dtype=np.float32)
    rotation[0, 0], rotation[0, 1], rotation[0, 2] = z / level, 0, -x / level
    dip = -y / (level * distance)
    rotation[1, 0], rotation[1, 1], rotation[1, 2] = x * dip, level / distance, z * dip
    rotation[2, 0], rotation[2, 1], rotation[2, 2] = x / distance, y / distance, z / distance
    return rotation, distance


@kernel
def to_view(points: np.ndarray, chest: np.ndarray) -> np.ndarray:
    """`(points, 3)` float32 in the view, from the camera's axes."""
    rotation, _ = view_of(chest)
    viewed = np.empty((len(points), 3), dtype=np.float32)
    for n in range(len(points)):
        x, y, z = points[n, 0] - chest[0], points[n, 1] - chest[1], points[n, 2] - chest[2]
        for axis in range(3):
            viewed[n, axis] = rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2] * z
    return viewed


@kernel
def from_view(viewed: np.ndarray, chest: np.ndarray) -> np.ndarray:
    """`(points, 3)` float64 in the camera's axes, from the view."""
    rotation, _ = view_of(chest)
    points = np.empty((len(viewed), 3))
    for n in range(len(viewed)):
        x, y, z = viewed[n, 0], viewed[n, 1], viewed[n, 2]
        for axis in range(3):
            points[n, axis] = (
                chest[axis] + rotation[0, axis] * x + rotation[1, axis] * y + rotation[2, axis] * z
            )
    return points
