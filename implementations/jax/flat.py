"""Kernels for NumPy arrays: a flat buffer, with shapes and strides as run-time values."""

import math
from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.implementations.jax import casts, traced
from opconform.implementations.jax.buckets import bucket, now, padded
from opconform.implementations.jax.traced import Passes
from opconform.implementations.span import check_strides, span
from opconform.spec.convention import Integer
from opconform.spec.dtypes import Array, DType, Shape, bits, components, is_integral

# NumPy allows 64 axes. One more column holds the count of axes and the offset.
_COLUMNS = 65
_NO_TABLE = -1
# Above this, a copy gets a program of its own shape, which needs no bucket and no addresses.
_LARGE = 1 << 22


def _flatten(x: Array) -> tuple[Array, int, list[int]]:
    """The memory that an array spans, its offset in there, and its strides, in elements."""
    check_strides(x)
    memory, first = span(x)
    return memory.view(x.dtype), first // x.itemsize, [step // x.itemsize for step in x.strides]


def _walk(shape: Shape, strides: Sequence[int], offset: int, tables: dict[int, int]) -> Array:
    """Rows of length, stride and start of the index table; innermost axis first."""
    axes = [axis for axis in reversed(range(len(shape))) if shape[axis] > 1 or axis in tables]
    walk = np.zeros((_COLUMNS, 3), np.int64)
    rows = [(shape[axis], strides[axis], tables.get(axis, _NO_TABLE)) for axis in axes]
    walk[: len(axes) + 1] = [(len(axes), offset, math.prod(shape)), *rows]
    return walk


