from dataclasses import replace

import numpy as np
import pytest

from bonecast import Camera
from bonecast.detection.hands_and_head.patches import (
    COLUMNS,
    DEPTH_STEP,
    EMPTY,
    HANDS,
    HEAD,
    PIXEL_SIZE,
    ROWS,
    cut_patch,
)
from bonecast.scene.skeleton import REST_POSE
from tests.helpers.poses import matrix, random_pose

PINHOLE = Camera(width=200, height=180, fx=130, fy=140, cx=101, cy=88)
DISTORTED = replace(PINHOLE, distortion=(0.09, -0.1, 0, 0, 0.02))


def around(site, seed, centre):
    positions = random_pose(seed)
    return positions - positions[site.joint] + centre


def by_projection(millimetres, camera, positions, site, axes):
    """Each sample projected by itself."""
    down, right = np.mgrid[:ROWS, :COLUMNS] - np.reshape([ROWS - 1, COLUMNS - 1], (2, 1, 1)) / 2
    centre = positions[site.joint]
    points = centre + site.spacing * (right[..., None] * axes[0] + down[..., None] * axes[1])
    column, row = np.rint(camera.project(points)).astype(int).transpose(2, 0, 1)
    seen = points / points[..., 2:] * millimetres[row, column, None] / 1000
    steps = np.rint((seen - centre) @ axes[2] / DEPTH_STEP).clip(-EMPTY, EMPTY)
    return np.where(millimetres[row, column] > 0, steps, EMPTY)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("camera", "least_same"), [(PINHOLE, 0.999), (DISTORTED, 0.85)])
def test_a_patch_is_the_view_straight_at_the_joint(seed, camera, least_same):
    rng, site = np.random.default_rng(seed), (*HANDS, HEAD)[seed % 3]
    millimetres = (rng.integers(1600, 2400, (180, 200)) * (rng.random((180, 200)) > 0.1)).astype(
        "u2"
    )
    positions = around(site, seed, (*rng.uniform(-0.8, 0.8, 2), 2))
    depth, _, axes = cut_patch(millimetres, camera, positions, site)
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-7)
    assert np.linalg.det(axes) > 0
    right, down, _ = axes @ (positions[site.base] - positions[site.joint])
    assert abs(right) < 1e-7 and down > 0
    assert (depth == by_projection(millimetres, camera, positions, site, axes)).mean() > least_same


def test_a_camera_on_its_side_gives_the_same_patch():
    camera = Camera(width=101, height=101, fx=250, fy=250, cx=50, cy=50)
    millimetres = np.random.default_rng(0).integers(1800, 2200, (101, 101), dtype="u2")
    positions = around(HEAD, 1, (0.03, -0.02, 2))
    upright = cut_patch(millimetres, camera, positions, HEAD)
    turned = positions @ matrix(np.array([0, 0, 1.0]), -90).T
    sideways = cut_patch(np.rot90(millimetres).copy(), camera, turned, HEAD)
    np.testing.assert_array_equal(sideways.depth, upright.depth)
    np.testing.assert_allclose(sideways.context, upright.context, atol=1e-6)
    assert upright.context[PIXEL_SIZE] == pytest.approx(0.8, abs=0.001)


@pytest.mark.parametrize("centre", [(9, 0, 2), (0, 0, -2), (np.nan, 0, 2), (0, 1e30, 1)])
def test_a_joint_out_of_view_gives_an_empty_patch(centre):
    wall = np.full((180, 200), 2000, "u2")
    assert (cut_patch(wall, PINHOLE, around(HEAD, 0, centre), HEAD).depth == EMPTY).all()


def test_a_forearm_that_points_at_the_camera_still_has_axes():
    positions = REST_POSE + np.array([0, 0, 2.0])
    positions[[HANDS[0].joint, HANDS[0].base]] = (0, 0, 2), (0, 0, 2.3)
    patch = cut_patch(np.full((180, 200), 2020, "u2"), PINHOLE, positions, HANDS[0])
    assert (patch.depth == 10).all()
