"""The spec's answer to an average pool, and the others that quirks and allowances admit."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from opconform.spec import bound
from opconform.spec.answers import Allowed, Answer, Bits, Expectation, Near
from opconform.spec.dtypes import HALVES, Array, Shape, is_integral, name_of
from opconform.spec.operator import check_gradient
from opconform.spec.pool.call import AdaptiveAvgPool3d, AvgPool, Pool
from opconform.spec.pool.windows import Windows


def _passes(rank: int, windows: Sequence[Windows]) -> bound.Passes:
    """The axis that shrinks most goes first, which keeps the arrays between passes small."""
    placed = enumerate(windows, rank - len(windows))
    ordered = sorted(placed, key=lambda pair: len(pair[1].start) / pair[1].in_size)
    return [(position, each.taps) for position, each in ordered]


def average(x: Array, windows: Sequence[Windows], unit: bound.Roundoff | None = None) -> Near:
    """Rule pool.average.1. `windows` are those of the last axes."""
    return bound.forward(x, _passes(x.ndim, windows), unit)


def integer_sums(x: Array, windows: Sequence[Windows]) -> tuple[Array, Array]:
    """The sum of each window, which wraps in int64, and its divisor."""
    for position, each in enumerate(windows, x.ndim - len(windows)):
        taken = x.swapaxes(position, -1).take(each.index, axis=-1)
        x = (taken * each.inside).sum(axis=-1).swapaxes(position, -1)
    return x, reduce(np.multiply.outer, [each.divisor for each in windows])


@np.errstate(over="ignore", divide="ignore")
def integer_average(x: Array, windows: Sequence[Windows]) -> Bits:
    """Rule pool.integer.1."""
    sums, divisors = integer_sums(x, windows)
    return Bits((sums - np.fmod(sums, divisors)) // divisors)


def average_gradient(
    grad: Array, windows: Sequence[Windows], unit: bound.Roundoff | None = None
) -> Near:
    """Rule pool.backward.1."""
    return bound.backward(grad, _passes(grad.ndim, windows)[::-1], unit)


def expect(call: Pool, x: Array) -> Expectation:
    plan = call.lower(x.shape)
    if 0 in plan.out_shape:
        return Expectation(Bits(np.zeros(plan.out_shape, x.dtype)))
    windows = plan.windows()
    if isinstance(call, AvgPool) and x.dtype == np.int64:
        return Expectation(integer_average(x, windows))

    def quirks() -> Iterator[Allowed]:
        if isinstance(call, AdaptiveAvgPool3d) and name_of(x.dtype) in HALVES:
            halved = bound.summing_in(x.dtype, x.dtype)
            if set(plan.out_shape[-3:]) != {1}:
                yield Allowed("quirk.half-sum.3", average(x, windows, halved))

    def relaxed() -> Iterator[Allowed]:
        if not is_integral(x.dtype):
            yield Allowed("allow.accumulate.1", average(x, windows, bound.half(x.dtype)))

    return Expectation(average(x, windows), quirks, relaxed)


def expect_backward(call: Pool, grad: Array, shape: Shape) -> Expectation:
    plan = call.lower(shape)
    check_gradient(grad.shape, plan.out_shape)
    if not grad.size:
        return Expectation(Bits(np.zeros(shape, grad.dtype)))
    windows = plan.windows()

    def within(unit: bound.Roundoff | None) -> Answer:
        return average_gradient(grad, windows, unit)

    def quirks() -> Iterator[Allowed]:
        if name_of(grad.dtype) in HALVES:
            yield Allowed("quirk.half-sum.4", within(bound.summing_in(grad.dtype, grad.dtype)))

    return Expectation(
        within(None),
        quirks,
        lambda: [Allowed("allow.accumulate.1", within(bound.half(grad.dtype)))],
    )
