"""A PyTorch device that computes on the CPU, but keeps CUDA's rules on where tensors may be."""

from functools import partial
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from bonecast.train.descent import gradients

DEVICE = torch.device("meta")  # a CPU build's autograd cannot run for "cuda"


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise RuntimeError(f"{operator} ran outside the simulation, as on another thread")

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert a tensor on the device to numpy")
        return self.detach().cpu().numpy()


class SimulatedGpu(TorchDispatchMode):
    """In its block, tensors on `DEVICE` have values.

    Attributes:
        products: The dtype of each matrix product on the device.
        waits: How often the CPU has had to wait for the device.
        captured_waits: The same within each step that was to be a CUDA graph, which allows none.
    """

    def __init__(self):
        super().__init__()
        self.products, self.waits, self.captured_waits = [], 0, []

    def graphs(self, parameters):
        """Stands in for `GraphedGradients`."""

        def of(loss, batch):
            rows = torch.arange(batch, device=DEVICE)
            gradients(loss, parameters, rows)
            before = self.waits
            gradients(loss, parameters, rows)
            self.captured_waits.append(self.waits - before)
            return partial(gradients, loss, parameters)

        return SimpleNamespace(of=of)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        is_there = any(isinstance(t, OnDevice) for t in tensors)
        # As with CUDA, a scalar on the CPU may be read, though not written.
        strays = [t for t in tensors if t.is_cpu and t.dim()]
        is_in_place = operator._schema.is_mutable
        is_stray_written = is_in_place and tensors[0].is_cpu
        if is_there and (strays or is_stray_written) and operator != torch.ops.aten.copy_.default:
            raise RuntimeError(f"{operator} expected all tensors to be on the same device")
        ends_there = kwargs["device"] == DEVICE if kwargs.get("device") else is_there
        if kwargs.get("device"):
            kwargs = kwargs | {"device": torch.device("cpu")}
        held, options = tree_map_only(OnDevice, lambda t: t.held, (args, kwargs))
        result = operator(*held, **options)
        if is_there and operator == torch.ops.aten.mm.default:
            self.products.append(result.dtype)
        is_read = is_there and (not ends_there or isinstance(result, int | float))
        is_sent = ends_there and not is_there and bool(tensors)
        self.waits += (
            is_read or is_sent or (is_there and operator == torch.ops.aten.nonzero.default)
        )
        if is_in_place:
            return None if result is None else args[0]
        return tree_map_only(torch.Tensor, OnDevice, result) if ends_there else result
