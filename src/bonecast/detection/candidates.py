"""Find possible people from the votes for the chest, and give each sample its owner."""

from typing import NamedTuple

import numpy as np

from bonecast.detection.forest import trees
from bonecast.detection.forest.search import DENSE, Samples
from bonecast.detection.mean_shift import PADDING, WEIGHT, X, Y, Z, find_modes
from bonecast.jit import kernel
from bonecast.jit.memory import prefetch
from bonecast.scene.skeleton import PART_COUNT

MAX_CANDIDATES, SPARE_CANDIDATES = 14, 8  # by default, and beyond the most people wanted
MIN_CANDIDATE_SUPPORT = 0.009
"""Square metres. Raising it saves time on clutter, and loses people who are mostly hidden."""
MIN_CANDIDATE_GAP = 0.3
"""Metres between chests, height counting half. Raising it saves time, and loses close pairs."""
CHEST_RADIUS = 0.27  # metres within which votes are for the same chest
NEAREST_CHEST = 0.3  # metres from the camera
MIN_VOTE = 0.08 * DENSE.area  # square metres; lighter votes scatter, and find no chest
SOFTENING = 0.04  # square metres; votes nearer than its root pull about equally
VOTE_REACH, BODY_REACH = 0.55, 1.45  # metres from a chest to a vote for it, and to its last pixel

# Votes are pooled in a hashed grid of 15 cm cells, in a cube around the camera.
CELLS_A_METRE, CELLS_A_SIDE, MIDDLE_CELL = np.float32(1 / 0.15), 1021, np.float32(500)
HASH_SLOTS, HASH_FACTOR = 1 << 13, 0x9E3779B1
_AHEAD = 12  # samples whose leaves are on their way into the cache

# A summary is an input of the networks. Between these two columns, each body part's own column
# has 8 times the root of its area in square metres.
ROOT_SUPPORT = 0  # 4 times the root of the support
INVERSE_DISTANCE = PART_COUNT  # 1 / the chest's metres from the camera
SUMMARY_SIZE = PART_COUNT + 1


class Candidates(NamedTuple):
    """Possible people, best supported first."""

    chests: np.ndarray  # (candidates, 3) float32 metres, in the camera's axes
    supports: np.ndarray  # (candidates,) float32 square metres of the votes that agree on each
    owners: np.ndarray  # (samples,) int8: each sample's candidate, or -1
    summaries: np.ndarray  # (candidates, SUMMARY_SIZE) float32


