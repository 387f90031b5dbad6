"""The pools that are no weighted sums, for NumPy arrays. A program walks over every tap.

It is given a dense copy of the input, as 64-bit words. Its plan starts with the count of terms. The
axes are the taps of a plane, which are packed as for `walks.accumulate`, and the planes.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.implementations.jax import flat, traced_pools, walks
from opconform.implementations.jax.buckets import now, padded, roomy
from opconform.implementations.jax.ordering import Ordering, ordering, word_type
from opconform.implementations.jax.tables import Table
from opconform.implementations.jax.windows import Axes, divisors, windows_of
from opconform.spec.dtypes import Array
from opconform.spec.pool.maxima import lowest
from opconform.spec.pool.windows import Pooling

_STEP = 512
_NONE = np.iinfo(np.int64).min


def _over_terms(walk: jax.Array, taps: jax.Array, start: int, visit: Callable[..., Any]) -> Any:
    """An array of `start`, after `visit(array, sources, outputs)` for each block of terms."""

    def step(block: jax.Array, total: jax.Array) -> Any:
        indices = block * _STEP + jnp.arange(_STEP)
        (tap, _, _), (plane, in_x, in_result) = walks.places(indices, walk)
        word = walks.read(taps, tap)
        source, output = (word & 0xFFFFFFFF) + plane * in_x, (word >> 32) + plane * in_result
        output = jnp.where(indices < walk[0], output, len(taps))
        return visit(total, source.astype(jnp.int64), output.astype(jnp.int32))

    return lax.fori_loop(0, lax.div(walk[0] + _STEP - 1, _STEP), step, jnp.full(len(taps), start))


@jax.jit
def _means(words: jax.Array, walk: jax.Array, taps: jax.Array, divisors: jax.Array) -> jax.Array:
    def add(total: jax.Array, source: jax.Array, output: jax.Array) -> jax.Array:
        return total.at[output].add(walks.read(words, source), mode="drop")

    return lax.div(_over_terms(walk, taps, 0, add), divisors)


@jax.jit
def _maxima(words: jax.Array, walk: jax.Array, taps: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each output's word, and where that lies or -1. The header goes on with an Ordering."""
    order = Ordering(walk[1], walk[2], walk[3])

    def by_key(best: jax.Array, source: jax.Array, output: jax.Array) -> jax.Array:
        return best.at[output].max(order.keys(walks.read(words, source)), mode="drop")

    def by_rank(ranks: jax.Array, source: jax.Array, output: jax.Array) -> jax.Array:
        key = order.keys(walks.read(words, source))
        rank = jnp.where(key == walks.read(best, output), order.ranks(key, source), _NONE)
        return ranks.at[output].max(rank, mode="drop")

    best = _over_terms(walk, taps, _NONE, by_key)
    ranks = _over_terms(walk, taps, _NONE, by_rank)
    return walks.read(words, jnp.abs(ranks)), jnp.where(ranks == _NONE, -1, jnp.abs(ranks))


def _plane(x: Array, plan: Pooling) -> int:
    return math.prod(x.shape[-len(plan.axes) :])


def _is_large(x: Array, plan: Pooling) -> bool:
    return max(x.size, plan.most_taps) > flat.LARGE


def _arguments(x: Array, axes: Axes, header: Sequence[int]) -> tuple[Array, Array, Array]:
    """The words, the plan and the taps."""
    taps, sources, outputs = np.zeros(1, np.int64), 1, 1
    for _, windows in reversed(axes):
        output, source = windows.entries
        taps = np.add.outer((output * outputs << 32) + source * sources, taps).ravel()
        sources, outputs = sources * windows.in_size, outputs * len(windows.index)
    planes = x.size // sources
    size = roomy(max(x.size, planes * outputs, len(taps)))
    header = [planes * len(taps), *header, *[0] * (walks.HEADER - len(header) - 1)]
    walk = np.array([*header, max(len(taps), 1), 0, 0, planes, sources, outputs], np.int64)
    words = x.view(word_type(x.dtype)).reshape(-1)
    return padded(words, size, np.int64), walk, padded(taps, size, np.int64)


@now()
def integer_average(x: Array, plan: Pooling) -> Array:
    if _is_large(x, plan):
        return np.array(traced_pools.integer_average(x, plan))
    axes = windows_of(plan)
    words, walk, taps = _arguments(x, axes, ())
    by = padded(np.broadcast_to(divisors(axes), plan.out_shape).ravel(), len(words), np.int64)
    return flat.to_numpy(_means(words, walk, taps, by), x.dtype, plan.out_shape, x.dtype)


@now()
def _winners(x: Array, plan: Pooling) -> tuple[jax.Array, Array]:
    words, places = _maxima(*_arguments(x, windows_of(plan), ordering(x.dtype)))
    return words, np.asarray(places)[: math.prod(plan.out_shape)]


def maximum(x: Array, plan: Pooling) -> tuple[Array, Array]:
    if _is_large(x, plan):
        with now():
            held = traced_pools.maximum(x, plan)
        return np.array(held[0]), np.array(held[1])
    words, places = _winners(x, plan)
    values = flat.to_numpy(words, word_type(x.dtype), plan.out_shape, x.dtype)
    indices = np.fmod(places, _plane(x, plan)).reshape(plan.out_shape)
    if (missed := places.reshape(plan.out_shape) < 0).any():
        values[missed], indices[missed] = lowest(x.dtype), -1
    return values, indices


def maximum_backward(grad: Array, x: Array, plan: Pooling) -> Array:
    if _is_large(x, plan):
        with now():
            return np.array(traced_pools.maximum_backward(grad, x, plan))
    places = _winners(x, plan)[1][:, None]
    table = Table(x.size, places, (places >= 0).astype(np.float64))
    return flat.scatter(grad.reshape(-1), [(0, table)]).reshape(x.shape)
