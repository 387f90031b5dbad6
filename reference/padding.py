"""Pad, one axis after another."""

from collections.abc import Sequence

import numpy as np

from opconform.reference.arithmetic import scatter, store
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, Scalar
from opconform.spec.operator import check_gradient
from opconform.spec.pad.answers import pad_taps, source_index
from opconform.spec.pad.call import Pad


def pad(x: Array, pad: Sequence[int], mode: str = "constant", value: Scalar | None = None) -> Array:
    """`torch.nn.functional.pad`, on any rank and with any number of reflections or wraps."""
    call = Pad(pad, mode, value)
    plan = call.lower(x.shape)
    constant = call.element(plan, x.dtype)
    if not x.size:
        return np.full(plan.out_shape, constant)
    y = x if plan.passes else x.copy()
    for position, axis in plan.passes:
        index = source_index(axis)
        y = y.take(index, axis=position)
        y.swapaxes(position, 0)[index < 0] = constant
    return y


def pad_backward(
    grad_output: Array, input_shape: Sequence[int], pad: Sequence[int], mode: str = "constant"
) -> Array:
    """The gradient of `pad` with respect to its input."""
    plan = Pad(pad, mode).lower(tuple(input_shape))
    check_gradient(grad_output.shape, plan.out_shape)
    grad = widen(grad_output)
    for position, axis in plan.passes:
        grad = scatter(grad, position, pad_taps(axis).table)
    return store(grad, grad_output.dtype)
