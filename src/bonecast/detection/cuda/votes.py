"""Read a leaf's votes, for the chest and for the joints alike."""

from typing import Any

import numpy as np

from bonecast.detection.cuda.block import on_gpu
from bonecast.detection.cuda.search import FOREGROUND
from bonecast.detection.forest.trees import OFFSET_ZERO, VOTE_OFFSET, VOTE_WEIGHT


@on_gpu
def vote_share(area: float, tree_count: int) -> Any:
    """The square metres in one unit of a vote's weight, for a pixel that is surely a person's."""
    return np.float32(area / (255 * tree_count))


@on_gpu
def read_vote(leaf: np.ndarray, at: int, point: np.ndarray, share: Any) -> tuple[Any, ...]:
    """The x, y, z and weight of the vote at byte `at`, from a sample's x, y, z and foreground."""
    return (
        point[0] + _metres(leaf[at + VOTE_OFFSET]),
        point[1] + _metres(leaf[at + VOTE_OFFSET + 1]),
        point[2] + _metres(leaf[at + VOTE_OFFSET + 2]),
        point[FOREGROUND] * share * np.float32(leaf[at + VOTE_WEIGHT]),
    )


@on_gpu
def _metres(offset: int) -> Any:
    """Division gives the very bits of `trees.METRES`, which multiplying by 0.01 does not."""
    return (np.float32(offset) - np.float32(OFFSET_ZERO)) / np.float32(100)
