"""What the assembler is shown of one candidate.

All of it is in the candidate's view: axes turned to look straight at the chest, with the chest at
the origin. A person then looks the same at the side of a wide lens as in the middle.
"""

import numpy as np

from bonecast.forest import trees
from bonecast.forest.resample import FOCAL, HOLE, OUTSIDE
from bonecast.forest.search import SAMPLE_AREA
from bonecast.jit import int64, kernel
from bonecast.pose.modes import SPARE, find_modes
from bonecast.skeleton import JOINT_COUNT, PART_COUNT

MODES = 3
MODE_RADIUS = 0.12

CROP_HEIGHT, CROP_WIDTH = 64, 48
CROP_PIXEL = 0.039  # metres, at the chest's distance
CROP_LEFT = -CROP_WIDTH / 2 * CROP_PIXEL
CROP_TOP = -1.15
CROP_STEP = 0.008  # metres of depth from one code to the next; 128 is the chest's depth
PATCH = 4  # crop pixels a side in one cell of the part grid
GRID_HEIGHT, GRID_WIDTH = CROP_HEIGHT // PATCH, CROP_WIDTH // PATCH


@kernel
def view_of(chest: np.ndarray) -> tuple[np.ndarray, float]:
    """The rotation from the camera's axes to the view's, and the chest's distance."""
    x, y, z = chest[0], chest[1], chest[2]
    distance, level = np.sqrt(x * x + y * y + z * z), np.sqrt(x * x + z * z)
    turn = np.empty((3, 3), dtype=np.float32)
    turn[0, 0], turn[0, 1], turn[0, 2] = z / level, 0, -x / level
    dip = -y / (level * distance)
    turn[1, 0], turn[1, 1], turn[1, 2] = x * dip, level / distance, z * dip
    turn[2, 0], turn[2, 1], turn[2, 2] = x / distance, y / distance, z / distance
    return turn, distance


@kernel
def to_view(points: np.ndarray, chest: np.ndarray) -> np.ndarray:
    turn, _ = view_of(chest)
    viewed = np.empty((len(points), 3), dtype=np.float32)
    for n in range(len(points)):
        x, y, z = points[n, 0] - chest[0], points[n, 1] - chest[1], points[n, 2] - chest[2]
        for axis in range(3):
            viewed[n, axis] = turn[axis, 0] * x + turn[axis, 1] * y + turn[axis, 2] * z
    return viewed


@kernel
def from_view(viewed: np.ndarray, chest: np.ndarray) -> np.ndarray:
    turn, _ = view_of(chest)
    points = np.empty((len(viewed), 3))
    for n in range(len(viewed)):
        x, y, z = viewed[n, 0], viewed[n, 1], viewed[n, 2]
        for axis in range(3):
            points[n, axis] = (
                chest[axis] + turn[0, axis] * x + turn[1, axis] * y + turn[2, axis] * z
            )
    return points


@kernel
def joint_modes(
    leaves: np.ndarray,
    points: np.ndarray,
    reached: np.ndarray,
    foreground: np.ndarray,
    own: np.ndarray,
    chest: np.ndarray,
) -> np.ndarray:
    """`(joints, MODES, 4)`: x, y, z and scaled root density of the `own` samples' votes."""
    room = len(own) * reached.shape[1] + 1
    votes = np.empty((JOINT_COUNT, 4, room + SPARE), dtype=np.float32)
    counts = np.zeros(JOINT_COUNT, dtype=np.uint32)
    for sample in own:
        x, y, z = points[sample, 0], points[sample, 1], points[sample, 2]
        share = foreground[sample] * np.float32(SAMPLE_AREA / (255 * reached.shape[1]))
        for tree in range(reached.shape[1]):
            leaf = np.uint32(reached[sample, tree])
            for at in range(trees.VOTES_AT, trees.LEAF_SIZE, trees.VOTE_SIZE):
                joint = leaves[leaf, at + trees.VOTE_JOINT]
                weight = leaves[leaf, at + trees.VOTE_WEIGHT]
                slot, offset = counts[joint], at + trees.VOTE_OFFSET
                votes[joint, 0, slot] = x + trees.METRES[leaves[leaf, offset]]
                votes[joint, 1, slot] = y + trees.METRES[leaves[leaf, offset + 1]]
                votes[joint, 2, slot] = z + trees.METRES[leaves[leaf, offset + 2]]
                votes[joint, 3, slot] = share * np.float32(weight)
                counts[joint] = min(slot + (weight > 0), room - 1)
    modes = np.empty((JOINT_COUNT, MODES, 4), dtype=np.float32)
    for joint in range(JOINT_COUNT):
        find_modes(votes[joint], int64(counts[joint]), MODE_RADIUS, modes[joint])
    rows = modes.reshape(-1, 4)
    viewed = to_view(rows, chest)
    for row in range(len(rows)):
        for axis in range(3):
            rows[row, axis] = viewed[row, axis] if rows[row, 3] > 0 else 0
        rows[row, 3] = 8 * np.sqrt(rows[row, 3])
    return modes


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
    full = np.float32(255 * reached.shape[1] * (PATCH * CROP_PIXEL) ** 2 / SAMPLE_AREA)
    grid = np.empty(sums.shape, dtype=np.uint8)
    flat, flat_sums = grid.reshape(-1), sums.reshape(-1)
    for n in range(len(flat)):
        flat[n] = min(np.int32(np.float32(255) * np.sqrt(flat_sums[n] / full)), np.int32(255))
    return grid
