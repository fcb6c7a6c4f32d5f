"""Compile a kernel, and all that it calls, as one program.

Numba by itself optimises every function and makes its machine code, and then does both again for a
copy inside each caller. That takes twice as long. The copies also share one name but may round
differently, so results depend on which was loaded first.

Here a callee is only translated to LLVM's IR. A kernel that Python calls is linked with private
copies of its callees and optimised once, so its machine code depends on nothing but the source.

This module, `shortcuts` and `cache` alone use Numba's internals. Before raising `NEWEST_NUMBA`, run
their tests and `pytest -m compiling` on the new one.
"""

import copy
import gc
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import codegen, compiler
from numba.core.environment import Environment
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral

from bonecast.jit.processors import TARGET
from bonecast.jit.shortcuts import taking_shortcuts

_WITHOUT_WRAPPERS = {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_LARGE = 250  # lines of IR, beside which a call costs nothing
_ENVIRONMENT = re.compile(r'@"?(_ZN08NumbaEnv[^\s",)]+)')

# In place of Numba's atomic functions, which take a twentieth of the networks' time. A kernel
# starts no threads and freezes its globals, so only an argument could share a count with another
# thread. Each call makes new counts for its arrays. A kernel that takes a list keeps Numba's own.
_REFERENCE_COUNTING = """
declare void @NRT_MemInfo_call_dtor(ptr)

define void @NRT_incref(ptr %info) noinline {
    %is_null = icmp eq ptr %info, null
    br i1 %is_null, label %done, label %count
count:
    %old = load i64, ptr %info
    %new = add i64 %old, 1
    store i64 %new, ptr %info
    br label %done
done:
    ret void
}

define void @NRT_decref(ptr %info) noinline {
    %is_null = icmp eq ptr %info, null
    br i1 %is_null, label %done, label %count
count:
    %old = load i64, ptr %info
    %new = sub i64 %old, 1
    store i64 %new, ptr %info
    %is_last = icmp eq i64 %new, 0
    br i1 %is_last, label %free, label %done
free:
    call void @NRT_MemInfo_call_dtor(ptr %info)
    br label %done
done:
    ret void
}
"""


class Kernel(CPUDispatcher):
    """A function that Python and other kernels can call. It runs without the GIL."""

    def __init__(
        self, function: Callable[..., Any], *, forceinline: bool = False, **options: Any
    ) -> None:
        options |= _WITHOUT_WRAPPERS
        inlined = options | {"forceinline": forceinline}
        self._callee = _Callee(function, targetoptions=inlined, pipeline_class=_Translator)
        linker = partial(_Linker, self._callee)
        super().__init__(function, targetoptions=options, pipeline_class=linker)

    @property
    def _numba_type_(self) -> Any:
        """What other kernels see."""
        return self._callee._numba_type_

    def __reduce__(self) -> str:
        return self.py_func.__qualname__


class _Callee(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Translate once for all integers, and not again for each constant."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


class _Translator(compiler.Compiler):
    """Numba's own passes, from a Python function to LLVM's IR."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.flags = _Flags(self.state.flags)


class _Flags(compiler.Flags):
    """Quick to compare. Numba does so for each operator, which took a tenth of its time."""

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: Any) -> bool:
        return self._values == other._values


class _Linker(compiler.CompilerBase):
    """From a callee's IR to machine code that Python can call."""

    def __init__(self, callee: _Callee, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._callee = callee

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context, argument_types = self.state.targetctx, tuple(self.state.args)
        program = _Program(_generator(), function.__qualname__)
        program.has_private_counts = all(map(_has_private_count, argument_types))
        program.enable_object_caching()
        with _translating(context.codegen()), context.push_code_library(program):
            self._callee.compile(argument_types)
            callee = self._callee.overloads[argument_types]
            program.add_linking_library(callee.library)
            program.add_linking_library(rtsys.library)
            # The wrapper keeps constants in an environment, which must not be the callee's.
            descriptor = copy.copy(callee.fndesc)
            descriptor.env_name += "_wrapper"
            own = Environment.from_fndesc(descriptor)
            context.create_cpython_wrapper(program, descriptor, own, None, release_gil=True)
            entry_point = context.get_executable(program, descriptor, own)
        result = callee._replace(
            library=program,
            entry_point=entry_point,
            fndesc=descriptor,
            environment=own,
            metadata={},
            type_annotation=None,  # a listing of the source, which would fill the cache
        )
        for environment in result._find_referenced_environments():  # which exceptions need
            program.codegen.set_env(environment.env_name, environment)
        return result


class _Generator(codegen.JITCPUCodegen):
    """Makes machine code for `TARGET`. Numba's own stays as it is, for its other users."""

    def _get_host_cpu_name(self) -> str:
        return TARGET.name

    def _get_host_cpu_features(self) -> str:
        return TARGET.features


@cache
def _generator() -> _Generator:
    return _Generator("bonecast")


def _has_private_count(kind: Any) -> bool:
    """Whether an argument has no reference count, or a new one for each call."""
    if isinstance(kind, types.BaseTuple):
        return all(map(_has_private_count, kind))
    plain = (types.Number, types.Boolean, types.NoneType, types.Omitted, types.Record)
    return isinstance(kind, (types.Array, *plain))


@contextmanager
def _translating(generator: Any) -> Iterator[None]:
    """Within this, Numba makes `_Translation`s. Its compiler's lock keeps other threads out.

    The garbage collector waits too, since it would visit millions of young objects many times.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    generator._library_class = _Translation
    try:
        with taking_shortcuts():
            yield
    finally:
        del generator._library_class
        if was_collecting:
            gc.enable()


class _Translation(codegen.JITCodeLibrary):
    """A function's IR with that of its callees, tidied but with no machine code."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        _tidy(module)

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # each program links that once
            super().add_linking_library(library)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Program(codegen.JITCodeLibrary):
    """Machine code that shares only its entry point with other programs."""

    has_private_counts = False

    def _optimize_functions(self, module: Any) -> None:
        _tidy(module)

    def _optimize_final_module(self) -> None:
        if self.has_private_counts:
            self._final_module.link_in(llvm.parse_assembly(_REFERENCE_COUNTING))
        for function in self._final_module.functions:
            if not (function.is_declaration or function.name.startswith("_ZN7cpython")):
                function.linkage = "internal"
                if _can_forbid_inlining() and _is_large(function):  # or it is optimised twice
                    function.add_function_attribute("noinline")
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)
        self._drop_unused_environments(builder)

    def _drop_unused_environments(self, builder: Any) -> None:
        """Loading one from the cache imports its function's module, which may be much of Numba."""
        mentions = Counter(_ENVIRONMENT.findall(str(self._final_module)))
        for name, count in mentions.items():
            if count == 1:
                self._final_module.get_global_variable(name).linkage = "internal"
        passes = llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """The cache keeps this IR, and parses it on loading only to learn the entry point."""
        names = (f.name for f in self.get_defined_functions() if f.linkage.name != "internal")
        return llvm.parse_assembly("".join(f'define void @"{n}"() {{ ret void }}' for n in names))


@cache
def _can_forbid_inlining() -> bool:
    """An older llvmlite puts the attribute on the function's result, at which LLVM aborts."""
    module = llvm.parse_assembly("define i8 @probe() { ret i8 0 }")
    module.get_function("probe").add_function_attribute("noinline")
    return "Function Attrs: noinline" in str(module)


def _is_large(function: Any) -> bool:
    text = str(function)
    return text.count("\n") > _LARGE and "alwaysinline" not in text[: text.index("define ")]


def _tidy(module: Any) -> None:
    """Drop needless reference counting, which would keep loops from being vectorised."""
    generator = _generator()
    module.data_layout = generator._data_layout
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_refprune_pass()
    passes.run(module, generator._pass_builder())
