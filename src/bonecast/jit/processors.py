"""The processor that kernels are compiled for.

A PC's is rounded down to one of a few levels, so that a wheel or a container can carry machine code
for all of them, and so that processors of one level give the same results.
"""

from collections.abc import Container
from typing import NamedTuple

from llvmlite import binding as llvm
from numba import config


class Processor(NamedTuple):
    """In LLVM's words."""

    name: str
    features: str

    def runs_on(self, features: Container[str]) -> bool:
        return all(name[1:] in features for name in self.features.split(",") if name[0] == "+")

    def as_variables(self) -> dict[str, str]:
        """The environment in which another process compiles for it."""
        return {"NUMBA_CPU_NAME": self.name, "NUMBA_CPU_FEATURES": self.features}


_V3 = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse4.2,+xsave"
_V4 = f"{_V3},+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"

LEVELS = {
    "avx512vnni": Processor("x86-64-v4", f"{_V4},+avx512vnni,-prefer-256-bit,-fast-gather"),
    "avx512": Processor("x86-64-v4", _V4),
    "avxvnni": Processor("x86-64-v3", f"{_V3},+avxvnni"),
    "avx2": Processor("x86-64-v3", _V3),
}
"""Best first."""


def host_features() -> list[str]:
    try:
        host = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on some systems
        return []
    return sorted(n for n in host if host[n] and (config.ENABLE_AVX or not n.startswith("avx")))


def choose_target() -> Processor:
    features = host_features()
    if config.CPU_NAME is None and config.CPU_FEATURES is None:
        for level in LEVELS.values():
            if level.runs_on(features):
                return level
    listed = config.CPU_FEATURES
    if listed is None:  # with those that it lacks, since a virtual machine may hide some
        known = sorted(llvm.get_host_cpu_features()) if features else []
        listed = ",".join(("+" if name in features else "-") + name for name in known)
    return Processor(config.CPU_NAME or llvm.get_host_cpu_name(), listed)


TARGET = choose_target()
