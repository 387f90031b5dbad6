"""grid_sample for JAX arrays. Its gradients come from automatic differentiation."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from opconform.implementations.jax import casts
from opconform.implementations.jax.grid_taps import WIDTHS, Options, tap
from opconform.implementations.jax.traced import pick


@partial(jax.jit, static_argnames="options")
def sample(x: jax.Array, grid: jax.Array, options: Options) -> jax.Array:
    (batch, channels, *lengths), work = x.shape, casts.sum_type(x.dtype, ())
    points = jnp.reshape(grid, (batch, 1, -1, 1, len(lengths))).astype(work)
    turns = np.indices((WIDTHS[options.mode],) * len(lengths), np.int32).reshape(len(lengths), -1)
    # Each of these has the axes (batch, 1, point, tap). The grid holds x first.
    weight, index, inside = jnp.ones((), work), jnp.zeros((), int), jnp.ones((), bool)
    for at, length in enumerate(lengths):
        factor, source = tap(points[..., -1 - at], turns[at], options.axis(length))
        weight, inside = weight * factor, inside & (source >= 0)
        index = index * length + source.astype(int)
    planes = jnp.reshape(x, (batch, channels, math.prod(lengths)))
    if options.mode != "nearest":
        planes = planes.astype(work)
    values = pick(planes, index.reshape(batch, 1, -1)).reshape(batch, channels, *index.shape[2:])
    values = jnp.where(inside, values, jnp.zeros((), values.dtype))
    if options.mode != "nearest":
        values = (values * weight).sum(-1).astype(x.dtype)
    return values.reshape(batch, channels, *grid.shape[1:-1])


@partial(jax.jit, static_argnames="options")
def sample_backward(
    grad: jax.Array, x: jax.Array, grid: jax.Array, options: Options
) -> tuple[jax.Array, jax.Array]:
    forward = partial(sample, options=options)
    by_x, by_grid = jax.vjp(forward, x, grid)[1](grad)
    return by_x, by_grid
