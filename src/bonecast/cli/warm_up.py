"""`bonecast warm-up`."""

from pathlib import Path
from typing import Annotated

import typer

from bonecast.system.errors import BonecastError


def warm_up(plan: Annotated[Path | None, typer.Option(hidden=True)] = None) -> None:
    """Compile everything for this processor now, on all cores, so that no later run waits.

    It is for installers and containers. BONECAST_CACHE chooses the folder for the results.
    """
    from bonecast.jit import IS_STOCK
    from bonecast.tracking.tracker import Tracker

    if IS_STOCK:
        raise BonecastError(
            "on stock Numba no compiled kernel is kept; unset BONECAST_JIT, or install a Numba "
            "that this Bonecast was tested with"
        )
    from bonecast.jit.cache import KernelCache

    if plan:  # for `make plan`
        from bonecast.jit.plan import recorded, write_plan
        from bonecast.tracking.warm_up import steps

        write_plan(plan, recorded(steps(Tracker)))
        return
    Tracker.warm_up()
    if KernelCache.has_lost_any:
        raise BonecastError(
            "the compiled kernels could not be saved; set BONECAST_CACHE to a writable folder"
        )
    print("Bonecast is compiled for this processor.")
