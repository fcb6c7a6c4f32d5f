"""The images and proposals that a Scene gives on demand."""

import numpy as np
import pytest

from bonecast import JOINTS, PARTS, DepthFrame, Tracker
from bonecast.detection.forest.working_image import FOCAL
from bonecast.detection.part_maps import Skin, nearest_skin
from bonecast.evaluation.scores import PartScores
from bonecast.sources.labels import read_part_labels
from tests.helpers.demo_clip import DEMO, demo_frame


@pytest.fixture(scope="module")
def scene():
    return Tracker().update(demo_frame()[0])


@pytest.fixture(scope="module")
def true_parts():
    return read_part_labels(DEMO, demo_frame()[0])


def test_the_body_index_outlines_each_person(scene, true_parts):
    found, wanted = scene.body_index >= 0, true_parts > 0
    assert (found & wanted).sum() / (found | wanted).sum() > 0.85
    for number, body in enumerate(scene.bodies):
        column, row = scene.frame.camera.project(body.positions[1]).astype(int)
        assert scene.body_index[row, column] == number


def test_the_part_map_is_mostly_right(scene, true_parts):
    assert (scene.parts == true_parts)[true_parts > 0].mean() > 0.7
    np.testing.assert_array_equal(scene.parts > 0, scene.body_index >= 0)
    likeliest = 1 + scene.part_probabilities[scene.parts > 0, 1:].argmax(axis=1)
    np.testing.assert_array_equal(scene.parts[scene.parts > 0], likeliest)


def test_wrists_and_ankles_are_in_the_map(scene, true_parts):
    scores = PartScores()
    scores.add(scene.part_probabilities, true_parts)
    figures = scores.figures()
    for band in ("wrist", "ankle"):
        shares = [row["accuracy"] for name, row in figures["parts"].items() if band in name]
        assert np.mean(shares) > 0.3


def test_unrefined_skeletons_give_a_map_too(true_parts):
    scene = Tracker(refine=False).update(demo_frame()[0])
    assert (scene.parts == true_parts)[true_parts > 0].mean() > 0.5


def test_skeletons_change_only_the_parts_of_their_own_pixels(scene, true_parts):
    nobody = scene.replace(bodies=[])
    assert not nobody.parts.any() and len(nobody.proposals["neck"]) >= 2
    forest, both = nobody.part_probabilities, scene.part_probabilities
    assert (forest.argmax(axis=2) == true_parts)[true_parts > 0].mean() > 0.4
    np.testing.assert_array_equal(both[..., 0], forest[..., 0])
    np.testing.assert_array_equal(both[scene.parts == 0], forest[scene.parts == 0])


def test_the_images_follow_the_scenes_own_bodies(scene):
    second = scene.replace(bodies=scene.bodies[1:])
    np.testing.assert_array_equal(second.body_index == 0, scene.body_index == 1)


def test_people_leave_no_outline_on_what_is_behind_them(true_parts):
    frame = demo_frame()[0]
    depth = np.where(true_parts > 0, frame.millimetres, np.uint16(7000))
    mask = Tracker().update(DepthFrame(depth, frame.camera)).mask > 0
    assert mask[depth == 7000].sum() == 0 and mask[(depth > 0) & (depth < 7000)].mean() > 0.85


def test_probabilities_add_up_to_one(scene):
    probabilities = scene.part_probabilities
    assert probabilities.shape == (240, 320, len(PARTS)) and probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=2), 1, atol=1e-5)
    assert (probabilities[scene.frame.depth == 0, 0] == 1).all()


def test_proposals_are_ranked_and_lie_on_the_joints(scene):
    assert list(scene.proposals) == list(PARTS[1:])
    assert all((np.diff(rows[:, 3]) <= 0).all() for rows in scene.proposals.values())
    for name in ("neck", "left_knee", "right_shoulder", "left_ankle"):
        for joints in demo_frame()[1]:
            misses = scene.proposals[name][:3, :3] - joints[JOINTS.index(name)]
            assert np.linalg.norm(misses, axis=1).min() < 0.12


def test_the_nearest_skin_is_that_of_a_plain_search():
    rng, faces = np.random.default_rng(0), np.zeros((200, 6), "f")
    image = rng.integers(1980, 2020, (30, 40)).astype(np.uint16)
    faces[:, :3] = rng.uniform((-0.25, -0.2, 1.98), (0.25, 0.2, 2.02), (200, 3))
    faces[:, 5], faces[0], faces[1:9, 5] = -1, np.nan, 1  # one is missing, and eight turn away
    handicaps = rng.uniform(0, 0.02, 200).astype("f")
    labels = np.arange(100, dtype=np.uint8), np.ones(100, np.uint8)
    skin = Skin(faces.reshape(2, 100, 6), handicaps.reshape(2, 100), *labels)
    rows, columns = np.indices(image.shape)
    rays = np.stack([(columns - 20) / FOCAL, (rows - 15) / FOCAL, np.ones(image.shape)], axis=2)
    points = rays * image[..., None] / 1000
    squares = ((points[:, :, None] - faces[:, :3]) ** 2).sum(axis=3) + handicaps**2
    squares[..., 1:9] = np.nan
    found = nearest_skin(image, (20.0, 15.0), skin)
    nearest, least = (flat[: image.size].reshape(image.shape) for flat in found)
    is_near = np.nanmin(squares, axis=2) < 0.045**2
    assert is_near.mean() > 0.9
    np.testing.assert_array_equal(nearest[is_near], np.nanargmin(squares, axis=2)[is_near])
    np.testing.assert_allclose(least[is_near], np.nanmin(squares, axis=2)[is_near], atol=1e-6)
