"""Resize, one axis after another."""

from collections.abc import Sequence

import numpy as np

from opconform.reference.arithmetic import scatter, store, weigh
from opconform.reference.padding import pad
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, Shape
from opconform.spec.operator import check_gradient
from opconform.spec.resize.by_convention import AnyConvention, ByConvention
from opconform.spec.resize.convention import Resize
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.taps import nearest_index, taps


def _or_nan(values: Array, plan: Resize) -> Array:
    """Rule convention.single.1. As a weight in each pass, NaN would reach unread sources."""
    return np.full_like(values, np.nan) if any(axis.is_nan for _, axis in plan.axes) else values


def _forward(x: Array, plan: Resize) -> Array:
    if 0 in plan.out_shape:
        return np.empty(plan.out_shape, x.dtype)
    if plan.copies:
        for position, axis in plan.passes:
            x = x.take(nearest_index(axis), axis=position)
        return x.copy()
    y = widen(pad(x, plan.margins, value=plan.convention.constant) if plan.margins else x)
    for position, axis in plan.passes:
        y = weigh(y, position, taps(axis).table)
        if axis.convention.is_fixed:
            y = np.clip(np.floor(y + 0.5), 0, 255)
    return store(_or_nan(y, plan), x.dtype, plan.convention.integer)


def _backward(grad_output: Array, input_shape: Shape, plan: Resize) -> Array:
    check_gradient(grad_output.shape, plan.out_shape)
    if not grad_output.size:
        return np.zeros(input_shape, grad_output.dtype)
    grad = _or_nan(widen(grad_output), plan)
    for position, axis in plan.passes:
        grad = scatter(grad, position, taps(axis).table)
    total, trim = store(grad, grad_output.dtype), plan.trim(input_shape)
    return pad(total, trim, "replicate") if trim else total


def interpolate(
    x: Array,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Array:
    """`torch.nn.functional.interpolate`. Raises ValueError for a call that has no meaning."""
    call = Interpolate(size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    return _forward(x, call.lower(x.shape, x.dtype))


def interpolate_backward(
    grad_output: Array,
    input_shape: Sequence[int],
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Array:
    """The gradient of `interpolate` with respect to its input."""
    call = Interpolate(size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    shape = tuple(input_shape)
    return _backward(grad_output, shape, call.lower(shape, grad_output.dtype, backward=True))


def resize(x: Array, shape: Sequence[int], convention: AnyConvention | str) -> Array:
    """`x` resized to `shape` by a Convention, a preset, or a preset's name for its defaults."""
    return _forward(x, ByConvention.of(shape, convention).lower(x.shape, x.dtype))


def resize_backward(
    grad_output: Array, input_shape: Sequence[int], convention: AnyConvention | str
) -> Array:
    """The gradient of `resize` with respect to its input."""
    call, shape = ByConvention.of(grad_output.shape, convention), tuple(input_shape)
    return _backward(grad_output, shape, call.lower(shape, grad_output.dtype, backward=True))
