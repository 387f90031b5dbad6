"""grid_sample and its gradients, for either kind of array."""

from types import ModuleType
from typing import Any

import numpy as np

from opconform.implementations.jax import flat_grid, traced_grid
from opconform.implementations.jax.grid_taps import Options
from opconform.implementations.jax.pooling import zeros
from opconform.spec.grid import GridSample
from opconform.spec.operator import check_gradient


def _kernels(*arrays: Any) -> ModuleType:
    return flat_grid if all(isinstance(each, np.ndarray) for each in arrays) else traced_grid


def grid_sample(
    x: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Any:
    """`torch.nn.functional.grid_sample`. Under jit, every argument but the arrays is static."""
    options = Options(mode, padding_mode, bool(align_corners))
    shape = GridSample.of(grid, *options).out_shape(x.shape, x.dtype)
    return zeros(x, shape) if 0 in shape else _kernels(x, grid).sample(x, grid, options)


def grid_sample_backward(
    grad_output: Any,
    x: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> tuple[Any, Any]:
    """The gradients of `grid_sample` with respect to its input and to its grid."""
    options = Options(mode, padding_mode, bool(align_corners))
    check_gradient(grad_output.shape, GridSample.of(grid, *options).out_shape(x.shape, x.dtype))
    if not grad_output.size:
        return zeros(x, x.shape), zeros(grid, grid.shape)
    by_x, by_grid = _kernels(grad_output, x, grid).sample_backward(grad_output, x, grid, options)
    return by_x, by_grid
