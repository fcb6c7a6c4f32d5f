"""Vectors of float32 or int32 that kernels can hold in registers.

Numba vectorises loops, but never keeps a block of sums in registers, which is what makes a matrix
product fast. On rows as short as ours, its loops also spend most of their time in a scalar tail.

Float vectors have `+`, `-`, `*`, `/`, `min` and `max`, with a vector or a number on the right. LLVM
lowers all of this to whatever the processor has. Arrays must be contiguous, and are indexed as if
flat, with no checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bonecast.jit.memory import Overload, emit_address, emit_call
from bonecast.jit.processors import TARGET

_DOT_PRODUCT = """
define i32 @product(<16 x i8> %a, <16 x i8> %b) {
    %wide_a = sext <16 x i8> %a to <16 x i32>
    %wide_b = sext <16 x i8> %b to <16 x i32>
    %products = mul <16 x i32> %wide_a, %wide_b
    %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
    ret i32 %sum
}
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
"""


def target_features() -> frozenset[str]:
    """By LLVM's names. An instruction beyond these aborts the process."""
    names = {name[1:] for name in TARGET.features.split(",") if name.startswith("+")}
    triple = llvm.get_process_triple()
    if triple.startswith(("aarch64", "arm64")):
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        if _has_arm_dot_product(triple, TARGET.name):
            names.add("dotprod")
    return frozenset(names)


def _has_arm_dot_product(triple: str, cpu: str) -> bool:
    """LLVM never lists it among a host's features, but uses it wherever the `cpu` has it."""
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu)
    return "sdot" in machine.emit_assembly(llvm.parse_assembly(_DOT_PRODUCT))


FEATURES = target_features()


LANES = 32 if "avx512bw" in FEATURES else 16  # six of these fit in the registers
MAX_LANES = 32  # on any processor

_INT32 = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"bonecast.vector[{count} x {dtype}]")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def loader(count: int) -> Any:
    """Makes a `load(array, start)` that gives `array.flat[start : start + count]`."""

    @intrinsic
    def load(_: Any, array: Any, start: Any) -> Overload:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = context.get_value_type(signature.return_type).as_pointer()
            address = emit_address(context, builder, signature, arguments)
            return builder.load(builder.bitcast(address, pointer), align=1)

        return _Vector(array.dtype, count)(array, types.intp), emit

    return load


load = loader(LANES)


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Overload:
    """The reverse of `load`. Floats that go into a byte array are rounded down, from 0 to 255."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, count = arguments[2], vector.count
        if array.dtype == types.uint8:
            whole = builder.fptosi(values, ir.VectorType(_INT32, count))
            values = builder.trunc(whole, ir.VectorType(ir.IntType(8), count))
        address = emit_address(context, builder, signature, arguments)
        builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), emit


@intrinsic
def zeros_like(_: Any, vector: Any) -> Overload:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return vector(vector), emit


@intrinsic
def to_float(_: Any, vector: Any) -> Overload:
    """An integer vector as float32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(arguments[0], context.get_value_type(signature.return_type))

    return _Vector(types.float32, vector.count)(vector), emit


@intrinsic
def sqrt(_: Any, vector: Any) -> Overload:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_call(builder, f"llvm.sqrt.v{vector.count}f32", arguments[0].type, arguments[0])

    return vector(vector), emit


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Overload:
    """`np.where(a < b, then, otherwise)`, for four float32 vectors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return a(a, a, a, a), emit


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Makes a function from a float32 vector to one number."""

    @intrinsic
    def reduce(_: Any, vector: Any) -> Overload:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = arguments[0]
            while half := values.type.count // 2:
                halves = (pick(builder, values, range(first, first + half)) for first in (0, half))
                values = combine(builder, *halves)
            return builder.extract_element(values, _INT32(0))

        return types.float32(vector), emit

    return reduce


sum_lanes, max_lanes, min_lanes = map(_reduction, (ir.IRBuilder.fadd, _larger, _smaller))


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let kernels call `function` on a float32 vector, and a vector or a number."""

    @type_callable(function)
    def infer(_: Any) -> Callable[..., Any]:
        def typer(left: Any, right: Any) -> Any:
            fits = right == left or isinstance(right, types.Number)
            return left if isinstance(left, _Vector) and fits else None

        return typer

    @lower_builtin(function, _Vector, types.Any)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (left, right), (vector, other) = arguments, signature.args
        if other != vector:
            right = spread(builder, context.cast(builder, right, other, vector.dtype), vector.count)
        return emit(builder, left, right)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.iadd, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(max, _larger)
_define(min, _smaller)


def pick(builder: Any, vector: Any, lanes: range | list[int]) -> Any:
    """For intrinsics: a vector of some of another's lanes."""
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def spread(builder: Any, value: Any, count: int) -> Any:
    """For intrinsics: a vector of `count` copies of a number."""
    blank = ir.VectorType(value.type, 1)(ir.Undefined)
    return pick(builder, builder.insert_element(blank, value, _INT32(0)), [0] * count)
