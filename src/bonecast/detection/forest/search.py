"""Choose the pixels worth reading, and keep those that belong to people.

Pixels are sampled evenly in metres, so a near person costs no more than a far one. A coarse pass
over the whole frame says where the fine pass should look.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.trees import MAX_DEPTH, MIN_DEPTH, Forest, descend, leaf_of
from bonecast.detection.forest.working_image import FOCAL
from bonecast.detection.presets import PRESETS
from bonecast.jit import inline, int32, int64, kernel

TILE = 8  # pixels a side of the squares in which the fine pass is switched on
REACH, DEPTH_REACH = 150, 200  # millimetres around a coarse hit that the fine pass reads
PERIOD = 32  # pixels a side of the dither pattern


class Gates(NamedTuple):
    """A pixel is dropped as soon as its mean foreground probability falls under these."""

    first: float  # after the first tree
    later: float  # after each of the others


COARSE_GATES, FINE_GATES = Gates(0.25, 0.5), Gates(0.1, 0.3)


class Samples(NamedTuple):
    """Pixels that probably belong to people."""

    pixels: np.ndarray  # (samples, 2) int32: column and row in the working image
    points: np.ndarray  # (samples, 3) float32 metres, in the camera's axes
    reached: np.ndarray  # (samples, trees) int32: rows of `Forest.leaves`
    foreground: np.ndarray  # (samples,) float32: the probability of being on a person


class Sampling(NamedTuple):
    """Ordered-dither patterns. A pixel is sampled if its depth is at least its entry."""

    coarse: np.ndarray  # (PERIOD, PERIOD) uint16 millimetres
    fine: np.ndarray  # likewise
    area: float  # square metres that each fine sample stands for

    @classmethod
    @cache
    def every(cls, coarse: float, fine: float) -> "Sampling":
        """With `coarse` and `fine` metres between samples on a surface."""
        rank = np.zeros((1, 1))
        while len(rank) < PERIOD:
            rank = np.block([[4 * rank, 4 * rank + 2], [4 * rank + 3, 4 * rank + 1]])
        tiles = (1000 * FOCAL * gap * np.sqrt((rank + 0.5) / rank.size) for gap in (coarse, fine))
        coarse_tile, fine_tile = (tile.clip(MIN_DEPTH).astype(np.uint16) for tile in tiles)
        return cls(coarse_tile, fine_tile, fine**2)


DENSE = Sampling.every(*PRESETS["default"].spacings)


@kernel
def coarse_pixels(image: np.ndarray, farthest: int, dither: np.ndarray) -> np.ndarray:
    """`(pixels, 2)` columns and rows of the coarse samples, up to `farthest` millimetres."""
    packed = np.empty(image.size + 1, dtype=np.int32)
    count = np.uint64(0)
    farthest = min(farthest, MAX_DEPTH)
    step = _lattice_step(dither, farthest)
    for row in range(0, image.shape[0], step):
        depths, least = image[row], dither[row % PERIOD]
        for column in range(np.uint64(0), np.uint64(len(depths)), np.uint64(step)):
            packed[count] = row << 16 | column
            depth = depths[column]
            count += np.uint64((depth >= least[column & (PERIOD - 1)]) & (depth <= farthest))
    return _unpack(packed[:count])


@kernel
def fine_pixels(image: np.ndarray, hits: np.ndarray, dither: np.ndarray) -> np.ndarray:
    """`(pixels, 2)`: the fine samples that lie near any of the coarse `hits`."""
    height, width = image.shape
    tiles = (-(-height // TILE), -(-width // TILE))
    nearest, farthest = np.full(tiles, MAX_DEPTH, np.int32), np.zeros(tiles, np.int32)
    for hit in range(len(hits)):
        x, y = hits[hit, 0], hits[hit, 1]
        depth = np.int32(image[y, x])
        reach = int(FOCAL * REACH / depth)
        for down in range(max(y - reach, 0) // TILE, min(y + reach, height - 1) // TILE + 1):
            for across in range(max(x - reach, 0) // TILE, min(x + reach, width - 1) // TILE + 1):
                nearest[down, across] = min(nearest[down, across], depth - DEPTH_REACH)
                farthest[down, across] = max(farthest[down, across], depth + DEPTH_REACH)
    packed = np.empty(image.size + 1, dtype=np.int32)
    count = np.uint64(0)
    for down in range(tiles[0]):
        for across in range(tiles[1]):
            low, high = nearest[down, across], farthest[down, across]
            if low > high:
                continue
            step = np.uint64(_lattice_step(dither, high))
            top, left = np.uint64(down * TILE), np.uint64(across * TILE)
            for row in range(top, np.uint64(min(down * TILE + TILE, height)), step):
                for column in range(left, np.uint64(min(across * TILE + TILE, width)), step):
                    depth = np.int32(image[row, column])
                    least = dither[row % np.uint64(PERIOD), column % np.uint64(PERIOD)]
                    packed[count] = row << 16 | column
                    count += np.uint64((depth >= least) & (depth >= low) & (depth <= high))
    return _unpack(packed[:count])


@inline
def _lattice_step(dither: np.ndarray, farthest: int) -> int:
    """Samples up to `farthest` millimetres lie on a lattice with so many pixels between points."""
    return 4 if farthest < dither[2, 2] else 2 if farthest < dither[1, 1] else 1


@kernel
def _unpack(packed: np.ndarray) -> np.ndarray:
    pixels = np.empty((len(packed), 2), dtype=np.int32)
    for n in range(len(packed)):
        pixels[n, 0], pixels[n, 1] = packed[n] & 0xFFFF, packed[n] >> 16
    return pixels


@kernel
def classify(
    forest: Forest,
    image: np.ndarray,
    centre: tuple[float, float],
    gates: Gates,
    pixels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Walk tree after tree, dropping pixels that fail the `gates`. Gives the fields of `Samples`.

    `centre` is the working image's principal point.
    """
    nodes, roots, _ = forest
    pixels, count = pixels.copy(), len(pixels)
    reached = np.empty((count, len(roots)), dtype=np.int32)
    total = np.zeros(count, dtype=np.int32)
    for tree in range(len(roots)):
        ends = descend(nodes, roots[tree], image, pixels[:count])
        least = 255 * (tree + 1) * (gates.later if tree else gates.first)
        kept = np.uint64(0)
        for n in range(count):
            pixels[kept, 0], pixels[kept, 1] = pixels[n, 0], pixels[n, 1]
            total[kept] = total[n] + (ends[n] & 255)
            for walked in range(tree):
                reached[kept, walked] = reached[n, walked]
            reached[kept, tree] = leaf_of(roots[tree], ends[n])
            kept += np.uint64(total[kept] >= least)
        count = int64(kept)
    points, foreground = np.empty((count, 3), np.float32), np.empty(count, np.float32)
    for n in range(count):
        z = image[pixels[n, 1], pixels[n, 0]] / 1000
        points[n, 0] = (pixels[n, 0] - centre[0]) * z / FOCAL
        points[n, 1] = (pixels[n, 1] - centre[1]) * z / FOCAL
        points[n, 2] = z
        foreground[n] = total[n] / (255 * len(roots))
    return pixels[:count], points, reached[:count], foreground


