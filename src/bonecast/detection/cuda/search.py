"""From frames to samples: `forest.working_image`, `forest.search` and `forest.trees.walk`.

A block takes one strip of one frame. A strip is a row of tiles, so strip after strip is the order
in which the CPU lists its samples.
"""

from typing import Any

import numpy as np
from numba import cuda

from bonecast.detection.cuda.block import THREADS, gpu_kernel, on_gpu, prefix_sum, thread_range
from bonecast.detection.forest.search import (
    COARSE_GATES,
    DEPTH_REACH,
    FINE_GATES,
    PERIOD,
    REACH,
    TILE,
    Gates,
)
from bonecast.detection.forest.trees import (
    FIRST_LEAF,
    FIRST_NODE,
    FOREGROUND_AT,
    MAX_DEPTH,
    THRESHOLD_BITS,
    feature,
    probe_index,
    probe_scale,
)
from bonecast.detection.forest.working_image import FOCAL, HOLE, MAX_RUN, OUTSIDE, is_bridged
from bonecast.jit import int8, int32, int64

# A pixel's row in `queues` and in `marks`. Its leaves come last, one for each tree.
COLUMN, ROW, LEAVES_AT = 0, 1, 3
_TOTAL = 2  # in `queues`: the leaves' summed foreground, or -1 if the pixel was dropped
OWNER = 2  # in `marks`
FOREGROUND = 3  # in a sample's row of `points`, after x, y and z
_NEAREST, _FARTHEST = range(2)  # a tile's depths, in millimetres
_READ, _KEPT = range(2)  # a strip's row in `tallies`
# A frame's row in `spans`: where its samples lie in the batch's, and what `votes` counts.
FIRST, END, CANDIDATES, VOTES_USED = range(4)

_REACH_AT_ONE_MILLIMETRE = int(FOCAL * REACH)


@gpu_kernel
def resample(
    frames: np.ndarray, sources: np.ndarray, images: np.ndarray, tiles: np.ndarray
) -> None:
    """Make the working images, with small holes filled, and switch every tile off."""
    strip, frame = cuda.blockIdx.x, cuda.blockIdx.y
    height, width = sources.shape
    for row in range(strip * TILE, min(strip * TILE + TILE, height)):
        for column in range(cuda.threadIdx.x, width, THREADS):
            depth = _read(frames[frame], sources, row, column)
            if depth == HOLE:
                across = _run_ends(frames[frame], sources, row, column, 0, 1)
                down = _run_ends(frames[frame], sources, row, column, 1, 0) if across else 0
                depth = (across + down) // 4 if down else HOLE
            images[frame, row, column] = depth
    for across in range(cuda.threadIdx.x, tiles.shape[2], THREADS):
        tiles[frame, strip, across, _NEAREST], tiles[frame, strip, across, _FARTHEST] = MAX_DEPTH, 0


