import numpy as np
import pytest

from bonecast.core.presets import PRESETS
from bonecast.forest import search, trees
from bonecast.forest.resample import FOCAL
from tests.helpers.random_models import random_tree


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
