"""Where PyTorch fits a network: on the CPU, or on a GPU."""

import os
from collections.abc import Callable
from functools import cache, wraps
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from bonecast.jit.processors import host_features
from bonecast.sources.reader import one_line
from bonecast.system.errors import BonecastError

Function = TypeVar("Function", bound=Callable[..., Any])

_HAS_TRITON = find_spec("triton") is not None  # PyTorch's CUDA build has it on Linux alone


def usable_device(name: str) -> torch.device:
    """The device of that name, once it has done a sum."""
    if name not in ("cpu", "cuda"):
        raise BonecastError(f'`device` is {name!r}; give "cpu" or "cuda"')
    # Each round's examples take another number of gigabytes, which would fragment a GPU's memory.
    os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    try:
        torch.ones(2, device=name).sum().item()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA asserts
        raise BonecastError(
            f"PyTorch cannot use a GPU ({one_line(error)}); install its CUDA build and an NVIDIA "
            'driver, or give `device="cpu"`'
        ) from None
    return torch.device(name)


def fastest_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the device multiplies it, which a CPU does four times as fast as float32."""
    if device.type == "cpu":
        is_native = "avx512bf16" in host_features()
    else:
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if is_native else torch.float32


def constant(array: np.ndarray) -> Callable[[torch.device], Tensor]:
    """Gives the `array` on any device, copied there once. A CUDA graph can hold no such copy."""
    return cache(lambda device: torch.tensor(array).to(device))


def fused(function: Function) -> Function:
    """While a GPU fits, run `function` through `torch.compile`. Its first argument is a tensor.

    Each new shape is compiled again, which takes seconds.
    """
    compiled = cache(lambda: torch.compile(function, dynamic=False, fullgraph=True))

    @wraps(function)
    def run(first: Tensor, *others: Any, **named: Any) -> Any:
        is_fused = first.is_cuda and torch.is_grad_enabled() and _HAS_TRITON
        return (compiled() if is_fused else function)(first, *others, **named)

    return cast(Function, run)
