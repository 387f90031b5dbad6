"""The pools: a mean or a maximum over each window."""

import math
from typing import NamedTuple

import numpy as np

from opconform.reference.arithmetic import scatter, store, weigh
from opconform.spec.answers import widen
from opconform.spec.dtypes import Array, Shape, is_integral
from opconform.spec.pool.maxima import lowest
from opconform.spec.pool.windows import AdaptiveAxis, PoolAxis, Pooling
from opconform.spec.taps import Table


class Windows(NamedTuple):
    """Along one axis, a row of taps for each output. Only those marked `inside` are read."""

    taps: Array
    inside: Array
    divisor: Array


def windows(axis: PoolAxis) -> Windows:
    """Rules pool.window.1, pool.adaptive.1 and pool.divisor.1."""
    n, m, i = axis.in_size, axis.out_size, np.arange(axis.out_size)
    if isinstance(axis, AdaptiveAxis):
        start, end, dilation, counted = i * n // m, -(-(i + 1) * n // m), 1, 0
    else:
        start, dilation = i * axis.stride - axis.padding, axis.dilation
        end = start + axis.kernel * dilation
        counted = axis.padding if axis.count_include_pad else 0
    first, stop = np.where(start < 0, start % dilation, start), np.minimum(end, n)
    taps = first[:, None] + np.arange(0, (stop - first).max(initial=1), dilation)
    divisor = np.minimum(end, n + counted) - np.maximum(start, -counted)
    return Windows(np.minimum(taps, n - 1), taps < stop[:, None], divisor)


def _mean_tables(plan: Pooling) -> list[tuple[int, Table]]:
    tables = []
    for position, axis in plan.axes:
        taps, inside, divisor = windows(axis)
        weight = inside / (1 if plan.divisor_override else divisor[:, None])
        tables.append((position, Table(axis.in_size, taps, weight)))
    return tables


def average(x: Array, plan: Pooling) -> Array:
    """Rule pool.average.1."""
    y = widen(x) / (plan.divisor_override or 1)
    for position, table in _mean_tables(plan):
        y = weigh(y, position, table)
    return store(y, x.dtype)


def average_backward(grad: Array, shape: Shape, plan: Pooling) -> Array:
    """Rule pool.backward.1."""
    total = widen(grad) / (plan.divisor_override or 1)
    for position, table in _mean_tables(plan):
        total = scatter(total, position, table)
    return store(total, grad.dtype)


@np.errstate(over="ignore")
def integer_average(x: Array, plan: Pooling) -> Array:
    """Rule pool.integer.1: the sum wraps, and the division truncates."""
    total, divisors = x, np.array(1)
    for position, axis in plan.axes:
        taps, inside, divisor = windows(axis)
        terms = total.swapaxes(position, -1)[..., taps] * inside
        total = terms.sum(axis=-1).swapaxes(position, -1)
        divisors = np.multiply.outer(divisors, divisor)
    by = plan.divisor_override or divisors
    return np.ascontiguousarray((total - np.fmod(total, by)) // by)


def _candidates(plan: Pooling) -> Array:
    """For each output of a plane, the flat indices of its taps in row-major order; -1 for none."""
    index = np.zeros((1, 1), np.int64)
    for _, axis in plan.axes:
        taps, inside, _ = windows(axis)
        outer, inner = index[:, None, :, None], np.where(inside, taps, -1)[:, None]
        index = np.where((outer < 0) | (inner < 0), -1, outer * axis.in_size + inner)
        index = index.reshape(len(outer) * axis.out_size, math.prod(index.shape[2:]))
    return index


def _planes(x: Array, plan: Pooling) -> Array:
    """A row for each channel of each image."""
    first = plan.axes[0][0]
    return x.reshape(math.prod(x.shape[:first]), math.prod(x.shape[first:]))


def _winners(planes: Array, plan: Pooling) -> Array:
    """Rule pool.max.1: the index of each window's last NaN, or else of its first maximum."""
    index = _candidates(plan)
    values = (planes if is_integral(planes.dtype) else widen(planes))[:, index]
    values[:, index < 0] = lowest(values.dtype)
    is_greatest = (values == values.max(axis=-1, keepdims=True)) & (index >= 0)
    first_maximum = index[np.arange(len(index)), is_greatest.argmax(axis=-1)]
    last_nan = np.where(np.isnan(values), index, -1).max(axis=-1)
    winners: Array = np.where(last_nan < 0, first_maximum, last_nan)
    return winners


def maximum(x: Array, plan: Pooling) -> tuple[Array, Array]:
    """A window with no tap gives the lowest value, and the index -1."""
    planes = _planes(x, plan)
    indices = _winners(planes, plan)
    values = np.take_along_axis(planes, indices, axis=1)
    values[indices < 0] = lowest(x.dtype)
    return values.reshape(plan.out_shape), indices.reshape(plan.out_shape)


def maximum_backward(grad: Array, x: Array, plan: Pooling) -> Array:
    """Rule pool.backward.2: each gradient is added at its index."""
    planes = _planes(x, plan)
    indices = _winners(planes, plan)
    places, used = indices + np.arange(len(planes))[:, None] * planes.shape[1], indices >= 0
    total = np.bincount(places[used], _planes(widen(grad), plan)[used], x.size)
    return store(total.reshape(x.shape), grad.dtype)
