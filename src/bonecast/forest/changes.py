"""Narrow a routine search to where somebody can be: what has changed, and around known people."""

from typing import NamedTuple

import numpy as np

from bonecast.core.jit import int32, kernel
from bonecast.forest.resample import FOCAL

CHANGE, CHANGE_SHARE = 40, 0.015
"""Millimetres, plus a share of the depth. Higher ignores more noise, and newcomers near a wall."""
REACH = 1.25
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
            is_kept |= across * across + down * down + away * away < REACH**2
        kept[count, 0], kept[count, 1] = column, row
        count += is_kept
    return kept[:count]
