"""From samples to candidates: `detection.candidates`, with a block for each frame."""

import math

import numpy as np
from numba import cuda, types

from bonecast.detection.candidates import (
    BODY_REACH,
    CELLS_A_METRE,
    CELLS_A_SIDE,
    CHEST_RADIUS,
    HASH_FACTOR,
    HASH_SLOTS,
    INVERSE_DISTANCE,
    MIDDLE_CELL,
    MIN_CANDIDATE_GAP,
    MIN_CANDIDATE_SUPPORT,
    MIN_VOTE,
    NEAREST_CHEST,
    ROOT_SUPPORT,
    SOFTENING,
    VOTE_REACH,
)
from bonecast.detection.cuda.block import (
    RESERVED,
    THREADS,
    gpu_kernel,
    on_gpu,
    prefix_sum,
    thread_range,
)
from bonecast.detection.cuda.search import CANDIDATES, END, FIRST, LEAVES_AT, OWNER, VOTES_USED
from bonecast.detection.cuda.votes import find_modes, read_vote, vote_share
from bonecast.detection.forest.trees import (
    LEAF_PARTS,
    LEAF_VOTES,
    PARTS_AT,
    PROBABILITIES_AT,
    VOTES_AT,
)
from bonecast.detection.mean_shift import WEIGHT
from bonecast.jit import int32, int64
from bonecast.scene.skeleton import PART_COUNT

_MASK_WORDS, _WORD = 16, 31  # so that no mask is negative
SHARED_WORDS = HASH_SLOTS + THREADS * _MASK_WORDS
"""The pool's slots, and a bit mask for each thread. The parts' totals reuse the slots."""


@gpu_kernel
def find_candidates(
    leaves: np.ndarray,
    spans: np.ndarray,
    marks: np.ndarray,
    points: np.ndarray,
    keys: np.ndarray,
    votes: np.ndarray,
    chests: np.ndarray,
    summaries: np.ndarray,
    area: float,
) -> None:
    """Fill in each frame's chests (as modes), its samples' owners and its summaries.

    `keys` has room for a key, and `votes` for every vote, of each leaf that a sample reached.
    """
    frame, tree_count = cuda.blockIdx.x, marks.shape[1] - LEAVES_AT
    first, end = spans[frame, FIRST], spans[frame, END]
    own_marks, own_points = marks[first:end], points[first:end]
    own_keys, own_chests = keys[first * tree_count : end * tree_count], chests[frame]
    room = votes[first * tree_count * LEAF_VOTES :]
    share = vote_share(area, tree_count)
    _cast_votes(leaves, own_marks, own_points, own_keys, room, share)
    _merge_votes(own_keys, room)
    cells = room[len(own_keys) :]
    find_modes(cells[: _list_cells(own_keys, room, cells)], CHEST_RADIUS, own_chests)
    if cuda.threadIdx.x == 0:
        spans[frame, CANDIDATES], spans[frame, VOTES_USED] = _keep_distinct(own_chests), 0
    cuda.syncthreads()
    kept = own_chests[: spans[frame, CANDIDATES]]
    for sample in range(cuda.threadIdx.x, len(own_marks), THREADS):
        own_marks[sample, OWNER] = _owner(
            leaves, own_marks[sample], own_points[sample], kept, share
        )
    _summarise(leaves, own_marks, kept, summaries[frame], share)


@on_gpu
def _cast_votes(
    leaves: np.ndarray,
    marks: np.ndarray,
    points: np.ndarray,
    keys: np.ndarray,
    votes: np.ndarray,
    share: float,
) -> None:
    """Tree by tree: each chest vote times its weight, and its cube's key, or -1 if it is light."""
    tree_count = marks.shape[1] - LEAVES_AT
    for tree in range(tree_count):
        for sample in range(cuda.threadIdx.x, len(marks), THREADS):
            leaf, n = leaves[marks[sample, LEAVES_AT + tree]], tree * len(marks) + sample
            x, y, z, weight = read_vote(leaf, VOTES_AT, points[sample], share)
            key = 0
            for along in (x, y, z):
                key = key * CELLS_A_SIDE + int(along * CELLS_A_METRE + MIDDLE_CELL)
            keys[n] = -1 if np.float64(weight) * tree_count < MIN_VOTE else key
            votes[n, 0], votes[n, 1], votes[n, 2] = weight * x, weight * y, weight * z
            votes[n, WEIGHT] = weight
    cuda.syncthreads()


@on_gpu
def _merge_votes(keys: np.ndarray, votes: np.ndarray) -> None:
    """Add each vote to the first of its cell. Only those first ones keep a key.

    The CPU's cells depend on the order in which votes meet in a slot. So each slot belongs to one
    thread, which takes its votes in that order. A bit mask tells it which those are.
    """
    slots, thread = cuda.shared.array(0, types.int32)[RESERVED:], cuda.threadIdx.x
    masks = slots[HASH_SLOTS:]
    for slot in range(thread, HASH_SLOTS, THREADS):
        slots[slot] = -1
    for start in range(0, len(keys), _MASK_WORDS * _WORD):
        for word in range(_MASK_WORDS):
            masks[word * THREADS + thread] = 0
        cuda.syncthreads()
        for n in range(thread, min(_MASK_WORDS * _WORD, len(keys) - start), THREADS):
            if keys[start + n] >= 0:
                at = n // _WORD * THREADS + _slot_of(keys[start + n]) % THREADS
                cuda.atomic.or_(masks, at, int32(1 << n % _WORD))
        cuda.syncthreads()
        for word in range(_MASK_WORDS):
            mask = int64(masks[word * THREADS + thread])
            while mask:
                _merge_vote(keys, votes, slots, start + word * _WORD + cuda.ffs(mask) - 1)
                mask &= mask - 1
    cuda.syncthreads()