CHANGE, CHANGE_SHARE = 40, 0.015
"""Millimetres, plus a share of the depth. Higher ignores more noise, and newcomers near a wall."""
BODY_REACH = 1.25
"""Metres from a known person's trunk. Higher takes in outstretched limbs, and costs time."""


class Known(NamedTuple):
    """What a full search has explained."""

    image: np.ndarray  # the working image that it searched
    trunks: np.ndarray  # (people, 3): where people should be now, in the working camera's axes


@kernel
def unexplained(
    pixels: np.ndarray, image: np.ndarray, centre: tuple[float, float], known: Known
) -> np.ndarray:
    """Those of `pixels` `(n, 2)` that differ from `known.image`, or lie near one of its trunks."""
    earlier, trunks = known
    if earlier.shape != image.shape:
        return pixels
    kept, count = np.empty((len(pixels), 2), np.int32), 0
    for n in range(len(pixels)):
        column, row = pixels[n, 0], pixels[n, 1]
        depth = int32(image[row, column])
        is_kept = abs(depth - int32(earlier[row, column])) > CHANGE + CHANGE_SHARE * depth
        z = depth / 1000
        x, y = (column - centre[0]) * z / FOCAL, (row - centre[1]) * z / FOCAL
        for person in range(len(trunks)):
            across, down, away = x - trunks[person, 0], y - trunks[person, 1], z - trunks[person, 2]
            is_kept |= across * across + down * down + away * away < BODY_REACH**2
        kept[count, 0], kept[count, 1] = column, row
        count += is_kept
    return kept[:count]
