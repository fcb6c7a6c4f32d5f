"""Quicker ways for Numba to reach the same program.

Numba spends most of a translation on repeating itself, and on emitting instructions that LLVM's
first pass removes. Each function here stands in for one of its own, and only while a kernel of
ours is translated, so other users of Numba in the process never meet them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import base, cgutils, errors, ir, lowering, postproc, transforms
from numba.core.runtime.context import NRTContext
from numba.core.typing.context import BaseContext as TypingContext
from numba.extending import intrinsic

_Shortcut = Callable[[Any], Any]  # from Numba's own function to the one that stands in for it


@contextmanager
def taking_shortcuts() -> Iterator[None]:
    """The caller must hold Numba's compiler lock."""
    replacements = _replacements()
    before = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements]
    try:
        for owner, name, replacement in replacements:
            setattr(owner, name, replacement)
        yield
    finally:
        for owner, name, original in before:
            setattr(owner, name, original)


@cache
def _replacements() -> list[tuple[Any, str, Any]]:
    from numba.np import arrayobj  # which is slow to import

    shortcuts: list[tuple[Any, str, _Shortcut]] = [
        (lowering.BaseLower, "create_cfunc_wrapper", _skipped),
        (types.functions.BaseFunction, "get_call_type", _remembering_signatures),
        (TypingContext, "resolve_module_constants", _allocating_in_line),
        (base, "_has_loc", cache),
        (base.BaseContext, "get_abi_sizeof", _remembering_sizes),
        (base.BaseContext, "pack_value", _moving_records_as_memory),
        (NRTContext, "get_meminfos", _finding_counts_directly),
        (postproc.PostProcessor, "run", _without_unread_lifetimes),
        (ir.Inst, "_rec_list_vars", lambda _: _variables_in),
        (arrayobj, "make_array", _reading_arrays_in_registers),
    ]
    return [(owner, name, make(getattr(owner, name))) for owner, name, make in shortcuts]


def _skipped(_: Any) -> Any:
    return lambda _: None


def _remembering_signatures(original: Any) -> Any:
    """Numba tries dozens of templates for every `+`, several times, and again to lower it."""
    known: dict[Any, Any] = {}

    def get_call_type(function: Any, context: Any, args: Any, kws: Any) -> Any:
        if kws:
            return original(function, context, args, kws)
        key = (function, *args)
        if isinstance(found := known.get(key), str):
            raise errors.TypingError(found)
        if found is not None:
            function._impl_keys[found.args] = function.typing_key
            return found
        try:
            found = original(function, context, args, kws)
        except errors.TypingError as error:
            if type(error) is errors.TypingError:
                known[key] = str(error)
            raise
        # What Numba writes in Python has a key of its own, which depends on the caller's options.
        if function._impl_keys[found.args] is function.typing_key:
            known[key] = found
        return found

    return get_call_type


def _allocating_in_line(original: Any) -> Any:
    """Numba translates a function for each kind of `np.empty`, and three for each `np.zeros`."""
    from numba.np import arrayobj

    def allocator(is_zeroed: bool) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            layout = arrayobj._parse_empty_args(context, builder, signature, arguments)
            array = arrayobj._empty_nd_impl(context, builder, *layout)
            if is_zeroed:
                cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
            return array._getvalue()

        @intrinsic
        def allocate(_: Any, shape: Any, dtype: Any = None) -> Any:
            is_default = arrayobj.is_nonelike(dtype)
            is_float = is_default or getattr(dtype, "typing_key", None) is float
            element = types.float64 if is_float else arrayobj.ty_parse_dtype(dtype)
            if element is None or (dimensions := arrayobj.ty_parse_shape(shape)) is None:
                return None
            kind = types.Array(element, dimensions, "C")
            return kind(shape, types.none if dtype is None else dtype), emit

        return allocate

    allocators = {"empty": allocator(False), "zeros": allocator(True)}

    def resolve_module_constants(context: Any, module: Any, name: str) -> Any:
        if module.pymod is np and name in allocators:
            return context.resolve_value_type(allocators[name])
        return original(context, module, name)

    return resolve_module_constants


