"""JAX kernels. They take JAX arrays, also under jit, grad and vmap, or NumPy arrays.

A JAX array is traced like any JAX code, so each new shape compiles. A NumPy array goes through
kernels that take shapes and strides as values, which compile once per size bucket, and the result
is a NumPy array.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from opconform.implementations.jax import flat, pooling, tables, traced
from opconform.implementations.jax.sampling import grid_sample, grid_sample_backward
from opconform.spec.dtypes import Scalar
from opconform.spec.fill.call import cast, check_shape
from opconform.spec.operator import check_gradient
from opconform.spec.pad.call import Pad
from opconform.spec.pool.functions import PoolFunctions
from opconform.spec.resize.by_convention import AnyConvention, ByConvention
from opconform.spec.resize.convention import Resize
from opconform.spec.resize.interpolate import Interpolate

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool1d_backward",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool2d_backward",
    "adaptive_avg_pool3d",
    "adaptive_avg_pool3d_backward",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_backward",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "avg_pool1d",
    "avg_pool1d_backward",
    "avg_pool2d",
    "avg_pool2d_backward",
    "avg_pool3d",
    "avg_pool3d_backward",
    "fill_",
    "full",
    "full_like",
    "grid_sample",
    "grid_sample_backward",
    "interpolate",
    "interpolate_backward",
    "max_pool1d",
    "max_pool1d_backward",
    "max_pool2d",
    "max_pool2d_backward",
    "max_pool3d",
    "max_pool3d_backward",
    "pad",
    "pad_backward",
    "resize",
    "resize_backward",
]


def _kernels(x: Any) -> ModuleType:
    return flat if isinstance(x, np.ndarray) else traced


@np.errstate(invalid="ignore")
def _or_nan(y: Any, plan: Resize) -> Any:
    """Rule convention.single.1. As a weight in each pass, NaN would reach unread sources."""
    return y * np.array(np.nan, y.dtype) if any(axis.is_nan for _, axis in plan.axes) else y


def _forward(x: Any, plan: Resize) -> Any:
    zero = np.zeros((), x.dtype)
    if 0 in plan.out_shape:
        return _kernels(x).filled(plan.out_shape, zero)
    passes = [(position, tables.resize(axis)) for position, axis in plan.passes]
    if plan.copies:
        return _kernels(x).gather(x, passes, zero)
    if plan.margins:
        x = pad(x, plan.margins, value=plan.convention.constant)
    return _or_nan(_kernels(x).weigh(x, passes, plan.convention.integer), plan)


def _backward(grad: Any, input_shape: Sequence[int], plan: Resize) -> Any:
    check_gradient(grad.shape, plan.out_shape)
    if not grad.size:
        return _kernels(grad).filled(tuple(input_shape), np.zeros((), grad.dtype))
    passes = [(position, tables.resize(axis)) for position, axis in plan.passes]
    total, trim = _kernels(grad).scatter(_or_nan(grad, plan), passes), plan.trim(tuple(input_shape))
    return pad(total, trim, "replicate") if trim else total


def interpolate(
    x: Any,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    """`torch.nn.functional.interpolate`. Under jit, every argument but `x` is static."""
    call = Interpolate(size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    return _forward(x, call.lower(x.shape, x.dtype))


def interpolate_backward(
    grad_output: Any,
    input_shape: Sequence[int],
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    """The gradient of `interpolate` with respect to its input."""
    call = Interpolate(size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    plan = call.lower(tuple(input_shape), grad_output.dtype, backward=True)
    return _backward(grad_output, input_shape, plan)


def resize(x: Any, shape: Sequence[int], convention: AnyConvention | str) -> Any:
    """`x` resized to `shape` by a Convention, a preset, or a preset's name for its defaults."""
    return _forward(x, ByConvention.of(shape, convention).lower(x.shape, x.dtype))


