"""Which shards of examples each round of a fit takes, and where they come from.

The rounds are fixed in advance, so no result depends on when or where a shard is rendered.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bonecast.system.files import read_arrays
from bonecast.train.backend import Backend, Job, Seed

FIX = "delete it and train again"
_SHARDS_A_ROUND = 32  # more mix the examples better, and take more memory
_ROUNDS_AHEAD = 4  # more keep a larger cluster busy, and take more of its memory
_MOST_HELD_OUT = 17  # otherwise a fiftieth
_FIRST_SHARE = 0.1  # of a growing window

Shards = dict[int, Any]
"""Named tuples of examples, by their shards' numbers."""


class ShardLoader(Protocol):
    rounds: list[Sequence[int]]  # the numbers of each one's shards
    held_out: range  # those that no round takes
    is_sliding: bool  # whether a shard that has left the rounds never returns

    def load(self, groups: Sequence[Sequence[int]]) -> Generator[Shards, None, None]:
        """Each of `groups` in turn. They are `[held_out]`, or the rounds from some point on."""


class StoredShards:
    """Passes over files of one `kind` of examples, each in a new order."""

    is_sliding = False

    def __init__(self, paths: list[Path], kind: Callable[..., Any], epochs: int, seed: int) -> None:
        self._paths, self._kind = paths, kind
        self.held_out, fitted, rounds = _divided(len(paths))
        rng = np.random.default_rng(seed)
        self.rounds: list[Sequence[int]] = [
            numbers.tolist()
            for _ in range(epochs)
            for numbers in np.array_split(len(self.held_out) + rng.permutation(fitted), rounds)
        ]

    def load(self, groups: Sequence[Sequence[int]]) -> Generator[Shards, None, None]:
        for group in groups:
            yield {n: self._kind(**read_arrays(self._paths[n], fix=FIX)) for n in group}


class FreshShards:
    """Rounds that slide over new shards, which are rendered during the fit and never stored.

    Args:
        key: With a shard's number, the seed for the `job`.
        rounds: From `sliding_rounds` or `growing_rounds`. The shards before them are held out.
    """

    is_sliding = True

    def __init__(self, backend: Backend, job: Job[Any], key: Seed, rounds: Sequence[range]) -> None:
        self._backend, self._job, self._key = backend, job, key
        self.held_out, self.rounds = range(rounds[0].start), list[Sequence[int]](rounds)
        strides = [later.stop - earlier.stop for earlier, later in pairwise(rounds)]
        self._ahead = _ROUNDS_AHEAD * max([1, *strides] if strides else [len(rounds[0])])

    def load(self, groups: Sequence[Sequence[int]]) -> Generator[Shards, None, None]:
        seeds = [(*self._key, n) for n in sorted({n for group in groups for n in group})]
        waiting, shards = deque(groups), {}
        with closing(self._backend.render(self._job, seeds, self._ahead)) as rendered:
            for seed, examples in rendered:
                shards[seed[-1]] = examples
                while waiting and shards.keys() >= set(waiting[0]):
                    group = waiting.popleft()
                    shards = {n: shard for n, shard in shards.items() if n >= group[0]}
                    yield {n: shards[n] for n in group}


def sliding_rounds(count: int, epochs: int, passes: int) -> list[range]:
    """A fit as long as `epochs` over `count` stored shards, in which `passes` take each shard."""
    held_out, fitted, rounds = _divided(count)
    width, passes = -(-fitted // rounds), min(passes, epochs)
    starts = (len(held_out) + n * width // passes for n in range(epochs * rounds))
    return [range(start, start + width) for start in starts]


def growing_rounds(count: int, epochs: int, window: int) -> list[range]:
    """A fit as long as `epochs` over `count` shards, whose rounds take the latest `window`.

    The first rounds are narrower, so that the fit starts early and keeps pace with the rendering.
    """
    first = len(_divided(count)[0])
    rounds, end = [], first + max(min(window, count - first) * _FIRST_SHARE, 1)
    while end <= count:
        rounds.append(range(max(int(end) - window, first), int(end)))
        end += len(rounds[-1]) / epochs
    return rounds


def _divided(count: int) -> tuple[range, int, int]:
    """The shards to hold out, how many are left, and the rounds that those fill."""
    held_out = range(min(count // 50 + 1, _MOST_HELD_OUT))
    fitted = count - len(held_out)
    return held_out, fitted, -(-fitted // _SHARDS_A_ROUND)
