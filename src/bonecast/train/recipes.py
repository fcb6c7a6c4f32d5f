"""How much to train."""

from dataclasses import dataclass

from bonecast.train.grower import Growth


@dataclass(frozen=True)
class Recipe:
    """Args:
    shard_scenes: Scenes in each shard.
    scout_shards: For a throwaway tree that finds the background worth learning.
    trees: Each costs tracking time and model size.
    tree_shards: Fresh ones for each tree, all in memory at once.
    example_shards: For the assembler, kept on disk.
    epochs: The assembler's passes over its examples.
    """

    shard_scenes: int
    scout_shards: int
    trees: int
    tree_shards: int
    growth: Growth
    example_shards: int
    epochs: int


PRESETS = {
    "full": Recipe(250, 16, 2, 220, Growth(28, 200, 192), 640, 12),
    "smoke": Recipe(100, 3, 2, 16, Growth(18, 60, 64), 30, 6),
}
