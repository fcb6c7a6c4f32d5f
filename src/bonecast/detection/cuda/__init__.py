"""Resampling, the forest and the voting on an NVIDIA GPU.

The kernels follow those of `detection`, which are their plain reference. Call
`require_gpu` before importing them.
"""

from importlib.util import find_spec

from bonecast.system.errors import BonecastError


def require_gpu() -> None:
    """Refuse unless the `cuda` extra is installed and has a GPU to run on."""
    if not find_spec("numba_cuda"):
        raise BonecastError(
            'the device "cuda" needs numba-cuda; run `pip install ".[cuda]"` in a clone of Bonecast'
        )
    from numba import cuda

    if not cuda.is_available():
        raise BonecastError(
            'no NVIDIA GPU answers; check its driver with `nvidia-smi`, or use the device "cpu"'
        )
