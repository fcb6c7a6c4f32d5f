"""`detection.joint_votes.joint_modes`, with a block for each joint of each candidate."""

import math

import numpy as np
from numba import cuda

from bonecast.detection.cuda.block import THREADS, gpu_kernel, on_gpu, prefix_sum, thread_range
from bonecast.detection.cuda.search import CANDIDATES, END, FIRST, LEAVES_AT, OWNER, VOTES_USED
from bonecast.detection.cuda.votes import find_modes, read_vote, vote_share
from bonecast.detection.forest.trees import (
    LEAF_SIZE,
    LEAF_VOTES,
    VOTE_JOINT,
    VOTE_SIZE,
    VOTE_WEIGHT,
    VOTES_AT,
)
from bonecast.detection.joint_votes import MODE_RADIUS, MODES
from bonecast.detection.mean_shift import WEIGHT


@gpu_kernel
def joint_modes(
    leaves: np.ndarray,
    spans: np.ndarray,
    marks: np.ndarray,
    points: np.ndarray,
    votes: np.ndarray,
    chests: np.ndarray,
    modes: np.ndarray,
    area: float,
) -> None:
    """Fill in `modes` `(frames, candidates, joints, MODES, 4)`, in each candidate's view."""
    joint, candidate, frame = cuda.blockIdx.x, cuda.blockIdx.y, cuda.blockIdx.z
    if candidate >= spans[frame, CANDIDATES]:
        return
    first, end = spans[frame, FIRST], spans[frame, END]
    own_marks, own_points, tree_count = (
        marks[first:end],
        points[first:end],
        marks.shape[1] - LEAVES_AT,
    )
    share = vote_share(area, tree_count)
    cast, reached = _gather(leaves, own_marks, own_points, votes[:0], 0, share)
    place, total = prefix_sum(cast)
    count = min(total, prefix_sum(reached)[1])  # the CPU has room for one vote a leaf
    # No vote is for two joints or two candidates, so a frame's blocks fit in its room together.
    claimed = cuda.atomic.add(spans, (frame, VOTES_USED), count) if cuda.threadIdx.x == 0 else 0
    start = first * tree_count * LEAF_VOTES + prefix_sum(claimed)[1]
    own_votes, own_modes = votes[start : start + count], modes[frame, candidate, joint]
    _gather(leaves, own_marks, own_points, own_votes, place, share)
    cuda.syncthreads()
    find_modes(own_votes, MODE_RADIUS, own_modes)
    for rank in range(cuda.threadIdx.x, MODES, THREADS):
        if own_modes[rank, WEIGHT] > 0:
            _to_view(own_modes[rank], chests[frame, candidate])


@on_gpu
def _gather(
    leaves: np.ndarray,
    marks: np.ndarray,
    points: np.ndarray,
    votes: np.ndarray,
    place: int,
    share: float,
) -> tuple[int, int]:
    """Write this thread's votes from `place` on, as far as they fit.

    Gives the place after its last vote, and the number of leaves that it read.
    """
    joint, candidate = cuda.blockIdx.x, cuda.blockIdx.y
    reached = 0
    start, end = thread_range(len(marks))
    for sample in range(start, end):
        if marks[sample, OWNER] != candidate:
            continue
        for field in range(LEAVES_AT, marks.shape[1]):
            leaf = leaves[marks[sample, field]]
            reached += 1
            for at in range(VOTES_AT, LEAF_SIZE, VOTE_SIZE):
                if leaf[at + VOTE_JOINT] != joint or leaf[at + VOTE_WEIGHT] == 0:
                    continue
                if place < len(votes):
                    vote = votes[place]
                    vote[0], vote[1], vote[2], vote[WEIGHT] = read_vote(
                        leaf, at, points[sample], share
                    )
                place += 1
    return place, reached


@on_gpu
def _to_view(mode: np.ndarray, chest: np.ndarray) -> None:
    x, y, z = chest[0], chest[1], chest[2]
    dx, dy, dz = mode[0] - x, mode[1] - y, mode[2] - z
    distance, level = math.sqrt(x * x + y * y + z * z), math.sqrt(x * x + z * z)
    mode[0] = (z * dx - x * dz) / level
    mode[1] = (level * dy - y * (x * dx + z * dz) / level) / distance
    mode[2] = (x * dx + y * dy + z * dz) / distance
    mode[WEIGHT] = 8 * math.sqrt(mode[WEIGHT])