@gpu_kernel
def coarse_forest(
    nodes: np.ndarray,
    roots: np.ndarray,
    leaves: np.ndarray,
    least_depths: np.ndarray,
    everywhere: np.ndarray,
    images: np.ndarray,
    queues: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """Widen the depths in `tiles` around each coarse hit. `everywhere` is a strip's own depths."""
    strip, frame = cuda.blockIdx.x, cuda.blockIdx.y
    image, queue = images[frame], queues[frame, strip]
    height, width = image.shape
    for n in range(cuda.threadIdx.x, _enqueue(image, least_depths, everywhere, queue), THREADS):
        if _classify(nodes, roots, leaves, image, queue[n], COARSE_GATES) < 0:
            continue
        x, y = queue[n, COLUMN], queue[n, ROW]
        depth = int32(image[y, x])
        reach = _REACH_AT_ONE_MILLIMETRE // depth
        for down in range(max(y - reach, 0) // TILE, min(y + reach, height - 1) // TILE + 1):
            for across in range(max(x - reach, 0) // TILE, min(x + reach, width - 1) // TILE + 1):
                cuda.atomic.min(tiles, (frame, down, across, _NEAREST), int32(depth - DEPTH_REACH))
                cuda.atomic.max(tiles, (frame, down, across, _FARTHEST), int32(depth + DEPTH_REACH))


@gpu_kernel
def fine_forest(
    nodes: np.ndarray,
    roots: np.ndarray,
    leaves: np.ndarray,
    least_depths: np.ndarray,
    tiles: np.ndarray,
    images: np.ndarray,
    queues: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Classify the fine pixels. `tallies` gets how many each strip read, and how many it kept."""
    strip, frame = cuda.blockIdx.x, cuda.blockIdx.y
    image, queue = images[frame], queues[frame, strip]
    count, kept = _enqueue(image, least_depths, tiles[frame, strip], queue), 0
    for n in range(cuda.threadIdx.x, count, THREADS):
        queue[n, _TOTAL] = _classify(nodes, roots, leaves, image, queue[n], FINE_GATES)
        kept += queue[n, _TOTAL] >= 0
    _, all_kept = prefix_sum(kept)
    if cuda.threadIdx.x == 0:
        at = frame * cuda.gridDim.x + strip
        tallies[at, _READ], tallies[at, _KEPT] = count, all_kept


@gpu_kernel
def pack_samples(
    images: np.ndarray,
    cx: float,
    cy: float,
    queues: np.ndarray,
    tallies: np.ndarray,
    spans: np.ndarray,
    marks: np.ndarray,
    points: np.ndarray,
) -> None:
    """List the whole batch's kept pixels without gaps. `points` gets x, y, z and foreground."""
    strip, frame = cuda.blockIdx.x, cuda.blockIdx.y
    queue, at = queues[frame, strip], frame * cuda.gridDim.x + strip
    tree_count = marks.shape[1] - LEAVES_AT
    earlier = 0
    for other in range(cuda.threadIdx.x, at, THREADS):
        earlier += tallies[other, _KEPT]
    _, first = prefix_sum(earlier)
    if cuda.threadIdx.x == 0 and strip == 0:
        spans[frame, FIRST] = first
    if cuda.threadIdx.x == 0 and strip == cuda.gridDim.x - 1:
        spans[frame, END] = first + tallies[at, _KEPT]
    start, end = thread_range(tallies[at, _READ])
    kept = 0
    for n in range(start, end):
        kept += queue[n, _TOTAL] >= 0
    sample = first + prefix_sum(kept)[0]
    for n in range(start, end):
        if queue[n, _TOTAL] < 0:
            continue
        for field in range(marks.shape[1]):
            marks[sample, field] = queue[n, field]
        z = images[frame, queue[n, ROW], queue[n, COLUMN]] / 1000
        points[sample, 0] = (queue[n, COLUMN] - cx) * z / FOCAL
        points[sample, 1] = (queue[n, ROW] - cy) * z / FOCAL
        points[sample, 2] = z
        points[sample, FOREGROUND] = queue[n, _TOTAL] / (255 * tree_count)
        sample += 1


@on_gpu
def _read(frame: np.ndarray, sources: np.ndarray, row: int, column: int) -> int:
    """A working pixel before holes are filled."""
    source = sources[row, column]
    depth = frame[max(source, 0)]
    return int32(OUTSIDE if source < 0 else (depth if depth > 0 else HOLE))


@on_gpu
def _run_ends(
    frame: np.ndarray, sources: np.ndarray, row: int, column: int, down: int, right: int
) -> int:
    """The sum of the depths at both ends of a hole's run, or 0 if that is not to be filled."""
    before = after = 0
    first = last = int32(HOLE)
    while first == HOLE and before <= MAX_RUN:
        before += 1
        first = _read(frame, sources, row - before * down, column - before * right)
    while last == HOLE and before + after - 1 <= MAX_RUN:
        after += 1
        last = _read(frame, sources, row + after * down, column + after * right)
    return first + last if is_bridged(first, last, before + after - 1) else 0


@on_gpu
def _enqueue(
    image: np.ndarray, least_depths: np.ndarray, bounds: np.ndarray, queue: np.ndarray
) -> int:
    """List the strip's pixels that are worth reading, tile by tile. Gives their number."""
    start, end = thread_range(len(bounds) * TILE * TILE)
    count = 0
    for index in range(start, end):
        count += _is_wanted(image, least_depths, bounds, index)
    place, total = prefix_sum(count)
    for index in range(start, end):
        if _is_wanted(image, least_depths, bounds, index):
            queue[place, COLUMN], queue[place, ROW] = _pixel_at(index)
            place += 1
    cuda.syncthreads()
    return total


@on_gpu
def _pixel_at(index: int) -> tuple[int, int]:
    column = index // (TILE * TILE) * TILE + index % TILE
    return column, cuda.blockIdx.x * TILE + index // TILE % TILE


@on_gpu
def _is_wanted(image: np.ndarray, least_depths: np.ndarray, bounds: np.ndarray, index: int) -> bool:
    column, row = _pixel_at(index)
    if row >= image.shape[0] or column >= image.shape[1]:
        return False
    depth, least = int32(image[row, column]), int32(least_depths[row % PERIOD, column % PERIOD])
    return (
        max(least, bounds[column // TILE, _NEAREST]) <= depth <= bounds[column // TILE, _FARTHEST]
    )


@on_gpu
def _classify(
    nodes: np.ndarray,
    roots: np.ndarray,
    leaves: np.ndarray,
    image: np.ndarray,
    pixel: np.ndarray,
    gates: Gates,
) -> int:
    """Note the leaves of a queue's `pixel`. Gives their summed foreground, or -1 at a gate."""
    total = 0
    for tree in range(len(roots)):
        leaf = roots[tree, FIRST_LEAF] + _walk(
            nodes, roots[tree, FIRST_NODE], image, pixel[COLUMN], pixel[ROW]
        )
        pixel[LEAVES_AT + tree] = leaf
        total += int32(leaves[leaf, FOREGROUND_AT])
        if total < 255 * (tree + 1) * (gates.later if tree else gates.first):
            return -1
    return total


@on_gpu
def _walk(nodes: np.ndarray, root: int, image: np.ndarray, x: int, y: int) -> int:
    """The leaf that a pixel reaches, counted from the tree's own first."""
    height, width = int32(image.shape[0]), int32(image.shape[1])
    flat, depth = image.flat, int32(image[y, x])
    scale = int32(probe_scale(depth))
    node: Any = nodes[root]
    while node >= 0:
        u = probe_index(width, height, x, y, scale, int8(node), int8(node >> 8))
        v = probe_index(width, height, x, y, scale, int8(node >> 16), int8(node >> 24))
        threshold = node << 32 - THRESHOLD_BITS >> 64 - THRESHOLD_BITS
        second = feature(depth, flat[u], flat[v]) > threshold
        node = nodes[root + (node >> 32 + THRESHOLD_BITS) + int64(second)]
    return ~(node >> 32 + THRESHOLD_BITS)
