"""Quantised linear layers over rows of tokens, with a bias for each token.

Products are taken in 8 bits, so an output is off by about 1% of its usual size. Weights have a
scale for each output, and biases are stored in 16 bits, so that a network stays in the cache.

Rows of inputs and outputs are `padded` with zeros, so that loops have no scalar tail. Each row of
activations has a range of its own. A layer normalisation only changes that range, and a ReLU only
cuts it, so both come for free.
"""

from typing import NamedTuple

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.jit.memory import item, prefetch
from bonecast.nn.dot_products import MAX_PAIR, SIGN_BIT, add_products
from bonecast.nn.layers import aligned
from bonecast.nn.simd import (
    LANES,
    MAX_LANES,
    load,
    max_lanes,
    min_lanes,
    store,
    sum_lanes,
    to_float,
    zeros_like,
)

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


_ROWS = 5  # whose sums stay in registers together
_LINE = 32  # biases in a cache line
_WEIGHT_STEP, _WEIGHT_SUM, _BIAS_STEP = range(3)


class Linear(NamedTuple):
    """A stack of layers of one shape, from `pack_linear`. A strip is `LANES` outputs."""

    weights: np.ndarray  # (layers, strips, inputs / 4, LANES) int32, each four int8
    scales: np.ndarray  # (layers, strips, 3, LANES) float32: each output's steps and weights' sum
    biases: np.ndarray  # (layers, strips, tokens, LANES) int16


def padded(width: int) -> int:
    """The width of an array for rows of `width` inputs."""
    return width + -width % MAX_LANES


def pack_linear(weights: np.ndarray, biases: np.ndarray) -> Linear:
    """Quantise `weights` `(layers, inputs, outputs)`.

    `biases` are `(layers, tokens, outputs)`. With one token, all rows share a bias.
    """
    layers, inputs, outputs = weights.shape
    weights = np.pad(weights.astype(np.float32), ((0, 0), (0, -inputs % 4), (0, -outputs % LANES)))
    biases = np.pad(biases.astype(np.float32), ((0, 0), (0, 0), (0, -outputs % LANES)))
    sizes = np.abs(weights)
    steps = (sizes[:, ::2] + sizes[:, 1::2]).max(axis=1, keepdims=True) / (MAX_PAIR - 1) + 1e-20
    bias_steps = np.abs(biases).max(axis=1, keepdims=True) / 32767 + 1e-20
    whole = np.rint(weights / steps).astype(np.int8)
    scales = np.concatenate([steps, whole.sum(axis=1, keepdims=True) * steps, bias_steps], axis=1)

    def in_strips(array: np.ndarray) -> np.ndarray:
        return array.reshape(*array.shape[:2], -1, LANES).swapaxes(1, 2)

    fours = (
        whole.reshape(layers, whole.shape[1] // 4, 4, -1)
        .swapaxes(2, 3)
        .copy()
        .view(np.int32)[..., 0]
    )
    return Linear(
        aligned(in_strips(fours), np.int32),
        aligned(in_strips(scales)),
        aligned(in_strips(np.rint(biases / bias_steps)), np.int16),
    )


@inline
def linear(x: Quantised, layers: Linear, layer: int) -> np.ndarray:
    """`x @ weights + biases` as float32 `(rows, strips * LANES)`.

    Row r takes the bias of token r modulo the tokens, so several sequences can be stacked.
    """
    outputs = np.empty((len(x.quads), layers.scales.shape[1] * LANES), dtype=np.float32)
    _multiply(x, layers, layer, outputs, False)
    return outputs


@inline
def add_linear(x: Quantised, layers: Linear, layer: int, total: np.ndarray) -> None:
    """`total += linear(x, layers, layer)`: a residual connection."""
    _multiply(x, layers, layer, total, True)


@kernel
def _multiply(x: Quantised, layers: Linear, layer: int, total: np.ndarray, adds: bool) -> None:
    (quads, row_scales), (weights, scales, biases) = x, layers
    (rows, step), (_, strips, count, _), tokens = quads.shape, weights.shape, biases.shape[2]
    last = rows - 1  # a short block repeats it
    for strip in range(strips):
        own = layer * strips + strip
        start, ahead = own * count * LANES, (own + 1) * count * LANES
        for n in range(0, tokens * LANES, _LINE):
            prefetch(biases, (own + 1) * tokens * LANES + n)
        token = 0
        for r0 in range(0, rows, _ROWS):
            r1, r2 = min(r0 + 1, last), min(r0 + 2, last)
            r3, r4 = min(r0 + 3, last), min(r0 + 4, last)
            a = b = c = d = e = zeros_like(load(weights, start))
            for n in range(count):
                lanes = load(weights, start + n * LANES)
                a = add_products(a, lanes, item(quads, r0 * step + n))
                b = add_products(b, lanes, item(quads, r1 * step + n))
                c = add_products(c, lanes, item(quads, r2 * step + n))
                d = add_products(d, lanes, item(quads, r3 * step + n))
                e = add_products(e, lanes, item(quads, r4 * step + n))
                prefetch(weights, ahead)  # the next strip, in the course of four blocks
                ahead += LANES // 4
            weight_steps = load(scales, (3 * own + _WEIGHT_STEP) * LANES)
            weight_sums = load(scales, (3 * own + _WEIGHT_SUM) * LANES)
            bias_steps = load(scales, (3 * own + _BIAS_STEP) * LANES)
            for row in range(r0, min(r0 + _ROWS, rows)):
                at = (row * strips + strip) * LANES
                result = to_float(load(biases, (own * tokens + token) * LANES)) * bias_steps
                result += weight_sums * item(row_scales, 2 * row + OFFSET)
                result += to_float(a) * weight_steps * item(row_scales, 2 * row + STEP)
                store(total, at, load(total, at) + result if adds else result)
                a, b, c, d = b, c, d, e
                token = token + 1 if token + 1 < tokens else 0
