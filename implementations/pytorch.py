"""PyTorch as a target. It takes tensors, and its gradients come from autograd."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import interpolate, pad

from opconform.implementations.torch_arrays import TORCH_DTYPES

__all__ = ["fill_", "full", "full_like", "interpolate", "pad"]


def full(shape: Sequence[int], value: Any, dtype: Any) -> torch.Tensor:
    return torch.full(shape, value, dtype=TORCH_DTYPES[np.dtype(dtype)], device="cpu")


def full_like(x: torch.Tensor, value: Any) -> torch.Tensor:
    return torch.full_like(x, value)


def fill_(x: torch.Tensor, value: Any) -> torch.Tensor:
    return x.fill_(value)
