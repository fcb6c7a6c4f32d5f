"""A stored crop stands in for the working image, so that an example can be read at any point."""

import numpy as np

ROWS, COLUMNS, PIXEL = 108, 100, 0.025  # metres at the chest
LEFT, TOP = -COLUMNS / 2 * PIXEL, -1.25
PLACES = (
    np.stack(
        np.meshgrid(
            LEFT + (np.arange(COLUMNS) + 0.5) * PIXEL, TOP + (np.arange(ROWS) + 0.5) * PIXEL
        )
    )
    .reshape(2, -1)
    .astype(np.float32)
)
"""The point of each of a crop's pixels, for `glimpses.read_codes`."""
