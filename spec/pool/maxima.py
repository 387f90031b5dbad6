"""The spec's answer to a max pool, and the others that rules and quirks admit."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from opconform.spec import bound
from opconform.spec.answers import Allowed, Bits, Choice, Expectation, Near
from opconform.spec.dtypes import HALVES, Array, DType, Shape, is_integral, name_of, value_range
from opconform.spec.operator import check_gradient
from opconform.spec.pool.call import AdaptiveMaxPool, MaxPool, MaxPool3d
from opconform.spec.pool.windows import Windows

# Takes the values of windows along the last axis, and gives the place of the winner in each.
Chooser: TypeAlias = Callable[[Array], Array]
# The numbers of channels that a processor's vector may hold.
_VECTORS = (4, 8, 16, 32, 64)


def lowest(dtype: DType) -> Array:
    return np.array(value_range(dtype)[0] if is_integral(dtype) else -np.inf, dtype)


def candidates(windows: Sequence[Windows]) -> Array:
    """A row for each output of a plane, with the flat indices of its taps in row-major order.

    A row may repeat taps that it has already listed.
    """
    table = windows[0].index
    for each in windows[1:]:
        crossed = table[:, None, :, None] * each.in_size + each.index[:, None]
        table = crossed.reshape(len(table) * len(each.index), -1)
    return table


def winner(values: Array) -> Array:
    """Rules pool.max.1 and pool.max.2: the last NaN, or else the first maximum."""
    first = values.argmax(axis=-1)
    if values.dtype.kind != "f" or not (is_nan := np.isnan(values)).any():
        return np.asarray(first)
    last_nan = values.shape[-1] - 1 - is_nan[..., ::-1].argmax(axis=-1)
    return np.asarray(np.where(is_nan.any(axis=-1), last_nan, first))


def _planes(x: Array, rank: int) -> Array:
    return x.reshape(-1, math.prod(x.shape[-rank:]))


@np.errstate(invalid="ignore")
def _ordered(x: Array) -> Array:
    """The same values in a dtype that NumPy orders quickly."""
    return x if is_integral(x.dtype) or x.itemsize >= 4 else x.astype(np.float32)


def winners(x: Array, windows: Sequence[Windows], choose: Chooser = winner) -> Array:
    """Rule pool.index.1. A window that misses the input has -1."""
    table = candidates(windows)
    places = choose(_planes(_ordered(x), len(windows)).take(table, axis=1))
    shape = (*x.shape[: -len(windows)], *(len(each.start) for each in windows))
    indices = np.asarray(table[np.arange(len(table)), places], np.int64).reshape(shape)
    if all(each.count.all() for each in windows):
        return indices
    return np.where(reduce(np.multiply.outer, [each.count for each in windows]), indices, -1)


def _in_whole(indices: Array, shape: Shape, rank: int) -> Array:
    """Indices into a plane, as indices into all of an array of this shape."""
    starts = np.arange(0, math.prod(shape), math.prod(shape[-rank:]))
    return indices + starts.reshape(*shape[:-rank], *[1] * rank)


def selected(x: Array, indices: Array, rank: int) -> Array:
    """The values at these indices. One of -1 has the lowest value."""
    values = x.take(_in_whole(indices, x.shape, rank))
    if indices.min() < 0:
        values[indices < 0] = lowest(x.dtype)
    return values


@np.errstate(over="ignore", invalid="ignore")
def scattered(
    grad: Array, indices: Array, shape: Shape, rank: int, unit: bound.Roundoff | None = None
) -> Near:
    """Rule pool.backward.2: each gradient added at its index."""
    unit, used = unit or bound.roundoff(grad.dtype), indices >= 0
    places, size = _in_whole(indices, shape, rank)[used], math.prod(shape)
    values, lost = bound.finite_part(grad[used])

    def summed(terms: Array | None) -> Array:
        return np.bincount(places, terms, size).reshape(shape)

    magnitude, terms = summed(np.abs(values)), summed(None)
    error = magnitude * (terms * unit.sum + unit.store) + (terms + 1) * unit.flushed
    must = None if lost is None else summed(lost) > 0
    may = bound.may_overflow(magnitude, grad.dtype, unit) | (False if must is None else must)
    return Near(grad.dtype, summed(values), error + unit.underflow, may, must)


def _other_zeros(x: Array, values: Array, windows: Sequence[Windows]) -> Array:
    """Rule pool.zero.1: the values, with the other zero wherever the window has both."""
    taken = _planes(_ordered(x), len(windows)).take(candidates(windows), axis=1)
    zeros, signs = taken == 0, np.signbit(taken)
    both = (zeros & signs).any(axis=-1) & (zeros & ~signs).any(axis=-1)
    return np.where(both.reshape(values.shape) & (_ordered(values) == 0), -values, values)


def _without_depth(x: Array, indices: Array) -> Iterator[Array]:
    """Rule quirk.pool-index.1, for each width of a vector."""
    is_lowest = _ordered(selected(x, indices, 3)) == _ordered(lowest(x.dtype))
    is_lowest &= indices >= (plane := x.shape[-1] * x.shape[-2])
    if x.ndim == 5 and is_lowest.any():
        channels = np.arange(x.shape[1]).reshape(-1, 1, 1, 1)
        for vectors in {x.shape[1] // width * width for width in _VECTORS}:
            yield np.where(is_lowest & (channels >= vectors), indices % plane, indices)


@np.errstate(over="ignore")
def _rounded(indices: Array, dtype: DType) -> Near:
    """Rule quirk.pool-index.2."""
    rounded = indices.astype(float).astype(dtype).astype(float)
    is_lost = np.isinf(rounded)
    return Near(indices.dtype, np.where(is_lost, 0, rounded), np.where(is_lost, np.inf, 0.25))


def _index_quirks(call: MaxPool | AdaptiveMaxPool, x: Array, indices: Array) -> Iterator[Allowed]:
    error = np.where(indices < 0, np.inf, 0.25)
    if indices.min() < 0:
        yield Allowed("quirk.empty-window.1", Near(indices.dtype, indices.astype(float), error))
    for other in _without_depth(x, indices) if isinstance(call, MaxPool3d) else ():
        yield Allowed("quirk.pool-index.1", Near(indices.dtype, other.astype(float), error))
    if isinstance(call, AdaptiveMaxPool) and call.rank < 3 and not is_integral(x.dtype):
        yield Allowed("quirk.pool-index.2", _rounded(indices, x.dtype))


def expect(call: MaxPool | AdaptiveMaxPool, x: Array) -> Expectation | tuple[Expectation, ...]:
    plan = call.lower(x.shape)
    call.check_dtype(x.dtype)
    if 0 in plan.out_shape:
        nothing = [Expectation(Bits(np.zeros(plan.out_shape, t))) for t in (x.dtype, np.int64)]
        return tuple(nothing) if call.return_indices else nothing[0]
    windows = plan.windows()
    indices = winners(x, windows)
    values = selected(x, indices, call.rank)

    def zeros() -> Iterator[Allowed]:
        if not is_integral(x.dtype):
            yield Allowed("pool.zero.1", Choice(values, (_other_zeros(x, values, windows),)))

    first = Expectation(Bits(values), zeros)
    if not call.return_indices:
        return first
    return first, Expectation(Bits(indices), lambda: _index_quirks(call, x, indices))


def expect_backward(call: MaxPool | AdaptiveMaxPool, grad: Array, x: Array) -> Expectation:
    plan = call.lower(x.shape)
    call.check_dtype(x.dtype)
    check_gradient(grad.shape, plan.out_shape)
    if not grad.size:
        return Expectation(Bits(np.zeros(x.shape, grad.dtype)))
    indices = winners(x, plan.windows())

    def within(unit: bound.Roundoff | None, at: Array = indices) -> Near:
        return scattered(grad, at, x.shape, call.rank, unit)

    def quirks() -> Iterator[Allowed]:
        halved = None
        if name_of(grad.dtype) in HALVES:
            halved = bound.summing_in(grad.dtype, grad.dtype)
            yield Allowed("quirk.half-sum.4", within(halved))
        for other in _without_depth(x, indices) if isinstance(call, MaxPool3d) else ():
            yield Allowed("quirk.pool-index.1", within(halved, other))

    return Expectation(
        within(None),
        quirks,
        lambda: [Allowed("allow.accumulate.1", within(bound.half(grad.dtype)))],
    )
