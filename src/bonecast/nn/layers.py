"""Neural network layers on float32. A layer's last row of weights is its bias."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bonecast.jit import int64, kernel
from bonecast.jit.memory import Overload, item
from bonecast.nn.simd import FEATURES, LANES, load, store

_PIXELS = 6
_WIDENS_HALVES = bool(FEATURES & {"f16c", "neon", "dotprod"})


@intrinsic
def _widened(_: Any, vector: Any) -> Overload:
    """A vector of weights as float32. One of uint16 holds the bits of float16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if vector.dtype != types.uint16:
            return arguments[0]
        halves = builder.bitcast(arguments[0], ir.VectorType(ir.HalfType(), vector.count))
        return builder.fpext(halves, context.get_value_type(signature.return_type))

    return type(vector)(types.float32, vector.count)(vector), emit


@kernel
def convolve(image: np.ndarray, layer: np.ndarray, size: int, stride: int) -> np.ndarray:
    """Convolve `(height, width, channels)` with `(size * size * channels + 1, outputs)`.

    There is no padding. The result's pixels must be a multiple of 6, and its channels of `LANES`.
    """
    height, width, channels = image.shape
    rows, columns = (height - size) // stride + 1, (width - size) // stride + 1
    outputs, run = layer.shape[1], size * channels
    result = np.empty((rows, columns, outputs), dtype=np.float32)
    flat = image.reshape(-1)
    corners = np.empty(rows * columns, dtype=np.uint64)
    for pixel in range(len(corners)):
        corners[pixel] = (pixel // columns * width + pixel % columns) * stride * channels
    for output in range(0, outputs, LANES):
        for pixel in range(0, len(corners), _PIXELS):
            a, b, c = corners[pixel], corners[pixel + 1], corners[pixel + 2]
            d, e, f = corners[pixel + 3], corners[pixel + 4], corners[pixel + 5]
            biases = _widened(load(layer, size * run * outputs + output))
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = biases
            for row in range(size):
                for step in range(run):
                    weights = _widened(load(layer, (row * run + step) * outputs + output))
                    at = np.uint64(row * width * channels + step)
                    sum_a += weights * flat[a + at]
                    sum_b += weights * flat[b + at]
                    sum_c += weights * flat[c + at]
                    sum_d += weights * flat[d + at]
                    sum_e += weights * flat[e + at]
                    sum_f += weights * flat[f + at]
            start = pixel * outputs + output
            store(result, start, sum_a)
            store(result, start + outputs, sum_b)
            store(result, start + 2 * outputs, sum_c)
            store(result, start + 3 * outputs, sum_d)
            store(result, start + 4 * outputs, sum_e)
            store(result, start + 5 * outputs, sum_f)
    return result


@kernel
def dense(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """`(outputs,)` from `inputs` `(count,)` and `layer` `(count + 1, outputs)`.

    The outputs are padded; see `pack_dense`. Zero inputs are skipped, and so are their weights.
    """
    width, last = layer.shape[1], len(inputs)
    if width % LANES:
        raise ValueError("a dense layer's outputs must be padded by pack_dense")
    starts, values = np.empty(last + 4, dtype=np.int64), np.zeros(last + 4, dtype=np.float32)
    count = np.uint64(0)
    for n in range(last):
        starts[count], values[count] = n * width, inputs[n]
        count += np.uint64(inputs[n] != 0)
    for n in range(int64(count), int64(count) + 4):  # the bias, and zeros to fill the last four
        starts[n], values[n] = last * width, n == int64(count)
    result = np.zeros(width, dtype=np.float32)
    for first in range(0, int64(count) + 1, 4):
        for n in range(0, width, LANES):
            total = load(result, n)
            for row in range(4):
                weights = _widened(load(layer, item(starts, first + row) + n))
                total += weights * item(values, first + row)
            store(result, n, total)
    return result


@kernel
def rectify(values: np.ndarray) -> np.ndarray:
    """ReLU: a flat copy with negative values set to 0."""
    flat = values.reshape(-1)
    result = np.empty(len(flat), dtype=np.float32)
    for n in range(len(flat)):
        result[n] = flat[n] if flat[n] > 0 else np.float32(0)
    return result


@kernel
def accumulate(total: np.ndarray, values: np.ndarray) -> None:
    """Add `values` to `total`, element by element in memory order."""
    flat, added = total.reshape(-1), values.reshape(-1)
    for n in range(len(flat)):
        flat[n] += added[n]


@kernel
def sigmoid(logit: float) -> float:
    return 1 / (1 + np.exp(-logit))


def pack_dense(layer: np.ndarray) -> np.ndarray:
    """A layer for `dense` or `convolve`, with outputs of zero up to a multiple of `LANES`."""
    return aligned(np.pad(layer, ((0, 0), (0, -layer.shape[1] % LANES))))


def pack_halves(layer: np.ndarray) -> np.ndarray:
    """The same in float16, as files hold it. Fetching weights takes longer than using them."""
    halves = pack_dense(layer).astype(np.float16)
    return aligned(halves.view(np.uint16), np.uint16) if _WIDENS_HALVES else aligned(halves)


def aligned(layer: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    buffer: np.ndarray = np.empty(layer.size + 64, dtype=dtype)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    copy = buffer[start : start + layer.size].reshape(layer.shape)
    copy[:] = layer
    return copy
