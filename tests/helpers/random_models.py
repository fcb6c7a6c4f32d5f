"""Trees and networks with random weights."""

import numpy as np

from bonecast.detection.config import RefinerConfig
from bonecast.detection.forest import trees
from bonecast.detection.refiner import Refiner
from bonecast.scene.skeleton import JOINT_COUNT, PART_COUNT

SMALL_CONFIG = RefinerConfig(32, (1, 2), (0.05, 0.03), 1)


def random_tree(rng, splits=300):
    is_split = np.zeros(2 * splits + 1, dtype=bool)
    node = -1
    for k in range(splits):  # full at the top; each split is a child of an earlier one
        node = min(node + 1 + (k > 40 and rng.random() < 0.3), 2 * k)
        is_split[node] = True
    leaves = rng.integers(256, size=(splits + 1, trees.LEAF_SIZE), dtype=np.uint8)
    likeliest = leaves[:, : trees.PROBABILITIES_AT]
    likeliest[:] = 1 + likeliest % (PART_COUNT - 1)
    probabilities = leaves[:, trees.PROBABILITIES_AT : trees.FOREGROUND_AT]
    probabilities //= trees.LEAF_PARTS
    leaves[:, trees.FOREGROUND_AT] = probabilities.sum(axis=1)
    leaves[:, trees.VOTES_AT :: trees.VOTE_SIZE] %= JOINT_COUNT
    probes = rng.normal(0, 15, (splits, 4)).astype(np.int8)
    return trees.Tree(is_split, probes, rng.integers(-200, 201, splits, dtype=np.int16), leaves)


def random_refiner(spread=0.1):
    rng, shapes = np.random.default_rng(0), SMALL_CONFIG.layer_shapes()
    layers = {name: rng.normal(0, spread, shape).astype("e") for name, shape in shapes.items()}
    return Refiner(SMALL_CONFIG, layers)
