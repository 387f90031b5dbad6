"""PyTorch tensors as the array library of a target."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch

from opconform.implementations.arrays import Arrays, Geometry, Held, NotAnArray
from opconform.implementations.errors import Unsupported, UsageError, describe
from opconform.spec.dtypes import DTYPES, Array, DType, Shape

TORCH_DTYPES: dict[DType, torch.dtype] = {d: getattr(torch, name) for name, d in DTYPES.items()}
_NUMPY_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
# NumPy and PyTorch exchange these types only as plain integers of the same size.
_CARRIERS = {torch.bfloat16: "int16", torch.float8_e4m3fn: "uint8", torch.float8_e5m2: "uint8"}


def from_numpy(values: Array) -> torch.Tensor:
    """A tensor on the same memory."""
    dtype = TORCH_DTYPES[values.dtype]
    if dtype in _CARRIERS:
        return torch.from_numpy(values.view(_CARRIERS[dtype])).view(dtype)
    return torch.from_numpy(values)


def to_numpy(tensor: torch.Tensor) -> Array:
    if tensor.dtype not in _NUMPY_DTYPES:
        raise NotAnArray(f"returned a tensor of {tensor.dtype}")
    if tensor.dtype in _CARRIERS:
        carried = tensor.detach().view(getattr(torch, _CARRIERS[tensor.dtype]))
        return carried.numpy(force=True).view(_NUMPY_DTYPES[tensor.dtype])
    try:
        return tensor.numpy()
    except (TypeError, RuntimeError):  # it is on a device, in a graph, or lazily negated
        return tensor.numpy(force=True)


@cache
def _holds(device: str, dtype: torch.dtype) -> bool:
    try:
        return torch.zeros(1, dtype=dtype).to(device).dtype == dtype
    except (TypeError, RuntimeError):
        return False


class TorchArrays(Arrays):
    differentiates = True

    def __init__(self, device: str) -> None:
        self.name = "torch" if device == "cpu" else f"torch:{device}"
        self._device = device
        try:
            torch.zeros(1).to(device).cpu()
        except Exception as error:
            raise UsageError(f"PyTorch cannot use device {device}: {describe(error)}") from None

    def require(self, dtype: DType) -> None:
        if not _holds(self._device, TORCH_DTYPES[dtype]):
            raise Unsupported(f"{self.name} cannot hold {dtype}")

    def hold(self, buffer: Array, geometry: Geometry) -> Held:
        if min(geometry.strides, default=0) < 0:
            raise Unsupported("PyTorch has no negative strides")
        shared = from_numpy(buffer)
        copy = shared if self._device == "cpu" else shared.to(self._device)

        def overlaps(result: Any) -> bool:
            if isinstance(result, torch.Tensor):
                inside = 0 <= result.data_ptr() - copy.data_ptr() < buffer.nbytes
                return inside and result.device == copy.device
            return bool(np.may_share_memory(self.read(result), buffer))

        def sync() -> None:
            if copy is not shared:
                shared.copy_(copy)

        return Held(
            copy.as_strided(geometry.shape, geometry.strides, geometry.offset), overlaps, sync
        )

    def read(self, result: Any) -> Array:
        return to_numpy(result) if isinstance(result, torch.Tensor) else super().read(result)

    def gradient(self, forward: Callable[[Any], Any], shape: Shape, grad: Any) -> Any:
        if not (grad.is_floating_point() or grad.is_complex()):
            raise Unsupported(f"PyTorch has no gradients in {grad.dtype}")
        # Backward kernels follow the layout of the forward input, so it copies the gradient's.
        x = torch.ones(shape, dtype=grad.dtype, device=grad.device)
        layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(len(shape))
        if layout and not grad.is_contiguous() and grad.is_contiguous(memory_format=layout):
            x = x.contiguous(memory_format=layout)
        with torch.enable_grad():
            y = forward(x.requires_grad_())
        if not getattr(y, "requires_grad", False):
            raise Unsupported("the result is not attached to autograd")
        (result,) = torch.autograd.grad(y, x, grad)
        # Autograd may hand the incoming gradient straight back, which is no fault of a kernel.
        return result.clone()
