"""Rooms of boxes, filmed from anywhere, with or without the bundled clip's people."""

from functools import cache

import numpy as np

from bonecast import Camera, DepthFrame, Floor
from bonecast.geometry import rigid
from bonecast.geometry.rotations import X, Y, Z, matrix_about
from tests.helpers.rigs import demo

CAMERA = Camera(width=240, height=180, fx=200, fy=200, cx=119.5, cy=89.5)
FLOOR = Floor(1.25, 5)  # the bundled clip's
GROUND, WALL = ((-9, -1, -9), (9, 0, 9)), ((-9, 0, -6), (9, 9, -5))
SIDES = ((-4, 0, -9), (-3, 9, 9)), ((3, 0, -9), (4, 9, 9))
CUPBOARDS = ((-3, 0, -5), (-1.7, 1.8, -4)), ((1.5, 0, -5), (2.2, 1, -3.9))
FURNISHED = (GROUND, WALL, *SIDES, *CUPBOARDS)


def pose_of(pan=0.0, tilt=0.0, roll=0.0, shift=(0, 0, 0)):
    """A camera's, in the axes of one that stands on `FLOOR`. It pans about the vertical."""
    level = FLOOR.rotation.T @ matrix_about(Y, pan) @ FLOOR.rotation
    return rigid.compose(level @ matrix_about(X, tilt) @ matrix_about(Z, roll), shift)


def film(pose, boxes=FURNISHED, time=0.0, noise=0.001, people=()):
    """Boxes in the world by ray casting, with noise in 1 / depth, behind `(n, 3)` points."""
    in_world = rigid.compose(FLOOR.rotation, (0, FLOOR.height, 0)) @ pose
    rays = CAMERA.rays(CAMERA.pixel_grid()).transpose(2, 0, 1)
    steps = 1 / (np.tensordot(in_world[:3, :3], rays, 1) + 1e-9).astype(np.float32)
    depth = np.full(rays.shape[1:], np.inf)
    for box in boxes:
        low, high = (np.array(box) - in_world[:3, 3]).astype(np.float32)[..., None, None] * steps
        enters, leaves = np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)
        depth = np.minimum(depth, np.where((enters > 0) & (enters < leaves), enters, np.inf))
    nearness = 1 / depth + np.random.default_rng(round(time * 30)).normal(0, noise, depth.shape)
    depth = np.where(np.isfinite(depth), 1 / (nearness + 1e-12), np.inf)
    if len(people):
        points = rigid.apply(rigid.invert(pose), people)
        points = points[points[:, 2] > 0.3]
        pixels = np.rint(CAMERA.project(points)).astype(int)
        inside = ((pixels >= 0) & (pixels < (CAMERA.width, CAMERA.height))).all(axis=1)
        np.minimum.at(depth, tuple(pixels[inside].T[::-1]), points[inside, 2])
    return DepthFrame(depth, CAMERA, time, round(time * 30))


@cache
def people_in(index):
    """The points on the bundled clip's people, densely, in its camera's axes."""
    frame, joints = demo()[0][index], np.reshape(demo()[1][index], (-1, 3))
    grid, depth = frame.camera.pixel_grid(), frame.millimetres[..., None] / 1000
    points = frame.camera.rays(grid) * depth
    squares = (points**2).sum(axis=2)[..., None] - 2 * points @ joints.T + (joints**2).sum(axis=1)
    is_on = (squares.min(axis=2) < 0.3**2) & (FLOOR.to_world(points)[..., 1] > 0.03)
    corners = [(u, v) for u in (-0.25, 0.25) for v in (-0.25, 0.25)]
    return np.vstack([frame.camera.rays(grid[is_on] + c) * depth[is_on] for c in corners])


def gap(pose, other):
    """In metres and degrees."""
    return np.linalg.norm((pose - other)[:3, 3]), rigid.degrees_between(pose, other)
