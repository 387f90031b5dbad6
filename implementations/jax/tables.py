"""Kernels that work out the sources and weights of one axis, from its sizes and steps."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.implementations.jax.buckets import bucket, now
from opconform.spec.convention import Axis, Border, Filter, Order, Precision, Rounding
from opconform.spec.dtypes import Array
from opconform.spec.pad import MODES, PadAxis

FIXED_ONE = 1 << 22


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


def _coordinates(size: int, running: bool, whole: jax.Array, reals: jax.Array) -> jax.Array:
    """XLA may fuse or widen float32 steps, so each is done in float64 and rounded explicitly."""
    (single, fused), (offset, step, divisor, shift) = whole[:2], reals[:4]

    def rounded(value: jax.Array) -> jax.Array:
        return jnp.where(single, lax.reduce_precision(value, 8, 23), value)

    if running:
        start = rounded(offset * step)
        scaled = lax.scan(lambda total, _: (rounded(total + step), total), start, length=size)[1]
    else:
        product = rounded(rounded(jnp.arange(size, dtype=jnp.float64)) + offset) * step
        # XLA would turn a division by one repeated value into a product with its reciprocal.
        divisors = lax.optimization_barrier(jnp.full(size, divisor))  # type: ignore[no-untyped-call]
        scaled = jnp.where(fused, product, rounded(rounded(product) / divisors))
    return rounded(scaled - shift)


@partial(jax.jit, static_argnums=(0, 1))
def _nearest(size: int, running: bool, whole: jax.Array, reals: jax.Array) -> jax.Array:
    c, (n, rounding) = _coordinates(size, running, whole, reals), whole[2:4]
    indices = {
        Rounding.FLOOR: jnp.floor(c),
        Rounding.CEIL: jnp.ceil(c),
        Rounding.HALF_UP: jnp.floor(c + 0.5),
        Rounding.HALF_DOWN: jnp.ceil(c - 0.5),
        Rounding.HALF_EVEN: jnp.rint(c),
    }
    index = jnp.stack([indices[each] for each in Rounding])[rounding]
    return jnp.clip(index.astype(jnp.int64), 0, n - 1)


def _shape(filter: Filter, distance: jax.Array, reals: jax.Array) -> jax.Array:
    stretch, radius, a, lobes = reals[4:]
    d = distance / stretch
    if filter is Filter.LINEAR:
        return jnp.maximum(1 - d, 0)
    if filter is Filter.COVERAGE:
        return jnp.clip(radius - distance, 0, jnp.minimum(stretch, 1))
    if filter is Filter.LANCZOS:
        return jnp.where(d < lobes, jnp.sinc(d) * jnp.sinc(d / lobes), 0)
    near = (d - 1) * ((a + 2) * d * d - d - 1)
    return jnp.where(d < 1, near, jnp.where(d < 2, a * (d - 1) * (d - 2) ** 2, 0))


def _window(c: jax.Array, n: jax.Array, reach: jax.Array) -> tuple[jax.Array, jax.Array]:
    before = jnp.where(c - reach < -1, 1, reach)
    after = jnp.where(c + reach > n, jnp.trunc(n - c), reach)
    return (jnp.floor(c) - before).astype(jnp.int64), (jnp.floor(c) + after).astype(jnp.int64)


def _to_fixed_point(weight: jax.Array, limit: jax.Array) -> jax.Array:
    scales = jnp.array([2.0**places for places in range(23)])
    scale = jnp.max(jnp.where(jnp.floor(weight.max() * scales + 0.5) < limit, scales, 1))
    return lax.round(weight * scale) / scale


@partial(jax.jit, static_argnums=(0, 1, 2))
def _weights(
    size: int, running: bool, filter: Filter, whole: jax.Array, reals: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Entry e is tap e % taps of output e // taps."""
    n, _, m, taps, margin, drop, normalise, limit = whole[2:]
    entry, radius = jnp.arange(size), reals[5]
    i, tap = lax.div(entry, taps), lax.rem(entry, taps)
    c = _coordinates(size, running, whole, reals)[i]
    if filter is Filter.BINS:
        first = lax.div(i * n, m)
        weight = (first + tap < lax.div((i + 1) * n + m - 1, m)).astype(jnp.float64)
    elif filter is Filter.WINDOW:
        first, last = _window(c, n, jnp.floor(radius))
        weight = (first + tap <= last).astype(jnp.float64)
    else:
        first = jnp.floor(c - radius).astype(jnp.int64) + 1
        weight = _shape(filter, jnp.abs(first + tap - c), reals)
    first, edge = first + margin, n + 2 * margin - 1
    source, start = jnp.clip(first + tap, 0, edge), jnp.clip(first, 0, edge)
    weight = jnp.where((drop > 0) & (source != first + tap), 0, weight)
    total = jnp.zeros(size).at[i].add(weight)[i]
    weight = jnp.where(i < m, weight / jnp.where(normalise, total, 1), 0)
    # Taps beyond an edge add their weight to the edge's own tap.
    weight = jnp.zeros(size).at[entry - tap + source - start].add(weight)
    return jnp.minimum(start + tap, edge), jnp.where(limit, _to_fixed_point(weight, limit), weight)


@partial(jax.jit, static_argnums=0)
def _pad(size: int, whole: jax.Array) -> jax.Array:
    n, before, kept, mode = whole
    j = jnp.arange(size) - before
    period = jnp.maximum(2 * n - 2, 1)
    cropped = jnp.maximum(-before, 0)
    sources = {
        "constant": jnp.where((j < 0) | (j >= n), -1, j),
        "reflect": n - 1 - jnp.abs(j % period - (n - 1)),
        "replicate": jnp.clip(j, 0, n - 1),
        "circular": cropped + (j - cropped) % jnp.maximum(kept, 1),
    }
    return jnp.stack([sources[name] for name in MODES])[mode]


def _copying(in_size: int, index: Array) -> Table:
    return Table(in_size, np.maximum(index, 0)[:, None], (index >= 0)[:, None].astype(np.float64))


@lru_cache(maxsize=256)
def resize(axis: Axis) -> Table:
    convention, steps, n, m = axis.convention, axis.steps, axis.in_size, axis.out_size
    if axis.is_nan:
        return Table(n, np.array([[n - 1]]), np.array([[np.nan]]))
    whole = np.array(
        [
            *(convention.precision is Precision.FLOAT32, convention.order is Order.FUSED),
            *(n, list(Rounding).index(convention.rounding), m, steps.taps, axis.margin),
            *(convention.border is Border.DROP, convention.normalises, convention.weight_limit),
        ]
    )
    reals = np.array(
        [
            *(steps.offset, steps.step, steps.divisor, steps.shift, steps.stretch, steps.radius),
            *(convention.cubic_a, convention.lobes),
        ]
    )
    running, count = convention.order is Order.RUNNING, m * steps.taps
    with now():
        if convention.filter is Filter.NEAREST:
            return _copying(n, np.asarray(_nearest(bucket(m), running, whole, reals))[:m])
        made = _weights(bucket(count), running, convention.filter, whole, reals)
        index, weight = (
            np.asarray(each)[:count].reshape(m, -1)[:, : axis.sources] for each in made
        )
    return Table(axis.sources, index, weight, convention.is_fixed)


@lru_cache(maxsize=256)
def pad(axis: PadAxis) -> Table:
    whole = np.array([axis.in_size, axis.before, axis.kept, MODES.index(axis.mode)])
    with now():
        index = np.asarray(_pad(bucket(axis.out_size), whole))[: axis.out_size]
    return _copying(axis.in_size, index)
