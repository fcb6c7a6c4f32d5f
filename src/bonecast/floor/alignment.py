"""Point-to-plane ICP between a key frame's flat patches and a later frame's readings.

The patches are projected into the later frame, which is read only there and needs no preparing.
"""

from typing import NamedTuple

import numpy as np

from bonecast.jit import inline, kernel

PATCH = np.dtype(
    [
        ("point", float, 3),  # its middle, in the key frame's axes
        ("normal", float, 3),
        ("noise", float),  # metres by which a reading on it errs along the normal
        ("slant_noise", float),  # the variance of the normal's direction
        ("source", np.int64),  # the middle's index in the flattened frame
        ("depth_noise", float),  # `noise` along z
    ],
    align=True,
)
PATCHES = 900
"""In a frame without holes or edges. More is steadier, and slower in proportion."""
LEVER = 1.5
"""Metres at which a turn counts as much as a shift. A motion is six numbers: its rotation vector
times this, and its translation."""

_FARTHEST = 8.0  # metres
_LEAST_READINGS = 19  # of a patch's 25
_EDGE = 8.0  # times the median roughness, from which a patch is not flat
_LEAST_ROUGHNESS = 4e-4  # in 1 / depth
_GRAZING = 0.12  # the cosine under which a patch is more likely an edge
_PERSON = 0.3
"""Metres around a joint that belong to the person. Higher drops more of the floor and chairs."""
_LEAST_HOLD, _FALSE_HOLD = 0.0003, 2.0
"""The share of the patches' weight that must resist a motion for it to be measured, and how many
times that which noisy normals would. Lower follows barer rooms, and invents more."""


class Lens(NamedTuple):
    """A camera as an ideal pinhole.

    Attributes:
        sources: For each of the pinhole's pixels, its index in the flattened frame, or -1.
        pinhole: The focal length and the principal point, in those pixels.
    """

    sources: np.ndarray
    pinhole: np.ndarray


