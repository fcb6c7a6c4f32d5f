"""Self-attention, and the transformer block around it."""

from typing import Any, NamedTuple

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.jit.memory import item
from bonecast.nn.layers import aligned
from bonecast.nn.linear import (
    Linear,
    add_linear,
    linear,
    quantise,
    quantise_normalised,
    quantise_rectified,
)
from bonecast.nn.simd import LANES, load, loader, store, zeros_like

HEAD_SIZE = 16
_ROWS = 5  # whose sums stay in registers together
_load_head = loader(HEAD_SIZE)


def pack_attention_bias(bias: np.ndarray) -> np.ndarray:
    """From `(..., heads, queries, keys)` to `(..., heads, keys, padded queries)` in float32."""
    padding = [(0, 0)] * (bias.ndim - 1) + [(0, -bias.shape[-2] % LANES)]
    return aligned(np.pad(bias.swapaxes(-1, -2), padding))


@kernel
def attention(qkv: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """`softmax(q @ k.T / sqrt(HEAD_SIZE) + bias) @ v` for each head, side by side.

    `qkv` is `(rows, 3 * heads * HEAD_SIZE)`, and the result a third as wide. `bias` is one block's,
    from `pack_attention_bias`. The rows are one or more sequences of its tokens, each on its own.
    """
    heads, tokens, padded = bias.shape
    (rows, step), width = qkv.shape, heads * HEAD_SIZE
    queries = np.zeros((width, padded), dtype=np.float32)  # transposed
    weights = np.empty((tokens, padded), dtype=np.float32)  # a row for each key
    result = np.empty((rows, width), dtype=np.float32)
    for first in range(0, rows, tokens):
        for token in range(tokens):
            for n in range(width):
                queries[n, token] = item(qkv, (first + token) * step + n)
        for head in range(heads):
            column = head * HEAD_SIZE
            keys = (qkv, first * step + width + column, step, 1)
            for lane in range(0, padded, LANES):
                own = (queries, column * padded + lane)
                _matmul(load, tokens, HEAD_SIZE, keys, own, (weights, lane))
                _softmax(weights, lane, bias, head * tokens * padded)
            values, out = (qkv, first * step + 2 * width + column), (result, first * width + column)
            _matmul(_load_head, tokens, tokens, (weights, 0, 1, padded), values, out)
    return result


@inline
def _softmax(products: np.ndarray, lane: int, bias: np.ndarray, bias_at: int) -> None:
    """Turn `LANES` columns of `k @ q.T`, from `lane`, into attention's weights.

    A short series raised to the 32nd power vectorises, which the library's `exp` does not.
    """
    places = range(lane, products.size, products.shape[1])
    total = zeros_like(load(products, lane))
    top = total - np.inf
    for at in places:
        logits = load(products, at) * HEAD_SIZE**-0.5 + load(bias, bias_at + at)
        store(products, at, logits)
        top = max(top, logits)
    for at in places:
        x = max((load(products, at) - top) * (1 / 32), -0.75)
        power = ((((x * (1 / 120) + 1 / 24) * x + 1 / 6) * x + 1 / 2) * x + 1) * x + 1
        for _ in range(5):
            power = power * power
        store(products, at, power)
        total += power
    share = (zeros_like(total) + 1) / total
    for at in places:
        store(products, at, load(products, at) * share)


@inline
def _matmul(
    load: Any,
    rows: int,
    count: int,
    left: tuple[np.ndarray, int, int, int],
    right: tuple[np.ndarray, int],
    out: tuple[np.ndarray, int],
) -> None:
    """`out = left @ right`, where `left` is `(rows, count)` and the others are one `load` wide.

    Each is part of an array, and starts at a flat index. `left` also has its row and column steps.
    """
    (factors, start, row_step, column_step), (vectors, vectors_at), (sums, at) = left, right, out
    last, step, width = rows - 1, vectors.shape[1], sums.shape[1]
    for r0 in range(0, rows, _ROWS):
        r1, r2 = min(r0 + 1, last), min(r0 + 2, last)  # a short block repeats the last row
        r3, r4 = min(r0 + 3, last), min(r0 + 4, last)
        a = b = c = d = e = zeros_like(load(vectors, vectors_at))
        for n in range(count):
            lanes, column = load(vectors, vectors_at + n * step), start + n * column_step
            a += lanes * item(factors, column + r0 * row_step)
            b += lanes * item(factors, column + r1 * row_step)
            c += lanes * item(factors, column + r2 * row_step)
            d += lanes * item(factors, column + r3 * row_step)
            e += lanes * item(factors, column + r4 * row_step)
        store(sums, at + r0 * width, a)
        store(sums, at + r1 * width, b)
        store(sums, at + r2 * width, c)
        store(sums, at + r3 * width, d)
        store(sums, at + r4 * width, e)


class Blocks(NamedTuple):
    """The weights of a stack of blocks. Every width is a multiple of `MAX_LANES`."""

    qkv: Linear  # width to 3 * heads * head size
    attention_bias: np.ndarray  # (blocks, heads, tokens, tokens) through `pack_attention_bias`
    out_proj: Linear  # heads * head size to width
    fc1: Linear  # width to hidden
    fc2: Linear  # hidden to width


@kernel
def transformer_block(x: np.ndarray, blocks: Blocks, block: int) -> None:
    """Apply one block in place to `x` `(rows, width)`: one or more sequences of tokens."""
    qkv = linear(quantise_normalised(x), blocks.qkv, block)
    add_linear(quantise(attention(qkv, blocks.attention_bias[block])), blocks.out_proj, block, x)
    hidden = linear(quantise_normalised(x), blocks.fc1, block)
    add_linear(quantise_rectified(hidden), blocks.fc2, block, x)
