"""The kernel that undoes PNG's row filters."""

import numpy as np

from bonecast.jit import inline, int64, kernel

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


@kernel
def unfilter(rows: np.ndarray, depth: np.ndarray) -> bool:
    """Fill `depth`, `(height, width)` `uint16`, from `rows`, `(height, 1 + 2 * width)` `uint8`.

    A row starts with its filter's number. Each byte after that is the difference from a
    prediction, which is made from the same byte of the pixels to the left and above.

    Returns:
        False if a row has an unknown filter.
    """
    height, width = depth.shape
    above = np.zeros(width, np.uint16)
    for y in range(height):
        method, row, out = rows[y, 0], rows[y, 1:], depth[y]
        high = low = 0
        if method == _PAETH:
            corner_high = corner_low = 0
            for x in range(width):
                up_high, up_low = int64(above[x]) >> 8, int64(above[x]) & 255
                high = (int64(row[2 * x]) + _paeth(high, up_high, corner_high)) & 255
                low = (int64(row[2 * x + 1]) + _paeth(low, up_low, corner_low)) & 255
                out[x] = high << 8 | low
                corner_high, corner_low = up_high, up_low
        elif method == _SUB:
            for x in range(width):
                high += int64(row[2 * x])
                low += int64(row[2 * x + 1])
                out[x] = high << 8 | low & 255
        elif method == _AVERAGE:
            for x in range(width):
                high = (int64(row[2 * x]) + ((high + (int64(above[x]) >> 8)) >> 1)) & 255
                low = (int64(row[2 * x + 1]) + ((low + (int64(above[x]) & 255)) >> 1)) & 255
                out[x] = high << 8 | low
        elif method in (_NONE, _UP):
            mask = 0xFFFF if method == _UP else 0
            for x in range(width):
                up = int64(above[x]) & mask
                out[x] = (int64(row[2 * x]) + (up >> 8)) << 8 | (int64(row[2 * x + 1]) + up) & 255
        else:
            return False
        above = out
    return True


@inline
def _paeth(left: int, up: int, corner: int) -> int:
    """Whichever is nearest to `left + up - corner`, the earlier one in a tie.

    Comparing with one threshold gives the same choice as the three distances do, in fewer steps.
    """
    threshold = 3 * corner - up - left
    least, greatest = min(left, up), max(left, up)
    inner = least if greatest <= threshold else corner
    return greatest if threshold <= least else inner
