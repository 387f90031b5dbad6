"""Kernels for NumPy arrays: a flat buffer, with shapes and strides as run-time values."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import numpy as np

from opconform.implementations.jax import traced, walks
from opconform.implementations.jax.buckets import bucket, now, padded
from opconform.implementations.jax.tables import Table
from opconform.implementations.jax.traced import Passes
from opconform.implementations.span import check_strides, span
from opconform.spec.dtypes import (
    Array,
    DType,
    Shape,
    bits,
    component,
    components,
    is_integral,
    saturation,
)
from opconform.spec.resize.convention import Integer

# Above this, a call gets a program of its own shape, which needs no bucket and no addresses.
LARGE = 1 << 22
_DIRECTED = {Integer.TRUNCATE: walks.TO_ZERO, Integer.UP: walks.UP}
_ONE_TAP = Table(1, np.zeros((1, 1), np.int64), np.ones((1, 1)))


def _flatten(x: Array) -> tuple[Array, int, list[int]]:
    """The memory that an array spans, its offset in there, and its strides, in elements."""
    check_strides(x)
    memory, first = span(x)
    return memory.view(x.dtype), first // x.itemsize, [step // x.itemsize for step in x.strides]


def _pair(element: Array) -> list[int]:
    """An element's bits as two words: the parts of a complex value, or one word twice."""
    words: list[int] = bits(element).astype(np.int64).ravel().tolist()
    return (words * 2)[:2]


def _axes(shape: Sequence[int], strides: Sequence[int], tables: dict[int, int]) -> list[int]:
    kept = [at for at in reversed(range(len(shape))) if shape[at] > 1 or at in tables]
    return [n for at in kept for n in (shape[at], strides[at], tables.get(at, walks.NO_TABLE))]


def to_numpy(values: jax.Array, stored: DType, shape: Shape, dtype: DType) -> Array:
    """A new array from the first values, each of which is one component as `stored`."""
    count = math.prod(shape) * dtype.itemsize // stored.itemsize
    return np.asarray(values).reshape(-1)[:count].astype(stored).view(dtype).reshape(shape)


@now()
def gather(x: Array, passes: Passes, constant: Array) -> Array:
    words = bits(x)
    lengths, starts, indices, count = list(words.shape), {}, [np.zeros(0, np.int64)], 0
    for position, table in passes:
        lengths[position], starts[position] = table.out_size, count
        indices.append(table.sources)
        count += table.out_size
    shape, (memory, offset, strides) = tuple(lengths[: x.ndim]), _flatten(words)
    if (most := max(memory.size, math.prod(lengths), count)) > LARGE:
        result = traced.gather(jax.device_put(words), passes, bits(constant))
    else:
        size = bucket(most)
        walk = walks.plan([*_pair(constant), offset], _axes(lengths, strides, starts))
        index = padded(np.concatenate(indices), size, np.int64)
        result = walks.gather(padded(memory, size, np.int64), walk, index)
    return to_numpy(result, words.dtype, shape, x.dtype)


@cache
def _limits(dtype: DType) -> list[int]:
    ends: list[int] = np.array(saturation(dtype)).view(np.int64).tolist()
    return ends


def _dense(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[at + 1 :]) for at in range(len(shape))]


@now()
@np.errstate(over="ignore", invalid="ignore")
def _sums(x: Array, passes: Passes, integer: Integer, transposed: bool) -> Array:
    # A last axis of length 1 takes the one pass of a call that has none.
    parts = components(x)[..., None]
    steps, shape = [], list(parts.shape)
    memory, offset, strides = _flatten(parts)
    most, terms = memory.size, 0
    for at, table in passes or [(parts.ndim - 1, _ONE_TAP)]:
        taps, weight = table.packed_transpose if transposed else table.packed
        shape[at] = table.in_size if transposed else table.out_size
        dense, lines = _dense(shape), math.prod(shape) // shape[at]
        others = [axis for axis in reversed(range(len(shape))) if axis != at and shape[axis] > 1]
        axes = [n for axis in others for n in (shape[axis], strides[axis], dense[axis])]
        axes += len(taps), strides[at], dense[at]
        steps.append(([offset, lines * len(taps)], axes, taps, weight, table.fixed))
        most, terms = max(most, len(taps), lines * shape[at]), max(terms, lines * len(taps))
        offset, strides = 0, dense
    out_shape = tuple(shape[: x.ndim])
    if max(most, terms) > LARGE:
        held = jax.device_put(x)
        y = traced.scatter(held, passes) if transposed else traced.weigh(held, passes, integer)
        return np.array(y)
    # Only a bucket that is walked in one step has to hold all the terms.
    size = bucket(max(most, min(terms, walks.BLOCK + 1)))
    total: Any = padded(memory, size, np.float64)
    for turn, (header, axes, taps, weight, fixed) in enumerate(steps, 1):
        if fixed or (turn == len(steps) and is_integral(x.dtype)):
            rounding = walks.HALF_UP if fixed else _DIRECTED.get(integer, walks.TO_EVEN)
            header += rounding, *_limits(x.dtype)
        tables = padded(taps, size, np.int64), padded(weight, size, np.float64)
        total = walks.accumulate(total, walks.plan(header, axes), *tables)
    return to_numpy(total, component(x.dtype), out_shape, x.dtype)


def weigh(x: Array, passes: Passes, integer: Integer) -> Array:
    return _sums(x, passes, integer, transposed=False)


def scatter(grad: Array, passes: Passes) -> Array:
    return _sums(grad, passes, Integer.LOOSE, transposed=True)


@now()
def filled(shape: Shape, element: Array) -> Array:
    words = bits(element)
    if (count := math.prod(shape) * words.size) > LARGE:
        result = traced.filled(shape, words)
    else:
        result = walks.repeat(bucket(count), walks.plan(_pair(element), ()))
    return to_numpy(result, words.dtype, shape, element.dtype)


def full(shape: Shape, element: Array) -> jax.Array:
    with jax.enable_x64(True):
        if math.prod(shape) > LARGE:
            return traced.filled(shape, element)
        return jax.device_put(filled(shape, element))  # type: ignore[no-any-return]


@now()
def fill(x: Array, element: Array) -> Array:
    reaches = [abs(stride) * (n - 1) for n, stride in zip(x.shape, x.strides, strict=True)]
    if x.size and sum(reaches) > LARGE * x.itemsize:
        for half in np.array_split(x, 2, int(np.argmax(reaches))):
            fill(half, element)
    elif x.size:
        words = bits(x)
        memory, offset, strides = _flatten(words)
        held = padded(memory, bucket(max(memory.size, words.size)), np.int64)
        walk = walks.plan([*_pair(element), offset, words.size], _axes(words.shape, strides, {}))
        memory[...] = np.asarray(walks.fill(held, walk))[: memory.size]
    return x
