"""The spec's answer to a lowered resize, whichever call it came from."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from opconform.spec import bound
from opconform.spec.answers import Answer, Bits, Near
from opconform.spec.dtypes import Array, Shape, is_integral
from opconform.spec.pad.answers import padded
from opconform.spec.pad.call import Pad
from opconform.spec.resize.convention import Border, Integer, Resize
from opconform.spec.resize.taps import nearest_index, span, taps
from opconform.spec.taps import Taps

_TO_INTEGER: dict[Integer, Callable[[Array], Array]] = {
    Integer.NEAREST: np.rint,
    Integer.TRUNCATE: np.trunc,
    Integer.UP: np.ceil,
}


def tables(plan: Resize) -> list[tuple[int, Taps]]:
    return [(position, taps(axis)) for position, axis in plan.axes]


def gather(x: Array, indices: Sequence[tuple[int, Array]]) -> Bits:
    for position, index in indices:
        x = x.take(index, axis=position)
    return Bits(x)


def _fixed_point(x: Array, plan: Resize) -> Bits:
    """Rule resize.uint8.1. Float64 holds every sum exactly."""
    y = x.astype(np.float64)
    for position, axis in plan.passes:
        y = np.floor(taps(axis).table.apply(y, position) + 0.5).clip(0, 255)
    return Bits(y.astype(np.uint8))


def _or_nan(values: Array, plan: Resize) -> Array:
    """Rule convention.single.1: a weight of NaN does what NaN in every input would."""
    if not any(axis.is_nan for _, axis in plan.axes):
        return values
    return np.full_like(values, complex(np.nan, np.nan) if values.dtype.kind == "c" else np.nan)


def at_border(plan: Resize) -> Array:
    """Marks the outputs that have a tap outside the input, whatever its weight."""
    marked = np.zeros(plan.out_shape, bool)
    for position, axis in plan.axes:
        first, last = span(axis)
        np.moveaxis(marked, position, 0)[(first < 0) | (last >= axis.in_size)] = True
    return marked


def _without_border(near: Near, plan: Resize) -> Near:
    """Rule convention.border.1."""
    free = at_border(plan)
    free = free[..., None] if near.dtype.kind == "c" else free
    return replace(
        near,
        bound=np.where(free, np.inf, near.bound),
        may=free if near.may is None else near.may | free,
        must=None if near.must is None else near.must & ~free,
    )


def answer(x: Array, plan: Resize, unit: bound.Roundoff | None = None) -> Answer:
    if 0 in plan.out_shape:
        return Bits(np.empty(plan.out_shape, x.dtype))
    if plan.copies:
        return gather(x, [(position, nearest_index(axis)) for position, axis in plan.axes])
    convention, x = plan.convention, _or_nan(x, plan)
    if plan.margins:
        x = padded(Pad(plan.margins, value=convention.constant), x)
    if convention.is_fixed:
        return _fixed_point(x, plan)
    if is_integral(x.dtype) and convention.integer in _TO_INTEGER:
        rounding = _TO_INTEGER[convention.integer]
        near = bound.rounded(x, tables(plan), rounding, plan.zero_point, unit)
    else:
        near = bound.forward(x, tables(plan), unit)
    return _without_border(near, plan) if convention.border is Border.UNDEFINED else near


def gradient(grad: Array, shape: Shape, plan: Resize, unit: bound.Roundoff | None = None) -> Answer:
    if not grad.size:
        return Bits(np.zeros(shape, grad.dtype))
    near = bound.backward(_or_nan(grad, plan), tables(plan), unit)
    if not (trim := plan.trim(shape)):
        return near
    # The components of a complex number lie along one more axis.
    call = Pad((0, 0, *trim) if grad.dtype.kind == "c" else trim, "replicate")
    return near.moved(lambda values: padded(call, values))
