"""Kernels that work out the sources and weights of one axis, from its sizes and steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.implementations.jax.buckets import bucket, now
from opconform.spec.caching import by_axis
from opconform.spec.dtypes import Array
from opconform.spec.pad.call import MODES, PadAxis
from opconform.spec.resize.convention import Axis, Border, Filter, Order, Precision, Rounding

FIXED_ONE = 1 << 22
_CODES = {word: code for kind in (Filter, Rounding) for code, word in enumerate(kind)}
# The entries in a block of a short table, and of a long one.
_SHORT, _LONG = 160, 16_384


@dataclass(frozen=True)
class Table:
    """Output i reads `index[i, t]` with `weight[i, t]`. A weight of 0 reads nothing.

    With `fixed`, every weight is a whole multiple of 1 / FIXED_ONE.
    """

    in_size: int
    index: Array
    weight: Array
    fixed: bool = False

    @property
    def out_size(self) -> int:
        return len(self.index)

    @cached_property
    def entries(self) -> tuple[Array, Array, Array]:
        """The output, the source and the weight of every tap that counts."""
        output, tap = np.nonzero(self.weight)
        return output, self.index[output, tap], self.weight[output, tap]

    @cached_property
    def packed(self) -> tuple[Array, Array]:
        """The entries as `walks.accumulate` takes them."""
        output, source, weight = self.entries
        return output << 32 | source, weight

    @cached_property
    def packed_transpose(self) -> tuple[Array, Array]:
        output, source, weight = self.entries
        return source << 32 | output, weight

    @cached_property
    def sources(self) -> Array:
        """Of a copy: the source of each output, or -1 for none."""
        return np.where(self.weight[:, 0], self.index[:, 0], -1)


def _unpacked(numbers: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The whole numbers and the real ones that `resize` lists, and the block's first output."""
    return numbers[:10].astype(jnp.int64), numbers[10:-1], numbers[-1].astype(jnp.int64)


def _coordinates(i: jax.Array, running: bool, whole: jax.Array, reals: jax.Array) -> jax.Array:
    """XLA may fuse or widen float32 steps, so each is done in float64 and rounded explicitly."""
    (single, fused), (offset, step, divisor, shift) = whole[:2], reals[:4]

    def rounded(value: jax.Array) -> jax.Array:
        return jnp.where(single, lax.reduce_precision(value, 8, 23), value)

    if running:
        start = rounded(offset * step)
        sums = lax.scan(lambda total, _: (rounded(total + step), total), start, length=i.size)[1]
        scaled = sums[i]
    else:
        product = rounded(rounded(i.astype(jnp.float64)) + offset) * step
        # XLA would turn a division by one repeated value into a product with its reciprocal.
        divisors = lax.optimization_barrier(jnp.full(i.size, divisor))  # type: ignore[no-untyped-call]
        scaled = jnp.where(fused, product, rounded(rounded(product) / divisors))
    return rounded(scaled - shift)


@partial(jax.jit, static_argnums=(0, 1))
def _nearest(size: int, running: bool, numbers: jax.Array) -> jax.Array:
    whole, reals, start = _unpacked(numbers)
    c, (n, rounding) = _coordinates(start + jnp.arange(size), running, whole, reals), whole[2:4]
    indices = {
        Rounding.FLOOR: jnp.floor(c),
        Rounding.CEIL: jnp.ceil(c),
        Rounding.HALF_UP: jnp.floor(c + 0.5),
        Rounding.HALF_DOWN: jnp.ceil(c - 0.5),
        Rounding.HALF_EVEN: jnp.rint(c),
    }
    index = lax.select_n(rounding.astype(jnp.int32), *(indices[each] for each in Rounding))
    return jnp.clip(index.astype(jnp.int64), 0, n - 1)


def _shape(code: jax.Array, distance: jax.Array, reals: jax.Array) -> jax.Array:
    stretch, radius, a, lobes = reals[4:]
    d = distance / stretch
    near, far = (d - 1) * ((a + 2) * d * d - d - 1), a * (d - 1) * (d - 2) ** 2
    shapes = {
        Filter.COVERAGE: jnp.clip(radius - distance, 0, jnp.minimum(stretch, 1)),
        Filter.CUBIC: jnp.where(d < 1, near, jnp.where(d < 2, far, 0)),
    }
    weight = jnp.maximum(1 - d, 0)
    for filter, shape in shapes.items():
        weight = jnp.where(code == _CODES[filter], shape, weight)
    return lax.cond(  # type: ignore[no-any-return]
        code == _CODES[Filter.LANCZOS],
        lambda: jnp.where(d < lobes, jnp.sinc(d) * jnp.sinc(d / lobes), 0),
        lambda: weight,
    )


def _window(c: jax.Array, n: jax.Array, reach: jax.Array) -> tuple[jax.Array, jax.Array]:
    before = jnp.where(c - reach < -1, 1, reach)
    after = jnp.where(c + reach > n, jnp.trunc(n - c), reach)
    return (jnp.floor(c) - before).astype(jnp.int64), (jnp.floor(c) + after).astype(jnp.int64)