@on_gpu
def _merge_vote(keys: np.ndarray, votes: np.ndarray, slots: np.ndarray, n: int) -> None:
    slot = _slot_of(keys[n])
    first = slots[slot]
    if first < 0 or keys[first] != keys[n]:
        slots[slot] = n
        return
    own, cell = votes[n], votes[first]
    sums = cell[0] + own[0], cell[1] + own[1], cell[2] + own[2], cell[3] + own[3]
    cell[0], cell[1], cell[2], cell[3] = sums
    keys[n] = -1


@on_gpu
def _slot_of(key: int) -> int:
    return (int64(key) * HASH_FACTOR >> 12) & (HASH_SLOTS - 1)


@on_gpu
def _list_cells(keys: np.ndarray, sums: np.ndarray, cells: np.ndarray) -> int:
    start, end = thread_range(len(keys))
    count = 0
    for n in range(start, end):
        count += keys[n] >= 0
    cell, total = prefix_sum(count)
    for n in range(start, end):
        if keys[n] >= 0:
            for axis in range(3):
                cells[cell, axis] = sums[n, axis] / sums[n, WEIGHT]
            cells[cell, WEIGHT] = sums[n, WEIGHT]
            cell += 1
    cuda.syncthreads()
    return total


@on_gpu
def _keep_distinct(modes: np.ndarray) -> int:
    """Move the modes that may be chests to the front, and give their number."""
    count = 0
    for rank in range(len(modes)):
        x, y, z, support = modes[rank, 0], modes[rank, 1], modes[rank, 2], modes[rank, WEIGHT]
        keep = support >= MIN_CANDIDATE_SUPPORT and z > NEAREST_CHEST
        for other in range(count):
            dx, dy, dz = x - modes[other, 0], y - modes[other, 1], z - modes[other, 2]
            keep = keep and dx * dx + dz * dz + dy * dy / 4 > MIN_CANDIDATE_GAP**2
        if keep:
            modes[count, 0], modes[count, 1], modes[count, 2], modes[count, WEIGHT] = (
                x,
                y,
                z,
                support,
            )
            count += 1
    return count


@on_gpu
def _owner(
    leaves: np.ndarray, mark: np.ndarray, point: np.ndarray, chests: np.ndarray, share: float
) -> int:
    owner, best = -1, np.float32(0)
    for candidate in range(len(chests)):
        chest = chests[candidate]
        if _apart(point[0], point[1], point[2], chest) >= np.float32(BODY_REACH**2):
            continue
        pull = np.float32(0)
        for field in range(LEAVES_AT, len(mark)):
            x, y, z, weight = read_vote(leaves[mark[field]], VOTES_AT, point, share)
            apart = _apart(x, y, z, chest)
            if apart < np.float32(VOTE_REACH**2):
                pull += weight / (np.float32(SOFTENING) + apart)
        pull *= np.float32(math.sqrt(chest[WEIGHT]))
        if pull > best:
            owner, best = candidate, pull
    return owner


@on_gpu
def _apart(x: np.float32, y: np.float32, z: np.float32, chest: np.ndarray) -> np.float32:
    dx, dy, dz = x - chest[0], y - chest[1], z - chest[2]
    return dx * dx + dy * dy + dz * dz


@on_gpu
def _summarise(
    leaves: np.ndarray, marks: np.ndarray, chests: np.ndarray, summaries: np.ndarray, share: float
) -> None:
    totals, thread = cuda.shared.array(0, types.int32)[RESERVED:], cuda.threadIdx.x
    for n in range(thread, len(chests) * PART_COUNT, THREADS):
        totals[n] = 0
    cuda.syncthreads()
    for sample in range(thread, len(marks), THREADS):
        if marks[sample, OWNER] < 0:
            continue
        for field in range(LEAVES_AT, marks.shape[1]):
            leaf = leaves[marks[sample, field]]
            for rank in range(LEAF_PARTS):
                at = marks[sample, OWNER] * PART_COUNT + int32(leaf[PARTS_AT + rank])
                cuda.atomic.add(totals, at, int32(leaf[PROBABILITIES_AT + rank]))
    cuda.syncthreads()
    for candidate in range(thread, len(chests), THREADS):
        summary, chest = summaries[candidate], chests[candidate]
        for part in range(1, PART_COUNT):
            summary[part] = 8 * math.sqrt(np.float32(totals[candidate * PART_COUNT + part]) * share)
        summary[ROOT_SUPPORT] = 4 * math.sqrt(chest[WEIGHT])
        summary[INVERSE_DISTANCE] = 1 / math.sqrt(chest[0] ** 2 + chest[1] ** 2 + chest[2] ** 2)
