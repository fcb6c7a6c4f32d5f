"""Vectors and quaternions as tuples of their components, for long chains of small steps.

All is plain arithmetic, without branches. So a component may be a number or a NumPy array, and
kernels can compile these functions. `rotations` has the conventions.
"""

from typing import Any

import numpy as np

Vector = tuple[Any, Any, Any]
Quaternion = tuple[Any, Any, Any, Any]


def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def direction(vector: Vector) -> Vector:
    """Of length 1. A zero vector stays zero."""
    size = (dot(vector, vector) + 1e-30) ** 0.5
    return vector[0] / size, vector[1] / size, vector[2] / size


def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation `b` followed by `a`."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


def inverse(turn: Quaternion) -> Quaternion:
    return turn[0], -turn[1], -turn[2], -turn[3]


def normalised(turn: Quaternion) -> Quaternion:
    w, x, y, z = turn
    size = (w * w + x * x + y * y + z * z) ** 0.5
    return w / size, x / size, y / size, z / size


def rotate(turn: Quaternion, vector: Vector) -> Vector:
    w, axis = turn[0], (turn[1], turn[2], turn[3])
    x, y, z = once = cross(axis, vector)
    i, j, k = cross(axis, once)
    return vector[0] + 2 * (w * x + i), vector[1] + 2 * (w * y + j), vector[2] + 2 * (w * z + k)


def aimed(turn: Quaternion, axis: Vector, goal: Vector) -> Quaternion:
    """`turn`, swung by as little as makes it take one unit vector to another, unless that is 0."""
    start = rotate(turn, axis)
    w, (x, y, z) = 1 + dot(start, goal), cross(start, goal)
    # For opposite vectors, half a turn about any axis at right angles will do.
    is_opposite, is_along_x = 1.0 * (w < 1e-12), 1.0 * (abs(start[0]) > 0.6)
    i, j, k = cross(start, (is_opposite - is_opposite * is_along_x, is_opposite * is_along_x, 0.0))
    return product(normalised((w, x + i, y + j, z + k)), turn)


def twist_towards(turn: Quaternion, axis: Vector, zero: Vector, seen: Vector) -> Any:
    """The radians about `axis` from `zero`, both as `turn` takes them, to the direction `seen`."""
    local = rotate(inverse(turn), seen)
    return np.arctan2(dot(local, cross(axis, zero)), dot(local, zero))


def twisted(turn: Quaternion, axis: Vector, radians: Any) -> Quaternion:
    """`turn`, after a rotation about a unit axis."""
    sine = np.sin(radians / 2)
    return product(turn, (np.cos(radians / 2), sine * axis[0], sine * axis[1], sine * axis[2]))


def aligned(turn: Quaternion, axis: Vector, goal: Vector, zero: Vector, seen: Vector) -> Quaternion:
    """`aimed`, and then twisted about `axis` to take `zero` as near as it can to `seen`."""
    swung = aimed(turn, axis, goal)
    return twisted(swung, axis, twist_towards(swung, axis, zero, seen))
