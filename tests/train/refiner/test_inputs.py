from functools import partial

import numpy as np
import pytest

from bonecast.detection import glimpses
from bonecast.detection.forest.trees import Forest
from bonecast.detection.view import view_of
from bonecast.scene.skeleton import JOINTS, mirror_order
from bonecast.train.refiner.examples import PIXEL, PLACES, make_examples
from bonecast.train.synth.scenes import SceneMaker
from tests.helpers.demo_clip import demo_forest_output, demo_image, shipped
from tests.helpers.puppets import puppet_assets

pytestmark = pytest.mark.training


@pytest.fixture(scope="module")
def examples():
    maker = SceneMaker(puppet_assets(), (0,), staged=True)
    return make_examples(maker, (0,), 20, Forest.of(shipped().trees))


def seen_from_the_true_joints(examples, warp):
    """The people's glimpses, and how far the depth at each joint lies behind it."""
    import torch

    from bonecast.train.refiner.inputs import warped

    people = torch.tensor(np.flatnonzero(examples.score * examples.is_best == 1))
    assert len(people) > 15
    warps = torch.tensor(warp).float().expand(len(examples.score), 2, 2)
    inputs, joints = warped(warps, *map(torch.from_numpy, examples[:4]))
    joints, nearness = joints[people], inputs.summaries[people, -1:]
    codes = inputs.read_codes(people, joints.mT[:, :2] / (1 + joints[..., 2] * nearness)[:, None])
    behind = (codes - glimpses.CHEST_CODE) * glimpses.CODE_STEP - joints[..., 2]
    return inputs.glimpses(people, joints, 0.04, torch.float32).numpy(), behind.numpy()


def test_a_crop_reads_as_the_image_that_it_came_from():
    import torch

    from bonecast.train.refiner.inputs import read_crops

    view = view_of(demo_forest_output().candidates.chests[0])
    crop = torch.tensor(glimpses.read_codes(demo_image(), *view, PLACES))[None]
    read = partial(read_crops, crop, torch.eye(2)[None], torch.tensor([0]))
    for aside in (-0.4 * PIXEL, 0.4 * PIXEL):
        np.testing.assert_array_equal(read(torch.tensor(PLACES)[None] + aside), crop)


def test_a_limb_in_a_mirror_looks_like_its_twin(examples):
    before, _ = seen_from_the_true_joints(examples, [[1, 0], [0, 1]])
    after, _ = seen_from_the_true_joints(examples, [[-1, 0], [0, 1]])
    assert np.isclose(after[:, mirror_order(JOINTS)], before, atol=1e-4)[:, 4:].mean() > 0.99
    assert np.isclose(after, before, atol=1e-4)[:, 4:].mean() < 0.7


def test_turned_and_scaled_joints_stay_on_their_person(examples):
    _, before = seen_from_the_true_joints(examples, [[1, 0], [0, 1]])
    _, after = seen_from_the_true_joints(examples, [[1.04, -0.6], [0.6, 1.04]])
    touching = np.abs(before) < 0.2
    assert touching.mean() > 0.7
    assert np.isclose(after, 1.2 * before, atol=0.02)[touching].mean() > 0.9


def test_random_warps_keep_angles_and_half_of_them_mirror():
    import torch

    from bonecast.train.refiner.inputs import random_warps

    torch.manual_seed(0)
    warps = random_warps(1000, torch.device("cpu")).numpy()
    areas = np.linalg.det(warps)
    squares = warps @ warps.swapaxes(1, 2)
    np.testing.assert_allclose(squares, np.abs(areas)[:, None, None] * np.eye(2), atol=1e-5)
    assert 0.45 < np.mean(areas < 0) < 0.55 and 0.7 < np.abs(areas).min() < 0.9
