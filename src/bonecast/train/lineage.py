"""What a model's recipe says of its ancestors, whose recipes nest under `from`."""

import math
from collections.abc import Iterator
from typing import Any

LENGTH_SETTINGS = {
    "refiner": ("example_shards", "epochs"),
    "follower": ("follower_shards", "follower_epochs"),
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