def resize_backward(
    grad_output: Any, input_shape: Sequence[int], convention: AnyConvention | str
) -> Any:
    """The gradient of `resize` with respect to its input."""
    call = ByConvention.of(grad_output.shape, convention)
    plan = call.lower(tuple(input_shape), grad_output.dtype, backward=True)
    return _backward(grad_output, input_shape, plan)


def pad(x: Any, pad: Sequence[int], mode: str = "constant", value: Scalar | None = None) -> Any:
    """`torch.nn.functional.pad`. Under jit, every argument but `x` is static."""
    call = Pad(pad, mode, value)
    plan = call.lower(x.shape)
    constant = call.element(plan, x.dtype)
    if not x.size or 0 in plan.out_shape:
        return _kernels(x).filled(plan.out_shape, constant)
    return _kernels(x).gather(x, [(at, tables.pad(axis)) for at, axis in plan.passes], constant)


def pad_backward(
    grad_output: Any, input_shape: Sequence[int], pad: Sequence[int], mode: str = "constant"
) -> Any:
    """The gradient of `pad` with respect to its input."""
    plan = Pad(pad, mode).lower(tuple(input_shape))
    check_gradient(grad_output.shape, plan.out_shape)
    kernels = _kernels(grad_output)
    if not grad_output.size or 0 in input_shape:
        return kernels.filled(tuple(input_shape), np.zeros((), grad_output.dtype))
    return kernels.scatter(grad_output, [(at, tables.pad(axis)) for at, axis in plan.passes])


def full(shape: Sequence[int], value: Scalar, dtype: DTypeLike) -> Any:
    """`torch.full`, as a JAX array. A 64-bit dtype is kept even if JAX's x64 mode is off."""
    return flat.full(check_shape(tuple(shape)), cast(value, np.dtype(dtype)))


def full_like(x: Any, value: Scalar) -> Any:
    """A new array with the shape and dtype of `x`."""
    return _kernels(x).filled(x.shape, cast(value, x.dtype))


def fill_(x: Any, value: Scalar) -> Any:
    """Fills a NumPy view in place. A JAX array is immutable, so the result is a new one."""
    return flat.fill(x, cast(value, x.dtype)) if isinstance(x, np.ndarray) else full_like(x, value)


_pools = PoolFunctions(pooling)

avg_pool1d = _pools.avg_pool1d
avg_pool2d = _pools.avg_pool2d
avg_pool3d = _pools.avg_pool3d
avg_pool1d_backward = _pools.avg_pool1d_backward
avg_pool2d_backward = _pools.avg_pool2d_backward
avg_pool3d_backward = _pools.avg_pool3d_backward
max_pool1d = _pools.max_pool1d
max_pool2d = _pools.max_pool2d
max_pool3d = _pools.max_pool3d
max_pool1d_backward = _pools.max_pool1d_backward
max_pool2d_backward = _pools.max_pool2d_backward
max_pool3d_backward = _pools.max_pool3d_backward
adaptive_avg_pool1d = _pools.adaptive_avg_pool1d
adaptive_avg_pool2d = _pools.adaptive_avg_pool2d
adaptive_avg_pool3d = _pools.adaptive_avg_pool3d
adaptive_avg_pool1d_backward = _pools.adaptive_avg_pool1d_backward
adaptive_avg_pool2d_backward = _pools.adaptive_avg_pool2d_backward
adaptive_avg_pool3d_backward = _pools.adaptive_avg_pool3d_backward
adaptive_max_pool1d = _pools.adaptive_max_pool1d
adaptive_max_pool2d = _pools.adaptive_max_pool2d
adaptive_max_pool3d = _pools.adaptive_max_pool3d
adaptive_max_pool1d_backward = _pools.adaptive_max_pool1d_backward
adaptive_max_pool2d_backward = _pools.adaptive_max_pool2d_backward
adaptive_max_pool3d_backward = _pools.adaptive_max_pool3d_backward
