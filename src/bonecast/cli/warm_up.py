"""`bonecast warm-up`."""

from bonecast.system.errors import BonecastError


def warm_up() -> None:
    """Compile everything for this processor now, so that no later run waits for it.

    It is for installers and containers. BONECAST_CACHE chooses the folder for the results.
    """
    from bonecast.jit.cache import KernelCache
    from bonecast.tracking.tracker import Tracker

    Tracker.warm_up()
    if KernelCache.has_lost_any:
        raise BonecastError(
            "the compiled kernels could not be saved; set BONECAST_CACHE to a writable folder"
        )
    print("Bonecast is compiled for this processor.")
