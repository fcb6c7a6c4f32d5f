"""The kernel that undoes PNG's row filters.

A pixel depends on its neighbours to the left and above, so a row cannot be done in vectors. The
pixels of a diagonal do not depend on each other, though. So a band of rows is sheared, each one
pixel further right than the last, and transposed, which makes a row of each diagonal.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bonecast.jit import inline, kernel
from bonecast.jit.memory import Overload, emit_address

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_BAND = 64  # rows, of which the first is the last of the band before
_DIAGONAL = 2 * _BAND  # bytes
_TILE = 8  # pixels each way that are transposed together
_MARGIN = 3  # empty diagonals before the first, which stand for the pixels left of the image


@kernel
def unfilter(rows: np.ndarray, depth: np.ndarray) -> bool:
    """Fill `depth`, `(height, width)` `uint16`, from `rows`, `(height, 1 + 2 * width)` `uint8`.

    A row starts with its filter's number. Each byte after that is the difference from a
    prediction, which is made from the same byte of the pixels to the left and above.

    Returns:
        False if a row has an unknown filter.
    """
    height, width = depth.shape
    span = (_MARGIN + _BAND + width + _TILE - 1) // _TILE * _TILE
    band, diagonals = np.zeros((_BAND, 2 * span), np.uint8), np.zeros((span, _DIAGONAL), np.uint8)
    methods = np.zeros((1, _DIAGONAL), np.uint8)
    for top in range(0, height, _BAND - 1):
        count = min(_BAND - 1, height - top)
        for line in range(1, count + 1):
            row = rows[top + line - 1]
            if row[0] > _PAETH:
                return False
            methods[0, 2 * line] = methods[0, 2 * line + 1] = row[0]
            _copy(row[1:], band[line, 2 * (_MARGIN + line) :], 2 * width)
        _transpose(band, diagonals)
        for step in range(_MARGIN, span):
            _add_predictions(diagonals, step * _DIAGONAL, methods)
        _transpose(diagonals, band)
        for line in range(1, count + 1):
            out, done = depth[top + line - 1], band[line, 2 * (_MARGIN + line) :]
            for x in range(width):
                out[x] = done[2 * x] << 8 | done[2 * x + 1]
        _copy(band[count, 2 * (_MARGIN + count) :], band[0, 2 * _MARGIN :], 2 * width)
    return True


@intrinsic
def _add_predictions(_: Any, diagonals: Any, start: Any, methods: Any) -> Overload:
    """To the diagonal at a flat index. As a loop, this is vectorised on some processors only."""
    vector = ir.VectorType(ir.IntType(8), _DIAGONAL)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(array: Any, at: Any) -> Any:
            first = emit_address(context, builder, signature, (array, at))
            return builder.bitcast(first, vector.as_pointer())

        def distance(a: Any, b: Any) -> Any:
            return builder.select(compare("<", a, b), builder.sub(b, a), builder.sub(a, b))

        compare, (array, at, numbers) = builder.icmp_unsigned, arguments
        own, left, up, corner = (
            builder.load(address(array, builder.sub(at, at.type(back))), align=1)
            for back in (0, _DIAGONAL, _DIAGONAL + 2, 2 * _DIAGONAL + 2)
        )
        # Paeth's is whichever is nearest to `left + up - corner`, the earlier one in a tie.
        off_left, off_up = distance(up, corner), distance(left, corner)
        is_left = compare("<=", off_left, off_up)
        is_corner = builder.and_(
            builder.xor(compare(">", left, corner), compare(">", up, corner)),
            compare("<", distance(off_left, off_up), builder.select(is_left, off_left, off_up)),
        )
        paeth = builder.select(is_corner, corner, builder.select(is_left, left, up))
        mean = builder.add(builder.and_(left, up), builder.lshr(builder.xor(left, up), vector(1)))
        method, predicted = builder.load(address(numbers, at.type(0)), align=1), vector(0)
        for number, value in {_SUB: left, _UP: up, _AVERAGE: mean, _PAETH: paeth}.items():
            predicted = builder.select(compare("==", method, vector(number)), value, predicted)
        builder.store(builder.add(own, predicted), address(array, at), align=1)
        return context.get_dummy_value()

    return types.none(diagonals, types.intp, methods), emit


@inline
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for at in range(count):
        target[at] = source[at]


@inline
def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Both are `uint8`, with two bytes for each pixel."""
    down, across = source.shape[1], target.shape[1]
    for y in range(0, len(source), _TILE):
        for x in range(0, len(target), _TILE):
            _transpose_tile(source, y * down + 2 * x, down, target, x * across + 2 * y, across)


@intrinsic
def _transpose_tile(
    _: Any, source: Any, start: Any, stride: Any, target: Any, to: Any, to_stride: Any
) -> Overload:
    """Each array comes with the flat index of the tile's corner, and the bytes in a row."""
    pixels, lanes = ir.VectorType(ir.IntType(16), _TILE), ir.VectorType(ir.IntType(32), _TILE)
    half = _TILE // 2

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def rows(array: Any, corner: Any, step: Any) -> list[Any]:
            starts = (builder.add(corner, builder.mul(step, step.type(n))) for n in range(_TILE))
            addresses = (emit_address(context, builder, signature, (array, at)) for at in starts)
            return [builder.bitcast(address, pixels.as_pointer()) for address in addresses]

        tile = [builder.load(row, align=1) for row in rows(*arguments[:3])]
        zips = [lanes([at + n // 2 + n % 2 * _TILE for n in range(_TILE)]) for at in (0, half)]
        for _ in range(3):  # perfect shuffles
            pairs = zip(tile[:half], tile[half:], strict=True)
            tile = [builder.shuffle_vector(*pair, order) for pair in pairs for order in zips]
        for values, row in zip(tile, rows(*arguments[3:]), strict=True):
            builder.store(values, row, align=1)
        return context.get_dummy_value()

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), emit
