"""Resize, one axis after another."""

from collections.abc import Sequence

import numpy as np

from opconform.reference.arithmetic import scatter, store, weigh
from opconform.spec.answers import widen
from opconform.spec.convention import Integer, Resize
from opconform.spec.dtypes import Array, Shape
from opconform.spec.resize import Interpolate, check_gradient
from opconform.spec.taps import nearest_index, taps


def _forward(x: Array, plan: Resize) -> Array:
    if 0 in plan.out_shape:
        return np.empty(plan.out_shape, x.dtype)
    if plan.copies:
        for position, axis in plan.passes:
            x = x.take(nearest_index(axis), axis=position)
        return x.copy()
    y = widen(x)
    for position, axis in plan.passes:
        y = weigh(y, position, taps(axis).table)
        if axis.convention.integer is Integer.FIXED_POINT:
            y = np.clip(np.floor(y + 0.5), 0, 255)
    return store(y, x.dtype)


def _backward(grad_output: Array, input_shape: Shape, plan: Resize) -> Array:
    check_gradient(grad_output.shape, plan.out_shape)
    if not grad_output.size:
        return np.zeros(input_shape, grad_output.dtype)
    grad = widen(grad_output)
    for position, axis in plan.passes:
        grad = scatter(grad, position, taps(axis).table)
    return store(grad, grad_output.dtype)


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
