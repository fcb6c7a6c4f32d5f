"""For kernels: a contiguous array's memory by flat index, with no checks."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

Overload = tuple[Any, Callable[..., Any]]
"""What an intrinsic gives: its signature, and a function that emits its code."""


@intrinsic
def item(_: Any, array: Any, index: Any) -> Overload:
    """`array.flat[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(emit_address(context, builder, signature, arguments))

    return array.dtype(array, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Overload:
    """Start to bring `array.flat[index]` into the cache. The index may be out of range."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = emit_address(context, builder, signature, arguments)
        pointer = builder.bitcast(address, ir.IntType(8).as_pointer())
        to_read, closest, as_data = map(ir.IntType(32), (0, 3, 1))
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, to_read, closest, as_data)
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


def emit_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """For an intrinsic whose first two arguments are an array and a flat index."""
    data = context.data_model_manager[signature.args[0]].get(builder, arguments[0], "data")
    return builder.gep(data, [arguments[1]])


def emit_call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, kind, name), arguments)
