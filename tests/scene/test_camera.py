import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.scene.camera import PRESETS, Camera
from bonecast.system.errors import BonecastError

VGA = {"width": 640, "height": 480, "fx": 500, "fy": 400, "cx": 319.5, "cy": 239.5}

radial, tangential = st.floats(-0.08, 0.08), st.floats(-0.005, 0.005)
distortions = st.one_of(
    st.just(()),
    st.tuples(radial, radial, tangential, tangential),
    st.tuples(radial, radial, tangential, tangential, radial, radial, radial, radial),
)
cameras = st.builds(
    lambda fx, fy, terms, fisheye: Camera(
        **VGA | {"fx": fx, "fy": fy}, distortion=terms[:4] if fisheye else terms, fisheye=fisheye
    ),
    st.floats(500, 1500),
    st.floats(500, 1500),
    distortions,
    st.booleans(),
)


@given(cameras, st.floats(0, 639), st.floats(0, 479), st.floats(0.2, 10))
def test_every_point_on_a_ray_projects_to_its_pixel(camera, column, row, depth):
    ray = camera.rays([column, row])
    assert ray[2] == 1
    np.testing.assert_allclose(camera.project(ray * depth), [column, row], atol=1e-3)


@given(cameras, st.floats(-0.5, 0.5), st.floats(-0.4, 0.4), st.floats(0.2, 10))
def test_the_ray_of_a_projected_point_passes_through_it(camera, x, y, depth):
    point = np.array([x, y, 1]) * depth
    np.testing.assert_allclose(camera.rays(camera.project(point)) * depth, point, atol=1e-5)


def test_x_is_right_and_y_is_down():
    assert Camera(**VGA).project([1, 0.5, 2]).tolist() == [569.5, 339.5]


@pytest.mark.parametrize(
    ("distortion", "bent"),
    [
        ((0.1, 0, 0, 0), (0.5125, 0)),
        ((0, 0.1, 0, 0), (0.503125, 0)),
        ((0, 0, 0.1, 0), (0.5, 0.025)),
        ((0, 0, 0, 0.1), (0.575, 0)),
        ((0, 0, 0, 0, 0.64), (0.505, 0)),
        ((0, 0, 0, 0, 0, 1, 0, 0), (0.4, 0)),
    ],
)
def test_distortion_terms_follow_opencv(distortion, bent):
    pixel = Camera(**VGA, distortion=distortion).project([0.5, 0, 1])
    np.testing.assert_allclose(pixel, np.multiply(bent, (500, 400)) + np.array([319.5, 239.5]))


@pytest.mark.parametrize("terms", [(), (0.1, 0.02, -0.003, 0.0004)])
def test_a_fisheye_maps_angles_to_radii_and_sees_nothing_behind_it(terms):
    camera = Camera(**VGA, distortion=terms, fisheye=True)
    for angle in (0, 0.3, 1.5):
        radius = angle + sum(k * angle ** (2 * n + 3) for n, k in enumerate(terms))
        pixel = camera.project([np.sin(angle), 0, np.cos(angle)])
        np.testing.assert_allclose(pixel, (319.5 + 500 * radius, 239.5))
        np.testing.assert_allclose(camera.rays(pixel), (np.tan(angle), 0, 1), atol=1e-6)
    assert np.isnan(camera.rays([2000, 239.5])[:2]).all()


def test_pixels_beyond_the_rim_of_a_barrel_lens_have_no_ray():
    rays = Camera(**VGA, distortion=(-0.5, 0, 0, 0)).rays([[0, 0], [300, 200]])
    assert np.isnan(rays[0, :2]).all()
    assert np.isfinite(rays[1]).all()


def test_the_grid_holds_column_then_row():
    grid = Camera(**VGA).pixel_grid()
    assert grid.shape == (480, 640, 2)
    assert grid[3, 7].tolist() == [7, 3]


@pytest.mark.parametrize(
    "change",
    [
        {"width": 0},
        {"width": 640.5},
        {"height": 4097},
        {"fx": 3.6},
        {"fy": float("nan")},
        {"cx": "320"},
        {"distortion": (0.1, 0.2)},
    ],
)
def test_a_bad_value_is_named(change):
    with pytest.raises(BonecastError, match=next(iter(change))):
        Camera(**VGA | change)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_at_half_the_size_sees_the_same(name):
    full = Camera.preset(name)
    half = Camera.preset(name, full.width // 2, full.height // 2)
    edges = [[(-0.5, c.height / 2 - 0.5), (c.width / 2 - 0.5, -0.5)] for c in (full, half)]
    np.testing.assert_allclose(half.rays(edges[1]), full.rays(edges[0]), equal_nan=True)


def test_a_preset_of_another_shape_is_refused():
    assert Camera.preset("d435", 320, 240).fx == 195.2
    with pytest.raises(BonecastError, match="is for 640x480, but the image is 640x360"):
        Camera.preset("kinect1", 640, 360)


def test_rays_end_where_the_lens_model_does():
    camera = Camera.preset("azure-wfov")
    slopes = np.hypot(*camera.rays([(column, 529) for column in range(0, 525, 5)])[:, :2].T)
    assert 1.6 < np.nanmax(slopes) <= 1.74 and np.isnan(camera.rays((100, 100))[0])


def test_a_matrix_makes_a_camera_and_comes_back():
    matrix = [[500, 0, 319.5], [0, 400, 239.5], [0, 0, 1]]
    camera = Camera.from_matrix(np.array(matrix), 640, 480, np.array([[0.1, 0, 0, 0, 0]]))
    assert camera == Camera(**VGA, distortion=(0.1, 0, 0, 0, 0))
    assert camera.matrix.tolist() == matrix
    for wrong in (np.transpose(matrix), np.eye(4), "a matrix"):
        with pytest.raises(BonecastError, match="not 3x3"):
            Camera.from_matrix(wrong, 640, 480)


@given(cameras)
def test_back_projection_undoes_projection(camera):
    points = np.array([(0.3, -0.2, 2), (0, 0, 1), (0.1, 0.1, -1)])
    back = camera.back_project(camera.pixels_of(points), points[:, 2])
    np.testing.assert_allclose(back[:2], points[:2], atol=1e-6)
    assert np.isnan(camera.pixels_of(points)[2]).all()
    assert np.isnan(camera.back_project((10, 10), 0)).all()
