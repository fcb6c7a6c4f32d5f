"""Compiled kernels on disk.

Numba's own cache does not serve: it watches only a kernel's own file, although kernels bake in
other files' helpers and constants; it fails where no folder can be written; and it crashes on a
damaged file. Entries are in Numba's serialisation and hold machine code, so they are trusted as
`.pyc` files are, and lie only in the package or in the user's own cache.
"""

import ast
import hashlib
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar

import llvmlite
import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import caching, compiler, serialize
from numba.core.runtime import _nrt_python

from bonecast.jit.processors import TARGET
from bonecast.system.files import cache_folder, draft_of

_PACKAGE = Path(__file__).parents[1]
BUILT_IN = _PACKAGE / "jit" / "compiled"
"""The entries that a wheel brought."""

_DEFINITION = re.compile(r"\n\n\n(?:def |class |@)")


class KernelCache(caching.NullCache):
    """One kernel's machine code, in a checksummed file for each signature and processor."""

    has_lost_any = False  # whether this process compiled a kernel that no folder would take
    asked: ClassVar[list[tuple[str, Any]]] = []  # each kernel and signature so far, for a plan
    on_miss: ClassVar[Callable[[str], None]] = lambda _: None  # may put the kernel in the cache

    def __init__(self, function: Callable[..., Any]) -> None:
        self._kernel = f"{function.__module__}:{function.__qualname__}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        _register_runtime()
        self.asked.append((self._kernel, sig))
        if (entry := read_entry(self._kernel, sig)) is None:
            KernelCache.on_miss(self._kernel)
            entry = read_entry(self._kernel, sig)
        return entry and compiler.CompileResult._rebuild(target_context, *pickle.loads(entry))

    def save_overload(self, sig: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        entry = serialize.dumps(compiled._reduce())
        for folder in own_folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with draft_of(folder / _name_of(self._kernel, sig)) as draft:
                    draft.write_bytes(_checksum(entry) + entry)
                return
        KernelCache.has_lost_any = True


def own_folders() -> list[Path]:
    """Where new entries go, best place first."""
    beside = [] if os.environ.get("BONECAST_CACHE") else [_PACKAGE / "__pycache__"]
    return [*beside, cache_folder() / "kernels"]


def read_entry(kernel: str, sig: Any) -> bytes | None:
    for folder in (BUILT_IN, *own_folders()):
        with suppress(OSError):
            stored = (folder / _name_of(kernel, sig)).read_bytes()
            if stored[4:] and stored[:4] == _checksum(stored[4:]):
                return stored[4:]
    return None


def stem_of(kernel: str) -> str:
    """How the names begin of all entries that suit this process, for a kernel as "module:name"."""
    module, _, name = kernel.partition(":")
    numpy = np.__version__.partition(".")[0]  # machine code is bound only to its ABI
    versions = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, numpy)
    # A frozen program may have no sources to tell its releases apart.
    build = Path(sys.executable).stat().st_mtime if getattr(sys, "frozen", False) else None
    key = (llvm.get_process_triple(), TARGET, versions, build, sources_digest(module))
    return f"{module}.{name}-{_digest(repr(key))}"


def _name_of(kernel: str, sig: Any) -> str:
    return f"{stem_of(kernel)}-{_digest(str(sig))}.kernel"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def _register_runtime() -> None:
    """Name Numba's C functions for the linker. Its own set-up also compiles, which takes longer."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@cache
def sources_digest(module: str) -> str:
    """A checksum of a module's source, and of all that it imports from the package."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            if name != __name__:  # what only the cache imports leaves no trace in machine code
                waiting += imported
    return hashlib.sha256("".join(sources[name] for name in sorted(sources)).encode()).hexdigest()


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A module's source, empty if there is none, and those of ours that its imports may name."""
    stem = _PACKAGE.parent.joinpath(*module.split("."))
    package = module.rpartition(".")[0]
    for path, home in ((stem / "__init__.py", module), (stem.with_suffix(".py"), package)):
        if path.is_file():
            source = path.read_text(encoding="utf-8")
            rest = _DEFINITION.search(source, source.rfind("import "))  # which is slow to parse
            names = _imports(ast.parse(source[: rest.start() if rest else None]), home)
            return source, [name for name in names if name.partition(".")[0] == _PACKAGE.name]
    return "", []


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """What a module binds as it is loaded, which is all that its kernels can see."""
    match node:
        case ast.Import():
            for alias in node.names:
                yield from accumulate(alias.name.split("."), "{}.{}".format)
        case ast.ImportFrom():
            yield (parent := resolve_name("." * node.level + (node.module or ""), package))
            yield from (f"{parent}.{alias.name}" for alias in node.names)
        case ast.FunctionDef() | ast.expr() | ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=[]):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _imports(child, package)


def _checksum(entry: bytes) -> bytes:
    return zlib.crc32(entry).to_bytes(4)
