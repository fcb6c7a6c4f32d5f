"""A small network that makes one skeleton from a candidate's modes, crop and part grid.

Convolutions read the depth crop and the part grid. A trunk joins their result with the modes and
says whether this is a person. Each joint is then a weighted mean of its modes and of a guess from
every cell of the crop, which is how hidden joints are filled in.
"""

from typing import NamedTuple

import numpy as np

from bonecast.jit import kernel
from bonecast.pose.candidates import SUMMARY_SIZE
from bonecast.pose.evidence import MODES
from bonecast.pose.format1.crops import (
    CROP_LEFT,
    CROP_PIXEL,
    CROP_STEP,
    CROP_TOP,
    GRID_HEIGHT,
    GRID_WIDTH,
    PATCH,
)
from bonecast.pose.layers import accumulate, convolve, dense, rectify, rectify_and_pad, sigmoid
from bonecast.skeleton import JOINT_COUNT, PART_COUNT

_relative = (np.arange(256) - 128) * CROP_STEP
DEPTH_CHANNELS = np.stack(
    [np.tanh(_relative / 0.6), np.tanh(_relative / 0.15), 1 - np.tanh((_relative / 0.55) ** 2)], 1
).astype(np.float32)
"""For each code of the depth crop: broad depth, fine depth, and nearness to the chest's depth."""
DEPTH_CHANNELS[0] = (-1, 0, -1)
DEPTH_CHANNELS -= DEPTH_CHANNELS[255].copy()  # so that empty space is zeros, like the padding

CELL_ROWS, CELL_COLUMNS = GRID_HEIGHT // 2, GRID_WIDTH // 2
_cell = 2 * PATCH * CROP_PIXEL
ANCHORS = np.array(
    [
        (CROP_LEFT + (column + 0.5) * _cell, CROP_TOP + (row + 0.5) * _cell)
        for row in range(CELL_ROWS)
        for column in range(CELL_COLUMNS)
    ],
    dtype=np.float32,
)
OFFSET_SCALE = 0.3  # metres per unit of a cell's output
MODE_BONUS = 2.0  # so that three modes start out weighing about as much as 48 cells

_PATCH_SIZE = PATCH * PATCH * 3
_FINE, _MIDDLE, _COARSE, _TRUNK, _HIDDEN = 32, 64, 96, 256, 384
_COARSE_CELLS = CELL_ROWS * CELL_COLUMNS // 4
LAYER_SIZES = {
    "screen_in": (SUMMARY_SIZE + 2 * GRID_HEIGHT * GRID_WIDTH, 96),
    "screen_hidden": (96, 64),
    "screen_out": (64, 1),
    "stem": (_PATCH_SIZE + PART_COUNT, _FINE),
    "fine": (9 * _FINE, _FINE),
    "to_middle": (9 * _FINE, _MIDDLE),
    "middle": (9 * _MIDDLE, _MIDDLE),
    "to_coarse": (9 * _MIDDLE, _COARSE),
    "from_image": (_COARSE_CELLS * _COARSE, _TRUNK),
    "from_modes": (JOINT_COUNT * MODES * 4, _TRUNK),
    "from_summary": (SUMMARY_SIZE, _TRUNK),
    "first_in": (_TRUNK, _HIDDEN),
    "first_out": (_HIDDEN, _TRUNK),
    "second_in": (_TRUNK, _HIDDEN),
    "second_out": (_HIDDEN, _TRUNK),
    "verdict": (_TRUNK, 1 + JOINT_COUNT * (1 + MODES)),  # person, confidences, mode scores
    "context": (_TRUNK, _COARSE_CELLS * _MIDDLE),
    "informed": (9 * _MIDDLE, _MIDDLE),
    "guesses": (_MIDDLE, 128),  # for every joint: score, x, y, z, confidence; then padding
}
"""Each layer's inputs and outputs."""


class Layers(NamedTuple):
    """The weights `(inputs + 1, outputs)` of the layers in `LAYER_SIZES`."""

    screen_in: np.ndarray
    screen_hidden: np.ndarray
    screen_out: np.ndarray
    stem: np.ndarray
    fine: np.ndarray
    to_middle: np.ndarray
    middle: np.ndarray
    to_coarse: np.ndarray
    from_image: np.ndarray
    from_modes: np.ndarray
    from_summary: np.ndarray
    first_in: np.ndarray
    first_out: np.ndarray
    second_in: np.ndarray
    second_out: np.ndarray
    verdict: np.ndarray
    context: np.ndarray
    informed: np.ndarray
    guesses: np.ndarray


