"""Puts compiled kernels in a wheel, for every level of processor.

That takes over a minute, which must not fall on `pip install .` or an install from git. So it is
done only for a wheel made from a source distribution, as `python -m build` and `uv build` make
theirs. `BONECAST_WHEEL_KERNELS`, as 1 or 0, overrules that.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelHook(BuildHookInterface):
    @property
    def _is_wanted(self) -> bool:
        default = "1" if Path(self.root, "PKG-INFO").exists() else "0"
        return os.environ.get("BONECAST_WHEEL_KERNELS", default) == "1"

    def dependencies(self) -> list[str]:
        return self.metadata.core.dependencies if self._is_wanted else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or not self._is_wanted:
            self.app.display_info("No compiled kernels are included: `python -m build` adds them.")
            return
        sys.path.insert(0, str(Path(self.root, "src")))
        from bonecast.jit import IS_STOCK
        from bonecast.jit.plan import read_plan
        from bonecast.jit.processors import LEVELS, TARGET
        from bonecast.jit.workers import compile_jobs

        if IS_STOCK:
            self.app.abort("Stock Numba keeps no kernels; unset BONECAST_JIT.")
        self._scratch = TemporaryDirectory()
        processors = LEVELS if TARGET in LEVELS.values() else {TARGET.name: TARGET}
        for level, processor in processors.items():
            self.app.display_info(f"Compiling the kernels for {level}")
            variables = {"BONECAST_CACHE": self._scratch.name, **processor.as_variables()}
            if failed := compile_jobs(read_plan(), variables):
                self.app.abort(f"{failed[0].kernel} did not compile; try `make plan`.")
        folder = Path(self._scratch.name, "kernels")
        build_data["force_include"][str(folder)] = "bonecast/jit/compiled"