@kernel
def find_candidates(
    leaves: np.ndarray, samples: Samples, area: float, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Candidates`, from samples that stand for `area` square metres each."""
    votes = chest_votes(leaves, samples, area)
    cells = _pool(votes)
    modes = np.empty((most, 4), dtype=np.float32)
    find_modes(cells, cells.shape[1] - PADDING, CHEST_RADIUS, modes)
    chests, supports = _distinct(modes)
    owners = _assign(votes, samples.points, chests, supports)
    summaries = _summarise(leaves, samples.reached, chests, supports, owners, area)
    return chests, supports, owners, summaries


@kernel
def _distinct(modes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions and supports of the modes that are strong enough, and not near a stronger."""
    chests, supports = np.empty((len(modes), 3), np.float32), np.empty(len(modes), np.float32)
    count = 0
    for n in range(len(modes)):
        x, y, z, support = modes[n, X], modes[n, Y], modes[n, Z], modes[n, WEIGHT]
        keep = support >= MIN_CANDIDATE_SUPPORT and z > NEAREST_CHEST
        for other in range(count):
            dx, dy, dz = x - chests[other, X], y - chests[other, Y], z - chests[other, Z]
            keep &= dx * dx + dz * dz + dy * dy / 4 > MIN_CANDIDATE_GAP**2  # people stand upright
        if keep:
            chests[count, X], chests[count, Y], chests[count, Z], supports[count] = x, y, z, support
            count += 1
    return chests[:count], supports[:count]


@kernel
def chest_votes(leaves: np.ndarray, samples: Samples, area: float) -> np.ndarray:
    """`(trees, 4, samples)`: x, y and z in metres, and weight in square metres."""
    points, reached, foreground = samples.points, samples.reached, samples.foreground
    count, tree_count = reached.shape
    votes = np.empty((tree_count, 4, count), dtype=np.float32)
    for sample in range(count):
        share = foreground[sample] * np.float32(area / (255 * tree_count))
        for tree in range(tree_count):
            coming = reached[min(sample + _AHEAD, count - 1), tree] * trees.LEAF_SIZE
            prefetch(leaves, coming)  # both ends, for the joints' votes
            prefetch(leaves, coming + trees.LEAF_SIZE - 1)
            leaf = np.uint32(reached[sample, tree])
            for axis in range(3):
                offset = leaves[leaf, trees.VOTES_AT + trees.VOTE_OFFSET + axis]
                votes[tree, axis, sample] = points[sample, axis] + trees.METRES[offset]
            weight = leaves[leaf, trees.VOTES_AT + trees.VOTE_WEIGHT]
            votes[tree, WEIGHT, sample] = share * np.float32(weight)
    return votes


@kernel
def _pool(votes: np.ndarray) -> np.ndarray:
    """Merge the votes within each cell into one at their mean: `(4, cells + PADDING)`."""
    slots = np.full(HASH_SLOTS, -1, dtype=np.int32)
    most = votes.shape[0] * votes.shape[2]
    keys, sums = np.empty(most, dtype=np.int64), np.zeros((most, 4), dtype=np.float32)
    count = 0
    for tree in range(len(votes)):
        for sample in range(votes.shape[2]):
            weight = votes[tree, WEIGHT, sample]
            if weight * len(votes) < MIN_VOTE:
                continue
            key = 0
            for axis in range(3):
                key = key * CELLS_A_SIDE + int(
                    votes[tree, axis, sample] * CELLS_A_METRE + MIDDLE_CELL
                )
            slot = (key * HASH_FACTOR >> 12) & (HASH_SLOTS - 1)
            if slots[slot] < 0 or keys[slots[slot]] != key:  # a collision only starts a new cell
                slots[slot], keys[count] = count, key
                count += 1
            into = np.uint32(slots[slot])
            for axis in range(3):
                sums[into, axis] += weight * votes[tree, axis, sample]
            sums[into, WEIGHT] += weight
    cells = np.empty((4, count + PADDING), dtype=np.float32)
    for cell in range(count):
        for axis in range(3):
            cells[axis, cell] = sums[cell, axis] / sums[cell, WEIGHT]
        cells[WEIGHT, cell] = sums[cell, WEIGHT]
    return cells


@kernel
def _assign(
    votes: np.ndarray, points: np.ndarray, chests: np.ndarray, supports: np.ndarray
) -> np.ndarray:
    """Each sample belongs to the chest that its votes come nearest, strong chests favoured."""
    count = len(points)
    owners = np.full(count, -1, dtype=np.int8)
    best, pull = np.zeros(count, dtype=np.float32), np.empty(count, dtype=np.float32)
    for candidate in range(len(chests)):
        x, y, z = chests[candidate, X], chests[candidate, Y], chests[candidate, Z]
        pull[:] = 0
        for tree in range(len(votes)):
            for n in range(count):
                dx, dy, dz = votes[tree, X, n] - x, votes[tree, Y, n] - y, votes[tree, Z, n] - z
                apart = dx * dx + dy * dy + dz * dz
                near = votes[tree, WEIGHT, n] / (np.float32(SOFTENING) + apart)
                pull[n] += near if apart < np.float32(VOTE_REACH**2) else np.float32(0)
        favour = np.sqrt(supports[candidate])
        for n in range(count):
            apart = (points[n, 0] - x) ** 2 + (points[n, 1] - y) ** 2 + (points[n, 2] - z) ** 2
            if (pull[n] * favour > best[n]) & (apart < np.float32(BODY_REACH**2)):
                best[n], owners[n] = pull[n] * favour, candidate
    return owners


@kernel
def _summarise(
    leaves: np.ndarray,
    reached: np.ndarray,
    chests: np.ndarray,
    supports: np.ndarray,
    owners: np.ndarray,
    area: float,
) -> np.ndarray:
    """`Candidates.summaries`."""
    totals = np.zeros((1 + len(chests), PART_COUNT), dtype=np.int32)  # the first row is nobody's
    for sample in range(len(owners)):
        row = np.uint32(owners[sample] + 1)
        for tree in range(reached.shape[1]):
            leaf = np.uint32(reached[sample, tree])
            for rank in range(trees.LEAF_PARTS):
                probability = leaves[leaf, trees.PROBABILITIES_AT + rank]
                totals[row, leaves[leaf, trees.PARTS_AT + rank]] += probability
    summaries = np.empty((len(chests), SUMMARY_SIZE), dtype=np.float32)
    share = area / (255 * reached.shape[1])
    for candidate in range(len(chests)):
        x, y, z = chests[candidate, X], chests[candidate, Y], chests[candidate, Z]
        for part in range(PART_COUNT):
            summaries[candidate, part] = 8 * np.sqrt(totals[1 + candidate, part] * share)
        summaries[candidate, ROOT_SUPPORT] = 4 * np.sqrt(supports[candidate])
        summaries[candidate, INVERSE_DISTANCE] = 1 / np.sqrt(x * x + y * y + z * z)
    return summaries