def _addresses(size: int, walk: jax.Array, index: jax.Array | None = None) -> jax.Array:
    """Where each element of the walk lies; negative where a table has no source for it."""
    whole = jnp.int32 if size < 2**30 else jnp.int64
    walk = walk.astype(whole)

    def step(row: jax.Array, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        (rest, address), (length, stride, table) = state, walk[row]
        outer = lax.div(rest, length)
        place = rest - outer * length
        if index is not None:
            place = jnp.where(table == _NO_TABLE, place, index[table + place].astype(whole))
        return outer, jnp.where((place < 0) | (address < 0), -1, address + place * stride)

    start = (jnp.arange(size, dtype=whole), jnp.full(size, walk[0, 1]))
    return lax.fori_loop(1, walk[0, 0] + 1, step, start)[1]  # type: ignore[no-any-return]


@jax.jit
def _gather(memory: jax.Array, walk: jax.Array, index: jax.Array, constant: jax.Array) -> jax.Array:
    address = _addresses(memory.size, walk, index)
    return jnp.where(address < 0, jnp.tile(constant, memory.size // 2), memory[address])


@jax.jit
def _fill(memory: jax.Array, walk: jax.Array, element: jax.Array) -> jax.Array:
    size = memory.size
    address = jnp.where(jnp.arange(size) < walk[0, 2], _addresses(size, walk), size)
    return memory.at[address].set(jnp.tile(element, size // 2), mode="drop")


@partial(jax.jit, static_argnums=0)
def _repeat(size: int, element: jax.Array) -> jax.Array:
    return jnp.tile(element, size // 2)


@partial(jax.jit, static_argnums=1)
def _widen(values: jax.Array, work: DType) -> jax.Array:
    return values.astype(work)


_store = jax.jit(casts.store, static_argnums=(1, 2))


@jax.jit
def _accumulate(x: jax.Array, sizes: jax.Array, taps: jax.Array, weight: jax.Array) -> jax.Array:
    """Adds `weight * x[outer, source, inner]` to `[outer, output, inner]`, for every tap."""
    outer, n, m, inner, count = sizes

    def chunk(turn: jax.Array, total: jax.Array) -> jax.Array:
        item = turn * x.size + jnp.arange(x.size)
        line, within = lax.div(item, inner), lax.rem(item, inner)
        row, tap = lax.div(line, count), lax.rem(line, count)
        term = x[(row * n + taps[1, tap]) * inner + within] * weight[tap]
        place = jnp.where(row < outer, (row * m + taps[0, tap]) * inner + within, x.size)
        return total.at[place].add(term, mode="drop")

    turns = (outer * count * inner + x.size - 1) // x.size
    return casts.end_pass(lax.fori_loop(0, turns, chunk, jnp.zeros_like(x)))


def _pair(element: Array) -> Array:
    """An element's bits as two words: the parts of a complex value, or one word twice."""
    return np.resize(bits(element), 2)


def _result(words: jax.Array, shape: Shape, dtype: DType) -> Array:
    return np.asarray(words).reshape(-1).view(dtype)[: math.prod(shape)].reshape(shape).copy()


def _gathered(words: Array, passes: Passes, constant: Array, least: int = 0) -> jax.Array:
    shape, starts, indices = list(words.shape), {}, [np.zeros(0, np.int64)]
    for position, table in passes:
        shape[position], starts[position] = table.out_size, sum(map(len, indices))
        indices.append(np.where(table.weight[:, 0], table.index[:, 0], -1))
    (memory, offset, strides), index = _flatten(words), np.concatenate(indices)
    size = bucket(memory.size, math.prod(shape), index.size, least)
    walk = _walk(tuple(shape), strides, offset, starts)
    return _gather(padded(memory, size), walk, padded(index, size), constant)  # type: ignore[no-any-return]


@now()
def gather(x: Array, passes: Passes, constant: Array) -> Array:
    lengths = {position: table.out_size for position, table in passes}
    shape = tuple(lengths.get(axis, length) for axis, length in enumerate(x.shape))
    if max(x.size, math.prod(shape)) > _LARGE:
        return _result(
            traced.gather(jax.device_put(bits(x)), passes, bits(constant)), shape, x.dtype
        )
    return _result(_gathered(bits(x), passes, _pair(constant)), shape, x.dtype)


@now()
def _sums(x: Array, passes: Passes, integer: Integer, transposed: bool) -> Array:
    parts = components(x)
    shapes = [list(parts.shape)]
    for position, table in passes:
        shapes.append(shapes[-1].copy())
        shapes[-1][position] = table.in_size if transposed else table.out_size
    least = max(map(math.prod, shapes))
    work = casts.sum_type(parts.dtype, passes)
    dense = _gathered(bits(x), (), _pair(np.zeros((), x.dtype)), least)
    y = _widen(np.asarray(dense).view(parts.dtype), work)
    for (at, table), old, new in zip(passes, shapes, shapes[1:], strict=False):
        output, source, weight = table.entries
        size = bucket(y.size, weight.size)
        sizes = [math.prod(old[:at]), old[at], new[at], math.prod(old[at + 1 :]), weight.size]
        taps = np.stack((source, output) if transposed else (output, source))
        weight = casts.weights(weight, work)
        y = _accumulate(y, np.array(sizes), padded(taps, size), padded(weight, size))
    stored = _store(y, parts.dtype, integer if is_integral(x.dtype) else Integer.LOOSE)
    return _result(stored, tuple(shapes[-1][: x.ndim]), x.dtype)


def weigh(x: Array, passes: Passes, integer: Integer) -> Array:
    return _sums(x, passes, integer, transposed=False)


def scatter(grad: Array, passes: Passes) -> Array:
    return _sums(grad, passes, Integer.LOOSE, transposed=True)


@now()
def filled(shape: Shape, element: Array) -> Array:
    words = math.prod(shape) * bits(element).size
    if words > _LARGE:
        return _result(traced.filled(shape, bits(element)), shape, element.dtype)
    return _result(_repeat(bucket(words), _pair(element)), shape, element.dtype)


def full(shape: Shape, element: Array) -> jax.Array:
    with jax.enable_x64(True):
        if math.prod(shape) > _LARGE:
            return traced.filled(shape, element)
        return jax.device_put(filled(shape, element))  # type: ignore[no-any-return]


@now()
def fill(x: Array, element: Array) -> Array:
    reaches = [abs(stride) * (n - 1) for n, stride in zip(x.shape, x.strides, strict=True)]
    if x.size and sum(reaches) > _LARGE * x.itemsize:
        for half in np.array_split(x, 2, int(np.argmax(reaches))):
            fill(half, element)
    elif x.size:
        words = bits(x)
        memory, offset, strides = _flatten(words)
        size = bucket(memory.size, words.size)
        walk = _walk(words.shape, strides, offset, {})
        memory[...] = np.asarray(_fill(padded(memory, size), walk, _pair(element)))[: memory.size]
    return x
