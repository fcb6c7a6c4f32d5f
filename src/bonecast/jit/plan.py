"""Which kernels Bonecast calls, and with what types, so that they can be compiled before the call.

`make plan` records that by watching a warm-up, and a test fails when it is out of date. It is only
a hint: a kernel that it lacks or has wrong compiles when it is called.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from bonecast.jit.cache import KernelCache, read_entry
from bonecast.system.errors import BonecastError

PLAN = Path(__file__).with_name("plan.jsonl")


class Job(NamedTuple):
    """One kernel, for one set of types."""

    step: int  # of the warm-up. A program that needs one of a step's kernels soon needs the others
    kernel: str  # as "module:name"
    cost: int  # kilobytes of machine code, as a measure of the time that it takes
    arguments: list[Any]  # each as `described` gives it

    @property
    def package(self) -> str:
        return self.kernel.split(".")[1]

    def compile(self) -> None:
        resolve_name(self.kernel).compile(tuple(map(type_of, self.arguments)))


def read_plan(path: Path = PLAN) -> list[Job]:
    """Empty if there is none, as in a frozen program."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.is_file() else []
    return [Job(*json.loads(line)) for line in lines]


def recorded(steps: Iterable[object]) -> Iterator[Job]:
    """The kernels that each step is the first in this process to call."""
    seen = 0
    for step, _ in enumerate(steps):
        for kernel, signature in KernelCache.asked[seen:]:
            arguments = list(map(described, signature))
            yield Job(
                step, kernel, 1 + len(read_entry(kernel, signature) or b"") // 1000, arguments
            )
            seen += 1


def write_plan(path: Path, jobs: Iterable[Job]) -> None:
    """Costs stay as they were unless they are far off, so that the file seldom changes."""
    before, lines = {job.kernel: job.cost for job in read_plan(path)}, []
    for job in sorted(jobs, key=lambda job: (job.step, job.kernel, str(job.arguments))):
        cost = before.get(job.kernel, 0)
        lines.append(json.dumps(job._replace(cost=cost) if 0.5 < cost / job.cost < 2 else job))
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


def described(kind: Any) -> Any:
    """A Numba type as JSON.

    A number is "float32" and a record "module:NAME". An array adds its dimensions and layout, as in
    "float32 2C readonly". A tuple is a list of its class, or None, and its members.
    """
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", None)
        name = named and f"{named.__module__}:{named.__qualname__}"
        return [name, *map(described, kind)]
    if isinstance(kind, types.Array):
        flags = ["readonly"] * (not kind.mutable) + ["unaligned"] * (not kind.aligned)
        return " ".join([described(kind.dtype), f"{kind.ndim}{kind.layout}", *flags])
    if isinstance(kind, types.Omitted):
        return {"omitted": kind.value}
    if isinstance(kind, (types.Number, types.Boolean, types.NoneType)):
        return kind.name
    if isinstance(kind, types.Record):
        # Modules are listed as they finish loading, so the one that defines it comes first.
        for home in [name for name in sys.modules if name.startswith("bonecast.")]:
            for name, value in vars(sys.modules[home]).items():
                is_alike = isinstance(value, np.dtype) and value.names == tuple(kind.fields)
                if is_alike and numba.from_dtype(value) == kind:
                    return f"{home}:{name}"
    raise BonecastError(
        f"a kernel takes {kind}, which a plan cannot name; "
        "give it numbers, tuples and arrays, and keep a record's dtype in a module's constant"
    )


def type_of(description: Any) -> Any:
    """The inverse of `described`."""
    if isinstance(description, list):
        name, *members = description
        return types.BaseTuple.from_types(list(map(type_of, members)), name and resolve_name(name))
    if isinstance(description, dict):
        return types.Omitted(description["omitted"])
    name, *array = description.split()
    if ":" in name:
        kind = numba.from_dtype(resolve_name(name))
    else:
        kind = types.boolean if name == "bool" else getattr(types, name)
    if not array:
        return kind
    dimensions, layout = int(array[0][:-1]), array[0][-1]
    return types.Array(
        kind, dimensions, layout, readonly="readonly" in array, aligned="unaligned" not in array
    )