@partial(jax.jit, static_argnums=(0, 1))
def _weights(size: int, running: bool, numbers: jax.Array) -> jax.Array:
    """A row of sources and a row of weights. Entry e is tap e % taps of output e // taps."""
    whole, reals, first_output = _unpacked(numbers)
    n, _, m, taps, margin, drop, normalise, code = whole[2:]
    entry, radius = jnp.arange(size), reals[5]
    row, tap = lax.div(entry, taps), lax.rem(entry, taps)
    i = first_output + row
    c = _coordinates(i, running, whole, reals)
    first = jnp.floor(c - radius).astype(jnp.int64) + 1
    weight = _shape(code, jnp.abs(first + tap - c), reals)
    means = {
        Filter.BINS: (lax.div(i * n, m), lax.div((i + 1) * n - 1, m)),
        Filter.WINDOW: _window(c, n, jnp.floor(radius)),
    }
    for filter, (low, high) in means.items():
        first = jnp.where(code == _CODES[filter], low, first)
        weight = jnp.where(code == _CODES[filter], low + tap <= high, weight)
    first, edge = first + margin, n + 2 * margin - 1
    source, start = jnp.clip(first + tap, 0, edge), jnp.clip(first, 0, edge)
    weight = jnp.where((drop > 0) & (source != first + tap), 0, weight)
    total = jnp.zeros(size).at[row].add(weight)[row]
    weight = jnp.where(i < m, weight / jnp.where(normalise, total, 1), 0)
    # Taps beyond an edge add their weight to the edge's own tap.
    weight = jnp.zeros(size).at[entry - tap + source - start].add(weight)
    return jnp.stack([jnp.minimum(start + tap, edge), weight])


@partial(jax.jit, static_argnums=0)
def _pad(size: int, whole: jax.Array) -> jax.Array:
    n, before, kept, mode, start = whole
    j = start + jnp.arange(size) - before
    period = jnp.maximum(2 * n - 2, 1)
    cropped = jnp.maximum(-before, 0)
    sources = {
        "constant": jnp.where((j < 0) | (j >= n), -1, j),
        "reflect": n - 1 - jnp.abs(j % period - (n - 1)),
        "replicate": jnp.clip(j, 0, n - 1),
        "circular": cropped + (j - cropped) % jnp.maximum(kept, 1),
    }
    return lax.select_n(mode.astype(jnp.int32), *(sources[name] for name in MODES))


def in_blocks(kernel: Callable[..., Any], rows: int, width: int, running: bool = False) -> Array:
    """The kernel's entries for so many rows, a block of rows at a time, so that few sizes compile.

    A running sum has to be made in one piece.
    """
    least = rows * width if running else width
    size = _SHORT if least <= _SHORT and rows * width <= 8 * _SHORT else bucket(max(least, _LONG))
    step = size // width
    with now():
        blocks = [
            np.asarray(kernel(size, start))[..., : min(step, rows - start) * width]
            for start in range(0, max(rows, 1), step)
        ]
    return np.concatenate(blocks, axis=-1)


def _copying(in_size: int, index: Array) -> Table:
    return Table(in_size, np.maximum(index, 0)[:, None], (index >= 0)[:, None].astype(np.float64))


def _to_fixed_point(weight: Array, limit: int) -> Array:
    scale, largest = float(FIXED_ONE), weight.max()
    while math.floor(largest * scale + 0.5) >= limit:
        scale /= 2
    return np.asarray(np.copysign(np.floor(np.abs(weight) * scale + 0.5), weight) / scale)


@by_axis
def resize(axis: Axis) -> Table:
    convention, steps, n, m = axis.convention, axis.steps, axis.in_size, axis.out_size
    if axis.is_nan:  # the caller brings in the NaN
        return Table(n, np.array([[n - 1]]), np.ones((1, 1)))
    numbers = [
        *(convention.precision is Precision.FLOAT32, convention.order is Order.FUSED),
        *(n, _CODES[convention.rounding], m, steps.taps, axis.margin),
        *(convention.border is Border.DROP, convention.normalises, _CODES[convention.filter]),
        *(steps.offset, steps.step, steps.divisor, steps.shift, steps.stretch, steps.radius),
        *(convention.cubic_a, convention.lobes),
    ]
    running, copies = convention.order is Order.RUNNING, convention.filter is Filter.NEAREST

    def block(size: int, start: int) -> Any:
        return (_nearest if copies else _weights)(size, running, np.array([*numbers, start], float))

    if copies:
        return _copying(n, in_blocks(block, m, 1, running))
    index, weight = in_blocks(block, m, steps.taps, running).reshape(2, m, -1)[..., : axis.sources]
    if convention.is_fixed:
        weight = _to_fixed_point(weight, convention.weight_limit)
    return Table(axis.sources, index.astype(np.int64), weight, convention.is_fixed)


@by_axis
def pad(axis: PadAxis) -> Table:
    numbers = axis.in_size, axis.before, axis.kept, MODES.index(axis.mode)
    index = in_blocks(lambda size, start: _pad(size, np.array([*numbers, start])), axis.out_size, 1)
    return _copying(axis.in_size, index)
