"""What a glance takes for new."""

import numpy as np
import pytest

from bonecast import Camera, DepthFrame, Tracker, open_depth
from bonecast.detection.forest.working_image import resampler_for, unresampled
from bonecast.detection.measurements import NOBODY
from bonecast.tracking.glances import Background
from bonecast.tracking.view import measurements_from
from tests.helpers.demo_clip import DEMO

CAMERA = Camera(width=320, height=240, fx=280, fy=280, cx=160, cy=120)


def image(*boxes):
    """A wall at 4 m, behind boxes of rows, columns and millimetres."""
    depth = np.full((240, 320), 4000, np.uint16)
    for rows, columns, millimetres in boxes:
        depth[slice(*rows), slice(*columns)] = millimetres
    return unresampled(depth, resampler_for(CAMERA))


def known(*images, people=NOBODY):
    background = Background()
    for each in images:
        background.glance(each, people)
        background.learn()
    return background


@pytest.mark.parametrize("seed", range(5))
def test_a_newcomer_has_about_its_own_area_until_it_is_learned(seed):
    rng = np.random.default_rng(seed)
    (top, left), (height, width) = rng.integers(10, 120, 2), rng.integers(50, 100, 2)
    metres, background = rng.uniform(1, 3), known(image())
    box = image(((top, top + height), (left, left + width), 1000 * metres))
    for _ in range(2):
        area = background.glance(box, NOBODY)
        assert area == pytest.approx(height * width * (metres / 280) ** 2, rel=0.25)
    background.learn()
    assert background.glance(box, NOBODY) == background.glance(image(), NOBODY) == 0


def test_holes_that_come_and_go_are_nothing_new():
    assert known(image(), image(((50, 150), (50, 150), 0))).glance(image(), NOBODY) == 0


def test_what_lies_on_a_skeleton_is_neither_new_nor_background():
    pole, pose = image(((60, 180), (150, 170), 2000)), np.zeros((20, 3))
    pose[:, 1], pose[:, 2] = np.linspace(-0.5, 0.5, 20), 2.05
    person, background = measurements_from(pose, 1, 1, 5), known(image())
    assert background.glance(pole, person) == 0
    background.learn()
    assert background.glance(pole, NOBODY) > 0.1


def test_a_calm_video_is_seldom_searched():
    tracker, frame, stages = Tracker(), next(iter(open_depth(DEMO))), []
    for n in range(180):
        stages = [] if n == 60 else stages
        scene = tracker.update(
            DepthFrame(frame.depth, frame.camera, time=n / 30), lap=stages.append
        )
    assert len(scene.bodies) == 2 and 4 <= stages.count("fine forest") <= 8
