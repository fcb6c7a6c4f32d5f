import numpy as np
import pytest

from bonecast.detection.forest import trees
from bonecast.detection.forest.trees import CLAMP, probe_scale
from bonecast.detection.forest.working_image import FOCAL, HOLE, with_rim
from bonecast.scene.skeleton import PART_COUNT
from tests.helpers.random_models import random_tree


def plain_walk(tree, image, x, y):
    depth, node = int(image[y, x]), 0
    pixels_per_centimetre = probe_scale.py_func(depth) / 65536
    while tree.is_split[node]:
        split = tree.is_split[:node].sum()
        readings = []
        for probe in tree.probes[split].reshape(2, 2):
            at = np.floor((x, y) + probe * pixels_per_centimetre + 0.5).astype(int)
            column, row = at.clip(0, np.array(image.shape[::-1]) - 1)
            readings.append(np.clip(int(image[row, column]), depth - CLAMP, depth + CLAMP))
        node = 2 * split + 1 + (readings[0] - readings[1] > tree.thresholds[split])
    return (~tree.is_split[:node]).sum()


@pytest.mark.parametrize("seed", range(3))
def test_the_walk_matches_a_plain_one(seed):
    rng = np.random.default_rng(seed)
    image = with_rim((rng.integers(250, 3000, (30, 25)) * (rng.random((30, 25)) < 0.9)).astype("H"))
    pixels = np.argwhere((image > 0) & (image < HOLE))[:, ::-1].astype(np.int32, order="C")
    first, second = random_tree(rng, 20), random_tree(rng)
    forest = trees.Forest.of([first, second])
    reached = trees.walk(forest.nodes, forest.roots[1], image, pixels) - len(first.leaves)
    assert len(pixels) > 512 and len(set(reached)) > 15
    assert reached.tolist() == [plain_walk(second, image, x, y) for x, y in pixels]


@pytest.mark.parametrize("depth", [250, 1000, 8500])
def test_probes_are_a_fixed_length_in_metres(depth):
    assert probe_scale.py_func(depth) / 65536 == pytest.approx(FOCAL * 10 / depth, rel=1e-3)


def test_part_probabilities_are_the_mean_of_the_leaves():
    rng = np.random.default_rng(0)
    leaves, reached = random_tree(rng).leaves, rng.integers(300, size=(40, 3), dtype=np.int32)
    table = np.zeros((len(leaves), PART_COUNT))
    np.add.at(table, (np.arange(len(leaves))[:, None], leaves[:, :4]), leaves[:, 4:8] / 255)
    table[:, 0] = 1 - table.sum(axis=1)
    found = trees.part_probabilities(leaves, reached)
    np.testing.assert_allclose(found, table[reached].mean(axis=1), atol=1e-6)


def test_trees_that_would_lead_a_kernel_astray_are_unsound():
    tree = random_tree(np.random.default_rng(0))
    assert tree.is_sound()
    assert not tree._replace(is_split=tree.is_split[::-1]).is_sound()
    assert not tree._replace(leaves=tree.leaves[:-1]).is_sound()
    assert not tree._replace(probes=tree.probes.astype(int)).is_sound()
    for column in (trees.PARTS_AT, trees.VOTES_AT + trees.VOTE_SIZE):
        leaves = tree.leaves.copy()
        leaves[7, column] = 32
        assert not tree._replace(leaves=leaves).is_sound()
