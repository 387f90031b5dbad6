"""Between NumPy arrays and PyTorch tensors, in every dtype of the spec."""

import torch

from opconform.errors import NotAnArray
from opconform.spec.dtypes import DTYPES, Array, DType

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