@kernel
def screen(net: Layers, summaries: np.ndarray, crops: np.ndarray) -> np.ndarray:
    """A first, cheap probability that each candidate is a person, and that person's best."""
    chances = np.empty(len(summaries))
    inputs = np.empty(len(net.screen_in) - 1, dtype=np.float32)
    for n in range(len(summaries)):
        for entry in range(SUMMARY_SIZE):
            inputs[entry] = summaries[n, entry]
        for row in range(GRID_HEIGHT):
            for column in range(GRID_WIDTH):
                broad = near = np.float32(0)
                for pixel in range(PATCH * PATCH):
                    code = crops[n, row * PATCH + pixel // PATCH, column * PATCH + pixel % PATCH]
                    broad += DEPTH_CHANNELS[code, 0]
                    near += DEPTH_CHANNELS[code, 2]
                at = SUMMARY_SIZE + 2 * (row * GRID_WIDTH + column)
                inputs[at], inputs[at + 1] = broad / PATCH**2, near / PATCH**2
        hidden = rectify(dense(rectify(dense(inputs, net.screen_in)), net.screen_hidden))
        chances[n] = sigmoid(dense(hidden, net.screen_out)[0])
    return chances


@kernel
def assemble(
    net: Layers,
    summary: np.ndarray,
    modes: np.ndarray,
    crop: np.ndarray,
    grid: np.ndarray,
    least_presence: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The probability of a person, their joints in the view's axes, and each one's confidence.

    There are no joints where that probability is under `least_presence`.
    """
    fine = convolve(_patches(crop, grid), net.stem, 1, 1)
    accumulate(fine, convolve(rectify_and_pad(fine), net.fine, 3, 1))
    middle = convolve(rectify_and_pad(fine), net.to_middle, 3, 2)
    accumulate(middle, convolve(rectify_and_pad(middle), net.middle, 3, 1))
    coarse = convolve(rectify_and_pad(middle), net.to_coarse, 3, 2)

    trunk = dense(rectify(coarse), net.from_image)
    accumulate(trunk, dense(modes.reshape(-1), net.from_modes))
    accumulate(trunk, dense(summary, net.from_summary))
    accumulate(trunk, dense(rectify(dense(trunk, net.first_in)), net.first_out))
    accumulate(trunk, dense(rectify(dense(trunk, net.second_in)), net.second_out))
    trunk = rectify(trunk)
    verdict = dense(trunk, net.verdict)
    presence = sigmoid(verdict[0])
    if not presence >= least_presence:
        return presence, np.empty((0, 3), dtype=np.float32), np.empty(0)

    context = dense(trunk, net.context).reshape(CELL_ROWS // 2, CELL_COLUMNS // 2, _MIDDLE)
    for row in range(CELL_ROWS):
        for column in range(CELL_COLUMNS):
            for channel in range(_MIDDLE):
                middle[row, column, channel] += context[row // 2, column // 2, channel]
    accumulate(middle, convolve(rectify_and_pad(middle), net.informed, 3, 1))
    guesses = convolve(rectify(middle).reshape(middle.shape), net.guesses, 1, 1)
    joints, confidence = _blend(guesses.reshape(len(ANCHORS), -1), verdict, modes, summary[-1])
    return presence, joints, confidence


@kernel
def _patches(crop: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """For each cell of the grid, its depth pixels' channels and then its parts."""
    cells = np.empty((GRID_HEIGHT, GRID_WIDTH, _PATCH_SIZE + PART_COUNT), dtype=np.float32)
    for row in range(GRID_HEIGHT):
        for column in range(GRID_WIDTH):
            for pixel in range(PATCH * PATCH):
                code = crop[row * PATCH + pixel // PATCH, column * PATCH + pixel % PATCH]
                for channel in range(3):
                    cells[row, column, 3 * pixel + channel] = DEPTH_CHANNELS[code, channel]
            for part in range(PART_COUNT):
                cells[row, column, _PATCH_SIZE + part] = grid[row, column, part] * np.float32(
                    1 / 64
                )
    return cells


@kernel
def _blend(
    guesses: np.ndarray, verdict: np.ndarray, modes: np.ndarray, per_distance: float
) -> tuple[np.ndarray, np.ndarray]:
    joints, confidence = np.zeros((JOINT_COUNT, 3), dtype=np.float32), np.empty(JOINT_COUNT)
    for joint in range(JOINT_COUNT):
        scores = 1 + JOINT_COUNT + joint * MODES
        top = guesses[:, joint].max()
        total = x = y = z = trust = 0.0
        for cell in range(len(guesses)):
            weight = np.exp(guesses[cell, joint] - top)
            across = ANCHORS[cell, 0] + OFFSET_SCALE * guesses[cell, JOINT_COUNT + joint]
            down = ANCHORS[cell, 1] + OFFSET_SCALE * guesses[cell, 2 * JOINT_COUNT + joint]
            behind = OFFSET_SCALE * guesses[cell, 3 * JOINT_COUNT + joint]
            perspective = 1 + behind * per_distance
            total += weight
            x += weight * across * perspective
            y += weight * down * perspective
            z += weight * behind
            trust += weight * guesses[cell, 4 * JOINT_COUNT + joint]
        for mode in range(MODES):
            if modes[joint, mode, 3] > 0:
                weight = np.exp(min(verdict[scores + mode] + MODE_BONUS - top, 100.0))
                total += weight
                x += weight * modes[joint, mode, 0]
                y += weight * modes[joint, mode, 1]
                z += weight * modes[joint, mode, 2]
        joints[joint, 0], joints[joint, 1], joints[joint, 2] = x / total, y / total, z / total
        confidence[joint] = sigmoid(verdict[1 + joint] + trust / total)
    return joints, confidence
