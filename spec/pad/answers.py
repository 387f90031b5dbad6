"""The spec's answer to a pad call, and the other answers that PyTorch's quirks allow."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from opconform.spec import bound
from opconform.spec.answers import Allowed, Bits, Expectation
from opconform.spec.caching import by_axis, shared
from opconform.spec.dtypes import HALVES, Array, Shape, name_of
from opconform.spec.fill.call import cast, rounded_once, unchecked_casts
from opconform.spec.pad.call import Pad, PadAxis, Padding
from opconform.spec.rules import Refused
from opconform.spec.taps import Taps, copy_taps


def _sources(axis: PadAxis) -> Array:
    n = axis.in_size
    j = np.arange(axis.out_size) - axis.before
    if axis.mode == "constant":  # rule pad.constant.1
        return np.where((j >= 0) & (j < n), j, -1)
    if axis.mode == "replicate":  # rule pad.replicate.1
        return np.minimum(np.maximum(j, 0), n - 1)
    if axis.mode == "reflect":  # rule pad.reflect.1
        period = max(2 * (n - 1), 1)
        return np.minimum(j % period, -j % period)
    start = max(-axis.before, 0)  # rule pad.circular.1
    return start + (j - start) % max(axis.kept, 1)


@by_axis
def source_index(axis: PadAxis) -> Array:
    """The source of each output, or -1 for the constant."""
    return shared(_sources(axis))


@by_axis
def pad_taps(axis: PadAxis) -> Taps:
    return copy_taps(source_index(axis), axis.in_size)


def _padded(x: Array, plan: Padding, element: Array) -> Bits:
    if not x.size:
        return Bits(np.broadcast_to(element, plan.out_shape))
    for position, axis in plan.passes:
        index = source_index(axis)
        x = x.take(index, axis=position)
        if axis.mode == "constant":
            x[(slice(None),) * position + (index < 0,)] = element
    return Bits(x)


def padded(call: Pad, x: Array) -> Array:
    plan = call.lower(x.shape)
    return _padded(x, plan, call.element(plan, x.dtype)).values


def _emptied(call: Pad, plan: Padding) -> Iterator[Allowed]:
    if call.mode in ("reflect", "replicate") and any(not axis.out_size for _, axis in plan.axes):
        yield Allowed("quirk.empty.1", None)
        yield Allowed("quirk.empty.4", None)
    if call.mode == "constant" and plan.grows and any(not axis.out_size for _, axis in plan.axes):
        yield Allowed("quirk.empty.3", None)


def _emptied_backward(call: Pad, plan: Padding) -> Iterator[Allowed]:
    yield from _emptied(call, plan)
    crops = min(call.pad, default=0) < 0
    if call.mode == "constant" and crops and any(not axis.in_size for _, axis in plan.axes):
        yield Allowed("quirk.empty.3", None)


def _value_quirks(call: Pad, x: Array, plan: Padding) -> Iterator[Allowed]:
    if call.mode != "constant" or call.value is None:
        return
    with suppress(Refused):
        yield Allowed("quirk.pad-value.1", _padded(x, plan, cast(call.value, x.dtype)))
    with suppress(Refused):
        for rule, element in unchecked_casts(call.as_float(), x.dtype, math.prod(plan.out_shape)):
            yield Allowed(rule, _padded(x, plan, element))
    with suppress(Refused):
        for rule, element in rounded_once(call.as_float(), x.dtype):
            yield Allowed(rule, _padded(x, plan, element))
    if not plan.grows:
        try:
            cast(call.value, x.dtype)
        except Refused:
            yield Allowed("quirk.pad-value.2", None)


def expect(call: Pad, x: Array) -> Expectation:
    plan = call.lower(x.shape)
    try:
        own = _padded(x, plan, call.element(plan, x.dtype))
    except Refused:
        own = None
    return Expectation(own, lambda: (*_emptied(call, plan), *_value_quirks(call, x, plan)))


def expect_backward(call: Pad, grad: Array, shape: Shape) -> Expectation:
    plan = call.lower(shape)
    if not grad.size or 0 in shape:
        zeros = Bits(np.zeros(shape, grad.dtype))
        return Expectation(zeros, lambda: _emptied_backward(call, plan))
    tables = [(at, pad_taps(axis)) for at, axis in plan.passes]

    def others() -> Iterator[Allowed]:
        if call.mode != "constant" and name_of(grad.dtype) in HALVES:
            halved = bound.summing_in(grad.dtype, grad.dtype)
            yield Allowed("quirk.half-sum.2", bound.backward(grad, tables, halved))

    def relaxed() -> Iterator[Allowed]:
        if call.mode != "constant":
            yield Allowed(
                "allow.accumulate.1", bound.backward(grad, tables, bound.half(grad.dtype))
            )

    return Expectation(bound.backward(grad, tables), others, relaxed)
