"""Trees of depth-difference features (Shotton et al. 2011), and the walk from pixels to leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.working_image import FOCAL
from bonecast.jit import inline, int8, int32, kernel
from bonecast.jit.memory import prefetch
from bonecast.scene.skeleton import BACKGROUND, JOINT_COUNT, PART_COUNT

CLAMP = 600
"""Probes read at most this many millimetres nearer or farther than their pixel."""

MIN_DEPTH, MAX_DEPTH = 250, 8500
"""The forest reads pixels between these depths in millimetres."""

_SCALE_BITS = 16
_HALF_PIXEL = 1 << (_SCALE_BITS - 1)
_SCALE_AT_ONE_MILLIMETRE = int(FOCAL * 10) << _SCALE_BITS


@inline
def probe_scale(depth: int) -> int:
    """Pixels per centimetre at `depth`, in fixed point."""
    return _SCALE_AT_ONE_MILLIMETRE // depth


@inline
def probe_index(width: int, height: int, x: int, y: int, scale: int, right: int, down: int) -> int:
    """Where in the flattened image a probe `right` and `down` centimetres from a pixel lands.

    Every step is narrowed to 32 bits, so that twice as many fit in a vector.
    """
    column = int32(x + (int32(right * scale + _HALF_PIXEL) >> _SCALE_BITS))
    row = int32(y + (int32(down * scale + _HALF_PIXEL) >> _SCALE_BITS))
    column = min(max(column, int32(0)), int32(width - 1))
    row = min(max(row, int32(0)), int32(height - 1))
    return int32(row * width + column)


@inline
def feature(depth: int, u: int, v: int) -> int:
    """The difference between two probes' readings around a pixel at `depth`."""
    nearest, farthest = int32(depth - CLAMP), int32(depth + CLAMP)
    return int32(min(max(int32(u), nearest), farthest) - min(max(int32(v), nearest), farthest))


# A leaf is a row of bytes. Probabilities and weights are in 255ths. Offsets run from the pixel's
# point to a joint, in centimetres plus OFFSET_ZERO.
LEAF_PARTS, LEAF_VOTES = 4, 6
PARTS_AT = 0  # the likeliest body parts
PROBABILITIES_AT = PARTS_AT + LEAF_PARTS  # theirs; what is left of 255 is background
FOREGROUND_AT = PROBABILITIES_AT + LEAF_PARTS  # their sum
VOTES_AT = FOREGROUND_AT + 1  # votes, the first for the chest and the rest strongest first
VOTE_JOINT, VOTE_WEIGHT, VOTE_OFFSET, VOTE_SIZE = 0, 1, 2, 5
LEAF_SIZE = VOTES_AT + LEAF_VOTES * VOTE_SIZE
OFFSET_ZERO = 128
METRES = ((np.arange(256) - OFFSET_ZERO) / 100).astype(np.float32)  # for each offset

FIRST_NODE, FIRST_LEAF = range(2)  # the columns of `Forest.roots`

_BATCH = 512
THRESHOLD_BITS = 11
MAX_NODES = 1 << (31 - THRESHOLD_BITS)


class Tree(NamedTuple):
    """One tree as it is stored, with nodes in breadth-first order.

    The k-th split's children are nodes 2k + 1 and 2k + 2. A pixel goes to the second when
    probe u minus probe v exceeds the threshold.
    """

    is_split: np.ndarray  # (nodes,) bool
    probes: np.ndarray  # (splits, 4) int8: ux, uy, vx, vy in centimetres
    thresholds: np.ndarray  # (splits,) int16 millimetres
    leaves: np.ndarray  # (splits + 1, LEAF_SIZE) uint8

    def is_sound(self) -> bool:
        """Whether every walk ends in a leaf, and every leaf names real parts and joints."""
        splits = self.thresholds.size
        wanted = (
            ("bool", (2 * splits + 1,)),
            ("int8", (splits, 4)),
            ("int16", (splits,)),
            ("uint8", (splits + 1, LEAF_SIZE)),
        )
        return bool(
            tuple((array.dtype, array.shape) for array in self) == wanted
            and self.is_split.sum() == splits
            and len(self.is_split) < MAX_NODES
            and (np.flatnonzero(self.is_split) <= 2 * np.arange(splits)).all()
            and self.leaves[:, PARTS_AT:PROBABILITIES_AT].max() < PART_COUNT
            and self.leaves[:, VOTES_AT + VOTE_JOINT :: VOTE_SIZE].max() < JOINT_COUNT
        )


