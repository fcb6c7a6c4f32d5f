"""Joints, boxes and masks in the colour picture."""

import pickle

import numpy as np
import pytest

from bonecast import BonecastError, Camera, DepthFrame, Floor, Scene
from bonecast.geometry import rigid
from bonecast.geometry.rotations import matrix_about
from bonecast.scene.registration import PlacedCamera, to_color
from tests.helpers.viewer_pages import body_at
from tests.helpers.walkers import STANDING

DEPTH = Camera(width=64, height=48, fx=50, fy=50, cx=31.5, cy=23.5)
COLOR = Camera(width=160, height=90, fx=100, fy=100, cx=79.5, cy=44.5)
TO_THE_RIGHT = rigid.compose(np.eye(3), (0.2, 0, 0))
WALL = np.full((48, 64), 4000, np.uint16)


def scene_of(**color):
    frame = DepthFrame(WALL, DEPTH, **color)
    floor = Floor(height=1, pitch=10, roll=0)
    return Scene(bodies=[body_at(STANDING)], time=0, index=0, frame=frame, floor=floor)


def test_joints_and_boxes_are_in_each_image_from_either_space():
    scene = scene_of(color_camera=COLOR, color_pose=TO_THE_RIGHT)
    for body in (scene.bodies[0], scene.without_frame().in_space("world").bodies[0]):
        np.testing.assert_allclose(body.pixels, DEPTH.project(STANDING), atol=1e-4)
        wanted = COLOR.project(STANDING - (0.2, 0, 0))
        np.testing.assert_allclose(body.color_pixels, wanted, atol=1e-4)
        for box, pixels in ((body.box, body.pixels), (body.color_box, wanted)):
            assert 0 < pixels[:, 0].min() - box[0] < 8 and 0 < box[2] - pixels[:, 0].max() < 8


def test_a_body_takes_the_cameras_of_its_own_scene():
    first = scene_of(color=np.zeros((96, 128, 3), np.uint8))
    second = first.replace(frame=DepthFrame(WALL, DEPTH))
    np.testing.assert_allclose(first.bodies[0].color_pixels, 2 * second.bodies[0].pixels + 0.5)
    with pytest.raises(BonecastError, match="no colour camera"):
        _ = second.bodies[0].color_pixels
    with pytest.raises(BonecastError, match="no depth camera"):
        _ = body_at(STANDING).pixels


@pytest.mark.parametrize(
    ("color", "message"),
    [
        ({"color": np.zeros((48, 64, 3))}, "bytes of RGB"),
        ({"color": np.zeros((90, 160, 3), np.uint8)}, "not show the same view"),
        ({"color": np.zeros((48, 64, 3), np.uint8), "color_camera": COLOR}, "its camera is 160x90"),
    ],
)
def test_colour_that_does_not_fit_is_refused(color, message):
    with pytest.raises(BonecastError, match=message):
        DepthFrame(WALL, DEPTH, **color)


def test_a_copy_has_the_colour_only_once_it_was_asked_for():
    frame, calls = DepthFrame(WALL, DEPTH), []
    frame.defer_color(PlacedCamera(COLOR), lambda: calls.append(1) or np.ones((90, 160, 3)))
    copy = pickle.loads(pickle.dumps(frame))
    assert (copy.color, copy.color_camera, calls) == (None, COLOR, [])
    assert frame.color is frame.color and calls == [1]
    assert pickle.loads(pickle.dumps(frame)).color.all()


def test_a_point_out_of_view_does_not_fold_back_into_the_picture():
    lens = Camera.from_matrix(COLOR.matrix, 160, 90, (0, 0, 0, 0, -0.5))
    points = np.array([[0.4, 0, 1], [1.1, 0, 1]])
    assert 0 < lens.project(points)[1, 0] < 160
    assert np.isnan(PlacedCamera(lens).pixels_of(points)[:, 0]).tolist() == [False, True]


def test_registered_labels_stay_as_they_are():
    labels = np.random.default_rng(0).integers(-1, 20, WALL.shape, np.int8)
    np.testing.assert_array_equal(to_color(labels, WALL, DEPTH, PlacedCamera(DEPTH)), labels)
    nobody = to_color(np.full_like(labels, -1), WALL, DEPTH, PlacedCamera(COLOR))
    assert nobody.shape == (90, 160) and (nobody == -1).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_mask_is_what_the_colour_cameras_own_rays_hit(seed):
    rng = np.random.default_rng(seed)
    turn = matrix_about(seed % 3, rng.uniform(-5, 5))
    view = PlacedCamera(COLOR, rigid.compose(turn, rng.uniform(-0.1, 0.1, 3)))
    labels, depth = np.full(WALL.shape, -1, np.int8), WALL.copy()
    labels[10:40, 20:40], depth[10:40, 20:40] = 3, 2000
    rays, origin = COLOR.rays(COLOR.pixel_grid()) @ turn.T, view.pose[:3, 3]
    hits = DEPTH.project(origin + rays * (2 - origin[2]) / rays[..., 2:])
    inside = np.minimum(hits - (19.5, 9.5), (39.5, 39.5) - hits).min(axis=-1)
    found = to_color(labels, depth, DEPTH, view)
    assert (found[inside > 0.3] == 3).all() and (found[inside < -0.3] == -1).all()


def test_a_nearer_thing_hides_a_person_from_the_colour_camera():
    labels, depth = np.full(WALL.shape, -1, np.int8), WALL.copy()
    labels[:, 20:40], depth[:, 20:40] = 0, 2000
    depth[:, 40:44] = 1000  # beside them in depth, but 5 pixels further left from the right
    found = to_color(labels, depth, DEPTH, PlacedCamera(DEPTH, TO_THE_RIGHT))
    assert (found[24] == 0).nonzero()[0].tolist() == [*range(15, 30), 34]
