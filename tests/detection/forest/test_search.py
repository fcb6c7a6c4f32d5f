import numpy as np
import pytest

from bonecast.detection.forest import search, trees
from bonecast.detection.forest.search import BODY_REACH, CHANGE, CHANGE_SHARE, Known, unexplained
from bonecast.detection.forest.working_image import FOCAL
from bonecast.detection.presets import PRESETS
from tests.helpers.random_models import random_tree

CENTRE = (70.0, 40.0)
PIXELS = np.argwhere(np.ones((140, 80))).astype(np.int32)


def test_the_kernel_matches_a_plain_reference():
    rng = np.random.default_rng(0)
    image, earlier = rng.integers(3900, 4100, (2, 80, 140), np.uint16)
    trunks = np.array([[1.5, 0.0, 3.6], [-2.0, 0.5, 4.2]])
    now, before = (each[PIXELS[:, 1], PIXELS[:, 0]].astype(float) for each in (image, earlier))
    points = np.column_stack([(PIXELS - CENTRE) / FOCAL, np.ones(len(now))]) * now[:, None] / 1000
    is_near = (np.linalg.norm(points[:, None] - trunks, axis=2) < BODY_REACH).any(axis=1)
    has_changed = np.abs(now - before) > CHANGE + CHANGE_SHARE * now
    assert (is_near & ~has_changed).any() and 0.3 < (is_near | has_changed).mean() < 0.8
    kept = unexplained(PIXELS, image, CENTRE, Known(earlier, trunks))
    np.testing.assert_array_equal(kept, PIXELS[is_near | has_changed])


def test_another_cameras_image_explains_nothing():
    image, earlier = np.ones((80, 140), np.uint16), np.ones((8, 14), np.uint16)
    assert len(unexplained(PIXELS, image, CENTRE, Known(earlier, np.zeros((0, 3))))) == len(PIXELS)


@pytest.mark.parametrize("preset", PRESETS.values())
@pytest.mark.parametrize("metres", [0.8, 2, 5])
def test_samples_are_evenly_spaced_in_metres(metres, preset):
    sampling = search.Sampling.every(*preset.spacings)
    wall = np.full((192, 256), 1000 * metres, dtype=np.uint16)
    area = wall.size * (metres / FOCAL) ** 2
    coarse = search.coarse_pixels(wall, 6000, sampling.coarse)
    fine = search.fine_pixels(wall, coarse, sampling.fine)
    assert len(coarse) == pytest.approx(area / preset.spacings[0] ** 2, rel=0.2)
    assert len(fine) == pytest.approx(area / sampling.area, rel=0.05, abs=24)
    assert len(np.unique(fine, axis=0)) == len(fine)


def test_the_fine_pass_stays_near_the_hits():
    image = np.full((100, 150), 4000, dtype=np.uint16)
    image[:, :70] = 2000
    fine = search.fine_pixels(image, np.array([[65, 50]], dtype=np.int32), search.DENSE.fine)
    assert len(fine) > 20 and fine[:, 0].max() < 70
    assert np.abs(fine - (65, 50)).max() <= 15 + search.TILE
    assert search.coarse_pixels(image, 3000, search.DENSE.coarse)[:, 0].max() < 70


def test_classifying_keeps_the_pixels_that_pass_every_gate():
    rng = np.random.default_rng(0)
    forest = trees.Forest.of([random_tree(rng) for _ in range(3)])
    image = rng.integers(500, 4000, (40, 50), dtype=np.uint16)
    pixels = np.argwhere(image)[:, ::-1].astype(np.int32, order="C")
    reached = np.stack([trees.walk(forest.nodes, root, image, pixels) for root in forest.roots], 1)
    means = np.cumsum(forest.leaves[reached, trees.FOREGROUND_AT], axis=1) / [255, 510, 765]
    passed = (means >= (0.41, 0.503, 0.503)).all(axis=1)
    gates = search.Gates(0.41, 0.503)
    kept = search.Samples(*search.classify(forest, image, (20.0, 10.0), gates, pixels))
    assert 0.1 < passed.mean() < 0.9
    np.testing.assert_array_equal(kept.pixels, pixels[passed])
    np.testing.assert_array_equal(kept.reached, reached[passed])
    np.testing.assert_allclose(kept.foreground, means[passed, -1], rtol=1e-6)
    z = image.reshape(-1, 1)[passed] / 1000
    points = np.hstack([(pixels[passed] - (20, 10)) * z / FOCAL, z])
    np.testing.assert_allclose(kept.points, points, atol=1e-5)
