"""Small depth images of a hand or a head, cut from the input at its full resolution.

A patch is what a camera in the same place would see if it looked straight at the joint, rolled so
that the forearm or the trunk points up. So it is the same for any lens, roll and place in the view.
"""

from typing import NamedTuple

import numpy as np

from bonecast.jit import inline, int8, int32, kernel
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import CHEST, JOINTS, both

ROWS, COLUMNS = 38, 30
DEPTH_STEP = 0.002  # metres
EMPTY = 127  # no reading, or one that is this many steps behind the joint, or more
CONTEXT = 5
PIXEL_SIZE = 4  # its place in the context
HAND_PIXEL, HEAD_PIXEL = 0.0135, 0.017  # metres: the widest pixels that the networks know

_LEFT_SHOULDER, _RIGHT_SHOULDER = both("shoulder")
_DOWN, _RIGHT = ((n - n.mean()).ravel() for n in np.indices((ROWS, COLUMNS), np.float32))


class Site(NamedTuple):
    """Where a patch is cut."""

    joint: int  # at its centre
    base: int  # the joint that lies below it
    spacing: float  # metres between its samples


HANDS = tuple(Site(*joints, 0.0085) for joints in zip(both("hand"), both("elbow"), strict=True))
HEAD = Site(JOINTS.index("head"), CHEST, 0.0095)


class Patch(NamedTuple):
    """A patch, and what the skeleton says about it.

    Attributes:
        depth: `(ROWS, COLUMNS)` int8: steps of `DEPTH_STEP` behind the joint, or `EMPTY`.
        context: `(CONTEXT,)` float32. In the patch's axes: the direction from the right shoulder to
            the left, and z of that from the base to the joint. Then the width of one of the
            camera's pixels at the joint, in centimetres.
        axes: `(3, 3)`: the patch's right, down and forward, as rows in the camera's axes.
    """

    depth: np.ndarray
    context: np.ndarray
    axes: np.ndarray


def cut_patch(millimetres: np.ndarray, camera: Camera, positions: np.ndarray, site: Site) -> Patch:
    """The patch at one of the `(20, 3)` float64 joints of somebody in a frame."""
    axes, points, context = _aim(positions, *site)
    depth, context[PIXEL_SIZE] = _sample(millimetres, points, camera.project(points), site.spacing)
    return Patch(depth, context, axes)


@kernel
def _aim(
    positions: np.ndarray, joint: int, base: int, spacing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The axes; the joint and the points one sample to its right and below it; and the context."""
    axes, points = np.empty((3, 3)), np.empty((3, 3))
    (right, down, forward), limb, across = (axes[0], axes[1], axes[2]), np.empty(3), np.empty(3)
    for n in range(3):
        forward[n] = positions[joint, n]
        limb[n] = positions[joint, n] - positions[base, n]
        across[n] = positions[_LEFT_SHOULDER, n] - positions[_RIGHT_SHOULDER, n]
    for vector in (forward, limb, across):
        _normalise(vector)
    away = _dot(limb, forward)
    for n in range(3):  # the nudge serves a limb that points exactly at the camera
        down[n] = away * forward[n] - limb[n] + 1e-9 * ((n == 1) - forward[1] * forward[n])
    _normalise(down)
    context = np.zeros(CONTEXT, dtype=np.float32)
    for n in range(3):
        right[n] = down[n - 2] * forward[n - 1] - down[n - 1] * forward[n - 2]
        points[0, n] = positions[joint, n]
        points[1, n] = positions[joint, n] + spacing * right[n]
        points[2, n] = positions[joint, n] + spacing * down[n]
    for n in range(3):
        context[n] = _dot(axes[n], across)
    context[3] = away
    return axes, points, context


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _normalise(vector: np.ndarray) -> None:
    length = np.sqrt(_dot(vector, vector))
    for n in range(3):
        vector[n] /= length


@kernel
def _sample(
    millimetres: np.ndarray, points: np.ndarray, pixels: np.ndarray, spacing: float
) -> tuple[np.ndarray, float]:
    """The nearest pixel to each sample, and a pixel's width in centimetres.

    A pixel's column and row, each times depth, are taken as linear over the patch. That is exact
    for a pinhole, and close for any other lens.
    """
    height, width = millimetres.shape
    z, z_right, z_down = points[0, 2], points[1, 2], points[2, 2]
    x, x_right, x_down = pixels[0, 0] * z, pixels[1, 0] * z_right, pixels[2, 0] * z_down
    y, y_right, y_down = pixels[0, 1] * z, pixels[1, 1] * z_right, pixels[2, 1] * z_down
    steps = np.float32(np.sqrt(_dot(points[0], points[0])) / DEPTH_STEP)
    single, flat = np.float32, millimetres.reshape(-1)
    # The sums are in float32 and apart from the reads, so that they vectorise.
    places, scales = np.empty(len(_RIGHT), np.int32), np.empty(len(_RIGHT), single)
    for n in range(len(_RIGHT)):
        nearness = single(1) / _at_sample(z, z_right, z_down, n)
        u = _at_sample(x, x_right, x_down, n) * nearness + single(0.5)
        v = _at_sample(y, y_right, y_down, n) * nearness + single(0.5)
        is_inside = (nearness > 0) & (u >= 0) & (u < single(width))
        is_inside &= (v >= 0) & (v < single(height))
        places[n] = int32(v) * width + int32(u) if is_inside else 0
        scales[n] = single(0.001) * nearness if is_inside else single(0)
    for n in range(len(_RIGHT)):
        scales[n] *= single(flat[np.uint32(places[n])])
    depth = np.empty(len(_RIGHT), dtype=np.int8)
    for n in range(len(_RIGHT)):
        behind = min(max(np.rint((scales[n] - single(1)) * steps), single(-EMPTY)), single(EMPTY))
        depth[n] = int8(behind if scales[n] > 0 else single(EMPTY))
    area = (pixels[1, 0] - pixels[0, 0]) * (pixels[2, 1] - pixels[0, 1])
    area -= (pixels[1, 1] - pixels[0, 1]) * (pixels[2, 0] - pixels[0, 0])
    return depth.reshape(ROWS, COLUMNS), 100 * spacing / np.sqrt(abs(area))


@inline
def _at_sample(centre: float, right: float, down: float, n: int) -> np.float32:
    """A linear function, from its values at the joint and one sample to its right and below it."""
    across, along = np.float32(right - centre), np.float32(down - centre)
    return np.float32(centre) + across * _RIGHT[n] + along * _DOWN[n]
