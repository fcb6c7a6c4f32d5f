"""Right-handed rotations in three dimensions. Everything broadcasts.

A rotation is a unit quaternion `(..., 4)` of w, x, y, z. Functions with "matrix" in their name
give or take `(..., 3, 3)` matrices, which multiply column vectors.
"""

import numpy as np
from numpy.typing import ArrayLike

X, Y, Z = range(3)
IDENTITY = np.array([1.0, 0, 0, 0])

# The product of basis quaternions i and j is _SIGNS[i, j] times basis quaternion i XOR j.
_SIGNS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, -1, -1, 1], [1, 1, -1, -1]])
_PRODUCT = (np.eye(4)[np.arange(4)[:, None] ^ np.arange(4)] * _SIGNS[..., None]).reshape(16, 4)
_CROSS = _PRODUCT.reshape(4, 4, 4)[1:, 1:, 1:].reshape(9, 3)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.vecdot(a, b)[..., None]


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`np.cross`, which is several times slower on a few vectors."""
    return _bilinear(a, b, _CROSS)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors of length 1. A zero vector stays zero."""
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-30)


def multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The rotation `b` followed by `a`."""
    return _bilinear(a, b, _PRODUCT)


def inverse(rotation: np.ndarray) -> np.ndarray:
    return rotation * (1, -1, -1, -1)


def rotate(rotation: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    twice = 2 * cross(rotation[..., 1:], vectors)
    return vectors + rotation[..., :1] * twice + cross(rotation[..., 1:], twice)


def about(axis: np.ndarray, radians: np.ndarray) -> np.ndarray:
    """The right-handed rotation about a unit axis. `radians` is `(..., 1)`."""
    return np.concatenate([np.cos(radians / 2), np.sin(radians / 2) * axis], axis=-1)


def between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The smallest rotation from one unit vector to another; none if either is zero."""
    rotation = np.concatenate([1 + dot(start, end), cross(start, end)], axis=-1)
    opposite = rotation[..., :1] < 1e-12
    if opposite.any():  # half a turn about any axis at right angles will do
        axis = cross(start, np.eye(3)[np.abs(start).argmin(axis=-1)])
        rotation = np.where(opposite, np.insert(axis, 0, 0, axis=-1), rotation)
    return unit(rotation)


def to_matrix(rotation: np.ndarray) -> np.ndarray:
    return rotate(rotation[..., None, :], np.eye(3)).swapaxes(-1, -2)


def from_matrix(matrix: np.ndarray) -> np.ndarray:
    """The inverse of `to_matrix`, with either sign."""
    trace = np.trace(matrix, axis1=-2, axis2=-1)
    turned = matrix.swapaxes(-1, -2)
    outer = np.empty((*matrix.shape[:-2], 4, 4))  # four times the quaternion times itself
    outer[..., 0, 0] = 1 + trace
    outer[..., 0, 1:] = outer[..., 1:, 0] = (matrix - turned)[..., (2, 0, 1), (1, 2, 0)]
    outer[..., 1:, 1:] = matrix + turned + (1 - trace)[..., None, None] * np.eye(3)
    longest = np.diagonal(outer, axis1=-2, axis2=-1).argmax(axis=-1)
    return unit(np.take_along_axis(outer, longest[..., None, None], axis=-2)[..., 0, :])


def euler_angles(rotation: np.ndarray, order: str) -> np.ndarray:
    """Degrees `(..., 3)` about three different axes, such as "ZXY" for the matrix Rz Rx Ry."""
    i, j, k = ("XYZ".index(axis) for axis in order)
    sign = 1 if (j - i) % 3 == 1 else -1
    matrix = to_matrix(rotation)
    first = np.arctan2(-sign * matrix[..., j, k], matrix[..., k, k])
    second = np.arctan2(sign * matrix[..., i, k], np.hypot(matrix[..., j, k], matrix[..., k, k]))
    # Taking the first angle out keeps the third exact where the two axes line up.
    rest = (
        np.cos(first)[..., None] * matrix[..., j, :]
        + sign * np.sin(first)[..., None] * matrix[..., k, :]
    )
    third = np.arctan2(sign * rest[..., i], rest[..., j])
    return np.degrees(np.stack([first, second, third], axis=-1))


def matrix_about(axis: int, degrees: ArrayLike) -> np.ndarray:
    """The rotation about the coordinate axis `X`, `Y` or `Z`."""
    angle = np.radians(degrees)
    cos, sin = np.cos(angle), np.sin(angle)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.zeros((*np.shape(angle), 3, 3))
    matrix[..., axis, axis] = 1
    matrix[..., first, first] = matrix[..., second, second] = cos
    matrix[..., second, first] = sin
    matrix[..., first, second] = -sin
    return matrix


def matrix_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """`between`, for directions of any length."""
    return to_matrix(between(unit(start), unit(end)))


def matrix_from_vectors(vectors: np.ndarray) -> np.ndarray:
    """The rotation about each of `(..., 3)` vectors by its length in radians."""
    return to_matrix(about(unit(vectors), np.sqrt(dot(vectors, vectors))))


def mirror_matrix(matrix: np.ndarray) -> np.ndarray:
    """The same rotation as seen in a mirror that swaps +x and -x."""
    return matrix * np.array([[1, -1, -1], [-1, 1, 1], [-1, 1, 1]])


def _bilinear(a: np.ndarray, b: np.ndarray, table: np.ndarray) -> np.ndarray:
    pairs = a[..., :, None] * b[..., None, :]
    return pairs.reshape(*pairs.shape[:-2], len(table)) @ table
