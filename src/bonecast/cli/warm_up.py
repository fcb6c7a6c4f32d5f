"""`bonecast warm-up`."""

from bonecast.system.errors import BonecastError


def warm_up() -> None:
    """Compile everything for this processor now, so that no later run waits for it.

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

    Tracker.warm_up()
    if KernelCache.has_lost_any:
        raise BonecastError(
            "the compiled kernels could not be saved; set BONECAST_CACHE to a writable folder"
        )
    print("Bonecast is compiled for this processor.")
