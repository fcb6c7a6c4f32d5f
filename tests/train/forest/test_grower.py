from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bonecast.detection.forest import trees
from bonecast.train.forest.grower import Grower, Growth
from bonecast.train.forest.queries import ThreadGroup
from bonecast.train.forest.shards import render_shard
from bonecast.train.forest.worker import Worker
from bonecast.train.synth.scenes import SceneMaker
from tests.helpers.puppets import puppet_assets


@pytest.fixture(scope="module")
def shards():
    makers = [SceneMaker(puppet_assets(), (n,), "time-of-flight") for n in range(4)]
    return [render_shard(maker, (n,), 12, None) for n, maker in enumerate(makers)]


def grow(shards, shares, seed=0):
    workers = [Worker({n: shards[n] for n in share}, seed) for share in shares]
    with ThreadPoolExecutor(2) as executor:
        group = ThreadGroup(workers, executor)
        return Grower(group, Growth(12, 40, 24), seed).grow(lambda *_: None)


@pytest.fixture(scope="module")
def tree(shards):
    return grow(shards, [range(4)])


@pytest.mark.parametrize("shares", [[[0], [1, 2, 3]], [[0], [1], [2], [3]], [[3, 0], [2, 1]]])
def test_any_number_of_workers_grow_the_same_tree(shards, tree, shares):
    np.testing.assert_equal(grow(shards, shares), tree)


def test_asking_about_few_nodes_at_a_time_grows_the_same_tree(shards, tree, monkeypatch):
    monkeypatch.setattr(ThreadGroup, "max_query_bytes", 200_000)
    np.testing.assert_equal(grow(shards, [range(4)]), tree)


def test_another_seed_grows_another_tree(shards, tree):
    assert not np.array_equal(grow(shards, [range(4)], seed=1).probes[:9], tree.probes[:9])


def test_tracking_sends_pixels_to_the_leaves_that_learnt_from_them(shards, tree):
    assert tree.is_sound() and len(tree.leaves) > 200
    forest = trees.Forest.of([tree])
    pixels, people = np.zeros((2, len(tree.leaves)))
    for shard in shards:
        for scene, (start, height, width) in enumerate(shard.images):
            image = shard.depths[start:][: height * width].reshape(height, width)
            rows = slice(*shard.starts[scene : scene + 2])
            reached = trees.walk(
                forest.nodes, forest.roots[0], image, shard.pixels[rows].astype("i")
            )
            np.add.at(pixels, reached, 1)
            np.add.at(people, reached, shard.parts[rows] > 0)
    stored = tree.leaves[:, trees.FOREGROUND_AT] / 255
    np.testing.assert_allclose(stored, people / pixels, atol=0.04)
    assert people @ stored / people.sum() > people.sum() / pixels.sum() + 0.1