class Forest(NamedTuple):
    """Trees laid out for walking.

    A node is 8 bytes: four of probes, then the threshold in the low 11 bits of a signed number
    whose other bits are the first child, or ~leaf. Both count from the tree's own first. A leaf has
    its foreground in place of a threshold, so that a pixel can be dropped without reading it.
    """

    nodes: np.ndarray  # (nodes,) int64
    roots: np.ndarray  # (trees, 2): each tree's first node and first leaf
    leaves: np.ndarray  # (leaves, LEAF_SIZE) uint8, tree after tree

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Forest":
        nodes = []
        for tree in trees:
            words = np.zeros((len(tree.is_split), 2), dtype="<i4")
            children = 1 + 2 * np.arange(len(tree.thresholds))
            thresholds = tree.thresholds.astype(int) % (1 << THRESHOLD_BITS)
            words[tree.is_split, 0] = np.ascontiguousarray(tree.probes).view("<i4")[:, 0]
            words[tree.is_split, 1] = children << THRESHOLD_BITS | thresholds
            own = ~np.arange(len(tree.leaves)) << THRESHOLD_BITS
            words[~tree.is_split, 1] = own | tree.leaves[:, FOREGROUND_AT]
            nodes.append(words.view("<i8")[:, 0])
        sizes = [(0, 0)] + [(len(tree.is_split), len(tree.leaves)) for tree in trees[:-1]]
        leaves = np.concatenate([tree.leaves for tree in trees])
        return cls(np.concatenate(nodes), np.cumsum(sizes, axis=0), leaves)


@kernel
def walk(nodes: np.ndarray, root: np.ndarray, image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The leaf that each of `pixels` (column, row) reaches in one tree."""
    leaves = descend(nodes, root, image, pixels)
    for n in range(len(leaves)):
        leaves[n] = leaf_of(root, leaves[n])
    return leaves


@inline
def leaf_of(root: np.ndarray, end: int) -> int:
    """The row of `Forest.leaves` for one of the results of `descend`."""
    return root[FIRST_LEAF] + ~(end >> THRESHOLD_BITS)


@kernel
def descend(
    nodes: np.ndarray, root: np.ndarray, image: np.ndarray, pixels: np.ndarray
) -> np.ndarray:
    """The last four bytes of the node at which each pixel ends.

    A batch of pixels goes down one level at a time. Each step is its own loop without branches,
    so that the arithmetic vectorises and the waits for memory overlap.
    """
    ends = np.empty(len(pixels), dtype=np.int32)
    own_nodes, flat = nodes[root[FIRST_NODE] :], image.reshape(-1)
    height, width = int32(image.shape[0]), int32(image.shape[1])
    state = np.empty((10, _BATCH), dtype=np.int32)
    which, xs, ys, depths, scales = state[0], state[1], state[2], state[3], state[4]
    at, probes, links, us, vs = state[5], state[6], state[7], state[8], state[9]
    waiting, count, arrived = len(pixels), 0, 0
    while waiting + count > 0:
        while count < _BATCH and waiting > 0:
            waiting -= 1
            x, y = pixels[waiting, 0], pixels[waiting, 1]
            which[count], xs[count], ys[count], at[count] = waiting, x, y, 0
            depths[count], scales[count] = image[y, x], probe_scale(image[y, x])
            count += 1
        while True:
            for n in range(count):
                node = own_nodes[np.uint32(at[n])]
                probes[n], links[n] = node, node >> 32
                prefetch(own_nodes, node >> 32 + THRESHOLD_BITS)  # its children
            for n in range(count):
                ux, uy = int8(probes[n]), int8(probes[n] >> 8)
                us[n] = probe_index(width, height, xs[n], ys[n], scales[n], ux, uy)
            for n in range(count):
                vx, vy = int8(probes[n] >> 16), int8(probes[n] >> 24)
                vs[n] = probe_index(width, height, xs[n], ys[n], scales[n], vx, vy)
            for n in range(count):
                us[n], vs[n] = flat[np.uint32(us[n])], flat[np.uint32(vs[n])]
            arrived = 0
            for n in range(count):
                threshold = int32(links[n] << 32 - THRESHOLD_BITS) >> 32 - THRESHOLD_BITS
                second = feature(depths[n], us[n], vs[n]) > threshold
                at[n] = at[n] if links[n] < 0 else (links[n] >> THRESHOLD_BITS) + second
                arrived += links[n] < 0
            if 4 * arrived >= count:  # those in a leaf wait there until a quarter have arrived
                break
        done = np.uint64(0)
        for n in range(count):
            us[done] = n
            done += np.uint64(links[n] < 0)
        for k in range(arrived - 1, -1, -1):  # the batch's last pixel takes each one's place
            slot, count = np.uint32(us[k]), count - 1
            ends[np.uint32(which[slot])] = links[slot]
            for row in range(6):
                state[row, slot] = state[row, np.uint32(count)]
    return ends


@kernel
def part_probabilities(leaves: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """`(pixels, parts)` from the leaves `(pixels, trees)` that the pixels reached."""
    probabilities = np.zeros((len(reached), PART_COUNT), dtype=np.float32)
    share = 1 / (255 * reached.shape[1])
    for pixel in range(len(reached)):
        for leaf in reached[pixel]:
            probabilities[pixel, BACKGROUND] += share * (255 - leaves[leaf, FOREGROUND_AT])
            for rank in range(LEAF_PARTS):
                part = leaves[leaf, PARTS_AT + rank]
                probabilities[pixel, part] += share * leaves[leaf, PROBABILITIES_AT + rank]
    return probabilities
