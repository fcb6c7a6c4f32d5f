"""The depth crop and the part grid that this assembler reads, in the candidate's view."""

import numpy as np

from bonecast.forest import trees
from bonecast.forest.resample import FOCAL, HOLE, OUTSIDE
from bonecast.jit import kernel
from bonecast.pose.evidence import to_view, view_of
from bonecast.skeleton import PART_COUNT

CROP_HEIGHT, CROP_WIDTH = 64, 48
CROP_PIXEL = 0.039  # metres, at the chest's distance
CROP_LEFT = -CROP_WIDTH / 2 * CROP_PIXEL
CROP_TOP = -1.15
CROP_STEP = 0.008  # metres of depth from one code to the next; 128 is the chest's depth
PATCH = 4  # crop pixels a side in one cell of the part grid
GRID_HEIGHT, GRID_WIDTH = CROP_HEIGHT // PATCH, CROP_WIDTH // PATCH


@kernel
def depth_crops(image: np.ndarray, centre: tuple[float, float], chests: np.ndarray) -> np.ndarray:
    """Depth around each chest as bytes: 0 outside the frame, 255 for holes and the far distance."""
    crops = np.empty((len(chests), CROP_HEIGHT, CROP_WIDTH), dtype=np.uint8)
    for n in range(len(chests)):
        _fill_crop(crops[n], image, centre, chests[n])
    return crops


@kernel
def _fill_crop(
    crop: np.ndarray, image: np.ndarray, centre: tuple[float, float], chest: np.ndarray
) -> None:
    turn, distance = view_of(chest)
    places, steps = np.empty(CROP_WIDTH, dtype=np.uint32), np.empty(CROP_WIDTH, dtype=np.float32)
    depths, single = np.empty(CROP_WIDTH, dtype=np.int32), np.float32
    last_column, last_row = single(image.shape[1] - 1), single(image.shape[0] - 1)
    cx, cy = single(centre[0] + 0.5), single(centre[1] + 0.5)
    zero_code = single(128.5 - distance / CROP_STEP)
    flat, away = image.reshape(-1), single(distance)
    for row in range(CROP_HEIGHT):
        down = single(CROP_TOP + (row + 0.5) * CROP_PIXEL)
        for column in range(CROP_WIDTH):
            across = single(CROP_LEFT + CROP_PIXEL / 2) + single(column) * single(CROP_PIXEL)
            x = turn[0, 0] * across + turn[1, 0] * down + turn[2, 0] * away
            y = turn[0, 1] * across + turn[1, 1] * down + turn[2, 1] * away
            z = turn[0, 2] * across + turn[1, 2] * down + turn[2, 2] * away
            per_z = single(1) / (z if z > single(1e-3) else single(1e-3))
            at_x = min(max(cx + single(FOCAL) * x * per_z, single(0)), last_column)
            at_y = min(max(cy + single(FOCAL) * y * per_z, single(0)), last_row)
            places[column] = np.int32(at_y) * np.int32(image.shape[1]) + np.int32(at_x)
            steps[column] = away * per_z * single(0.001 / CROP_STEP)
        for column in range(CROP_WIDTH):
            depths[column] = flat[places[column]]
        for column in range(CROP_WIDTH):
            depth = depths[column]
            code = min(max(single(depth) * steps[column] + zero_code, single(1)), single(255))
            code = single(255) if depth == HOLE else code
            crop[row, column] = np.int32(single(0) if depth == OUTSIDE else code)


@kernel
def part_grid(
    leaves: np.ndarray,
    points: np.ndarray,
    reached: np.ndarray,
    owners: np.ndarray,
    candidate: int,
    chest: np.ndarray,
    area: float,
) -> np.ndarray:
    """The root of each part's area in each cell, as bytes. Channel 0 holds other candidates."""
    _, distance = view_of(chest)
    viewed = to_view(points, chest)
    sums = np.zeros((GRID_HEIGHT, GRID_WIDTH, PART_COUNT), dtype=np.float32)
    for sample in range(len(points)):
        if abs(viewed[sample, 2]) > 1 or viewed[sample, 2] + distance < 0.1:
            continue
        shrink = distance / (distance + viewed[sample, 2])
        across = (viewed[sample, 0] * shrink - CROP_LEFT) / (PATCH * CROP_PIXEL)
        down = (viewed[sample, 1] * shrink - CROP_TOP) / (PATCH * CROP_PIXEL)
        if not (0 <= across < GRID_WIDTH and 0 <= down < GRID_HEIGHT):
            continue
        row, column = np.uint32(down), np.uint32(across)
        for tree in range(reached.shape[1]):
            leaf = np.uint32(reached[sample, tree])
            if owners[sample] == candidate or owners[sample] < 0:
                for rank in range(trees.LEAF_PARTS):
                    probability = leaves[leaf, trees.PROBABILITIES_AT + rank]
                    sums[row, column, leaves[leaf, trees.PARTS_AT + rank]] += probability
            else:
                sums[row, column, 0] += leaves[leaf, trees.FOREGROUND_AT]
    full = np.float32(255 * reached.shape[1] * (PATCH * CROP_PIXEL) ** 2 / area)
    grid = np.empty(sums.shape, dtype=np.uint8)
    flat, flat_sums = grid.reshape(-1), sums.reshape(-1)
    for n in range(len(flat)):
        flat[n] = min(np.int32(np.float32(255) * np.sqrt(flat_sums[n] / full)), np.int32(255))
    return grid