def _remembering_sizes(original: Any) -> Any:
    """Numba has LLVM parse a module to learn each."""
    known: dict[str, int] = {}

    def get_abi_sizeof(context: Any, kind: Any) -> int:
        if (name := str(kind)) not in known:
            known[name] = original(context, kind)
        return known[name]

    return get_abi_sizeof


def _moving_records_as_memory(original: Any) -> Any:
    """Numba loads and stores a record as one value, which LLVM takes apart byte by byte."""

    def pack_value(
        context: Any, builder: Any, kind: Any, value: Any, pointer: Any, align: Any = None
    ) -> None:
        if isinstance(kind, types.Record):
            cgutils.raw_memmove(builder, pointer, value, cgutils.intp_t(kind.size), 1)
        else:
            original(context, builder, kind, value, pointer, align)

    return pack_value


def _finding_counts_directly(original: Any) -> Any:
    """Numba extracts every field and dimension of an array to find its reference count."""

    def get_meminfos(runtime: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
        model = runtime._context.data_model_manager[kind]
        if isinstance(kind, types.Array) and not isinstance(kind, types.NestedArray):
            return [(kind, model.get(builder, value, "meminfo"))]
        return original(runtime, builder, kind, value) if _has_counts(model) else []

    return get_meminfos


@cache
def _has_counts(model: Any) -> bool:
    return model.contains_nrt_meminfo()


def _without_unread_lifetimes(original: Any) -> Any:
    """Every pass works out each variable's lifetime, which only the last one needs."""

    def run(processor: Any, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
        function = processor.func_ir
        if emit_dels or function.is_generator:
            return original(processor, emit_dels, extend_lifetimes)
        function.blocks = transforms.canonicalize_cfg(function.blocks)
        function.variable_lifetime = postproc.VariableLifetime(function.blocks)  # which is lazy
        function.generator_info = None

    return run


def _variables_in(statement: Any, value: Any) -> list[Any]:
    """As Numba's, without its slow checks for abstract classes."""
    found = []
    for part in value.values() if isinstance(value, dict) else value:
        if type(part) is ir.Var:
            found.append(part)
        elif isinstance(part, (list, tuple, dict)):
            found += _variables_in(statement, part)
        elif ir.Inst in type(part).__mro__:
            found += part.list_vars()
    return found


def _reading_arrays_in_registers(original: Any) -> Any:
    """Numba copies an array's description to the stack whenever it reads an element."""

    @cache
    def make_array(kind: Any) -> Any:
        on_stack = original(kind)
        if type(kind) is not types.Array:
            return on_stack

        class InRegisters(on_stack):  # type: ignore[misc, valid-type]
            """Moves to the stack, where it was made, only if it is written or pointed to."""

            _held: Any = None

            def __init__(self, context: Any, builder: Any, value: Any = None, ref: Any = None):
                if value is None or ref is not None:
                    super().__init__(context, builder, value, ref)
                    return
                self._context, self._builder = context, builder
                self._datamodel = context.data_model_manager[kind]
                self._held, self._first = value, self._datamodel.get(builder, value, "data")

            def _make_refs(self, ref: Any) -> Any:
                return cgutils._StructProxy._make_refs(self, ref)

            def __getitem__(self, index: int) -> Any:
                if self._held is None:
                    return super().__getitem__(index)
                return self._builder.extract_value(self._held, index)

            @property
            def shape(self) -> Any:
                return self[self._datamodel.get_field_position("shape")]

            def __getattr__(self, name: str) -> Any:
                if name not in ("_value", "_outer_ref", "_be_type"):
                    return super().__getattr__(name)
                builder, value, self._held = self._builder, self._held, None
                self._be_type = value.type
                self._value = self._outer_ref = cgutils.alloca_once(builder, value.type)
                with builder.goto_block(builder.block):
                    builder.position_after(self._first)
                    builder.store(value, self._value)
                return getattr(self, name)

        return InRegisters

    return make_array
