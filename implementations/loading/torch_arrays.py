"""PyTorch tensors as the array library of a target."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from opconform.errors import Unsupported, UsageError, describe
from opconform.implementations.geometry import Geometry
from opconform.implementations.loading.arrays import Arrays, Held
from opconform.implementations.loading.tensors import TORCH_DTYPES, from_numpy, to_numpy
from opconform.spec.dtypes import Array, DType, Shape


@cache
def _holds(device: str, dtype: torch.dtype) -> bool:
    try:
        return torch.zeros(1, dtype=dtype, device="cpu").to(device).dtype == dtype
    except (TypeError, RuntimeError):
        return False


class TorchArrays(Arrays):
    differentiates = True

    def __init__(self, device: str) -> None:
        self.name = "torch" if device == "cpu" else f"torch:{device}"
        self._device = device
        try:
            torch.zeros(1, device="cpu").to(device).cpu()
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

    def ones(self, shape: Shape, grad: Any) -> Any:
        # Backward kernels follow the layout of the forward input, so it copies the gradient's.
        x = torch.ones(shape, dtype=grad.dtype, device=grad.device)
        layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(len(shape))
        if layout and not grad.is_contiguous() and grad.is_contiguous(memory_format=layout):
            return x.contiguous(memory_format=layout)
        return x

    def gradients(
        self, forward: Callable[..., Any], at: Sequence[Any], grad: Any
    ) -> tuple[Any, Sequence[Any]]:
        if not (grad.is_floating_point() or grad.is_complex()):
            raise Unsupported(f"PyTorch has no gradients in {grad.dtype}")
        leaves = [each.requires_grad_() for each in at]
        with torch.enable_grad():
            y = forward(*leaves)
        if not getattr(y, "requires_grad", False):
            raise Unsupported("the result is not attached to autograd")
        # An operand that the result was never linked to has a gradient of zero.
        gradients = torch.autograd.grad(y, leaves, grad, materialize_grads=len(leaves) > 1)
        # Autograd may hand the incoming gradient straight back, which is no fault of a kernel.
        return y, [each.clone() for each in gradients]
