"""A worker in data-parallel tree growing: it holds some shards, and knows each pixel's node.

Whether a pixel takes part in a node's choice depends only on the seed, its shard, its place in
that shard and the node. Answers are integers, so they add up to the same however the shards are
divided.
"""

from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.trees import CLAMP, feature, probe_index, probe_scale
from bonecast.jit import kernel
from bonecast.scene.skeleton import BACKGROUND, PART_COUNT
from bonecast.train.forest.shards import Shard
from bonecast.train.forest.splitting import THRESHOLDS

_BINS = np.searchsorted(THRESHOLDS, np.arange(-2 * CLAMP, 2 * CLAMP + 1)).astype(np.uint8)
CERTAIN = 1 << 32
"""A probability of 1, in the fixed point of all `chances`."""


class Responses(NamedTuple):
    nodes: np.ndarray  # (pixels,)
    parts: np.ndarray  # (pixels,)
    bins: np.ndarray  # (pixels, features): how many thresholds each feature exceeds


class Level(NamedTuple):
    """The splits of one level. Their children are the next unused nodes, in pairs."""

    nodes: np.ndarray
    probes: np.ndarray  # (splits, 4): ux, uy, vx, vy in centimetres
    thresholds: np.ndarray


class Worker:
    """Maps the pixels of its shards to rows for the grower's queries.

    Args:
        shards: By their number among all the tree's shards.
        seed: The tree's seed.
    """

    def __init__(self, shards: dict[int, Shard], seed: int) -> None:
        self._shards = shards
        self._seed = seed
        self._nodes = {n: np.zeros(len(shard.parts), np.int32) for n, shard in shards.items()}
        self._node_count = 1

    def count_parts(self, first: int, count: int) -> np.ndarray:
        """Pixels of each part `(count, parts)` in the nodes from `first` on."""
        counts = np.zeros((count, PART_COUNT), dtype=np.int64)
        for number, shard in self._shards.items():
            _add_counts(counts, first, self._nodes[number], shard.parts)
        return counts

    def respond(
        self,
        nodes: np.ndarray,
        chances: np.ndarray,
        windows: np.ndarray,
        pool: np.ndarray,
        width: int,
    ) -> Responses:
        """Feature bins for a sample of the pixels in `nodes`.

        A node's pixels take part with its entry of `chances`, out of `CERTAIN`. Its features are
        the `width` columns of `pool` `(4, features)` that start at its entry of `windows`.
        """
        chances, windows = self._scatter(nodes, chances), self._scatter(nodes, windows)
        draws = {number: self._draw(number, chances) for number in self._shards}
        total = sum(len(drawn) for drawn in draws.values())
        answer = Responses(
            np.empty(total, np.int32), np.empty(total, np.uint8), np.empty((total, width), np.uint8)
        )
        start = 0
        for number, drawn in draws.items():
            shard, rows = self._shards[number], slice(start, start + len(drawn))
            answer.nodes[rows], answer.parts[rows] = self._nodes[number][drawn], shard.parts[drawn]
            starts = np.searchsorted(drawn, shard.starts)
            own = windows[answer.nodes[rows]]
            pixels = shard.pixels[drawn]
            _fill_bins(answer.bins[rows], shard.depths, shard.images, starts, pixels, own, pool)
            start += len(drawn)
        return answer

    def descend(self, level: Level) -> None:
        """Send pixels one level down. A node that does not split keeps its pixels."""
        firsts = self._node_count + 2 * np.arange(len(level.nodes), dtype=np.int32)
        splits = [self._scatter(level.nodes, v) for v in (firsts, level.probes, level.thresholds)]
        for number, shard in self._shards.items():
            samples = shard.depths, shard.images, shard.starts, shard.pixels
            _descend(self._nodes[number], *samples, *splits)
        self._node_count += 2 * len(level.nodes)

    def sample_offsets(self, nodes: np.ndarray, chances: np.ndarray) -> list[np.ndarray]:
        """Some people's pixels in `nodes`: their nodes, shards, and centimetres to each joint."""
        chances, rows = self._scatter(nodes, chances), []
        for number, shard in self._shards.items():
            drawn = self._draw(number, chances)
            drawn = drawn[shard.parts[drawn] != BACKGROUND]
            to_joints = shard.joints[shard.people[drawn]] - shard.points[drawn, None]
            offsets = to_joints.clip(-127, 127).astype(np.int8)
            rows.append((self._nodes[number][drawn], np.full_like(drawn, number, "i4"), offsets))
        return [np.concatenate(column) for column in zip(*rows, strict=True)]

    def _scatter(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A row for every node so far: `values` for `nodes`, and zeros for the rest."""
        scattered = np.zeros((self._node_count, *values.shape[1:]), values.dtype)
        scattered[nodes] = values
        return scattered

    def _draw(self, number: int, chances: np.ndarray) -> np.ndarray:
        key = np.random.SeedSequence((self._seed, number)).generate_state(1, np.uint64)[0]
        return _keyed_draw(key, self._nodes[number], chances)


@kernel
def _keyed_draw(key: np.uint64, nodes: np.ndarray, chances: np.ndarray) -> np.ndarray:
    drawn, count = np.empty(len(nodes) + 1, dtype=np.int64), 0
    for pixel in range(len(nodes)):
        bits = key + np.uint64(pixel << 32 | nodes[pixel]) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)  # SplitMix64's mixer
        bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        drawn[count] = pixel
        count += np.int64(bits >> np.uint64(32)) < chances[nodes[pixel]]
    return drawn[:count].copy()


@kernel
def _add_counts(counts: np.ndarray, first: int, nodes: np.ndarray, parts: np.ndarray) -> None:
    for pixel in range(len(nodes)):
        if nodes[pixel] >= first:
            counts[nodes[pixel] - first, parts[pixel]] += 1


@kernel
def _fill_bins(
    bins: np.ndarray,
    depths: np.ndarray,
    images: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    windows: np.ndarray,
    pool: np.ndarray,
) -> None:
    count = bins.shape[1]
    places, readings = np.empty(count, dtype=np.uint32), np.empty((2, count), dtype=np.int32)
    for scene in range(len(images)):
        offset, height, width = images[scene]
        image = depths[offset : offset + height * width]
        for pixel in range(starts[scene], starts[scene + 1]):
            x, y, window = pixels[pixel, 0], pixels[pixel, 1], windows[pixel]
            depth = image[y * width + x]
            scale = probe_scale(depth)
            for which in range(2):
                rights = pool[2 * which, window : window + count]
                downs = pool[2 * which + 1, window : window + count]
                for n in range(count):
                    places[n] = probe_index(width, height, x, y, scale, rights[n], downs[n])
                for n in range(count):
                    readings[which, n] = image[places[n]]
            for n in range(count):
                places[n] = feature(depth, readings[0, n], readings[1, n]) + 2 * CLAMP
            for n in range(count):
                bins[pixel, n] = _BINS[places[n]]


@kernel
def _descend(
    nodes: np.ndarray,
    depths: np.ndarray,
    images: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    children: np.ndarray,
    probes: np.ndarray,
    thresholds: np.ndarray,
) -> None:
    for scene in range(len(images)):
        offset, height, width = images[scene]
        image = depths[offset : offset + height * width]
        for pixel in range(starts[scene], starts[scene + 1]):
            node, x, y = nodes[pixel], pixels[pixel, 0], pixels[pixel, 1]
            if children[node]:
                depth = image[y * width + x]
                scale = probe_scale(depth)
                u = image[probe_index(width, height, x, y, scale, probes[node, 0], probes[node, 1])]
                v = image[probe_index(width, height, x, y, scale, probes[node, 2], probes[node, 3])]
                nodes[pixel] = children[node] + (feature(depth, u, v) > thresholds[node])