@kernel
def find_patches(
    millimetres: np.ndarray, sources: np.ndarray, pinhole: np.ndarray, joints: np.ndarray
) -> np.ndarray:
    """A flattened frame's `PATCH`es, on a grid, but for those near any of `(n, 3)` joints."""
    (height, width), focal = sources.shape, pinhole[0]
    step = max(np.sqrt(height * width / PATCHES), 2.0)
    apart, count = max(int(step / 2.2), 1), 0
    patches, roughness = np.empty(2 * PATCHES, PATCH), np.empty(2 * PATCHES)
    rows, columns = int((height - 3 - 4 * apart) / step), int((width - 3 - 4 * apart) / step)
    for cell in range(min((rows + 1) * (columns + 1), len(patches)) * (min(rows, columns) > 0)):
        row = 1 + 2 * apart + int(cell // (columns + 1) * step)
        column = 1 + 2 * apart + int(cell % (columns + 1) * step)
        source = sources[row, column]
        if source < 0 or not 0 < millimetres[source] < 1000 * _FARTHEST:
            continue
        nearness, across, down, rough = _fit_plane(millimetres, sources, row, column, apart)
        x, y, z = (column - pinhole[1]) / focal, (row - pinhole[2]) / focal, 1 / nearness
        a, b = across * focal / apart, down * focal / apart
        c = nearness - a * x - b * y
        length = np.sqrt(a * a + b * b + c * c)
        is_usable = nearness > _GRAZING * length * np.sqrt(1 + x * x + y * y)
        for n in range(len(joints) * is_usable):
            apart_by = (joints[n, 0] - x * z) ** 2 + (joints[n, 1] - y * z) ** 2
            is_usable &= not apart_by + (joints[n, 2] - z) ** 2 < _PERSON**2
        if is_usable:
            patch, point, normal = patches[count], patches[count]["point"], patches[count]["normal"]
            point[0], point[1], point[2], patch["source"] = x * z, y * z, z, source
            normal[0], normal[1], normal[2] = a / length, b / length, c / length
            patch["noise"], roughness[count], count = 1 / length, rough, count + 1
    usual, kept = max(_median(roughness[:count]), _LEAST_ROUGHNESS), 0
    for n in range(count):
        if roughness[n] < _EDGE * usual:
            patches[kept] = patches[n]
            patch, rough = patches[kept], max(roughness[n], usual)
            distance, z = patch["noise"], patch["point"][2]  # the first is to the patch's plane
            patch["noise"] = 0.003 + 0.001 * z + rough * z * distance
            patch["slant_noise"] = (rough * focal / apart * distance) ** 2 / 50
            patch["depth_noise"], kept = patch["noise"] * z / distance, kept + 1
    return patches[:kept]


@kernel
def changed_share(patches: np.ndarray, millimetres: np.ndarray, tolerance: float) -> float:
    """The share of the patches whose middles read otherwise, by `tolerance` times their noise."""
    count = 0
    for patch in patches:
        depth = millimetres[patch["source"]] / 1000
        count += (depth > 0) & (abs(depth - patch["point"][2]) > tolerance * patch["depth_noise"])
    return count / len(patches)


@kernel
def align(
    patches: np.ndarray,
    millimetres: np.ndarray,
    sources: np.ndarray,
    pinhole: np.ndarray,
    start: np.ndarray,
    motion: np.ndarray,
    slacks: np.ndarray,
    noise: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Refine, in place, the `motion` that follows the `(4, 4)` pose `start`.

    Poses lead from the patches' axes to the frame's. The motion has no part in a direction that
    the patches do not fix, as along a bare wall.

    Args:
        slacks: For each Gauss-Newton step, the share of its depth by which a patch may be off.
        noise: How many times their own noise the patches are expected to be off at the end.

    Returns:
        The pose, and each patch's gap to the frame over its noise; NaN where there is no reading.
    """
    (height, width), focal = sources.shape, pinhole[0]
    pose, gaps = np.zeros((4, 4)), np.empty(len(patches))
    hessian, gradient, row = np.empty((6, 6)), np.empty(6), np.empty(6)
    for iteration in range(len(slacks) + 1):
        _move(motion, start, pose)
        is_last = iteration == len(slacks)
        slack = 0.0 if is_last else slacks[iteration]
        hessian[:], gradient[:], least = 0.0, 0.0, 0.0
        for n in range(0, len(patches), 1 if slack == 0 else 2):
            patch, gaps[n] = patches[n], np.nan
            x, y, z = _turned(pose, patch["point"])
            x, y, z = x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]
            u, v = focal * x / z + pinhole[1] + 0.5, focal * y / z + pinhole[2] + 0.5
            if not (z > 0.1 and 0 <= u < width and 0 <= v < height):
                continue
            source = sources[int(v), int(u)]
            if source < 0 or millimetres[source] == 0:
                continue
            depth, (a, b, c) = millimetres[source] / 1000, _turned(pose, patch["normal"])
            facing = (a * (int(u) - pinhole[1]) + b * (int(v) - pinhole[2])) / focal + c
            gap = depth * facing - (a * x + b * y + c * z)
            gaps[n] = gap / patch["noise"]
            if is_last:
                continue
            squared_scale = (2.5 * noise * patch["noise"] + slack * z) ** 2
            weight = squared_scale / (squared_scale + gap * gap) ** 2  # Geman and McClure's
            row[0], row[1] = (y * c - z * b) / LEVER, (z * a - x * c) / LEVER
            row[2], row[3], row[4], row[5] = (x * b - y * a) / LEVER, a, b, c
            least += weight * (_LEAST_HOLD + _FALSE_HOLD * patch["slant_noise"])
            for i in range(6):
                gradient[i] += weight * row[i] * gap
                for j in range(6):
                    hessian[i, j] += weight * row[i] * row[j]
        if not is_last:
            _step(hessian, gradient, least, motion)
    return pose, gaps


@inline
def _fit_plane(
    millimetres: np.ndarray, sources: np.ndarray, row: int, column: int, apart: int
) -> tuple[float, float, float, float]:
    """Least squares on 1 / depth at 5 by 5 pixels: its middle, slopes and roughness, or NaNs."""
    count = su = sv = suu = svv = suv = s = ss = us = vs = 0.0
    for v in range(-2, 3):
        for u in range(-2, 3):
            source = sources[row + v * apart, column + u * apart]
            if source >= 0 and millimetres[source] > 0:
                one = 1000 / millimetres[source]
                count, su, sv, s = count + 1, su + u, sv + v, s + one
                suu, svv, suv = suu + u * u, svv + v * v, suv + u * v
                ss, us, vs = ss + one * one, us + u * one, vs + v * one
    if count < _LEAST_READINGS:
        return np.nan, np.nan, np.nan, np.nan
    suu, svv, suv = suu - su * su / count, svv - sv * sv / count, suv - su * sv / count
    ss, us, vs = ss - s * s / count, us - su * s / count, vs - sv * s / count
    determinant = suu * svv - suv * suv
    across, down = (us * svv - vs * suv) / determinant, (vs * suu - us * suv) / determinant
    rough = np.sqrt(max(ss - across * us - down * vs, 0.0) / (count - 3))
    return (s - across * su - down * sv) / count, across, down, rough


@inline
def _median(values: np.ndarray) -> float:
    """To within 3%, of values from 1e-5 to 1. NumPy's takes seconds to compile."""
    low, high = 1e-5, 1.0
    for _ in range(9):
        middle, below = np.sqrt(low * high), 0
        for value in values:
            below += value < middle
        low, high = (middle, high) if 2 * below < len(values) else (low, middle)
    return high


@inline
def _turned(pose: np.ndarray, vector: np.ndarray) -> tuple[float, float, float]:
    x, y, z = vector[0], vector[1], vector[2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@inline
def _move(motion: np.ndarray, start: np.ndarray, pose: np.ndarray) -> None:
    """Set `pose` to `start` and then the motion, whose rotation is by Cayley's formula."""
    a, b, c = motion[0] / (2 * LEVER), motion[1] / (2 * LEVER), motion[2] / (2 * LEVER)
    gain = 2 / (1 + a * a + b * b + c * c)
    for column in range(4):
        x, y, z = start[0, column], start[1, column], start[2, column]
        i, j, k = b * z - c * y, c * x - a * z, a * y - b * x
        pose[0, column] = x + gain * (i + b * k - c * j) + start[3, column] * motion[3]
        pose[1, column] = y + gain * (j + c * i - a * k) + start[3, column] * motion[4]
        pose[2, column] = z + gain * (k + a * j - b * i) + start[3, column] * motion[5]
    pose[3, 3] = 1


@kernel
def _step(hessian: np.ndarray, gradient: np.ndarray, least: float, motion: np.ndarray) -> None:
    """Newton's step along each eigenvector whose value exceeds `least`. Along the rest, zero."""
    vectors = np.zeros((6, 6))
    for i in range(6):
        vectors[i, i] = 1
    for _ in range(4):  # Jacobi's sweeps
        for p in range(5):
            for q in range(p + 1, 6):
                half = (hessian[q, q] - hessian[p, p]) / 2
                reach = abs(half) + np.sqrt(half**2 + hessian[p, q] ** 2) + 1e-300
                tangent = hessian[p, q] / (reach if half >= 0 else -reach)
                cos = 1 / np.sqrt(1 + tangent**2)
                sin = cos * tangent
                for k in range(6):
                    one, other = hessian[p, k], hessian[q, k]
                    hessian[p, k], hessian[q, k] = cos * one - sin * other, sin * one + cos * other
                    one, other = vectors[p, k], vectors[q, k]
                    vectors[p, k], vectors[q, k] = cos * one - sin * other, sin * one + cos * other
                for k in range(6):
                    one, other = hessian[k, p], hessian[k, q]
                    hessian[k, p], hessian[k, q] = cos * one - sin * other, sin * one + cos * other
    for i in range(6):
        slope = so_far = 0.0
        for k in range(6):
            slope, so_far = slope + vectors[i, k] * gradient[k], so_far + vectors[i, k] * motion[k]
        change = slope / hessian[i, i] if hessian[i, i] > least else -so_far
        for k in range(6):
            motion[k] += change * vectors[i, k]
