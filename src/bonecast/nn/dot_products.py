"""Dot products of four bytes in each lane of a vector, by each processor's own instruction.

The sums are exact, so they are the same on every processor.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bonecast.jit.memory import Overload, emit_call
from bonecast.nn.simd import FEATURES, pick, spread

MAX_PAIR = 128
"""The most that the sizes of two neighbouring weights may add up to. Without VNNI, x86 adds their
products in 16 bits."""

_INT8, _INT16, _INT32 = map(ir.IntType, (8, 16, 32))
_Emitter = Callable[[Any, Any, Any, Any], Any]  # from a builder, sums, inputs and weights


def _as(builder: Any, vector: Any, element: Any) -> Any:
    """An int32 vector's bits as narrower numbers."""
    return builder.bitcast(vector, ir.VectorType(element, vector.type.count * 32 // element.width))


def _vnni(bits: int, builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    return emit_call(builder, f"llvm.x86.avx512.vpdpbusd.{bits}", sums.type, sums, inputs, weights)


def _by_pairs(names: tuple[str, str], builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    words = ir.VectorType(_INT16, 2 * sums.type.count)
    factors = (_as(builder, vector, _INT8) for vector in (inputs, weights))
    pairs = emit_call(builder, f"llvm.x86.{names[0]}", words, *factors)
    fours = emit_call(builder, f"llvm.x86.{names[1]}", sums.type, pairs, words([1] * words.count))
    return builder.add(sums, fours)


def _arm(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    factors = (_as(builder, vector, _INT8) for vector in (inputs, weights))
    return emit_call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *factors)


def _portable(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    count = 4 * sums.type.count
    words = ir.VectorType(_INT16, count)
    products = builder.mul(
        builder.zext(_as(builder, inputs, _INT8), words),
        builder.sext(_as(builder, weights, _INT8), words),
    )
    pairs = builder.add(*(pick(builder, products, range(n, count, 2)) for n in (0, 1)))
    halves = (pick(builder, pairs, range(n, count // 2, 2)) for n in (0, 1))
    return builder.add(sums, builder.add(*(builder.sext(half, sums.type) for half in halves)))


INSTRUCTIONS: dict[str, tuple[int, _Emitter]] = {
    "avx512vnni": (16, partial(_vnni, 512)),
    "avx512bw": (16, partial(_by_pairs, ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"))),
    "avxvnni": (8, partial(_vnni, 256)),
    "avx2": (8, partial(_by_pairs, ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"))),
    "dotprod": (4, _arm),
    "": (4, _portable),
}
"""By the feature that each needs, best first: how many lanes it takes, and what emits it."""

_BEST = next(name for name in INSTRUCTIONS if name in {*FEATURES, ""})
SIGN_BIT = 128 if _BEST == "dotprod" else 0
"""ARM takes signed inputs, so there a byte is stored as this much less than it stands for."""


def product_adder(feature: str) -> Any:
    """Makes `add_products(sums, weights, inputs)`, which needs that `feature`.

    It gives `sums` plus the dot product of each lane of `weights` with `inputs`. An int32 holds
    four bytes. Those of weights are signed.
    """
    lanes, emit_part = INSTRUCTIONS[feature]

    @intrinsic
    def add_products(_: Any, sums: Any, weights: Any, inputs: Any) -> Overload:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            inputs, parts = spread(builder, arguments[2], lanes), []
            for first in range(0, sums.count, lanes):
                own = [pick(builder, whole, range(first, first + lanes)) for whole in arguments[:2]]
                parts.append(emit_part(builder, own[0], inputs, own[1]))
            while len(parts) > 1:
                count = 2 * parts[0].type.count
                order = ir.VectorType(_INT32, count)(list(range(count)))
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [builder.shuffle_vector(low, high, order) for low, high in pairs]
            return parts[0]

        return sums(sums, weights, types.int32), emit

    return add_products


add_products = product_adder(_BEST)
