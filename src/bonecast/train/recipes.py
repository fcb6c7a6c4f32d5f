"""How much to train, and what a stored recipe says of the ancestors nested under its `from`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bonecast.detection.config import RefinerConfig
from bonecast.train.forest.grower import Growth
from bonecast.train.synth.mountings import Setup


@dataclass(frozen=True)
class Recipe:
    """Args:
    shard_scenes: Scenes in each shard.
    scout_shards: For a throwaway tree that finds the background worth learning.
    trees: Each costs tracking time and model size.
    tree_shards: Fresh ones for each tree, all in memory at once.
    example_shards: For the refiner, kept on disk.
    epochs: The refiner's passes over its examples.
    design: The refiner's size, which costs tracking time.
    follower_shards, follower_epochs: The same as for the refiner.
    setup: A camera and mounting for two scenes in five, which otherwise have any.
    batch: Examples in each step of a fit.
    window_shards: If given, fresh rounds grow to this size, and the shards above are all there are.
    """

    shard_scenes: int
    scout_shards: int
    trees: int
    tree_shards: int
    growth: Growth
    example_shards: int
    epochs: int
    design: RefinerConfig
    follower_shards: int
    follower_epochs: int
    setup: Setup | None = None
    batch: int = 256
    window_shards: int | None = None


_FULL = RefinerConfig(96, (1, 1, 1, 2, 3), (0.055, 0.045, 0.036, 0.04, 0.03), 3)
_SMALL = RefinerConfig(32, (1, 1, 1), (0.05, 0.04, 0.033), 2)
PRESETS = {
    "shipped": Recipe(250, 16, 2, 220, Growth(28, 200, 192), 3800, 44, _FULL, 1160, 18),
    "full": Recipe(250, 16, 2, 220, Growth(28, 200, 192), 840, 9, _FULL, 200, 28),
    "smoke": Recipe(100, 3, 2, 16, Growth(18, 60, 64), 30, 4, _SMALL, 10, 4),
}


LENGTH_SETTINGS = {
    "refiner": ("example_shards", "epochs"),
    "follower": ("follower_shards", "follower_epochs"),
    "dense": ("dense_shards", "dense_epochs"),
}
"""The shards of each network's fit, and the passes over them."""


def generation(recipe: dict[str, Any]) -> int:
    """How many models came before the one with this recipe."""
    return len(list(_steps(recipe))) - 1


def learning_rate_share(recipe: dict[str, Any], network: str) -> float:
    """Of the full rate, for this recipe's fit. A brief fit at that rate would undo a long one.

    It falls with the square root of the fit's length over that of the earlier ones. New trees
    change what the refiner reads, so it then has the full rate.
    """
    if network == "refiner" and "trees" in recipe:
        return 1.0
    own, *earlier = (
        math.prod(step.get(name, 0) for name in ("shard_scenes", *LENGTH_SETTINGS[network]))
        for step in _steps(recipe)
    )
    return math.sqrt(own / max(sum(earlier), own))


def _steps(recipe: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield recipe
    if "from" in recipe:
        yield from _steps(recipe["from"])
