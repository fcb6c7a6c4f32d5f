"""Where PyTorch fits a network: on the CPU, or on a GPU."""

import numpy as np
import torch
from torch import Tensor

from bonecast.core.errors import BonecastError
from bonecast.nn.processor import FEATURES
from bonecast.sources.reader import one_line


def usable_device(name: str) -> torch.device:
    """The device of that name, once it has done a sum."""
    if name not in ("cpu", "cuda"):
        raise BonecastError(f'`device` is {name!r}; give "cpu" or "cuda"')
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
        is_native = "avx512bf16" in FEATURES
    else:
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if is_native else torch.float32


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """On the CPU, a view of the `array`. For a GPU, a copy that does not wait for earlier work."""
    return torch.from_numpy(array).to(device, non_blocking=True)
