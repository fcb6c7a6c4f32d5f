"""Rows of float32 activations as bytes, for `linear`. Each row has a range of its own.

A layer normalisation only changes that range, and a ReLU only cuts it, so both come for free.
Every width is a multiple of `MAX_LANES`.
"""

from typing import NamedTuple

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.jit.memory import item
from bonecast.nn.dot_products import SIGN_BIT
from bonecast.nn.simd import LANES, load, max_lanes, min_lanes, store, sum_lanes, zeros_like

STEP, OFFSET = range(2)


class Quantised(NamedTuple):
    """An activation is its byte times its row's `STEP`, plus its row's `OFFSET`."""

    quads: np.ndarray  # (rows, width / 4) int32, each four bytes
    scales: np.ndarray  # (rows, 2) float32


@kernel
def quantise(x: np.ndarray) -> Quantised:
    return _quantise(x, False, False)


@kernel
def quantise_rectified(x: np.ndarray) -> Quantised:
    """With negative values set to 0."""
    return _quantise(x, True, False)


@kernel
def quantise_normalised(x: np.ndarray) -> Quantised:
    """With a mean of 0 and a variance of 1 in each row. The next layer holds any gain and shift."""
    return _quantise(x, False, True)


@inline
def _quantise(x: np.ndarray, rectifies: bool, normalises: bool) -> Quantised:
    (rows, width), single = x.shape, np.float32
    codes, scales = np.empty((rows, width), np.uint8), np.empty((rows, 2), np.float32)
    for row in range(rows):
        first = row * width
        least = most = load(x, first)
        total = squares = zeros_like(least)
        for at in range(first, first + width, LANES):
            values = load(x, at)
            least, most = min(least, values), max(most, values)
            total, squares = total + values, squares + values * values
        low = single(0) if rectifies else min_lanes(least)
        step = max(max_lanes(most) - low, single(1e-12)) * single(1 / 255)
        gain = single(1) / step
        for at in range(first, first + width, LANES):
            store(codes, at, max((load(x, at) - low) * gain + 0.5, 0))
        low += single(SIGN_BIT) * step
        if normalises:
            mean = sum_lanes(total) / single(width)
            variance = max(sum_lanes(squares) / single(width) - mean * mean, single(0))
            gain = single(1) / np.sqrt(variance + single(1e-5))
            step, low = step * gain, (low - mean) * gain
        scales[row, STEP], scales[row, OFFSET] = step, low
    flat = codes.reshape(-1)
    for n in range(codes.size if SIGN_BIT else 0):
        flat[n] = item(flat, n) ^ SIGN_BIT
    return Quantised(codes.view(np.int32), scales)
