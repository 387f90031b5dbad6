"""The pools that are no weighted sums, for JAX arrays: one axis after another."""

import math
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opconform.implementations.jax import casts
from opconform.implementations.jax.ordering import ordering, word_type
from opconform.implementations.jax.traced import along, pick, take
from opconform.implementations.jax.windows import Axes, divisors, windows_of
from opconform.spec.pool.maxima import lowest
from opconform.spec.pool.windows import Pooling


@partial(jax.jit, static_argnames="plan")
def integer_average(x: jax.Array, plan: Pooling) -> jax.Array:
    axes = windows_of(plan)
    for position, windows in axes:
        terms = take(x, windows.index, position) * along(windows.inside, position, x.ndim)
        x = terms.sum(position + 1)
    return lax.div(x, jnp.broadcast_to(divisors(axes), x.shape))


def _winners(x: jax.Array, axes: Axes) -> jax.Array:
    """The winner of a window is the winner among those of its rows."""
    order, plane = ordering(x.dtype), x.shape[axes[0][0] :]
    keys = order.keys(lax.stop_gradient(x).view(word_type(x.dtype)))
    places = jnp.broadcast_to(jnp.arange(math.prod(plane)).reshape(plane), x.shape)
    for position, windows in reversed(axes):
        keys, places = take(keys, windows.index, position), take(places, windows.index, position)
        best = keys.max(position + 1, keepdims=True)
        ranks = jnp.where(keys == best, order.ranks(keys, places), -math.prod(plane))
        keys, places = best.squeeze(position + 1), jnp.abs(ranks.max(position + 1))
    has_taps = reduce(np.logical_and.outer, [windows.inside[:, 0] for _, windows in axes])
    return places if has_taps.all() else jnp.where(has_taps, places, -1)


def _planes(x: jax.Array, axes: Axes) -> jax.Array:
    return x.reshape(math.prod(x.shape[: axes[0][0]]), -1)


@partial(jax.jit, static_argnames="plan")
def maximum(x: jax.Array, plan: Pooling) -> tuple[jax.Array, jax.Array]:
    axes = windows_of(plan)
    indices = _winners(x, axes)
    values = pick(_planes(x, axes), _planes(indices, axes)).reshape(indices.shape)
    if not all(windows.inside[:, 0].all() for _, windows in axes):
        values = jnp.where(indices < 0, lowest(x.dtype), values)
    return values, indices


@partial(jax.jit, static_argnames="plan")
def maximum_backward(grad: jax.Array, x: jax.Array, plan: Pooling) -> jax.Array:
    axes = windows_of(plan)
    indices, work = _planes(_winners(x, axes), axes), casts.sum_type(grad.dtype, ())
    at = jnp.zeros_like(_planes(x, axes), work).at[np.arange(len(indices))[:, None], indices]
    total = at.add(_planes(grad, axes).astype(work), mode="drop", wrap_negative_indices=False)
    return casts.store(total.reshape(x.shape), grad.dtype)
