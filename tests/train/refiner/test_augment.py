from functools import partial

import numpy as np
import pytest

from bonecast.core.skeleton import JOINTS, mirror_order
from bonecast.forest.trees import Forest
from bonecast.pose import glimpses
from bonecast.pose.view import view_of
from bonecast.train.refiner import crops
from bonecast.train.refiner.augment import random_warps, warped
from bonecast.train.refiner.examples import make_examples
from bonecast.train.synth.scenes import SceneMaker
from tests.helpers.demo_clip import demo_forest_output, demo_image, shipped
from tests.helpers.puppets import puppet_assets


@pytest.fixture(scope="module")
def examples():
    maker = SceneMaker(puppet_assets(), (0,), staged=True)
    return make_examples(maker, (0,), 20, Forest.of(shipped().trees))


def seen_from_the_true_joints(examples, warp):
    people = np.flatnonzero(examples.score * examples.is_best == 1)
    assert len(people) > 15
    warps = np.tile(np.float32(warp), (len(people), 1, 1))
    batch = warped(examples, people, warps)
    rows = np.arange(len(people))
    inputs = crops.CropInputs(batch.crop, warps, batch.summary, batch.modes)
    return batch, inputs.glimpses(rows, batch.joints, 0.04)


def test_a_crop_reads_as_the_image_that_it_came_from():
    found = demo_forest_output()
    read = partial(glimpses.read_codes, demo_image(), *view_of(found.candidates.chests[0]))
    crop, still = read(crops.PLACES).reshape(crops.ROWS, -1), np.eye(2, dtype=np.float32)
    for aside in np.float32([-0.4, 0.4]) * np.float32(crops.PIXEL):
        np.testing.assert_equal(crops.read_crop(crop, still, crops.PLACES + aside), crop.ravel())


def test_a_limb_in_a_mirror_looks_like_its_twin(examples):
    _, before = seen_from_the_true_joints(examples, [[1, 0], [0, 1]])
    _, after = seen_from_the_true_joints(examples, [[-1, 0], [0, 1]])
    assert np.isclose(after[:, mirror_order(JOINTS)], before, atol=1e-4)[:, 4:].mean() > 0.99
    assert np.isclose(after, before, atol=1e-4)[:, 4:].mean() < 0.7


def test_turned_and_scaled_joints_stay_on_their_person(examples):
    def depths(warp):
        batch, _ = seen_from_the_true_joints(examples, warp)
        rows = zip(batch.crop, batch.joints, batch.summary[:, -1], strict=True)
        codes = [
            crops.read_crop(crop, np.float32(warp), glimpses.glimpse_points(joints, nearness, 0.0))
            for crop, joints, nearness in rows
        ]
        behind = (np.array(codes)[:, :: glimpses.POINTS] - 128.0) * glimpses.CODE_STEP
        return behind - batch.joints[..., 2]

    before, after = depths([[1, 0], [0, 1]]), depths([[1.04, -0.6], [0.6, 1.04]])
    touching = np.abs(before) < 0.2
    assert touching.mean() > 0.7
    assert np.isclose(after, 1.2 * before, atol=0.02)[touching].mean() > 0.9


def test_random_warps_keep_angles_and_half_of_them_mirror():
    warps = random_warps(np.random.default_rng(0), 1000)
    areas = np.linalg.det(warps)
    squares = warps @ warps.swapaxes(1, 2)
    np.testing.assert_allclose(squares, np.abs(areas)[:, None, None] * np.eye(2), atol=1e-5)
    assert 0.45 < np.mean(areas < 0) < 0.55 and 0.7 < np.abs(areas).min() < 0.9
