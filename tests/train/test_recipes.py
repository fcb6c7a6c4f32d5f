import pytest

from bonecast.train.recipes import generation, learning_rate_share

FIRST = {"shard_scenes": 100, "example_shards": 30, "epochs": 10, "trees": 2}
SECOND = {"shard_scenes": 250, "example_shards": 4, "epochs": 10, "from": FIRST}


def test_a_generation_counts_the_ancestors():
    assert [generation(recipe) for recipe in ({}, SECOND, {"from": SECOND})] == [0, 1, 2]


@pytest.mark.parametrize(("epochs", "share"), [(1, 0.1), (25, 0.5), (100, 1), (900, 1)])
def test_a_fit_shorter_than_all_earlier_ones_learns_more_slowly(epochs, share):
    recipe = {"shard_scenes": 100, "example_shards": 4, "epochs": epochs, "from": SECOND}
    assert learning_rate_share(recipe, "refiner") == pytest.approx(share)


def test_a_first_follower_and_a_refiner_of_new_trees_learn_at_the_full_rate():
    brief = {"example_shards": 1, "epochs": 1, "follower_shards": 1, "follower_epochs": 1}
    recipe = brief | {"shard_scenes": 100, "from": SECOND}
    assert learning_rate_share(recipe, "refiner") < 0.1
    assert learning_rate_share(recipe, "follower") == 1
    assert learning_rate_share(recipe | {"trees": 2}, "refiner") == 1
