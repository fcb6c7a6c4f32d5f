"""Three-vectors as tuples, which kernels keep in registers."""

import numpy as np

from bonecast.geometry import components
from bonecast.jit import kernel

Vector = tuple[float, float, float]
dot, cross = kernel(components.dot), kernel(components.cross)


@kernel
def between(pose: np.ndarray, start: int, end: int) -> Vector:
    """From one row of `pose` to another."""
    a, b = pose[start], pose[end]
    return b[0] - a[0], b[1] - a[1], b[2] - a[2]


@kernel
def plus(a: Vector, b: Vector, times: float) -> Vector:
    """`a + times * b`."""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@kernel
def length(a: Vector) -> float:
    return np.sqrt(dot(a, a))


@kernel
def unit(a: Vector) -> Vector:
    return plus((0.0, 0.0, 0.0), a, 1 / length(a))
