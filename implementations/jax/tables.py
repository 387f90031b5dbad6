"""Kernels that work out the sources and weights of one axis, from its sizes and steps."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.implementations.jax.buckets import bucket, now
from opconform.spec.convention import Axis, Border, Filter, Integer, Precision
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


def _coordinate(i: jax.Array, reals: jax.Array, single: jax.Array) -> jax.Array:
    """XLA may fuse or widen float32 steps, so each is done in float64 and rounded explicitly."""
    offset, step, shift = reals[:3]

    def rounded(value: jax.Array) -> jax.Array:
        return jnp.where(single, lax.reduce_precision(value, 8, 23), value)

    return rounded(rounded(rounded(rounded(i) + offset) * step) - shift)


@partial(jax.jit, static_argnums=0)
def _nearest(size: int, whole: jax.Array, reals: jax.Array) -> jax.Array:
    n, _, _, single = whole[:4]
    coordinate = _coordinate(jnp.arange(size, dtype=jnp.float64), reals, single)
    return jnp.minimum(jnp.floor(coordinate).astype(jnp.int64), n - 1)


def _shape(filter: Filter, d: jax.Array, a: jax.Array) -> jax.Array:
    if filter is Filter.LINEAR:
        return jnp.maximum(1 - d, 0)
    if filter is Filter.LANCZOS:
        return jnp.where(d < 3, jnp.sinc(d) * jnp.sinc(d / 3), 0)
    near = (d - 1) * ((a + 2) * d * d - d - 1)
    return jnp.where(d < 1, near, jnp.where(d < 2, a * (d - 1) * (d - 2) ** 2, 0))


def _to_fixed_point(weight: jax.Array) -> jax.Array:
    scales = jnp.array([2.0**places for places in range(23)])
    scale = jnp.max(jnp.where(jnp.floor(weight.max() * scales + 0.5) < 2**15, scales, 1))
    return lax.round(weight * scale) / scale


@partial(jax.jit, static_argnums=(0, 1))
def _weights(
    size: int, filter: Filter, whole: jax.Array, reals: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Entry e is tap e % taps of output e // taps."""
    n, m, taps, single, drop, fixed = whole
    stretch, radius, a = reals[3:]
    entry = jnp.arange(size)
    i, tap = lax.div(entry, taps), lax.rem(entry, taps)
    if filter is Filter.BINS:
        first = lax.div(i * n, m)
        weight = (first + tap < lax.div((i + 1) * n + m - 1, m)).astype(jnp.float64)
    else:
        coordinate = _coordinate(i.astype(jnp.float64), reals, single)
        first = jnp.floor(coordinate - radius).astype(jnp.int64) + 1
        weight = _shape(filter, jnp.abs(first + tap - coordinate) / stretch, a)
    source, start = jnp.clip(first + tap, 0, n - 1), jnp.clip(first, 0, n - 1)
    weight = jnp.where((drop > 0) & (source != first + tap), 0, weight)
    total = jnp.zeros(size).at[i].add(weight)[i]
    weight = jnp.where(i < m, weight / jnp.where(drop, total, 1), 0)
    # Taps beyond an edge add their weight to the edge's own tap.
    weight = jnp.zeros(size).at[entry - tap + source - start].add(weight)
    return jnp.minimum(start + tap, n - 1), jnp.where(fixed, _to_fixed_point(weight), weight)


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
    fixed = convention.integer is Integer.FIXED_POINT
    drop = convention.border is Border.DROP or convention.filter is Filter.BINS
    whole = np.array([n, m, steps.taps, convention.precision is Precision.FLOAT32, drop, fixed])
    reals = np.array(
        [steps.offset, steps.step, steps.shift, steps.stretch, steps.radius, convention.cubic_a]
    )
    with now():
        if convention.filter is Filter.NEAREST:
            return _copying(n, np.asarray(_nearest(bucket(m), whole, reals))[:m])
        count = m * steps.taps
        made = _weights(bucket(count), convention.filter, whole, reals)
        index, weight = (np.asarray(each)[:count].reshape(m, -1)[:, :n] for each in made)
    return Table(n, index, weight, fixed)


@lru_cache(maxsize=256)
def pad(axis: PadAxis) -> Table:
    whole = np.array([axis.in_size, axis.before, axis.kept, MODES.index(axis.mode)])
    with now():
        index = np.asarray(_pad(bucket(axis.out_size), whole))[: axis.out_size]
    return _copying(axis.in_size, index)
