"""The spec's answer to a resize call, and the other answers that quirks and allowances admit."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from opconform.spec import bound
from opconform.spec.answers import Allowed, Answer, Bits, Expectation
from opconform.spec.caching import by_axis, shared
from opconform.spec.dtypes import HALVES, Array, Shape, is_integral, name_of
from opconform.spec.resize.by_convention import ByConvention
from opconform.spec.resize.convention import Axis, Coordinate, Integer, Resize
from opconform.spec.resize.interpolate import Interpolate
from opconform.spec.resize.plan_answers import answer, gather, gradient, tables
from opconform.spec.resize.taps import coordinates, filter_taps, nearest_index, taps
from opconform.spec.taps import Taps, copy_taps


def _table_kernel(axis: Axis, real: Any, fused: bool) -> Array:
    i = np.arange(axis.out_size)
    step = real(1 / axis.scale) if axis.scale else real(axis.in_size) / real(axis.out_size)
    if axis.convention.coordinate is Coordinate.TOP_LEFT:
        return np.floor(np.asarray(i.astype(real) * step, np.float32))
    centre = (i + 0.5).astype(real)
    if fused:
        # Float64 holds a float32 product exactly. For a float64 product, the last bit that
        # fusing changes is lost again in the rounding to float32.
        coordinate = (centre.astype(np.float64) * float(step) - 0.5).astype(real)
    else:
        coordinate = centre * step - real(0.5)
    return np.floor(np.asarray(np.maximum(coordinate, 0).astype(np.float64) + 0.5, np.float32))


def _exact_kernel(axis: Axis, step: Fraction) -> Array:
    half = axis.convention.coordinate is not Coordinate.TOP_LEFT
    fits = max(2 * axis.out_size * step.numerator, 2 * step.denominator) < 2**62
    doubled = 2 * np.arange(axis.out_size).astype(np.int64 if fits else object) + half
    return np.asarray(doubled * step.numerator // (2 * step.denominator))


@by_axis
def nearest_tables(axis: Axis) -> list[Array]:
    """Every index table that rule quirk.nearest.1 allows on this axis, without repeats."""
    n, m = axis.in_size, axis.out_size
    found = [nearest_index(axis)]
    if axis.convention.coordinate is Coordinate.TOP_LEFT and m in (n, 2 * n):
        found.append(np.arange(m) * n // m)
    for real, fused in itertools.product((np.float32, np.float64), (False, True)):
        found.append(_table_kernel(axis, real, fused))
    if axis.scale is None:
        steps = [Fraction(n, m)]
    else:
        # The float itself, and the plain fraction that was meant by it, such as 8/5 for 1.6.
        meant = Fraction(axis.scale).limit_denominator(10**6)
        steps = [1 / scale for scale in (Fraction(axis.scale), meant) if float(scale) == axis.scale]
    found += [_exact_kernel(axis, step) for step in steps]
    capped = (np.minimum(table.astype(np.int64), n - 1) for table in found)
    return list({table.tobytes(): shared(table) for table in capped}.values())


def _nearest_choices(plan: Resize) -> Iterator[Sequence[tuple[int, Array]]]:
    choices = [[(at, table) for table in nearest_tables(axis)] for at, axis in plan.axes]
    return itertools.islice(itertools.product(*choices), 1, None)


def _snapped_tables(plan: Resize) -> list[tuple[int, Taps]]:
    """Rule quirk.snap.1."""
    snapped = []
    for position, axis in plan.axes:
        exact = coordinates(axis)
        moved = np.maximum(exact, np.floor(exact.astype(np.float32)))
        snapped.append((position, filter_taps(axis, moved)))
    return snapped


def _snaps(call: Interpolate, values: Array, plan: Resize) -> bool:
    plain = not (plan.copies or call.antialias or call.mode == "area")
    return plain and values.dtype == np.float64


def _forward_quirks(call: Interpolate, x: Array, plan: Resize, own: Answer) -> Iterator[Allowed]:
    if 0 in plan.out_shape:
        if x.shape[1] == 0:
            yield Allowed("quirk.empty.1", None)
        return
    if plan.copies:
        for indices in _nearest_choices(plan):
            yield Allowed("quirk.nearest.1", gather(x, indices))
        return
    if _snaps(call, x, plan):
        yield Allowed("quirk.snap.1", bound.forward(x, _snapped_tables(plan)))
    fixed = isinstance(own, Bits)
    if (call.antialias or fixed) and plan.out_shape[3] == 1 and x.shape[2] != plan.out_shape[2]:
        yield Allowed("quirk.column.1", own.moved(lambda y: np.broadcast_to(y[:, :, :1], y.shape)))
    if fixed and plan.out_shape[1:] == (3, 1, 1) and x.shape[2] > 1:
        yield Allowed("quirk.rgb.1", None)
    if call.mode == "area" and x.ndim == 5 and name_of(x.dtype) in HALVES:
        halved = bound.summing_in(x.dtype, x.dtype)
        yield Allowed("quirk.half-sum.1", bound.forward(x, tables(plan), halved))


def _backward_quirks(
    call: Interpolate, grad: Array, shape: Shape, plan: Resize
) -> Iterator[Allowed]:
    if not grad.size:
        if 0 in plan.out_shape[1:]:
            yield Allowed("quirk.empty.1", None)
        return
    if plan.copies:
        for indices in _nearest_choices(plan):
            copies = [(at, copy_taps(index, shape[at])) for at, index in indices]
            yield Allowed("quirk.nearest.1", bound.backward(grad, copies))
        return
    if _snaps(call, grad, plan):
        yield Allowed("quirk.snap.1", bound.backward(grad, _snapped_tables(plan)))
    scales = call.scales(len(shape) - 2)
    if call.antialias and any(scales):
        resampled = [(at, taps(replace(axis, scale=scales[at - 2]))) for at, axis in plan.axes]
        yield Allowed("quirk.adjoint.1", bound.backward(grad, resampled))
    elif call.mode == "bicubic" and plan.out_shape == shape and any(scales):
        copied = [(at, taps(replace(axis, scale=None))) for at, axis in plan.axes]
        yield Allowed("quirk.adjoint.2", bound.backward(grad, copied))
    if call.mode == "area" and name_of(grad.dtype) in HALVES:
        halved = bound.summing_in(grad.dtype, grad.dtype)
        yield Allowed("quirk.half-sum.2", bound.backward(grad, tables(plan), halved))


def _relaxed(x: Array, plan: Resize) -> Iterator[Allowed]:
    if plan.copies or 0 in plan.out_shape:
        return
    if is_integral(x.dtype):
        axes = [
            (at, replace(axis, convention=replace(axis.convention, integer=Integer.NEAREST)))
            for at, axis in plan.axes
        ]
        yield Allowed("allow.integer.1", answer(x, replace(plan, axes=tuple(axes))))
    else:
        yield Allowed("allow.accumulate.1", answer(x, plan, bound.half(x.dtype)))


def expect(call: Interpolate | ByConvention, x: Array) -> Expectation:
    plan = call.lower(x.shape, x.dtype)
    own = answer(x, plan)
    return Expectation(
        own,
        lambda: _forward_quirks(call, x, plan, own) if isinstance(call, Interpolate) else (),
        lambda: _relaxed(x, plan),
    )


def expect_backward(call: Interpolate | ByConvention, grad: Array, shape: Shape) -> Expectation:
    plan = call.lower(shape, grad.dtype, backward=True)
    return Expectation(
        gradient(grad, shape, plan),
        lambda: _backward_quirks(call, grad, shape, plan) if isinstance(call, Interpolate) else (),
        lambda: [
            Allowed("allow.accumulate.1", gradient(grad, shape, plan, bound.half(grad.dtype)))
        ],
    )
